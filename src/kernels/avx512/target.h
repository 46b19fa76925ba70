/* AVX-512 with VNNI, and with BF16 when built for it. portable/target.h says what each primitive
 * means. */
#ifndef FELSIC_KERNELS_TARGET_H
#define FELSIC_KERNELS_TARGET_H

#include "kernels/x86.h"

#define LANES 16
#include "kernels/generic/vector_types.h"

enum { TILE_ROWS = 6, TILE_VECTORS = 4, Q8_WEIGHT_BIAS = 128, STREAMS = 1, FETCH_LEAD = 4096 };

INLINE vfloat vec_fma(vfloat a, vfloat b, vfloat c) {
    return INTRINSIC(mm512_fmadd_ps)(a, b, c);
}

INLINE vfloat vec_max(vfloat a, vfloat b) {
    return INTRINSIC(mm512_max_ps)(a, b);
}

INLINE vint vec_round(vfloat a) {
    return (vint)INTRINSIC(mm512_cvtps_epi32)(a);
}

INLINE vint vec_dot_i16(vint sum, vint a, vint b) {
    ACCUMULATE("vpdpwssd", mm512_dpwssd_epi32, sum, a, b);
    return sum;
}

INLINE vint vec_dot_q8(vint sum, vint weights, vint inputs) {
    ACCUMULATE("vpdpbusd", mm512_dpbusd_epi32, sum, weights, inputs);
    return sum;
}

#ifdef TARGET_HAS_BF16
/* Adds to each lane the products of its two pairs of bf16. */
INLINE vfloat vec_dot_bf16(vfloat sum, vint a, vint b) {
    ACCUMULATE("vdpbf16ps", mm512_dpbf16_ps, sum, a, b);
    return sum;
}
#endif

#endif
