/* Whole-tensor operations, threaded. This is the device boundary: code above it hands tensors to
 * these calls and never reads their memory. No operation allocates or fails, and a row's result
 * does not depend on the thread count or on the other rows. All that holds for attention.h,
 * experts.h and mamba.h too. */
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
/* The same memory in another shape, no larger, for an operation that writes its padding too. */
tensor tensor_reuse(tensor room, int rows, int width);

/* A matrix as a checkpoint stores it. */
typedef struct {
    const char *data;
    element_type type;
    int rows, width;
    int stride; /* if it is saved transposed, how far apart a row's values lie; otherwise 0 */
} stored_matrix;

static inline size_t element_bytes(element_type type) {
    return type == ELEMENT_F32 ? 4 : 2;
}

static inline size_t stored_row_bytes(const stored_matrix *matrix) {
    return matrix->width * element_bytes(matrix->type);
}

static inline const char *stored_row(const stored_matrix *matrix, int row) {
    return matrix->data +
           row * (matrix->stride ? element_bytes(matrix->type) : stored_row_bytes(matrix));
}

/* Output row i becomes scale * table[ids[i]]. */
void ops_embed(device *self, const stored_matrix *table, const int32_t *ids, float scale,
               tensor output);

/* For i below `count`: output[to[i]][column...] = scale * input[from[i]][from_column...]. A NULL
 * list counts up. */
typedef struct {
    const int *from, *to;
    int count, column, from_column;
    int width; /* 0 for the input's */
    float scale;
    const float *scales; /* NULL, or one for each move in place of `scale` */
    bool add;            /* to what is there */
} row_moves;

void ops_move_rows(device *self, tensor input, row_moves moves, tensor output);

typedef struct {
    int tile_size, patch_size;
    int frames; /* how often each channel is repeated */
} patch_shape;

/* One row for each patch of one square RGB tile after another, channel by channel, through
 * `levels`. */
void ops_patches(device *self, const uint8_t *tiles, patch_shape shape, const float levels[3][256],
                 tensor output);

/* Copies to dense rows in the caller's memory. */
void ops_read(device *self, tensor input, float *output);

void ops_normalize(device *self, tensor input, const norm_weights *norm, tensor output);

typedef struct {
    weight_format format;
    int inputs, panel_count;
    const char *panels;
    const float *bias;          /* NULL, or PANEL values for each panel */
    const float *input_factors; /* NULL, or what multiplies each input after its norm */
    int number;                 /* among its model's linear layers */
} linear_weights;

/* output = how(norm(input) * weights). `norm` may be NULL. */
void ops_linear(device *self, tensor input, const norm_weights *norm, const linear_weights *weights,
                epilogue how, tensor output);

/* The last step of ops_linear alone. `sums` is a layer's output with every panel's columns. */
void ops_activate(device *self, tensor sums, epilogue how, tensor output);

#endif
