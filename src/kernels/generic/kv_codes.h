/* What writing and reading integer keys and values agree on. */
#ifndef FELSIC_KERNELS_GENERIC_KV_CODES_H
#define FELSIC_KERNELS_GENERIC_KV_CODES_H

#include "kernels/generic/rotation.h"

/* KV_I16's weights times values fit 32 bits, since 2^14 * 2047 * KV_PAGE is below 2^31. */
enum { WEIGHT_BITS = 14, VALUE_LIMIT = 2047 };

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

enum { LINE_CODES = CACHE_LINE / sizeof(int16_t) };

/* Where KV_I8 keeps the code that KV_I16 has at `index`. */
INLINE size_t folded_index(size_t index) {
    return index / (2 * (size_t)LINE_CODES) * CACHE_LINE + index % LINE_CODES * 2 +
           index / LINE_CODES % 2;
}

/* Widens one folded line to two. */
INLINE void unfold_line(const char *folded, char *lines) {
    UNROLLED for (size_t at = 0; at < CACHE_LINE; at += sizeof(vfloat)) {
        vushort pairs = (vushort)vec_load(folded + at);
        vec_store(lines + at, (vfloat)((vshort)(pairs << 8) >> 8));
        vec_store(lines + CACHE_LINE + at, (vfloat)((vshort)pairs >> 8));
    }
}

#endif
