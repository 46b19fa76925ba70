/* Rounding whole blocks of values to integer codes, in the words that layout.h describes. */
#ifndef FELSIC_KERNELS_GENERIC_CODES_H
#define FELSIC_KERNELS_GENERIC_CODES_H

#include "kernels/generic/vector.h"

/* One vector of a block's words, from values a quarter of a block apart. */
INLINE vfloat vec_quad(const vint codes[4]) {
    vbits word = {0};
    UNROLLED for (int byte = 0; byte < 4; byte++) word |= ((vbits)codes[byte] & 255) << 8 * byte;
    return (vfloat)word;
}

/* In both of these, `words` may be the values' own memory. */
INLINE void round_to_bytes(const float *values, int count, float inverse, uint32_t *words) {
    for (int first = 0; first < count; first += BLOCK) {
        UNROLLED for (int i = 0; i < BLOCK / 4; i += LANES) {
            vint codes[4];
            UNROLLED for (int byte = 0; byte < 4; byte++) {
                codes[byte] = vec_round(vec_load(values + first + i + byte * BLOCK / 4) * inverse);
            }
            vec_store(words + first / 4 + i, vec_quad(codes));
        }
    }
}

INLINE void round_to_shorts(const float *values, int count, float inverse, uint32_t *words) {
    for (int first = 0; first < count; first += BLOCK) {
        UNROLLED for (int i = 0; i < BLOCK / 2; i += LANES) {
            vint low = vec_round(vec_load(values + first + i) * inverse);
            vint high = vec_round(vec_load(values + first + BLOCK / 2 + i) * inverse);
            vec_store(words + first / 2 + i, vec_pair(low, high));
        }
    }
}

/* Where a sum of these bytes times biased weights must start. Not for Q8_SHORT_SUMS. */
INLINE int32_t bias_offset(const uint32_t *words, int count) {
    vint sums = {0};
    for (int i = 0; i < count / 4; i += LANES)
        sums = vec_dot_q8(sums, (vint){0} + 0x01010101, (vint)vec_load(words + i));
    return -Q8_WEIGHT_BIAS * (int32_t)vec_sum(vec_to_float(sums));
}

#endif
