/* Plain C vectors, for any CPU. This file also says what each primitive means. */
#ifndef FELSIC_KERNELS_TARGET_H
#define FELSIC_KERNELS_TARGET_H

#define LANES 4
#include "kernels/generic/vector_types.h"

enum {
    TILE_ROWS = 4, /* a tile's accumulators, which must fit the registers */
    TILE_VECTORS = 2,
    Q8_WEIGHT_BIAS = 128, /* added to stored weights, where vec_dot_q8 takes them unsigned */
    /* How a core reads memory fastest. Zen 3 wants several streams, left to its own prefetcher.
     * Zen 5 wants one, fetched some bytes ahead. */
    STREAMS = 4,
    FETCH_LEAD = 0,
};

/* a * b + c */
INLINE vfloat vec_fma(vfloat a, vfloat b, vfloat c) {
    return a * b + c;
}

/* Gives a NaN where b is one. */
INLINE vfloat vec_max(vfloat a, vfloat b) {
    vint greater = a > b;
    return (vfloat)(((vint)a & greater) | ((vint)b & ~greater));
}

/* To the nearest integer, ties to even, for magnitudes below 2^22. */
INLINE vint vec_round(vfloat a) {
    const vfloat shifter = (vfloat){0} + 0x1.8p23F;
    return (vint)((vbits)(a + shifter) - (vbits)shifter);
}

INLINE vint low_half(vint a) {
    return (vint)((vbits)a << 16) >> 16;
}

/* Adds to each lane the products of its two pairs of int16. */
INLINE vint vec_dot_i16(vint sum, vint a, vint b) {
    return sum + low_half(a) * low_half(b) + (a >> 16) * (b >> 16);
}

/* Adds to each lane the products of its four weights and four signed inputs. */
INLINE vint vec_dot_q8(vint sum, vint weights, vint inputs) {
    vint even = (vint)((vshort)((vushort)weights & 255) * ((vshort)((vushort)inputs << 8) >> 8));
    vint odd = (vint)((vshort)((vushort)weights >> 8) * ((vshort)inputs >> 8));
    return sum + low_half(even) + (even >> 16) + low_half(odd) + (odd >> 16);
}

#endif
