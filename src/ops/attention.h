/* Attention over a ragged batch of sequences, with its RoPE and its paged KV cache. */
#ifndef FELSIC_OPS_ATTENTION_H
#define FELSIC_OPS_ATTENTION_H

#include "ops/ops.h"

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
