/* Small arithmetic that every layer needs. */
#ifndef FELSIC_BASE_NUMBERS_H
#define FELSIC_BASE_NUMBERS_H

#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline int min_int(int a, int b) {
    return a < b ? a : b;
}

static inline int max_int(int a, int b) {
    return a > b ? a : b;
}

static inline int divide_up(int count, int unit) {
    return (count + unit - 1) / unit;
}

static inline size_t round_up(size_t count, size_t unit) {
    return (count + unit - 1) / unit * unit;
}

/* SplitMix64's output function: every input bit reaches every output bit. */
static inline uint64_t mix_bits(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

#endif
