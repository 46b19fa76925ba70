/* The compiler's own vectors, at the width that a target.h has chosen with LANES. */
#ifndef FELSIC_KERNELS_GENERIC_VECTOR_TYPES_H
#define FELSIC_KERNELS_GENERIC_VECTOR_TYPES_H

#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

typedef float vfloat __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t vint __attribute__((vector_size(LANES * sizeof(float))));
typedef uint32_t vbits __attribute__((vector_size(LANES * sizeof(float))));
typedef int16_t vshort __attribute__((vector_size(LANES * sizeof(float))));
typedef uint16_t vushort __attribute__((vector_size(LANES * sizeof(float))));

#endif
