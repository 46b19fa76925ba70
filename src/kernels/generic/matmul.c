/* A batch of rows times one panel. A slab of weights stays in the first-level cache while every row
 * passes over it. */
#include "kernels/generic/narrow.h"
#include "kernels/generic/tile.h"

typedef struct {
    _Alignas(CACHE_LINE) float scales[PANEL];
    uint32_t words[SLAB_WORDS][PANEL];
} expanded_slab;

/* One vector's columns. */
INLINE void expand_block(weight_format format, const char *stored, char *expanded) {
    UNROLLED for (int half = 0; half < 2; half++) {
        vint words[Q8_RUN];
        load_run(format, stored, half, words);
        UNROLLED for (int word = 0; word < Q8_RUN; word++, expanded += PANEL_ROW_BYTES) {
            vec_store(expanded, (vfloat)words[word]);
        }
    }
}

/* Memory must stay busy throughout, so this fetches as much of the next slab as is its share of the
 * time, and leaves the rest to the tiles. */
INLINE void expand_slab(weight_format format, product *slab, expanded_slab *expanded) {
    enum { LINE_VECTORS = CACHE_LINE / sizeof(vfloat) };
    const int block_words = weight_layout_of(format).block_words, lines = block_words * 2 / 3;
    const char *stored = slab->b, *ahead = slab->ahead;
    memcpy(expanded->scales, stored - PANEL_ROW_BYTES, PANEL_ROW_BYTES);
    for (int word = 0; word < slab->words; word += BLOCK_WORDS) {
        _Pragma("GCC unroll 1") for (size_t at = 0; at < PANEL_ROW_BYTES; at += CACHE_LINE) {
            UNROLLED for (int line = 0; line < lines; line++, ahead += CACHE_LINE) {
                __builtin_prefetch(ahead);
            }
            UNROLLED for (size_t v = at; v < at + LINE_VECTORS * sizeof(vfloat);
                          v += sizeof(vfloat)) {
                expand_block(format, stored + v, (char *)expanded->words[word] + v);
            }
        }
        stored += (size_t)block_words * PANEL_ROW_BYTES;
    }
    slab->b = (const char *)expanded->words;
    slab->ahead = ahead;
    slab->ahead_step = (size_t)(block_words - lines) * CACHE_LINE / BLOCK_WORDS;
}

/* Not inlined: three formats share it. */
__attribute__((noinline)) static void multiply_q8_tiles(int count, const product *slab) {
    product known = *slab;
    known.a_stride = sizeof(input_slab);
    known.b_stride = PANEL_ROW_BYTES;
    known.c_stride = sizeof(float[PANEL]);
    multiply_tiles(DOT_Q8, count, PANEL, known);
}

INLINE void multiply(weight_format format, dot_kind kind, const input_slab *slabs, int rows,
                     int count, const char *panel, int inputs, float *sums) {
    weight_layout layout = weight_layout_of(format);
    int width = padded_width(inputs);
    char *output = (char *)sums;
    expanded_slab expanded;
    for (int first = 0; first < width; first += layout.slab_inputs, slabs += rows) {
        int blocks = min_int(layout.slab_inputs, width - first) / BLOCK;
        const char *weights = panel + layout.slab_header;
        panel = weights + (size_t)blocks * layout.block_words * PANEL_ROW_BYTES;
        product slab = {
            .a = (const char *)slabs,
            .b = weights,
            .c = output,
            .a_stride = sizeof(input_slab),
            .b_stride = PANEL_ROW_BYTES,
            .c_stride = sizeof(float[PANEL]),
            .words = blocks * BLOCK / layout.per_word,
            .accumulate = first > 0,
            .ahead = panel + layout.slab_header,
        };
        for (int line = 0; line < layout.slab_header; line += CACHE_LINE)
            __builtin_prefetch(panel + line);
        if (format == WEIGHTS_Q4 || format == WEIGHTS_Q6) expand_slab(format, &slab, &expanded);
        if (kind == DOT_Q8)
            multiply_q8_tiles(count, &slab);
        else
            multiply_tiles(kind, count, PANEL, slab);
    }
}

static void multiply_f32(const input_slab *slabs, int rows, int count, const char *panel,
                         int inputs, float *sums) {
    multiply(WEIGHTS_F32, DOT_F32, slabs, rows, count, panel, inputs, sums);
}

static void multiply_bf16(const input_slab *slabs, int rows, int count, const char *panel,
                          int inputs, float *sums) {
    multiply(WEIGHTS_BF16, DOT_BF16, slabs, rows, count, panel, inputs, sums);
}

static void multiply_q16(const input_slab *slabs, int rows, int count, const char *panel,
                         int inputs, float *sums) {
    multiply(WEIGHTS_Q16, DOT_Q16, slabs, rows, count, panel, inputs, sums);
}

static void multiply_q8(const input_slab *slabs, int rows, int count, const char *panel, int inputs,
                        float *sums) {
    multiply(WEIGHTS_Q8, DOT_Q8, slabs, rows, count, panel, inputs, sums);
}

static void multiply_q6(const input_slab *slabs, int rows, int count, const char *panel, int inputs,
                        float *sums) {
    multiply(WEIGHTS_Q6, DOT_Q8, slabs, rows, count, panel, inputs, sums);
}

static void multiply_q4(const input_slab *slabs, int rows, int count, const char *panel, int inputs,
                        float *sums) {
    multiply(WEIGHTS_Q4, DOT_Q8, slabs, rows, count, panel, inputs, sums);
}

void PER_TARGET(fill_matmul)(kernel_table *table) {
    table->matmul[WEIGHTS_F32].multiply = multiply_f32;
    table->matmul[WEIGHTS_BF16].multiply = multiply_bf16;
    table->matmul[WEIGHTS_Q16].multiply = multiply_q16;
    table->matmul[WEIGHTS_Q8].multiply = multiply_q8;
    table->matmul[WEIGHTS_Q6].multiply = multiply_q6;
    table->matmul[WEIGHTS_Q4].multiply = multiply_q4;
}
