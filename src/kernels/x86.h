/* How the x86 targets name their instructions. The tests define both macros over SIMDe
 * instead, so that any machine can check those targets' tiles. */
#ifndef FELSIC_KERNELS_X86_H
#define FELSIC_KERNELS_X86_H

#ifndef ACCUMULATE
#include <immintrin.h>

#define INTRINSIC(name) _##name

/* Given the intrinsic, gcc copies each accumulator around the instruction and runs at half speed.
 */
#define ACCUMULATE(instruction, intrinsic, sum, a, b) \
    __asm__(instruction " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#endif

#endif
