/* What writing and reading integer keys and values agree on. */
#ifndef FELSIC_KERNELS_GENERIC_KV_CODES_H
#define FELSIC_KERNELS_GENERIC_KV_CODES_H

#include "kernels/generic/codes.h"
#include "kernels/generic/rotation.h"

/* KV_I16's weights times values fit 32 bits, since 2^14 * 2047 * KV_PAGE is below 2^31. */
enum { WEIGHT_BITS = 14, VALUE_LIMIT = 2047 };
#define BYTE_WEIGHT_BITS 7.99F /* the largest weight is 254 */

/* Returns the step. `codes` may be the vector's own memory. */
INLINE float quantize_by_length(const float *vector, int count, void *codes) {
    typedef int16_t vhalf __attribute__((vector_size(LANES * sizeof(int16_t))));
    float step = i16_step(vector, count);
    for (int i = 0; i < count; i += LANES) {
        vhalf narrow = __builtin_convertvector(vec_round(vec_load(vector + i) * (1 / step)), vhalf);
        memcpy((int16_t *)codes + i, &narrow, sizeof narrow);
    }
    return step;
}

/* Takes the largest value to `limit`. A NaN if any value is not finite, since codes cannot say so.
 */
INLINE float inverse_step(const float *values, int count, float limit) {
    vfloat largest = vec_splat(TINY), poison = {0};
    for (int i = 0; i < count; i += LANES) {
        largest = vec_max(largest, vec_abs(vec_load(values + i)));
        poison += vec_load(values + i) * 0;
    }
    return limit / vec_largest(largest) + vec_sum(poison);
}

/* A target that multiplies unsigned bytes by signed ones in 32 bits takes KV_I8 as it is, with
 * queries and weights in bytes too, and has biased keys. The others widen it to 16 bits. So does a
 * wide head, whose largest value would make a query's step too coarse. */
INLINE bool stays_in_bytes(int head_size) {
#ifdef Q8_SHORT_SUMS
    (void)head_size;
    return false;
#else
    return Q8_WEIGHT_BIAS != 0 && head_size <= 128;
#endif
}

#endif
