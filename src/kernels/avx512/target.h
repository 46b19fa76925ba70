/* AVX-512 with VNNI, and with BF16 when built for it. portable/target.h says what each primitive
 * means. The tests also build this file over SIMDe, so that any machine can check its tiles. */
#ifndef FELSIC_KERNELS_TARGET_H
#define FELSIC_KERNELS_TARGET_H

#ifdef EMULATE_AVX512
#include "emulated_avx512.h"
#else
#include <immintrin.h>
#define INTRINSIC(name) _mm512_##name
/* Given the intrinsic, gcc copies each accumulator around the instruction and runs at half speed.
 */
#define ACCUMULATE(instruction, intrinsic, sum, a, b) \
    __asm__(instruction " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#endif

#define LANES 16
#include "kernels/generic/vector_types.h"

enum { TILE_ROWS = 6, TILE_VECTORS = 4 };

INLINE vfloat vec_fma(vfloat a, vfloat b, vfloat c) {
    return INTRINSIC(fmadd_ps)(a, b, c);
}

INLINE vfloat vec_max(vfloat a, vfloat b) {
    return INTRINSIC(max_ps)(a, b);
}

INLINE vint vec_round(vfloat a) {
    return (vint)INTRINSIC(cvtps_epi32)(a);
}

INLINE vint vec_dot_i16(vint sum, vint a, vint b) {
    ACCUMULATE("vpdpwssd", dpwssd_epi32, sum, a, b);
    return sum;
}

INLINE vint vec_dot_q8(vint sum, vint weights, vint inputs) {
    ACCUMULATE("vpdpbusd", dpbusd_epi32, sum, weights, inputs);
    return sum;
}

#ifdef TARGET_HAS_BF16
/* Adds to each lane the products of its two pairs of bf16. */
INLINE vfloat vec_dot_bf16(vfloat sum, vint a, vint b) {
    ACCUMULATE("vdpbf16ps", dpbf16_ps, sum, a, b);
    return sum;
}
#endif

#endif
