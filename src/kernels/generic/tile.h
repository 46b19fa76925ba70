/* The one register tile, behind every matrix product and both halves of attention. It is inlined
 * with a constant kind and shape, so each use compiles to its own tight loop.
 *
 * An output's sum runs over the words in order whatever the tile's shape, so its bits do not
 * depend on the other rows. */
#ifndef FELSIC_KERNELS_GENERIC_TILE_H
#define FELSIC_KERNELS_GENERIC_TILE_H

#include "kernels/generic/vector.h"

typedef enum {
    DOT_F32,
    DOT_BF16,
    DOT_I16,
    DOT_Q16,
    DOT_Q8,
    DOT_KEY_BYTES,   /* b is biased, and each row of a is followed by its sums' offset */
    DOT_VALUE_BYTES, /* a is unsigned */
} dot_kind;

INLINE bool is_scaled(dot_kind kind) {
    return kind == DOT_Q16 || kind == DOT_Q8;
}

INLINE bool is_integer(dot_kind kind) {
    return kind != DOT_F32 && kind != DOT_BF16;
}

enum { MAX_TILE_VECTORS = PANEL / LANES < 8 ? PANEL / LANES : 8 };

/* c[rows][columns] (+)= a[rows][words] * b[words][columns]. Strides are in bytes. */
typedef struct {
    const char *a; /* if scaled, rows of input_slab */
    const char *b; /* if scaled, preceded by a row of scales */
    char *c;
    size_t a_stride, b_stride, c_stride;
    int words;
    bool accumulate;
    const char *ahead; /* the next b, which is prefetched a little for each word */
    size_t ahead_step; /* bytes to fetch for each cache line of b; 0 for as many */
} product;

/* A kind uses one of the two. Casting one array's type instead makes gcc spill it. */
typedef struct {
    vfloat real[TILE_ROWS][MAX_TILE_VECTORS];
    vint whole[TILE_ROWS][MAX_TILE_VECTORS];
} tile_sums;

INLINE void dot(dot_kind kind, tile_sums *sums, int r, int v, vint a, vint b) {
    if (kind == DOT_Q8 || kind == DOT_KEY_BYTES)
        sums->whole[r][v] = vec_dot_q8(sums->whole[r][v], b, a);
    else if (kind == DOT_VALUE_BYTES)
        sums->whole[r][v] = vec_dot_q8(sums->whole[r][v], a, b);
    else if (is_integer(kind))
        sums->whole[r][v] = vec_dot_i16(sums->whole[r][v], a, b);
#ifdef TARGET_HAS_BF16
    else if (kind == DOT_BF16)
        sums->real[r][v] = vec_dot_bf16(sums->real[r][v], a, b);
#endif
    else
        sums->real[r][v] = vec_fma((vfloat)a, (vfloat)b, sums->real[r][v]);
}

/* Without a bf16 instruction, activations stay f32 and each word of weights is used in halves. */
INLINE bool uses_halves(dot_kind kind) {
#ifdef TARGET_HAS_BF16
    (void)kind;
    return false;
#else
    return kind == DOT_BF16;
#endif
}

INLINE void tile_step(dot_kind kind, int rows, int vectors, const char *a, size_t a_stride,
                      const char *b, int half, tile_sums *sums) {
    vbits columns[MAX_TILE_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) {
        columns[v] = (vbits)vec_load(b + v * sizeof(vfloat));
        if (uses_halves(kind)) columns[v] = half ? columns[v] & 0xffff0000 : columns[v] << 16;
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        vint word = vec_splat_word(a + r * a_stride + half * sizeof(float[BLOCK / 2]));
        UNROLLED for (int v = 0; v < vectors; v++) {
            dot(kind, sums, r, v, word, (vint)columns[v]);
        }
    }
}

/* A slab's integer sums, scaled and added to those of the slabs before it. */
INLINE vfloat scaled_sum(vint whole, const char *weight_scales, float input_scale, bool accumulate,
                         const void *before) {
    vfloat sum = vec_to_float(whole) * vec_load(weight_scales);
    return accumulate ? vec_fma(sum, vec_splat(input_scale), vec_load(before)) : sum * input_scale;
}

INLINE void tile_write(dot_kind kind, int rows, int vectors, const product *p, bool accumulate,
                       tile_sums *sums) {
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            char *c = p->c + r * p->c_stride + v * sizeof(vfloat);
            vfloat sum = is_integer(kind) ? vec_to_float(sums->whole[r][v]) : sums->real[r][v];
            if (is_scaled(kind))
                sum = scaled_sum(sums->whole[r][v], p->b - PANEL_ROW_BYTES + v * sizeof(vfloat),
                                 ((const input_slab *)p->a)[r].scale, accumulate, c);
            else if (accumulate)
                sum += vec_load(c);
            vec_store(c, sum);
        }
    }
}

/* A full-height tile is limited by arithmetic; a thinner one by memory, so it fetches as much as it
 * reads. */
INLINE int lines_ahead(int rows, int vectors) {
    return rows == TILE_ROWS ? 1 : divide_up(vectors * (int)sizeof(vfloat), CACHE_LINE);
}

INLINE void tile_start(dot_kind kind, int rows, int vectors, const product *p, int run,
                       tile_sums *sums) {
    UNROLLED for (int r = 0; r < rows; r++) {
        vint start = {0};
        if (kind == DOT_Q8) start = vec_splat_word(((const input_slab *)p->a)[r].offsets + run);
        if (kind == DOT_KEY_BYTES)
            start = vec_splat_word(p->a + r * p->a_stride + p->words * sizeof(int32_t));
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums->whole[r][v] = start;
            sums->real[r][v] = (vfloat){0};
        }
    }
}

INLINE void fetch_ahead(int rows, int vectors, product *p) {
    UNROLLED for (int line = 0; line < lines_ahead(rows, vectors); line++) {
        __builtin_prefetch(p->ahead + (size_t)line * CACHE_LINE);
    }
    p->ahead += p->ahead_step * lines_ahead(rows, vectors);
}

INLINE void tile_word(dot_kind kind, int rows, int vectors, product *p, size_t word,
                      tile_sums *sums) {
    fetch_ahead(rows, vectors, p);
    /* A batch's inputs outgrow the second-level cache, and a tile this wide reads them just once.
     */
    if (is_scaled(kind) && rows == TILE_ROWS && vectors * LANES == PANEL)
        __builtin_prefetch(p->a + sizeof(input_slab[2 * TILE_ROWS]) + word * CACHE_LINE / 2);
    const char *a = p->a + word * sizeof(int32_t), *b = p->b + word * p->b_stride;
    tile_step(kind, rows, vectors, a, p->a_stride, b, 0, sums);
    if (uses_halves(kind)) tile_step(kind, rows, vectors, a, p->a_stride, b, 1, sums);
}

#ifdef TARGET_HAS_I8MM
/* Takes rows and words two at a time. The sums are integers, so they are the same. */
INLINE void tile_sum_squares(int rows, int vectors, product *p, tile_sums *sums) {
    tile_start(DOT_I16, rows, vectors, p, 0, sums); /* zeros, since these weights have no bias */
    _Pragma("GCC unroll 1") for (size_t word = 0; word < (size_t)p->words; word += 2) {
        fetch_ahead(rows, vectors, p);
        fetch_ahead(rows, vectors, p);
        UNROLLED for (int v = 0; v < vectors; v++) {
            const char *b = p->b + word * p->b_stride + v * sizeof(vfloat);
            UNROLLED for (int r = 0; r < rows; r += 2) {
                const char *a = p->a + r * p->a_stride + word * sizeof(int32_t);
                vec_dot_q8_square(&sums->whole[r][v], &sums->whole[r + 1][v], a, a + p->a_stride,
                                  (vint)vec_load(b), (vint)vec_load(b + p->b_stride));
            }
        }
    }
    UNROLLED for (int r = 0; r < rows; r += 2) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            vec_square_to_rows(&sums->whole[r][v], &sums->whole[r + 1][v]);
        }
    }
}
#endif

INLINE void tile_sum(dot_kind kind, int rows, int vectors, product *p, tile_sums *sums) {
#ifdef TARGET_HAS_I8MM
    if (kind == DOT_Q8 && rows % 2 == 0) {
        tile_sum_squares(rows, vectors, p, sums);
        return;
    }
#endif
#ifdef Q8_SHORT_SUMS
    if (kind == DOT_Q8) {
        vint totals[TILE_ROWS * TILE_VECTORS];
        UNROLLED for (int i = 0; i < rows * vectors; i++) totals[i] = (vint){0};
        for (int run = 0; run < p->words / Q8_RUN; run++) {
            tile_start(kind, rows, vectors, p, run, sums);
            UNROLLED for (int word = 0; word < Q8_RUN; word++) {
                tile_word(kind, rows, vectors, p, (size_t)run * Q8_RUN + word, sums);
            }
            UNROLLED for (int i = 0; i < rows * vectors; i++) {
                const input_slab *slab = (const input_slab *)p->a + i / vectors;
                vec_add_short_sums(&totals[i], sums->whole[i / vectors][i % vectors],
                                   vec_splat_word(slab->run_steps[run]));
            }
        }
        UNROLLED for (int i = 0; i < rows * vectors; i++) sums->whole[i / vectors][i % vectors] =
            totals[i];
        return;
    }
#endif
    tile_start(kind, rows, vectors, p, 0, sums);
    size_t word = 0;
    _Pragma("GCC unroll 1") do {
        tile_word(kind, rows, vectors, p, word, sums);
    }
    while (++word < (size_t)p->words)
        ;
}

INLINE void tile(dot_kind kind, int rows, int vectors, product *p) {
    tile_sums sums;
    tile_sum(kind, rows, vectors, p, &sums);
    if (p->accumulate)
        tile_write(kind, rows, vectors, p, true, &sums);
    else
        tile_write(kind, rows, vectors, p, false, &sums);
}

/* Fewer rows leave registers for more columns. */
INLINE int tile_width(int rows) {
    return rows == 1 ? MAX_TILE_VECTORS : rows == 2 ? 4 : TILE_VECTORS;
}

INLINE void tile_across(dot_kind kind, int rows, int columns, product *p) {
    product part = *p;
    int left = columns / LANES;
    for (; left >= tile_width(rows); left -= tile_width(rows)) {
        tile(kind, rows, tile_width(rows), &part);
        part.b += tile_width(rows) * sizeof(vfloat);
        part.c += tile_width(rows) * sizeof(vfloat);
    }
    for (; left > 0; left--) {
        tile(kind, rows, 1, &part);
        part.b += sizeof(vfloat);
        part.c += sizeof(vfloat);
    }
    p->ahead = part.ahead;
}

INLINE void thin_tiles(dot_kind kind, int rows, int columns, product *p) {
    if (rows == 1) tile_across(kind, 1, columns, p);
    if (rows == 2) tile_across(kind, 2, columns, p);
    if (rows == 3) tile_across(kind, 3, columns, p);
    if (TILE_ROWS > 4 && rows == 4) tile_across(kind, 4, columns, p);
    if (TILE_ROWS > 5 && rows == 5) tile_across(kind, 5, columns, p);
}

INLINE void pass_rows(product *p, int rows) {
    p->a += rows * p->a_stride;
    p->c += rows * p->c_stride;
}

/* `columns` is a multiple of LANES. Rows too few for full tiles to fetch all of the next b are
 * shared evenly among thin ones, so that memory is busy throughout. */
INLINE void multiply_tiles(dot_kind kind, int rows, int columns, product p) {
    const int least_full = lines_ahead(1, TILE_VECTORS);
    int full = rows < least_full * TILE_ROWS ? 0 : rows / TILE_ROWS;
    rows -= full * TILE_ROWS;
    int thin = divide_up(rows, TILE_ROWS - 1), step = p.ahead_step ? (int)p.ahead_step : CACHE_LINE;
    p.ahead_step =
        (size_t)(full ? divide_up(step * least_full, full) : divide_up(step, max_int(thin, 1)));
    for (; full > 0; full--) {
        tile_across(kind, TILE_ROWS, columns, &p);
        pass_rows(&p, TILE_ROWS);
    }
    for (int height = 0; thin > 0; thin--, rows -= height) {
        height = divide_up(rows, thin);
        thin_tiles(kind, height, columns, &p);
        pass_rows(&p, height);
    }
}

#endif
