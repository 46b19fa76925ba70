/* Vector arithmetic written once, over the primitives of the target's target.h. */
#ifndef FELSIC_KERNELS_GENERIC_VECTOR_H
#define FELSIC_KERNELS_GENERIC_VECTOR_H

#include <math.h>
#include <string.h>

#include "kernels/targets.h"
#include "target.h"

#define LOG2_E 1.44269504F

enum { CACHE_LINE = 64 };

INLINE vfloat vec_load(const void *source) {
    vfloat v;
    memcpy(&v, source, sizeof v);
    return v;
}

INLINE void vec_store(void *destination, vfloat v) {
    memcpy(destination, &v, sizeof v);
}

INLINE vfloat vec_splat(float x) {
    return x - (vfloat){0};
}

INLINE vint vec_splat_word(const void *source) {
    int32_t word;
    memcpy(&word, source, sizeof word);
    return word + (vint){0};
}

INLINE vfloat vec_to_float(vint v) {
    return __builtin_convertvector(v, vfloat);
}

INLINE vint vec_lane_numbers(void) {
    static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (vint)vec_load(numbers);
}

INLINE vfloat vec_select(vint mask, vfloat chosen, vfloat other) {
    return (vfloat)(((vint)chosen & mask) | ((vint)other & ~mask));
}

INLINE vfloat vec_abs(vfloat v) {
    return (vfloat)((vint)v & INT32_MAX);
}

/* Lane i takes lane i ^ distance. */
INLINE vfloat vec_swap(vfloat v, int distance) {
#ifdef __clang__
    vfloat swapped = v;
    UNROLLED for (int i = 0; i < LANES; i++) swapped[i] = v[i ^ distance];
    return swapped;
#else
    return __builtin_shuffle(v, vec_lane_numbers() ^ distance);
#endif
}

INLINE float vec_sum(vfloat v) {
    UNROLLED for (int step = 0; step < __builtin_ctz(LANES); step++) v += vec_swap(v, 1 << step);
    return v[0];
}

INLINE float vec_largest(vfloat v) {
    UNROLLED for (int step = 0; step < __builtin_ctz(LANES); step++) {
        v = vec_max(v, vec_swap(v, 1 << step));
    }
    return v[0];
}

/* Two int16 to a word. */
INLINE vfloat vec_pair(vint low, vint high) {
    return (vfloat)(((vbits)low & 0xffff) | (vbits)high << 16);
}

#define TINY 1e-15F /* stands in for the size of a vector of zeros */

/* The step at which a vector's int16 codes have a length of 32,000. By Cauchy and Schwarz no sum of
 * products of two such vectors leaves 32 bits, and outliers cost the other values no precision. */
INLINE float i16_step(const float *values, int count) {
    vfloat squares = {0};
    for (int i = 0; i < count; i += LANES)
        squares = vec_fma(vec_load(values + i), vec_load(values + i), squares);
    return (sqrtf(vec_sum(squares)) + TINY) / 32000;
}

/* 2^x for x up to 127, exactly 0 from -127 down, and NaN for NaN. The relative error is 2e-7 when
 * `precise`, and otherwise 1e-4. */
INLINE vfloat vec_exp2(vfloat x, bool precise) {
    const float shifter = 0x1.8p23F + 127; /* leaves the biased exponent in the low bits */
    x = vec_max(vec_splat(-127), x);
    vfloat shifted = x + shifter;
    vfloat f = x - (shifted - shifter);
    vfloat p;
    if (precise) {
        p = vec_fma(vec_splat(1.53533620e-4F), f, vec_splat(1.33988744e-3F));
        p = vec_fma(p, f, vec_splat(9.61843736e-3F));
        p = vec_fma(p, f, vec_splat(5.55033247e-2F));
        p = vec_fma(p, f, vec_splat(2.40226479e-1F));
        p = vec_fma(p, f, vec_splat(6.93147203e-1F));
    } else {
        p = vec_fma(vec_splat(5.5008931e-2F), f, vec_splat(2.4221096e-1F));
        p = vec_fma(p, f, vec_splat(6.9328293e-1F));
    }
    return vec_fma(p, f, vec_splat(1)) * (vfloat)((vbits)shifted << 23);
}

/* tanh(x) / x. Near zero the difference of exponentials cancels, so a series takes over. */
INLINE vfloat vec_tanh_ratio(vfloat x) {
    vfloat size = vec_abs(x), square = x * x, decay = vec_exp2(size * (-2 * LOG2_E), true);
    vfloat series = vec_fma(vec_splat(62.0F / 2835), square, vec_splat(-17.0F / 315));
    series = vec_fma(series, square, vec_splat(2.0F / 15));
    series = vec_fma(series, square, vec_splat(-1.0F / 3));
    series = vec_fma(series, square, vec_splat(1));
    return vec_select(size < 0.25F, series, (1 - decay) / ((1 + decay) * size));
}

#endif
