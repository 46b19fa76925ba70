/* Tiled attention over paged keys and values.
 *
 * Positions are taken in fixed segments. Each gives a query its own softmax and weighted sum, and
 * these are merged in order, so a query's bits depend on nothing but its position. */
#include <math.h>

#include "kernels/generic/kv_codes.h"
#include "kernels/generic/tile.h"

/* A softmax's denominator is total * 2^peak. */
typedef struct {
    float peak, total;
} softmax_part;

/* One segment's pages, and those that are read after them. */
typedef struct {
    const char *pages[SEGMENT_PAGES + 1];
    int page_count;
    kv_layout layout;
} segment;

INLINE const kv_scales *page_scales(const segment *keys, int page) {
    return (const kv_scales *)(keys->pages[page] + keys->layout.scales);
}

/* Shrinks each dot product by as much as tanh shrinks its multiple by `scale`. */
INLINE void cap_scores(kv_format format, const segment *keys, float scale, float *scores) {
    for (int page = 0; page < keys->page_count; page++, scores += KV_PAGE) {
        for (int i = 0; i < KV_PAGE; i += LANES) {
            vfloat dot = vec_load(scores + i), scaled = dot * scale;
            if (format != KV_F32) scaled *= vec_load(page_scales(keys, page)->key + i);
            vec_store(scores + i, dot * vec_tanh_ratio(scaled));
        }
    }
}

/* Turns dot products into exponents of two, hides those outside `start` to `end`, and gives the
 * peak. */
INLINE float scale_scores(kv_format format, const segment *keys, float scale, int start, int end,
                          float *scores) {
    vfloat peaks[2] = {vec_splat(-INFINITY), vec_splat(-INFINITY)};
    for (int page = 0; page < keys->page_count;
         page++, scores += KV_PAGE, start -= KV_PAGE, end -= KV_PAGE) {
        bool partly = start > 0 || end < KV_PAGE;
        const kv_scales *scales = page_scales(keys, page);
        UNROLLED for (int i = 0; i < KV_PAGE; i += LANES) {
            vfloat score = vec_load(scores + i) * scale;
            if (format != KV_F32)
                score = vec_fma(score, vec_load(scales->key + i), vec_load(scales->value_log2 + i));
            if (partly)
                score =
                    vec_select((vec_lane_numbers() >= start - i) & (vec_lane_numbers() < end - i),
                               score, vec_splat(-INFINITY));
            vec_store(scores + i, score);
            peaks[i / LANES % 2] = vec_max(peaks[i / LANES % 2], score);
        }
    }
    return vec_largest(vec_max(peaks[0], peaks[1]));
}

/* Leaves each page's weights, as words, where its scores began. */
INLINE softmax_part weigh_scores(kv_format format, const segment *keys, float peak, float *scores) {
    enum { HALF = KV_PAGE / 2 };
    if (format != KV_F32) peak -= WEIGHT_BITS;
    vfloat low_total = {0}, high_total = {0};
    for (int page = 0; page < keys->page_count; page++, scores += KV_PAGE) {
        const float *inverse = page_scales(keys, page)->value_inverse;
        UNROLLED for (int i = 0; i < HALF; i += LANES) {
            vfloat low = vec_exp2(vec_load(scores + i) - peak, format == KV_F32);
            vfloat high = vec_exp2(vec_load(scores + HALF + i) - peak, format == KV_F32);
            if (format != KV_F32) {
                low_total = vec_fma(low, vec_load(inverse + i), low_total);
                high_total = vec_fma(high, vec_load(inverse + HALF + i), high_total);
                vec_store(scores + i,
                          (vfloat)((vbits)vec_round(low) | (vbits)vec_round(high) << 16));
            } else {
                low_total += low;
                high_total += high;
                vec_store(scores + i, low);
                vec_store(scores + HALF + i, high);
            }
        }
    }
    return (softmax_part){peak, vec_sum(low_total + high_total)};
}

typedef struct {
    int first, end;
} query_range;

/* Unfolds KV_I8's codes, fetching half of the next ones meanwhile and leaving half to the tiles. */
INLINE void multiply_page(kv_format format, attention_block *block, int rows, int columns,
                          product p) {
    if (format == KV_I8) {
        size_t bytes = p.words * p.b_stride / 2;
        for (size_t at = 0; at < bytes; at += 2 * (size_t)CACHE_LINE, p.ahead += CACHE_LINE) {
            __builtin_prefetch(p.ahead);
            unfold_line(p.b + at, block->unfolded + 2 * at);
            unfold_line(p.b + at + CACHE_LINE, block->unfolded + 2 * (at + CACHE_LINE));
        }
        p.b = block->unfolded;
        p.ahead_step = CACHE_LINE / 4;
    }
    multiply_tiles(format == KV_F32 ? DOT_F32 : DOT_I16, rows, columns, p);
}

/* Some queries against one segment's keys, and then its values. */
INLINE void score_segment(kv_format format, attention_block *block, const segment *keys,
                          query_range queries) {
    for (int page = 0; page < keys->page_count; page++) {
        product scores = {
            .a = (const char *)block->queries[queries.first],
            .b = keys->pages[page],
            .c = (char *)(block->scores[queries.first] + (size_t)page * KV_PAGE),
            .a_stride = sizeof block->queries[0],
            .b_stride = PANEL_ROW_BYTES,
            .c_stride = sizeof block->scores[0],
            .words = keys->layout.key_words,
            .ahead = page + 1 < keys->page_count ? keys->pages[page + 1]
                                                 : keys->pages[0] + keys->layout.values,
        };
        for (size_t at = keys->layout.scales; at < keys->layout.bytes; at += CACHE_LINE)
            __builtin_prefetch(keys->pages[page] + at);
        multiply_page(format, block, queries.end - queries.first, KV_PAGE, scores);
    }
}

INLINE void sum_segment(kv_format format, attention_block *block, const segment *keys,
                        query_range queries, float *parts) {
    char *output = (char *)(parts + queries.first * part_floats(block->head_size));
    for (int page = 0; page < keys->page_count; page++) {
        product sums = {
            .a = (const char *)(block->scores[queries.first] + (size_t)page * KV_PAGE),
            .b = keys->pages[page] + keys->layout.values,
            .c = output,
            .a_stride = sizeof block->scores[0],
            .b_stride = keys->layout.padded_size * sizeof(int32_t),
            .c_stride = part_floats(block->head_size) * sizeof(float),
            .words = keys->layout.value_words,
            .accumulate = page > 0,
            .ahead =
                keys->pages[page + 1] + (page + 1 < keys->page_count ? keys->layout.values : 0),
        };
        multiply_page(format, block, queries.end - queries.first,
                      (int)round_up(block->head_size, LANES), sums);
    }
}

static int vector_size(const attention_block *block) {
    return (int)round_up(block->head_size, LANES);
}

static int query_start(const attention_block *block, int query) {
    return window_start(block->window, block->visible[query]);
}

static int segment_start(const attention_block *block, int index) {
    return (segments_passed(block) + index) * SEGMENT;
}

/* Those that see some of the segment at `start`. */
static query_range segment_queries(const attention_block *block, int start) {
    query_range queries = {0, block->count};
    while (block->visible[queries.first] <= start) queries.first++;
    while (query_start(block, queries.end - 1) >= start + SEGMENT) queries.end--;
    return queries;
}

static void prepare_queries(kv_format format, attention_block *block, float *scales) {
    for (int q = 0; q < block->count; q++) {
        scales[q] = block->scale * LOG2_E;
        if (format == KV_I8)
            rotate(block->queries[q], block->head_size, (vfloat *)block->queries[q]);
        if (format != KV_F32)
            scales[q] *=
                quantize_by_length(block->queries[q], vector_size(block), block->queries[q]);
    }
}

INLINE void attend_segment(kv_format format, attention_block *block, const float *scales, int index,
                           float *parts) {
    int start = segment_start(block, index);
    query_range queries = segment_queries(block, start);
    /* A page that no query sees would only add zeros, so leaving it out changes no bit. */
    int page = max_int(start, query_start(block, 0)) / KV_PAGE, origin = page * KV_PAGE;
    int page_count = divide_up(block->visible[block->count - 1], KV_PAGE);
    segment keys = {.page_count = min_int(start / KV_PAGE + SEGMENT_PAGES, page_count) - page,
                    .layout = kv_layout_of(format, block->head_size)};
    for (int i = 0; i <= SEGMENT_PAGES; i++)
        keys.pages[i] = block->pages[min_int(page + i, page_count - 1)] + block->offset;

    float peaks[QUERY_BLOCK];
    score_segment(format, block, &keys, queries);
    for (int q = queries.first; block->soft_cap > 0 && q < queries.end; q++)
        cap_scores(format, &keys, scales[q] / (LOG2_E * block->soft_cap), block->scores[q]);
    for (int q = queries.first; q < queries.end; q++)
        peaks[q] = scale_scores(format, &keys, scales[q], query_start(block, q) - origin,
                                block->visible[q] - origin, block->scores[q]);
    for (int q = queries.first; q < queries.end; q++) {
        softmax_part part = weigh_scores(format, &keys, peaks[q], block->scores[q]);
        memcpy(parts + q * part_floats(block->head_size) + keys.layout.padded_size, &part,
               sizeof part);
    }
    sum_segment(format, block, &keys, queries, parts);
}

static void merge_segment(attention_block *block, int index, const float *parts,
                          softmax_part *wholes) {
    int start = segment_start(block, index);
    query_range queries = segment_queries(block, start);
    for (int q = queries.first; q < queries.end; q++) {
        const float *sums = parts + q * part_floats(block->head_size);
        float *output = block->outputs[q];
        softmax_part part, *whole = &wholes[q];
        memcpy(&part, sums + round_up(block->head_size, HEAD_PADDING), sizeof part);
        if (query_start(block, q) >= start) {
            *whole = part;
            memcpy(output, sums, vector_size(block) * sizeof(float));
            continue;
        }
        bool rises = part.peak > whole->peak;
        float shrink = vec_exp2(vec_splat(-fabsf(part.peak - whole->peak)), true)[0];
        float old = rises ? shrink : 1, new = rises ? 1 : shrink;
        *whole =
            (softmax_part){rises ? part.peak : whole->peak, whole->total * old + part.total * new};
        for (int i = 0; i < vector_size(block); i += LANES)
            vec_store(output + i,
                      vec_fma(vec_load(output + i), vec_splat(old), vec_load(sums + i) * new));
    }
}

static void divide_by_totals(attention_block *block, const softmax_part *wholes) {
    for (int q = 0; q < block->count; q++)
        for (int i = 0; i < vector_size(block); i += LANES)
            vec_store(block->outputs[q] + i,
                      vec_load(block->outputs[q] + i) * (1 / wholes[q].total));
}

static size_t segment_floats(const attention_block *block) {
    return block->count * part_floats(block->head_size);
}

/* Without `parts`, each segment is merged as soon as it is done. */
INLINE void attend(kv_format format, attention_block *block, int first, int end, float *parts) {
    float scales[QUERY_BLOCK];
    softmax_part wholes[QUERY_BLOCK] = {0};
    prepare_queries(format, block, scales);
    for (int index = first; index < end; index++) {
        attend_segment(format, block, scales, index,
                       parts ? parts + index * segment_floats(block) : block->parts);
        if (!parts) merge_segment(block, index, block->parts, wholes);
    }
    if (!parts) divide_by_totals(block, wholes);
}

static void attend_f32(attention_block *block, int first, int end, float *parts) {
    attend(KV_F32, block, first, end, parts);
}

static void attend_i16(attention_block *block, int first, int end, float *parts) {
    attend(KV_I16, block, first, end, parts);
}

static void attend_i8(attention_block *block, int first, int end, float *parts) {
    attend(KV_I8, block, first, end, parts);
}

static void merge_parts(attention_block *block, const float *parts) {
    softmax_part wholes[QUERY_BLOCK] = {0};
    for (int index = 0; index < segment_count(block); index++)
        merge_segment(block, index, parts + index * segment_floats(block), wholes);
    divide_by_totals(block, wholes);
}

void PER_TARGET(fill_attention)(kernel_table *table) {
    table->attention[KV_F32].attend = attend_f32;
    table->attention[KV_I16].attend = attend_i16;
    table->attention[KV_I8].attend = attend_i8;
    table->merge_parts = merge_parts;
}
