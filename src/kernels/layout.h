/* How weights, activations and the KV cache lie in memory.
 *
 * Everything is made of 32-bit words, since that is what a SIMD lane multiplies and sums in one
 * instruction: one f32, two bf16, two int16 or four int8. */
#ifndef FELSIC_KERNELS_LAYOUT_H
#define FELSIC_KERNELS_LAYOUT_H

#include <string.h>

#include "base/numbers.h"

enum {
    /* A matrix is cut into panels of this many outputs, and a panel into slabs of inputs:
     *     slab = (if quantised: float scale[PANEL]), word[words][PANEL] */
    PANEL = 64,
    PANEL_ROW_BYTES = PANEL * 4,
    /* Rows are padded with zeros to whole blocks. With n values to a word, word j of a block holds
     * its values j, j + BLOCK/n, ...: packing then needs no shuffles at any vector width. */
    BLOCK = 64,
    Q8_GROUP = 256,  /* inputs that share a rotation and a scale */
    Q16_GROUP = 128, /* inputs that share a scale */
    SLAB_WORDS = 64,
    Q8_RUN = 8, /* words that a target with Q8_SHORT_SUMS adds up in 16 bits */

    KV_PAGE = PANEL, /* positions */
    MAX_HEAD_SIZE = 256,
    HEAD_PADDING = 16,
};

typedef enum {
    WEIGHTS_F32,
    WEIGHTS_BF16,
    WEIGHTS_Q16,
    WEIGHTS_Q8,
    WEIGHTS_Q6,
    WEIGHTS_Q4,
    WEIGHT_FORMAT_COUNT
} weight_format;

typedef struct {
    int per_word;    /* as it is multiplied */
    int block_words; /* as it is stored */
    int slab_inputs; /* a panel's last slab may have fewer */
    int slab_header; /* bytes */
} weight_layout;

static inline weight_layout weight_layout_of(weight_format format) {
    static const weight_layout layouts[WEIGHT_FORMAT_COUNT] = {
        [WEIGHTS_F32] = {1, 64, BLOCK, 0},
        [WEIGHTS_BF16] = {2, 32, BLOCK, 0},
        [WEIGHTS_Q16] = {2, 32, Q16_GROUP, PANEL_ROW_BYTES},
        [WEIGHTS_Q8] = {4, 16, Q8_GROUP, PANEL_ROW_BYTES},
        [WEIGHTS_Q6] = {4, 12, Q8_GROUP, PANEL_ROW_BYTES},
        [WEIGHTS_Q4] = {4, 9, Q8_GROUP, PANEL_ROW_BYTES},
    };
    return layouts[format];
}

static inline bool is_rotated(weight_format format) {
    return format == WEIGHTS_Q8 || format == WEIGHTS_Q6 || format == WEIGHTS_Q4;
}

static inline int padded_width(int width) {
    return divide_up(width, BLOCK) * BLOCK;
}

static inline int slab_count(weight_format format, int inputs) {
    return divide_up(inputs, weight_layout_of(format).slab_inputs);
}

static inline size_t panel_bytes(weight_format format, int inputs) {
    weight_layout layout = weight_layout_of(format);
    return (size_t)divide_up(inputs, BLOCK) * layout.block_words * PANEL_ROW_BYTES +
           (size_t)slab_count(format, inputs) * layout.slab_header;
}

/* Writes a word into each of `count` rows, and returns the end of those. */
static inline char *write_column(const void *words, int count, char *slab, int column) {
    for (int i = 0; i < count; i++, slab += PANEL_ROW_BYTES)
        memcpy(slab + column * sizeof(uint32_t), (const char *)words + i * sizeof(uint32_t),
               sizeof(uint32_t));
    return slab;
}

/* One row's activations for one slab. A batch is [slab][row]. */
typedef struct {
    uint32_t words[SLAB_WORDS];
    float scale;
    /* A target may store q8 weights plus a bias. A sum that starts here, or each run of one, has
     * that taken out. */
    int32_t offsets[SLAB_WORDS / Q8_RUN];
    /* With Q8_SHORT_SUMS, 16 bits for each half of a run: its codes' sum, and what a code stands
     * for in units of `scale`. */
    uint32_t run_sums[SLAB_WORDS / Q8_RUN];
    uint16_t run_steps[SLAB_WORDS / Q8_RUN][2];
} input_slab;

typedef enum { KV_F32, KV_I16, KV_I8, KV_FORMAT_COUNT } kv_format;

static inline bool kv_format_takes(kv_format format, int head_size) {
    return format != KV_I8 || head_size % BLOCK == 0;
}

/* One head's share of a page, as byte offsets:
 *     word keys[key_words][KV_PAGE], word values[value_words][padded head size], kv_scales
 * A word of values spans positions as a block's word spans inputs. KV_I8's keys are rotated, and
 * packed as weights are, so it takes only heads of whole blocks. */
typedef struct {
    int key_words, value_words, padded_size;
    size_t values, scales, bytes;
} kv_layout;

/* Not in KV_F32. A value's scale joins its score as a logarithm, so that weights times values is a
 * plain integer product. */
typedef struct {
    float key[KV_PAGE];
    float value_log2[KV_PAGE];
    float value_inverse[KV_PAGE];
} kv_scales;

static inline kv_layout kv_layout_of(kv_format format, int head_size) {
    int per_word = format == KV_F32 ? 1 : format == KV_I16 ? 2 : 4;
    kv_layout layout = {
        .key_words = divide_up(head_size, per_word),
        .value_words = KV_PAGE / per_word,
        .padded_size = divide_up(head_size, HEAD_PADDING) * HEAD_PADDING,
    };
    layout.values = (size_t)layout.key_words * PANEL_ROW_BYTES;
    layout.scales = layout.values + (size_t)layout.value_words * layout.padded_size * 4;
    layout.bytes = layout.scales + (format == KV_F32 ? 0 : sizeof(kv_scales));
    return layout;
}

#endif
