/* Whole-tensor operations, threaded. This is the device boundary: code above it hands tensors to
 * these calls and never reads their memory. No operation allocates or fails, and a row's result
 * does not depend on the thread count or on the other rows. */
#ifndef FELSIC_OPS_OPS_H
#define FELSIC_OPS_OPS_H

#include "base/region.h"
#include "kernels/kernels.h"

/* Threads and working memory. */
typedef struct device device;

/* Operations then take up to `rows` rows of up to `width` inputs. */
device *device_create(const kernel_table *kernels, int threads, int rows, int width,
                      felsic_error *error);
void device_free(device *self);
/* What the operations have cost since the last call. FELSIC_OTHER is left for the caller. */
void device_take_costs(device *self, felsic_cost costs[FELSIC_OPERATION_COUNT]);

/* Rows of f32, passed by value. Columns past `width` stay zero. */
typedef struct {
    float *data;
    int rows, width;
    region memory; /* empty in a view */
} tensor;

bool tensor_allocate(tensor *self, int rows, int width, felsic_error *error);
void tensor_free(tensor *self);
tensor tensor_rows(tensor whole, int first, int count);

/* A matrix as a checkpoint stores it. */
typedef struct {
    const char *data;
    element_type type;
    int rows, width;
} stored_matrix;

static inline size_t stored_row_bytes(const stored_matrix *matrix) {
    return (size_t)matrix->width * (matrix->type == ELEMENT_F32 ? 4 : 2);
}

static inline const char *stored_row(const stored_matrix *matrix, int row) {
    return matrix->data + row * stored_row_bytes(matrix);
}

/* Output row i becomes scale * table[ids[i]]. */
void ops_embed(device *self, const stored_matrix *table, const int32_t *ids, float scale,
               tensor output);

/* For i below `count`: output[to[i]][column...] = scale * input[from[i]]. A NULL list counts up. */
typedef struct {
    const int *from, *to;
    int count, column;
    float scale;
} row_moves;

void ops_move_rows(device *self, tensor input, row_moves moves, tensor output);

/* One row for each patch of a square RGB tile, channel by channel, through `levels`. */
void ops_patches(device *self, const uint8_t *tile, int tile_size, int patch_size,
                 const float levels[3][256], tensor output);

/* Copies to dense rows in the caller's memory. */
void ops_read(device *self, tensor input, float *output);

void ops_normalize(device *self, tensor input, const norm_weights *norm, tensor output);

typedef struct {
    weight_format format;
    int inputs, panel_count;
    const char *panels;
    const float *bias; /* NULL, or PANEL values for each panel */
} linear_weights;

/* output = how(norm(input) * weights). `norm` may be NULL. */
void ops_linear(device *self, tensor input, const norm_weights *norm, const linear_weights *weights,
                epilogue how, tensor output);

typedef struct {
    kv_format format;
    int layers, heads, kv_heads, head_size;
    float scale;
    float rope_theta; /* 0 for no positions */
    bool causal;
} attention_shape;

/* One sequence's keys and values, in pages that are taken as it grows. A zeroed one is empty. */
typedef struct {
    char **pages;
    int page_count, capacity;
    size_t page_bytes;
} kv_cache;

size_t kv_page_bytes(const attention_shape *shape);
/* Makes positions `first` to `end` writable: adds pages, and copies one that is shared. */
bool kv_cache_reserve(kv_cache *cache, const attention_shape *shape, int first, int end,
                      felsic_error *error);
/* Shares the pages of the first `positions`. False only if memory runs out. */
bool kv_cache_share(kv_cache *empty, const kv_cache *source, int positions);
int kv_cache_common_pages(const kv_cache *a, const kv_cache *b);
void kv_cache_free(kv_cache *cache);

/* Consecutive rows of a batch that continue one sequence. */
typedef struct {
    const kv_cache *cache;
    int position, rows;
    int outputs; /* how many of its last rows need logits */
} span;

typedef struct {
    const span *spans;
    int span_count, rows;
} ragged_batch;

/* Each row's cosines, then its sines. */
void ops_rope_angles(device *self, const attention_shape *shape, ragged_batch batch, tensor angles);

typedef struct {
    const attention_shape *shape;
    int layer;
    ragged_batch batch;
    tensor qkv; /* [rows, queries | keys | values] */
    tensor angles;
    bool outputs_only; /* attends for the spans' output rows alone, and packs those together */
} attention_input;

/* Rotates the queries and keys, writes the cache, and attends over it. */
void ops_attention(device *self, const attention_input *input, tensor output);

#endif
