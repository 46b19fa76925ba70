/* Tiled attention over paged keys and values.
 *
 * Positions are taken in fixed segments. Each gives a query its own softmax and weighted sum, and
 * these are merged in order, so a query's bits depend on nothing but its position. */
#include <math.h>

#include "kernels/generic/kv_codes.h"
#include "kernels/generic/tile.h"

typedef enum { IN_F32, IN_SHORTS, IN_WIDENED, IN_BYTES } arithmetic;
static const kv_format FORMATS[] = {KV_F32, KV_I16, KV_I8, KV_I8};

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
INLINE void cap_scores(arithmetic how, const segment *keys, float scale, float *scores) {
    for (int page = 0; page < keys->page_count; page++, scores += KV_PAGE) {
        for (int i = 0; i < KV_PAGE; i += LANES) {
            vfloat dot = vec_load(scores + i), scaled = dot * scale;
            if (how != IN_F32) scaled *= vec_load(page_scales(keys, page)->key + i);
            vec_store(scores + i, dot * vec_tanh_ratio(scaled));
        }
    }
}

/* Turns dot products into exponents of two, hides those outside `start` to `end`, and gives the
 * peak. */
INLINE float scale_scores(arithmetic how, const segment *keys, float scale, int start, int end,
                          float *scores) {
    vfloat peaks[2] = {vec_splat(-INFINITY), vec_splat(-INFINITY)};
    for (int page = 0; page < keys->page_count;
         page++, scores += KV_PAGE, start -= KV_PAGE, end -= KV_PAGE) {
        bool partly = start > 0 || end < KV_PAGE;
        const kv_scales *scales = page_scales(keys, page);
        UNROLLED for (int i = 0; i < KV_PAGE; i += LANES) {
            vfloat score = vec_load(scores + i) * scale;
            if (how != IN_F32)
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

INLINE int weights_per_word(arithmetic how) {
    return how == IN_F32 ? 1 : how == IN_BYTES ? 4 : 2;
}

/* Evenly spread between -1/2 and 1/2. Without it, all of a long tail of weights rounds to zero. */
INLINE vfloat dither(int position) {
    return (vec_to_float((vec_lane_numbers() + position) * 39 & (KV_PAGE - 1)) - 31.5F) / KV_PAGE;
}

/* Leaves each page's weights, as words, where its scores began. */
INLINE softmax_part weigh_scores(arithmetic how, const segment *keys, float peak, float *scores) {
    const int per_word = weights_per_word(how), words = KV_PAGE / per_word;
    if (how != IN_F32) peak -= how == IN_BYTES ? BYTE_WEIGHT_BITS : WEIGHT_BITS;
    vfloat totals[2] = {0};
    for (int page = 0; page < keys->page_count; page++, scores += KV_PAGE) {
        const float *inverse = page_scales(keys, page)->value_inverse;
        UNROLLED for (int i = 0; i < words; i += LANES) {
            vbits word = {0};
            UNROLLED for (int part = 0; part < per_word; part++) {
                int at = part * words + i;
                vfloat weight = vec_exp2(vec_load(scores + at) - peak, how == IN_F32);
                vfloat *total = &totals[at / LANES % 2];
                if (how == IN_F32) {
                    *total += weight;
                    word = (vbits)weight;
                } else {
                    *total = vec_fma(weight, vec_load(inverse + at), *total);
                    if (how == IN_BYTES) weight += dither(at);
                    word |= (vbits)vec_round(weight) << 32 / per_word * part;
                }
            }
            vec_store(scores + i, (vfloat)word);
        }
    }
    return (softmax_part){peak, vec_sum(totals[0] + totals[1])};
}

typedef struct {
    int first, end;
} query_range;

/* Gives a page's bytes as the words of 16-bit blocks. It fetches half of the next ones meanwhile,
 * and leaves half to the tiles. */
INLINE void widen_page(product *p, char *wide) {
    const size_t block = BLOCK / 4 * p->b_stride;
    const char *end = p->b + p->words * p->b_stride, *bytes = p->b;
    p->b = wide;
    for (; bytes < end; bytes += block, wide += 2 * block) {
        for (size_t line = 0; line < block; line += CACHE_LINE, p->ahead += CACHE_LINE / 2) {
            __builtin_prefetch(p->ahead);
            UNROLLED for (size_t at = line; at < line + CACHE_LINE; at += sizeof(vfloat)) {
                vushort pairs = (vushort)vec_load(bytes + at);
                vec_store(wide + at, (vfloat)((vshort)(pairs << 8) >> 8));
                vec_store(wide + block + at, (vfloat)((vshort)pairs >> 8));
            }
        }
    }
    p->words *= 2;
    p->ahead_step = CACHE_LINE / 4;
}

INLINE void multiply_page(arithmetic how, dot_kind in_bytes, attention_block *block, int rows,
                          int columns, product p) {
    if (how == IN_WIDENED) widen_page(&p, block->unfolded);
    dot_kind kind = how == IN_F32 ? DOT_F32 : how == IN_BYTES ? in_bytes : DOT_I16;
    multiply_tiles(kind, rows, columns, p);
}

/* Some queries against one segment's keys, and then its values. */
INLINE void score_segment(arithmetic how, attention_block *block, const segment *keys,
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
        multiply_page(how, DOT_KEY_BYTES, block, queries.end - queries.first, KV_PAGE, scores);
    }
}

INLINE void sum_segment(arithmetic how, attention_block *block, const segment *keys,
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
        multiply_page(how, DOT_VALUE_BYTES, block, queries.end - queries.first,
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

/* Replaces a query by its codes, and returns their step. */
static float quantize_query(arithmetic how, const attention_block *block, float *query) {
    if (how == IN_SHORTS) return quantize_by_length(query, vector_size(block), query);
    int size = block->head_size;
    uint32_t *words = (uint32_t *)query;
    rotate(query, size, (vfloat *)query);
    if (how == IN_WIDENED) {
        float step = i16_step(query, size);
        round_to_shorts(query, size, 1 / step, words);
        return step;
    }
    float inverse = inverse_step(query, size, INT8_MAX);
    round_to_bytes(query, size, inverse, words);
    words[size / 4] = (uint32_t)bias_offset(words, size);
    return 1 / inverse;
}

INLINE void attend_segment(arithmetic how, attention_block *block, const float *scales, int index,
                           float *parts) {
    int start = segment_start(block, index);
    query_range queries = segment_queries(block, start);
    /* A page that no query sees would only add zeros, so leaving it out changes no bit. */
    int page = max_int(start, query_start(block, 0)) / KV_PAGE, origin = page * KV_PAGE;
    int page_count = divide_up(block->visible[block->count - 1], KV_PAGE);
    segment keys = {.page_count = min_int(start / KV_PAGE + SEGMENT_PAGES, page_count) - page,
                    .layout = kv_layout_of(FORMATS[how], block->head_size)};
    for (int i = 0; i <= SEGMENT_PAGES; i++)
        keys.pages[i] = block->pages[min_int(page + i, page_count - 1)] + block->offset;

    float peaks[QUERY_BLOCK];
    score_segment(how, block, &keys, queries);
    for (int q = queries.first; block->soft_cap > 0 && q < queries.end; q++)
        cap_scores(how, &keys, scales[q] / (LOG2_E * block->soft_cap), block->scores[q]);
    for (int q = queries.first; q < queries.end; q++)
        peaks[q] = scale_scores(how, &keys, scales[q], query_start(block, q) - origin,
                                block->visible[q] - origin, block->scores[q]);
    for (int q = queries.first; q < queries.end; q++) {
        softmax_part part = weigh_scores(how, &keys, peaks[q], block->scores[q]);
        memcpy(parts + q * part_floats(block->head_size) + keys.layout.padded_size, &part,
               sizeof part);
    }
    sum_segment(how, block, &keys, queries, parts);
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
INLINE void attend(arithmetic how, attention_block *block, int first, int end, float *parts) {
    float scales[QUERY_BLOCK];
    softmax_part wholes[QUERY_BLOCK] = {0};
    for (int q = 0; q < block->count; q++)
        scales[q] = block->scale * LOG2_E *
                    (how == IN_F32 ? 1 : quantize_query(how, block, block->queries[q]));
    for (int index = first; index < end; index++) {
        attend_segment(how, block, scales, index,
                       parts ? parts + index * segment_floats(block) : block->parts);
        if (!parts) merge_segment(block, index, block->parts, wholes);
    }
    if (!parts) divide_by_totals(block, wholes);
}

static void attend_f32(attention_block *block, int first, int end, float *parts) {
    attend(IN_F32, block, first, end, parts);
}

static void attend_i16(attention_block *block, int first, int end, float *parts) {
    attend(IN_SHORTS, block, first, end, parts);
}

static void attend_i8(attention_block *block, int first, int end, float *parts) {
    if (stays_in_bytes(block->head_size))
        attend(IN_BYTES, block, first, end, parts);
    else
        attend(IN_WIDENED, block, first, end, parts);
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
