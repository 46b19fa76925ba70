/* AVX2 with FMA, and with AVX-VNNI when built for it. portable/target.h says what each primitive
 * means. */
#ifndef FELSIC_KERNELS_TARGET_H
#define FELSIC_KERNELS_TARGET_H

#include "kernels/x86.h"

#define LANES 8
#include "kernels/generic/vector_types.h"

enum { TILE_ROWS = 6, TILE_VECTORS = 2, Q8_WEIGHT_BIAS = 128, STREAMS = 4, FETCH_LEAD = 0 };

INLINE vfloat vec_fma(vfloat a, vfloat b, vfloat c) {
    return INTRINSIC(mm256_fmadd_ps)(a, b, c);
}

INLINE vfloat vec_max(vfloat a, vfloat b) {
    return INTRINSIC(mm256_max_ps)(a, b);
}

INLINE vint vec_round(vfloat a) {
    return (vint)INTRINSIC(mm256_cvtps_epi32)(a);
}

#ifdef TARGET_HAS_VNNI
INLINE vint vec_dot_i16(vint sum, vint a, vint b) {
    ACCUMULATE("%{vex%} vpdpwssd", mm256_dpwssd_epi32, sum, a, b);
    return sum;
}

INLINE vint vec_dot_q8(vint sum, vint weights, vint inputs) {
    ACCUMULATE("%{vex%} vpdpbusd", mm256_dpbusd_epi32, sum, weights, inputs);
    return sum;
}
#else
/* Left to themselves, compilers hoist a tile's products above their sums and spill. */
INLINE vint vec_dot_i16(vint sum, vint a, vint b) {
    vint product;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sum), "=&x"(product)
            : "x"(a), "x"(b));
    return sum;
}

/* Widening each product to 32 bits would take as many multiplies again. Instead vec_dot_q8 keeps
 * two wrapping 16-bit sums in a lane, and quantising bounds what a run of them can reach. */
#define Q8_SHORT_SUMS

INLINE vint vec_dot_q8(vint sum, vint weights, vint inputs) {
    vint product;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
            : "+x"(sum), "=&x"(product)
            : "x"(weights), "x"(inputs));
    return sum;
}

/* Adds each lane's two 16-bit sums, times their steps, to a 32-bit total, which stays in memory:
 * the registers are full. */
INLINE void vec_add_short_sums(vint *total, vint sums, vint steps) {
    __asm__("vpmaddwd %2, %1, %1\n\tvpaddd %0, %1, %1\n\tvmovdqa %1, %0"
            : "+m"(*total), "+x"(sums)
            : "x"(steps));
}
#endif

#endif
