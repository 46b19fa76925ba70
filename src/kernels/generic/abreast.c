/* A few rows times several panels, for the 8-bit formats. Here the time goes on reading weights,
 * so as many panels as the target likes streams advance together, a
 * run at a time. The integer sums and their scaling are those of the tile. */
#include "kernels/generic/narrow.h"
#include "kernels/generic/tile.h"

enum { PANEL_VECTORS = PANEL / LANES };

typedef vint panel_totals[FEW_ROWS][PANEL_VECTORS];

INLINE vint dot_run(vint sum, const vint *weights, const input_slab *slab, int run) {
    UNROLLED for (int word = 0; word < Q8_RUN; word++) {
        sum = vec_dot_q8(sum, weights[word],
                         vec_splat_word(slab->words + (size_t)run * Q8_RUN + word));
    }
    return sum;
}

#ifdef Q8_SHORT_SUMS
INLINE vint starting_total(const input_slab *slab) {
    (void)slab;
    return (vint){0};
}

INLINE vint starting_sum(const input_slab *slab, int run) {
    return vec_splat_word(slab->offsets + run);
}

INLINE void add_sum(vint *total, vint sum, const input_slab *slab, int run) {
    vec_add_short_sums(total, sum, vec_splat_word(slab->run_steps[run]));
}

/* A 16-bit sum is one cell's, so Q4 can scale the sum instead of each code. */
INLINE void add_columns(weight_format format, const input_slab *slabs, int rows, const char *block,
                        int run, int half, vint *totals) {
    vint weights[Q8_RUN];
    q4_cells cells = {0};
    if (format == WEIGHTS_Q4)
        cells = load_q4_codes(block, half, weights);
    else
        load_run(format, block, half, weights);
    _Pragma("GCC unroll 1") for (int row = 0; row < rows; row++, totals += PANEL_VECTORS) {
        if (format != WEIGHTS_Q4) {
            add_sum(totals, dot_run(starting_sum(slabs + row, run), weights, slabs + row, run),
                    slabs + row, run);
            continue;
        }
        vushort sums = (vushort)dot_run((vint){0}, weights, slabs + row, run) * cells.spacing;
        sums += (cells.base - NARROW_BIAS) * (vushort)vec_splat_word(slabs[row].run_sums + run);
        add_sum(totals, (vint)sums, slabs + row, run);
    }
}
#else
INLINE vint starting_total(const input_slab *slab) {
    return vec_splat_word(slab->offsets);
}

INLINE vint starting_sum(const input_slab *slab, int run) {
    (void)slab, (void)run;
    return (vint){0};
}

INLINE void add_sum(vint *total, vint sum, const input_slab *slab, int run) {
    (void)slab, (void)run;
    *total += sum;
}

INLINE void add_columns(weight_format format, const input_slab *slabs, int rows, const char *block,
                        int run, int half, vint *totals) {
    vint weights[Q8_RUN];
    load_run(format, block, half, weights);
    _Pragma("GCC unroll 1") for (int row = 0; row < rows; row++, totals += PANEL_VECTORS) {
        *totals = dot_run(*totals, weights, slabs + row, run);
    }
}
#endif

/* The loads cross a run column by column. Fetching the next run in order is what lets the hardware
 * recognise a stream and get ahead of it. */
INLINE void fetch_in_order(const char *start, int bytes) {
    UNROLLED for (int at = 0; at < bytes; at += CACHE_LINE)
        __builtin_prefetch(start + FETCH_LEAD + at, 0, FETCH_LEAD ? 3 : 2);
}

INLINE int run_bytes(weight_format format) {
    return weight_layout_of(format).block_words * PANEL_ROW_BYTES / 2;
}

/* One row of Q8 has registers enough to read a run in order. */
INLINE void add_lone_run(const input_slab *slab, const char *weights, int run, vint *totals) {
    vint sums[PANEL_VECTORS];
    UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) sums[v] = starting_sum(slab, run);
    _Pragma("GCC unroll 1") for (int word = 0; word < Q8_RUN; word++) {
        vint inputs = vec_splat_word(slab->words + (size_t)run * Q8_RUN + word);
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++, weights += sizeof(vfloat)) {
            sums[v] = vec_dot_q8(sums[v], (vint)vec_load(weights), inputs);
        }
    }
    UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) add_sum(totals + v, sums[v], slab, run);
}

INLINE void add_run(weight_format format, const input_slab *slabs, int rows, const char *block,
                    int run, int half, panel_totals totals) {
    if (format == WEIGHTS_Q8 && rows == 1) {
        add_lone_run(slabs, block + (size_t)half * run_bytes(format), run, totals[0]);
        return;
    }
    const int share = run_bytes(format) / PANEL_VECTORS;
    const char *ahead = block + (size_t)(half + 1) * run_bytes(format);
    _Pragma("GCC unroll 1") for (int v = 0; v < PANEL_VECTORS; v++, ahead += share) {
        fetch_in_order(ahead, share);
        add_columns(format, slabs, rows, block + v * sizeof(vfloat), run, half, totals[0] + v);
    }
}

INLINE void start_totals(const input_slab *slabs, int rows, panel_totals totals) {
    for (int row = 0; row < rows; row++) {
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) totals[row][v] =
            starting_total(slabs + row);
    }
}

INLINE void scale_totals(const input_slab *slabs, int rows, const char *scales, bool accumulate,
                         panel_totals totals, float *sums) {
    for (int row = 0; row < rows; row++) {
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++, sums += LANES) {
            vec_store(sums, scaled_sum(totals[row][v], scales + v * sizeof(vfloat),
                                       slabs[row].scale, accumulate, sums));
        }
    }
}

INLINE void multiply(weight_format format, int rows, abreast_product p) {
    size_t apart = panel_bytes(format, p.inputs);
    int width = padded_width(p.inputs);
    panel_totals totals[STREAMS];
    const char *block = p.panels;
    for (int first = 0; first < width; first += Q8_GROUP, p.slabs += rows) {
        const char *scales = block;
        block += PANEL_ROW_BYTES;
        for (int i = 0; i < p.panel_count; i++) {
            if (format != WEIGHTS_Q8 || rows > 1)
                fetch_in_order(scales + i * apart + run_bytes(format), PANEL_ROW_BYTES);
            start_totals(p.slabs, rows, totals[i]);
        }
        int runs = min_int(Q8_GROUP, width - first) / 4 / Q8_RUN;
        for (int run = 0; run < runs; run += 2, block += 2 * (size_t)run_bytes(format)) {
            UNROLLED for (int half = 0; half < 2; half++) {
                for (int i = 0; i < p.panel_count; i++)
                    add_run(format, p.slabs, rows, block + i * apart, run + half, half, totals[i]);
            }
        }
        for (int i = 0; i < p.panel_count; i++)
            scale_totals(p.slabs, rows, scales + i * apart, first > 0, totals[i],
                         p.sums + (size_t)i * rows * PANEL);
    }
}

INLINE void multiply_rows(weight_format format, const abreast_product *whole) {
    abreast_product p = *whole;
    for (int left = whole->panel_count; left > 0; left -= STREAMS) {
        p.panel_count = STREAMS == 1 ? 1 : min_int(STREAMS, left);
        if (p.rows == 1) /* which needs no loop */
            multiply(format, 1, p);
        else
            multiply(format, p.rows, p);
        p.panels += STREAMS * panel_bytes(format, p.inputs);
        p.sums += (size_t)STREAMS * p.rows * PANEL;
    }
}

static void multiply_q8(const abreast_product *p) {
    multiply_rows(WEIGHTS_Q8, p);
}

static void multiply_q6(const abreast_product *p) {
    multiply_rows(WEIGHTS_Q6, p);
}

static void multiply_q4(const abreast_product *p) {
    multiply_rows(WEIGHTS_Q4, p);
}

void PER_TARGET(fill_abreast)(kernel_table *table) {
    /* With one stream and nothing to expand, the tile is as good. */
    if (STREAMS > 1) table->matmul[WEIGHTS_Q8].multiply_abreast = multiply_q8;
    table->matmul[WEIGHTS_Q6].multiply_abreast = multiply_q6;
    table->matmul[WEIGHTS_Q4].multiply_abreast = multiply_q4;
}
