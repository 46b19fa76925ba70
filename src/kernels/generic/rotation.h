/* What every 8-bit operand has in common: a group is rotated, and then given one step. */
#ifndef FELSIC_KERNELS_GENERIC_ROTATION_H
#define FELSIC_KERNELS_GENERIC_ROTATION_H

#include <float.h>

#include "kernels/generic/vector.h"

enum { BLOCK_VECTORS = BLOCK / LANES, QUARTER = BLOCK_VECTORS / 4 };

/* Fixed, arbitrary signs, so that a row with a large mean does not land on one coefficient. */
static const uint16_t SIGN_FLIPS[Q8_GROUP / 16] = {
    0x243f, 0x6a88, 0x85a3, 0x08d3, 0x1319, 0x8a2e, 0x0370, 0x7344,
    0xa409, 0x3822, 0x299f, 0x31d0, 0x082e, 0xfa98, 0xec4e, 0x6c89,
};

INLINE vfloat flip_signs(vfloat v, int first) {
    vbits flips = (uint32_t)(SIGN_FLIPS[first / 16] >> (first % 16)) + (vbits){0};
    return (vfloat)((vbits)v ^ (flips >> (vbits)vec_lane_numbers() << 31));
}

INLINE void butterflies(vfloat *v, int count, int distance) {
    for (int start = 0; start < count; start += 2 * distance) {
        for (int i = start; i < start + distance; i++) {
            vfloat a = v[i], b = v[i + distance];
            v[i] = a + b;
            v[i + distance] = a - b;
        }
    }
}

/* The Hadamard transform's size: the largest power of two that divides a group. */
INLINE int rotation_size(int count) {
    return count & -count;
}

/* Spreads outliers over a group. Done to both operands it multiplies their product by
 * rotation_size and changes nothing else. The sums are the same bits at any vector width. */
INLINE void rotate(const float *values, int count, vfloat *rotated) {
    for (int first = 0; first < count; first += BLOCK) {
        vfloat block[BLOCK_VECTORS];
        UNROLLED for (int i = 0; i < BLOCK_VECTORS; i++) {
            int at = first + i * LANES;
            vfloat v = flip_signs(vec_load(values + at), at);
            UNROLLED for (int step = 0; step < __builtin_ctz(LANES); step++) {
                vfloat signs = vec_to_float(1 - 2 * (vec_lane_numbers() >> step & 1));
                v = vec_fma(v, signs, vec_swap(v, 1 << step));
            }
            block[i] = v;
        }
        UNROLLED for (int step = 0; step < __builtin_ctz(BLOCK_VECTORS); step++) {
            butterflies(block, BLOCK_VECTORS, 1 << step);
        }
        memcpy(rotated + first / LANES, block, sizeof block);
    }
    for (int size = BLOCK; size < rotation_size(count); size *= 2)
        butterflies(rotated, count / LANES, size / LANES);
}

#ifdef Q8_SHORT_SUMS
/* A 16-bit sum covers vectors i and i + QUARTER of half a block. Two things keep it exact:
 * - an input pair adds up to at most 128, so times weights of up to 255 it cannot saturate;
 * - the two runs' lengths multiply to less than 2^15, so by Cauchy and Schwarz their sum fits.
 * Rounding 16 codes adds at most 2 to a length. */
_Static_assert(LANES == Q8_RUN, "a vector is half of a run's values");
enum { WEIGHT_RUN_LENGTH = 212, INPUT_RUN_LENGTH = 151 };
_Static_assert((WEIGHT_RUN_LENGTH + 2) * (INPUT_RUN_LENGTH + 2) <= INT16_MAX, "a run must fit");

INLINE float run_squares(vfloat a, vfloat b) {
    return vec_sum(vec_fma(a, a, b * b));
}

/* Weights have only the group's step, so their longest run sets it. */
INLINE float limit_weight_step(const vfloat *rotated, int count, float step) {
    float inverse = 1 / step; /* keeps the squares in range */
    float squares = 0;
    for (int half = 0; half < count / LANES; half += 2 * QUARTER) {
        UNROLLED for (int i = 0; i < QUARTER; i++) {
            float run =
                run_squares(rotated[half + i] * inverse, rotated[half + i + QUARTER] * inverse);
            squares = run > squares ? run : squares;
        }
    }
    return step * fmaxf(sqrtf(squares) / WEIGHT_RUN_LENGTH, 1);
}
#else
#define limit_weight_step(rotated, count, step) (step)
#endif

/* The least step at which no code passes `limit`. */
INLINE float group_step(const vfloat *rotated, int count, float limit) {
    vfloat largest = vec_splat(FLT_MIN * 128);
    for (int i = 0; i < count / LANES; i += 2)
        largest = vec_max(largest, vec_max(vec_abs(rotated[i]), vec_abs(rotated[i + 1])));
    return vec_largest(largest) / limit;
}

/* The least at which the target's sums stay exact too. */
INLINE float weight_step(const vfloat *rotated, int count, float limit) {
    return limit_weight_step(rotated, count, group_step(rotated, count, limit));
}

#endif
