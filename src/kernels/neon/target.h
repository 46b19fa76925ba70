/* NEON with the dot-product extension, and with BF16 when built for it. portable/target.h says what
 * each primitive means. */
#ifndef FELSIC_KERNELS_TARGET_H
#define FELSIC_KERNELS_TARGET_H

#include <arm_neon.h>

#define LANES 4
#include "kernels/generic/vector_types.h"

enum { TILE_ROWS = 6, TILE_VECTORS = 4, Q8_WEIGHT_BIAS = 0 };

INLINE vfloat vec_fma(vfloat a, vfloat b, vfloat c) {
    return vfmaq_f32(c, a, b);
}

INLINE vfloat vec_max(vfloat a, vfloat b) {
    return vmaxq_f32(a, b);
}

INLINE vint vec_round(vfloat a) {
    return vcvtnq_s32_f32(a);
}

/* Taking the halves apart is common to a tile's row or column, so it is done once for each. */
INLINE vint vec_dot_i16(vint sum, vint a, vint b) {
    sum = vmlal_s16(sum, vmovn_s32(a), vmovn_s32(b));
    return vmlal_s16(sum, vshrn_n_s32(a, 16), vshrn_n_s32(b, 16));
}

INLINE vint vec_dot_q8(vint sum, vint weights, vint inputs) {
    return vdotq_s32(sum, (int8x16_t)weights, (int8x16_t)inputs);
}

#ifdef TARGET_HAS_BF16
INLINE vfloat vec_dot_bf16(vfloat sum, vint a, vint b) {
    return vbfdotq_f32(sum, vreinterpretq_bf16_s32(a), vreinterpretq_bf16_s32(b));
}
#endif

#endif
