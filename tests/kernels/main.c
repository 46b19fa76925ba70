/* kernel_check [--time] */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "kernels/targets.h"

void fill_table_simde_avxvnni(kernel_table *table);
void fill_table_simde_avx512bf16(kernel_table *table);

enum { GUARD_BYTES = 256, GUARD = 0xa5, MAX_ALLOCATIONS = 1024, MAX_REPORTS = 40 };

static int passed_checks, failed_checks;
static uint64_t random_state;
static struct {
    unsigned char *start;
    size_t bytes;
} allocations[MAX_ALLOCATIONS];
static int allocation_count;

void expect(bool passed, const char *format, ...) {
    passed_checks += passed;
    if (passed || ++failed_checks > MAX_REPORTS) return;
    va_list arguments;
    va_start(arguments, format);
    printf("  failed: ");
    vprintf(format, arguments);
    printf("\n");
    va_end(arguments);
}

void *guarded(size_t bytes) {
    unsigned char *start = aligned_alloc(64, round_up(bytes + 2 * (size_t)GUARD_BYTES, 64));
    if (!start || allocation_count == MAX_ALLOCATIONS) abort();
    memset(start, GUARD, bytes + 2 * (size_t)GUARD_BYTES);
    allocations[allocation_count].start = start;
    allocations[allocation_count++].bytes = bytes;
    return memset(start + GUARD_BYTES, 0, bytes);
}

void release_all(void) {
    bool intact = true;
    while (allocation_count > 0) {
        unsigned char *start = allocations[--allocation_count].start;
        const unsigned char *after = start + GUARD_BYTES + allocations[allocation_count].bytes;
        for (int i = 0; i < GUARD_BYTES; i++) intact &= start[i] == GUARD && after[i] == GUARD;
        free(start);
    }
    expect(intact, "a write outside a buffer");
}

bool same_bits(const void *a, const void *b, size_t bytes) {
    return memcmp(a, b, bytes) == 0;
}

float random_normal(void) {
    uint64_t bits = mix_bits(++random_state);
    int sum = 0;
    for (int i = 0; i < 4; i++, bits >>= 16) sum += (int)(bits & 0xffff) - 0x8000;
    return (float)sum / 37837;
}

float *random_rows(int rows, int width, float scale) {
    size_t stride = padded_width(width);
    float *values = guarded(rows * stride * sizeof *values);
    for (int row = 0; row < rows; row++)
        for (int i = 0; i < width; i++) values[row * stride + i] = scale * random_normal();
    return values;
}

static void check_table(const kernel_table *kernels, const char *label) {
    printf("%s\n", label);
    random_state = 0;
    check_matmul(kernels);
    check_attention(kernels);
    check_rows(kernels);
    check_scan(kernels);
}

int main(int argc, char **argv) {
    static const char *const names[] = {"portable", "avx2", "avxvnni", "avx512", "neon"};
    bool timing = argc > 1 && strcmp(argv[1], "--time") == 0;
    kernel_table kernels;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        felsic_error error;
        if (!kernels_select(names[i], &kernels, &error))
            printf("skipped: %s\n", error.message);
        else if (timing)
            time_kernels(&kernels);
        else
            check_table(&kernels, names[i]);
    }
    if (timing) return 0;
#ifdef WITH_SIMDE
    fill_table_simde_avxvnni(&kernels);
    check_table(&kernels, "avxvnni, emulated");
    fill_table_simde_avx512bf16(&kernels);
    check_table(&kernels, "avx512 with bf16, emulated");
#endif
    printf("%d passed, %d failed\n", passed_checks, failed_checks);
    return failed_checks > 0;
}
