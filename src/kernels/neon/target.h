/* NEON with the dot-product extension, and with BF16 and I8MM when built for them.
 * portable/target.h says what each primitive means. */
#ifndef FELSIC_KERNELS_TARGET_H
#define FELSIC_KERNELS_TARGET_H

#include <arm_neon.h>

#define LANES 4
#include "kernels/generic/vector_types.h"

enum { TILE_ROWS = 6, TILE_VECTORS = 4, Q8_WEIGHT_BIAS = 0, STREAMS = 4, FETCH_LEAD = 0 };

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

#ifdef TARGET_HAS_I8MM
/* Two words of two rows, times two words of a vector's columns. `near` sums the first two columns,
 * for one row and then the other, and `far` the last two. */
INLINE void vec_dot_q8_square(vint *near, vint *far, const char *row, const char *next_row,
                              vint words, vint next_words) {
    int8x16_t rows = vcombine_s8(vld1_s8((const int8_t *)row), vld1_s8((const int8_t *)next_row));
    *near = vmmlaq_s32(*near, rows, (int8x16_t)vzip1q_s32(words, next_words));
    *far = vmmlaq_s32(*far, rows, (int8x16_t)vzip2q_s32(words, next_words));
}

/* Turns `near` and `far` into the sums of the first row and of the second. */
INLINE void vec_square_to_rows(vint *near, vint *far) {
    vint first = (vint)vzip1q_s64((int64x2_t)*near, (int64x2_t)*far);
    *far = (vint)vzip2q_s64((int64x2_t)*near, (int64x2_t)*far);
    *near = first;
}
#endif

#ifdef TARGET_HAS_BF16
INLINE vfloat vec_dot_bf16(vfloat sum, vint a, vint b) {
    return vbfdotq_f32(sum, vreinterpretq_bf16_s32(a), vreinterpretq_bf16_s32(b));
}
#endif

#endif
