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

enum { MAX_EXPERTS = 1024 };

/* Gated MLPs, of which a router picks a few for each row and weighs them by a softmax. */
typedef struct {
    int count, chosen, width;
    bool normalized;  /* the softmax is over the chosen alone */
    int shared_width; /* of an MLP that every row takes as well; 0 for none */
    bool shared_gate; /* the sigmoid of one more score of the router weighs that */
} experts_shape;

typedef struct {
    linear_weights router;     /* [count + shared_gate, the rows' width] */
    linear_weights *up, *down; /* one of each for each expert */
} experts_weights;

/* Working memory. The device must take `chosen` times as many rows. */
typedef struct {
    const experts_shape *shape;
    tensor scores, hidden, results;
    struct expert_choice *choices;
    struct expert_group *groups;
    int *busy;
} experts_state;

/* Needs experts_free even after a failure. */
bool experts_allocate(experts_state *self, const experts_shape *shape, int rows, int width,
                      felsic_error *error);
void experts_free(experts_state *self);

typedef struct {
    const experts_weights *weights;
    const norm_weights *norm;
    activation activation;
    tensor shared; /* the shared MLP's result */
    float scale;
} experts_input;

/* x += scale * (the chosen experts' weighted results for norm(x), and the shared one) */
void ops_experts(device *self, const experts_state *state, const experts_input *input, tensor x);

enum { ROPE_AXES = 3, MAX_ROPE_PAIRS = MAX_HEAD_SIZE / 2 };

/* What becomes of the frequencies once a sequence is longer than `threshold`. */
typedef enum {
    ROPE_STEADY,
    ROPE_SWITCHED,  /* `long_frequencies` take over */
    ROPE_STRETCHED, /* `theta` grows with the length, by `factor` */
} rope_growth;

/* Pair i is a head's values i and `pairs` + i. Values past the pairs are not rotated. */
typedef struct {
    int pairs; /* 0 for no rotation */
    float frequencies[MAX_ROPE_PAIRS];
    uint8_t axes[MAX_ROPE_PAIRS]; /* which of a row's coordinates each pair follows */
    float amplitude;
    rope_growth growth;
    int threshold;
    float theta, factor, long_frequencies[MAX_ROPE_PAIRS];
} rope_shape;

/* theta^(-2 pair / size), in f32 throughout, as the reference rounds it. */
float rope_frequency(float theta, int pair, int size);
/* Sequences of two lengths have the same frequencies if this is the same for both. */
int rope_variant(const rope_shape *rope, int length);

/* How far back a layer looks. */
typedef enum { REACH_FULL, REACH_WINDOW, REACH_COUNT } attention_reach;

typedef struct {
    kv_format format;
    int heads, kv_heads, head_size;
    int cached_layers[REACH_COUNT];
    int window;     /* positions, the query's own among them */
    float soft_cap; /* of the scores; 0 for none */
    bool causal;
    rope_shape rope;
} attention_shape;

typedef struct {
    attention_reach reach;
    int slot; /* among the cached layers of that reach */
    float scale;
} attention_layer;

/* The pages of the layers of one reach. Those before `first` have been let go. */
typedef struct {
    char **pages;
    int first, end, capacity;
    size_t page_bytes;
} kv_pages;

/* One sequence's keys and values, in pages that are taken as it grows. A zeroed one is empty. */
typedef struct {
    kv_pages reaches[REACH_COUNT];
    int window;
} kv_cache;

/* Of KV_PAGE positions in every layer. */
size_t kv_page_bytes(const attention_shape *shape);
/* What a sequence of that length holds between steps. */
size_t kv_cache_bytes(const attention_shape *shape, int positions);
/* Makes positions `first` to `end` writable in the layers of full reach: adds pages, and copies one
 * that is shared. */
bool kv_cache_reserve(kv_cache *cache, const attention_shape *shape, int first, int end,
                      felsic_error *error);
/* Likewise in the layers with a window, which also let go of what lies well behind it. */
bool kv_cache_slide(kv_cache *cache, const attention_shape *shape, int first, int end,
                    felsic_error *error);
/* Whether it still has all that a query at `position` looks back on. */
bool kv_cache_resumes_at(const kv_cache *cache, int position);
/* Shares the pages of the first `positions`. False only if memory runs out. */
bool kv_cache_share(kv_cache *empty, const kv_cache *source, int positions);
/* The size of its pages, and of those among them that `other` has too. */
size_t kv_cache_held_bytes(const kv_cache *cache);
size_t kv_cache_common_bytes(const kv_cache *cache, const kv_cache *other);
void kv_cache_free(kv_cache *cache);

typedef struct {
    int axes[ROPE_AXES];
} rope_place;

/* Consecutive rows of a batch that continue one sequence. */
typedef struct {
    const kv_cache *cache;
    int position, rows;
    int outputs; /* how many of its last rows need logits */
    int adapted_from;
    const struct felsic_adapter *adapter; /* NULL, or one for the positions from that on */
    /* For RoPE. A row lies at its entry in `places`, or without those at its position plus `shift`.
     * Its sequence is `length` long, or ends with it if that is longer. */
    const rope_place *places;
    int shift, length;
    /* For Mamba layers. The last `drafts` rows may be taken back. The snapshots' positions rise,
     * and lie after `position` and not past the rows before those. */
    const struct mamba_state *state, *snapshots;
    int drafts, snapshot_count;
} span;

typedef struct {
    const span *spans;
    int span_count, rows;
} ragged_batch;

/* Each row's cosines, then its sines. */
void ops_rope_angles(device *self, const rope_shape *rope, ragged_batch batch, tensor angles);

typedef struct {
    const attention_shape *shape;
    attention_layer layer;
    const norm_weights *query_norm, *key_norm; /* of each head, or NULL */
    ragged_batch batch;
    tensor qkv; /* [rows, queries | keys | values] */
    tensor angles;
    bool outputs_only; /* attends for the spans' output rows alone, and packs those together */
} attention_input;

/* Normalises and rotates the queries and keys, writes the cache, and attends over it. */
void ops_attention(device *self, const attention_input *input, tensor output);

#endif
