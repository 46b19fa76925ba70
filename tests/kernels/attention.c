#include <math.h>
#include <string.h>

#include "check.h"

/* For values of size 1, the largest of which are about 3: f32's rounding of scores of up to 30,
 * and a 2,047th of the largest value together with scores that are off by a thousandth. With
 * 8-bit keys two scores differ by 0.025 more or less than they should; that moves a quarter as much
 * weight between values that lie up to 5 apart, and three times that is allowed. */
static const double ALLOWED[KV_FORMAT_COUNT] = {
    [KV_F32] = 2e-5, [KV_I16] = 4e-3, [KV_I8] = 3 * 0.025 / 4 * 5};

attention_block *fill_pages(const kernel_table *kernels, kv_format format, const float *keys,
                            const float *values, int positions, int head_size) {
    enum { OFFSET = 192 };
    size_t stride = padded_width(head_size);
    char **pages = guarded(sizeof *pages * divide_up(positions, KV_PAGE));
    for (int at = 0; at < positions; at++) {
        if (at % KV_PAGE == 0)
            pages[at / KV_PAGE] = guarded(OFFSET + kv_layout_of(format, head_size).bytes);
        kernels->attention[format].store(keys + at * stride, values + at * stride, head_size,
                                         pages[at / KV_PAGE] + OFFSET, at % KV_PAGE);
    }
    attention_block *block = guarded(sizeof *block);
    block->head_size = head_size;
    block->pages = pages;
    block->offset = OFFSET;
    return block;
}

typedef struct {
    const float *queries, *keys, *values;
    int size;
    float scale, soft_cap;
    int window;
} problem;

static bool is_close(const problem *p, int query, int visible, const float *output,
                     double allowed) {
    size_t stride = padded_width(p->size);
    double *scores = guarded(visible * sizeof *scores), peak = -INFINITY, total = 0;
    int start = p->window ? max_int(0, visible - p->window) : 0;
    for (int at = start; at < visible; at++) {
        for (int i = 0; i < p->size; i++)
            scores[at] +=
                (double)p->scale * p->queries[query * stride + i] * p->keys[at * stride + i];
        if (p->soft_cap > 0) scores[at] = p->soft_cap * tanh(scores[at] / p->soft_cap);
        peak = fmax(peak, scores[at]);
    }
    for (int at = start; at < visible; at++) total += scores[at] = exp(scores[at] - peak);
    bool close = true;
    for (int i = 0; i < p->size; i++) {
        double sum = 0;
        for (int at = 0; at < visible; at++) sum += scores[at] * p->values[at * stride + i];
        close &= fabs(output[i] - sum / total) <= allowed;
    }
    return close;
}

static void load_query(attention_block *block, int slot, const problem *p, int query, int visible) {
    size_t stride = padded_width(p->size);
    memcpy(block->queries[slot], p->queries + query * stride, stride * sizeof(float));
    block->visible[slot] = visible;
    block->scale = p->scale;
    block->soft_cap = p->soft_cap;
    block->window = p->window;
    block->count = slot + 1;
    /* Pages behind the window must not be read. */
    for (int page = 0; page < window_start(p->window, block->visible[0]) / KV_PAGE; page++)
        ((char **)block->pages)[page] = NULL;
}

/* Runs the segments one at a time, last first, as threads might. */
static bool parts_agree(const kernel_table *kernels, kv_format format, const problem *p,
                        const attention_block *whole) {
    attention_block *block = memcpy(guarded(sizeof *block), whole, sizeof *block);
    memset(block->outputs, 0, sizeof block->outputs);
    float *parts =
        guarded(sizeof(float) * part_floats(p->size) * whole->count * segment_count(whole));
    for (int index = segment_count(whole) - 1; index >= 0; index--) {
        for (int q = 0; q < whole->count; q++) load_query(block, q, p, q, whole->visible[q]);
        kernels->attention[format].attend(block, index, index + 1, parts);
    }
    kernels->merge_parts(block, parts);
    return same_bits(block->outputs, whole->outputs, sizeof block->outputs);
}

/* The queries see ever more of the positions, so they end in different pages and segments. */
static void check_case(const kernel_table *kernels, kv_format format, const problem *p, int count,
                       int positions) {
    if (!kv_format_takes(format, p->size)) {
        release_all();
        return;
    }
    attention_block *block = fill_pages(kernels, format, p->keys, p->values, positions, p->size);
    for (int q = 0; q < count; q++)
        load_query(block, q, p, q, divide_up(positions * (q + 1), count));
    kernels->attention[format].attend(block, 0, segment_count(block), NULL);

    bool close = true, same = true;
    for (int q = 0; q < count; q++) {
        close &= is_close(p, q, block->visible[q], block->outputs[q], ALLOWED[format]);
        if (q % 5 != 0) continue;
        attention_block *alone =
            fill_pages(kernels, format, p->keys, p->values, block->visible[q], p->size);
        load_query(alone, 0, p, q, block->visible[q]);
        kernels->attention[format].attend(alone, 0, segment_count(alone), NULL);
        same &= same_bits(alone->outputs[0], block->outputs[q], p->size * sizeof(float));
    }
    expect(parts_agree(kernels, format, p, block),
           "attention format %d, size %d, %d x %d: merged parts differ", format, p->size, count,
           positions);
    expect(close, "attention format %d, size %d, %d x %d: wrong", format, p->size, count,
           positions);
    expect(same, "attention format %d, size %d, %d x %d: a query alone differs", format, p->size,
           count, positions);
    release_all();
}

static problem random_problem(int size, int positions, float magnitude, float sharpness) {
    return (problem){.queries = random_rows(QUERY_BLOCK, size, magnitude),
                     .keys = random_rows(positions, size, magnitude),
                     .values = random_rows(positions, size, 1),
                     .size = size,
                     .scale = sharpness / (sqrtf((float)size) * magnitude * magnitude)};
}

static void check_non_finite(const kernel_table *kernels, kv_format format) {
    enum { SIZE = 64, POSITIONS = 300 };
    for (int part = 0; part < 3; part++) {
        problem p = random_problem(SIZE, POSITIONS, 1, 1);
        ((float *)(part == 0 ? p.queries : part == 1 ? p.keys : p.values))[9] = NAN;
        attention_block *block = fill_pages(kernels, format, p.keys, p.values, POSITIONS, SIZE);
        load_query(block, 0, &p, 0, POSITIONS);
        kernels->attention[format].attend(block, 0, segment_count(block), NULL);
        expect(isnan(block->outputs[0][9]), "attention format %d hides a NaN in part %d", format,
               part);
        release_all();
    }
}

static void check_windows_and_caps(const kernel_table *kernels, kv_format format) {
    static const struct {
        int count, positions, window;
        float soft_cap;
    } cases[] = {{3, 900, 1, 0},
                 {QUERY_BLOCK, 800, 70, 0},
                 {2, 1100, 300, 2},
                 {4, 1024, SEGMENT, 0},
                 {6, 300, 0, 50}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        problem p =
            random_problem(format == KV_I8 ? 64 : 24, cases[i].positions, i % 2 ? 3000 : 1, 3);
        p.window = cases[i].window;
        p.soft_cap = cases[i].soft_cap;
        check_case(kernels, format, &p, cases[i].count, cases[i].positions);
    }
}

void check_attention(const kernel_table *kernels) {
    static const struct {
        int size, count, positions;
    } cases[] = {{64, 1, 1},    {64, 4, 65},
                 {10, 5, 300},  {7, 3, 64},
                 {72, 2, 257},  {72, QUERY_BLOCK, 729},
                 {128, 7, 513}, {MAX_HEAD_SIZE, 6, 70},
                 {24, 13, 256}, {64, QUERY_BLOCK, 300},
                 {192, 3, 130}};
    for (kv_format format = 0; format < KV_FORMAT_COUNT; format++) {
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            /* Raw scores of the second kind are far above the largest fp16. */
            problem p = random_problem(cases[i].size, cases[i].positions, i % 2 ? 3000 : 1, 3);
            check_case(kernels, format, &p, cases[i].count, cases[i].positions);
        }
        /* Equal weights on values that are all at their limit give the largest integer sums. */
        problem flat = random_problem(64, 300, 1, 0);
        for (int i = 0; i < 64 * 300; i++) ((float *)flat.values)[i] = i % 2 ? 1 : -1;
        check_case(kernels, format, &flat, 2, 300);
        check_non_finite(kernels, format);
        check_windows_and_caps(kernels, format);
    }
}
