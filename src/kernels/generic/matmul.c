/* A batch of rows times one panel. A slab of weights stays in the first-level cache while every row
 * passes over it. */
#include "kernels/generic/tile.h"

INLINE void multiply(weight_format format, dot_kind kind, const input_slab *slabs, int rows,
                     int count, const char *panel, int inputs, float *sums) {
    weight_layout layout = weight_layout_of(format);
    int width = padded_width(inputs);
    char *output = (char *)sums;
    for (int first = 0; first < width; first += layout.slab_inputs, slabs += rows) {
        int words = min_int(layout.slab_inputs, width - first) / layout.per_word;
        const char *weights = panel + layout.slab_header;
        panel = weights + (size_t)words * PANEL_ROW_BYTES;
        product slab = {
            .a = (const char *)slabs,
            .b = weights,
            .c = output,
            .a_stride = sizeof(input_slab),
            .b_stride = PANEL_ROW_BYTES,
            .c_stride = sizeof(float[PANEL]),
            .words = words,
            .accumulate = first > 0,
            .ahead = panel + layout.slab_header,
        };
        for (int line = 0; line < layout.slab_header; line += CACHE_LINE)
            __builtin_prefetch(panel + line);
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

void PER_TARGET(fill_matmul)(kernel_table *table) {
    table->matmul[WEIGHTS_F32].multiply = multiply_f32;
    table->matmul[WEIGHTS_BF16].multiply = multiply_bf16;
    table->matmul[WEIGHTS_Q16].multiply = multiply_q16;
    table->matmul[WEIGHTS_Q8].multiply = multiply_q8;
}
