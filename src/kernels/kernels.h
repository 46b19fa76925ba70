/* The single-threaded inner loops, behind one table for each instruction set. */
#ifndef FELSIC_KERNELS_KERNELS_H
#define FELSIC_KERNELS_KERNELS_H

#include "base/error.h"
#include "kernels/layout.h"

typedef enum { ELEMENT_F32, ELEMENT_BF16, ELEMENT_F16 } element_type;

typedef enum {
    ACTIVATION_NONE,
    ACTIVATION_SILU,
    ACTIVATION_GELU_TANH,
    ACTIVATION_GELU,
    ACTIVATION_QUICK_GELU,
    ACTIVATION_RELU,
    ACTIVATION_RELU_SQUARED,
    ACTIVATION_TANH,
    ACTIVATION_COUNT
} activation;

typedef struct {
    const float *weight, *bias; /* padded with zeros; bias may be NULL */
    float epsilon;
    bool centered; /* LayerNorm rather than RMSNorm */
} norm_weights;

/* output = (residual ? output : 0) + scale * activation(sums + bias) */
typedef struct {
    activation activation;
    bool gated; /* a panel's second half multiplies its activated first half */
    bool residual;
    float scale;
} epilogue;

enum { QUERY_BLOCK = 24, SEGMENT_PAGES = 4, SEGMENT = SEGMENT_PAGES * KV_PAGE };

/* Queries that share one head of keys and values, with the kernel's working memory. */
typedef struct {
    _Alignas(64) float queries[QUERY_BLOCK][MAX_HEAD_SIZE]; /* in, zero to the padded size */
    float outputs[QUERY_BLOCK][MAX_HEAD_SIZE];              /* out */
    float parts[QUERY_BLOCK * (MAX_HEAD_SIZE + HEAD_PADDING)];
    float scores[QUERY_BLOCK][SEGMENT];
    char unfolded[sizeof(int16_t[KV_PAGE][MAX_HEAD_SIZE])];
    int visible[QUERY_BLOCK]; /* in: positions that each query sees, never decreasing */
    int count;
    int head_size;
    int window; /* a query sees only this many of its last positions; 0 for all */
    float scale;
    float soft_cap;     /* scores become soft_cap * tanh(score / soft_cap); 0 for none */
    char *const *pages; /* those before the first query's window are not read */
    size_t offset;      /* of this head in each page */
} attention_block;

/* One segment's result for a query: its weighted sum, then its softmax's peak and total. */
static inline size_t part_floats(int head_size) {
    return round_up(head_size, HEAD_PADDING) + HEAD_PADDING;
}

/* The first position that a query sees, if its last is before `end`. */
static inline int window_start(int window, int end) {
    return window > 0 && end > window ? end - window : 0;
}

/* A block's segments are counted from the first that it sees. */
static inline int segments_passed(const attention_block *block) {
    return window_start(block->window, block->visible[0]) / SEGMENT;
}

static inline int segment_count(const attention_block *block) {
    return divide_up(block->visible[block->count - 1], SEGMENT) - segments_passed(block);
}

enum { FEW_ROWS = 3, ABREAST = 4 };

/* sums[panel_count][rows][PANEL] = up to FEW_ROWS rows, times up to ABREAST adjacent panels. */
typedef struct {
    const input_slab *slabs;
    const char *panels;
    float *sums;
    int rows, panel_count, inputs;
} abreast_product;

typedef struct {
    /* Writes one output's weights, padded with zeros, into a column of a panel. */
    void (*pack)(const float *row, int inputs, char *panel, int column);
    /* Converts one padded row of activations. Its slabs lie `rows` apart. */
    void (*prepare)(const float *row, int inputs, input_slab *slabs, int rows);
    /* sums[count][PANEL] = the first `count` rows of a batch of `rows`, times the panel. */
    void (*multiply)(const input_slab *slabs, int rows, int count, const char *panel, int inputs,
                     float *sums);
    /* The same bits, sooner where memory is the limit. NULL in the wider formats. */
    void (*multiply_abreast)(const abreast_product *product);
} matmul_kernels;

typedef struct {
    /* Both vectors are zero up to the padded size. */
    void (*store)(const float *key, const float *value, int head_size, char *head, int slot);
    /* Over segments `first` to `end`. With all of them and no `parts`, it gives the outputs.
     * Threads that share a long context fill parts[segments][count][part_floats] instead, and
     * merge_parts then gives the same bits. */
    void (*attend)(attention_block *block, int first, int end, float *parts);
} attention_kernels;

/* A causal filter for each channel. */
typedef struct {
    const float *weights; /* [taps][padded channels], the oldest tap first */
    const float *bias;    /* NULL, or padded */
    int taps, channels;
} causal_filter;

/* step = clamp(softplus(input + bias)), and decay = exp(step * rate). */
typedef struct {
    const float *bias, *rates; /* [padded heads] */
    float least, most;
    int heads;
} step_weights;

enum { SCAN_CHANNELS = 64, SCAN_TRIAL_ROWS = 15 };

/* Consecutive rows for one block of channels. For each row, channel and n:
 *     state[n] = decay * state[n] + step * x * b[n],  y = skip * x + the sum of state[n] * c[n] */
typedef struct {
    float *state;                        /* [state_size][SCAN_CHANNELS] */
    float *values;                       /* [channels]: x, which becomes y */
    const float *b, *c;                  /* [state_size] */
    const float *steps, *decays, *skips; /* from the first channel's head on */
    size_t stride;                       /* between the rows of all but `state` and `skips` */
    int rows, channels, state_size;
    int head_size, head_offset; /* the latter is the first channel's place in its head */
    bool trial;                 /* leaves the state as it was; for up to SCAN_TRIAL_ROWS */
} scan_run;

/* Inputs need no padding. The outputs of the first two do. */
typedef struct {
    void (*convolve)(const causal_filter *filter, const float *const *rows, float *output);
    void (*time_steps)(const step_weights *weights, const float *row, float *steps, float *decays);
    void (*scan)(const scan_run *run);
    /* The RMSNorm of values * gates. */
    void (*gated_norm)(const norm_weights *norm, const float *values, const float *gates, int width,
                       float *output);
} mamba_kernels;

typedef struct {
    const char *name;
    matmul_kernels matmul[WEIGHT_FORMAT_COUNT];
    attention_kernels attention[KV_FORMAT_COUNT];
    mamba_kernels mamba;
    void (*merge_parts)(attention_block *block, const float *parts);
    /* `bias` is NULL or the panel's PANEL values. */
    void (*finish)(const epilogue *how, const float *sums, const float *bias, int rows,
                   float *output, size_t stride);
    void (*normalize)(const norm_weights *norm, const float *row, int width, float *output);
    /* Returns false if a value is not finite. `source` need not be aligned. */
    bool (*widen)(element_type type, const void *source, size_t count, float *output);
} kernel_table;

/* The table of that name, or with NULL the best that this CPU runs. */
bool kernels_select(const char *name, kernel_table *table, felsic_error *error);

#endif
