/* One thread's rates with everything in cache. Two operations are counted for a multiply-add. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/system.h"
#include "check.h"

#define SECONDS 0.3

static void time_matmul(const kernel_table *kernels, weight_format format, int rows) {
    enum { INPUTS = 2560 };
    panel_product p = prepare_product(kernels, format, random_rows(PANEL, INPUTS, 1),
                                      random_rows(rows, INPUTS, 1), rows, INPUTS);
    float *sums = guarded(sizeof(float[PANEL]) * rows);
    double best = INFINITY;
    double end = system_seconds() + SECONDS, now;
    while ((now = system_seconds()) < end) {
        kernels->matmul[format].multiply(p.slabs, rows, rows, p.panel, INPUTS, sums);
        best = fmin(best, system_seconds() - now);
    }
    printf(" %7.1f", 2e-9 * rows * PANEL * INPUTS / best);
    release_all();
}

static void time_attention(const kernel_table *kernels, kv_format format, int size, int count) {
    enum { POSITIONS = 2048 };
    if (!kv_format_takes(format, size)) {
        printf(" %7s", "-");
        return;
    }
    const float *keys = random_rows(POSITIONS, size, 1);
    attention_block *block = fill_pages(kernels, format, keys, keys, POSITIONS, size);
    block->count = count;
    block->scale = 0.1F;
    double best = INFINITY;
    double end = system_seconds() + SECONDS, now;
    while ((now = system_seconds()) < end) {
        for (int q = 0; q < count; q++) {
            memcpy(block->queries[q], keys, padded_width(size) * sizeof(float));
            block->visible[q] = POSITIONS;
        }
        kernels->attention[format].attend(block, 0, segment_count(block), NULL);
        best = fmin(best, system_seconds() - now);
    }
    printf(" %7.1f", 4e-9 * count * POSITIONS * size / best);
    release_all();
}

void time_kernels(const kernel_table *kernels) {
    static const int rows[] = {1, 2, 4, 8, 16, 96, 512}, sizes[] = {64, 72, 128};
    printf("%s, GOP/s: matmul at 1, 2, 4, 8, 16, 96 and 512 rows\n", kernels->name);
    for (weight_format format = 0; format < WEIGHT_FORMAT_COUNT; format++) {
        printf("  weight format %d", format);
        for (size_t i = 0; i < COUNT_OF(rows); i++) time_matmul(kernels, format, rows[i]);
        printf("\n");
    }
    printf("attention at head sizes 64, 72 and 128, for 4 queries and for a whole block\n");
    for (kv_format format = 0; format < KV_FORMAT_COUNT; format++) {
        printf("  KV format %d    ", format);
        for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++)
            time_attention(kernels, format, sizes[i / 2], i % 2 ? QUERY_BLOCK : 4);
        printf("\n");
    }
}
