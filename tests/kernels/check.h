/* The kernel checker: every entry of every table, on awkward sizes, against plain arithmetic in
 * double. It needs no library, so that it can be linked statically and run under an emulator. */
#ifndef FELSIC_TESTS_KERNELS_CHECK_H
#define FELSIC_TESTS_KERNELS_CHECK_H

#include "kernels/kernels.h"

/* Counts a check, and describes it if it failed. */
void expect(bool passed, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Zeroed and aligned, between guard bytes that release_all checks. */
void *guarded(size_t bytes);
void release_all(void);

bool same_bits(const void *a, const void *b, size_t bytes);

/* Seeded, roughly normal. */
float random_normal(void);
/* [rows][padded_width(width)], zero past `width`. */
float *random_rows(int rows, int width, float scale);

typedef struct {
    const kernel_table *kernels;
    weight_format format;
    int rows, inputs;
    char *panel;
    input_slab *slabs;
} panel_product;

/* Packs PANEL rows of weights, and prepares `rows` rows of activations. */
panel_product prepare_product(const kernel_table *kernels, weight_format format,
                              const float *weights, const float *activations, int rows, int inputs);

/* Stores `positions` keys and values in new pages, and gives a block that reads them. */
attention_block *fill_pages(const kernel_table *kernels, kv_format format, const float *keys,
                            const float *values, int positions, int head_size);

void check_matmul(const kernel_table *kernels);
void check_attention(const kernel_table *kernels);
void check_rows(const kernel_table *kernels);
void check_scan(const kernel_table *kernels);
void time_kernels(const kernel_table *kernels);

#endif
