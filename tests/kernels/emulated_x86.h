/* The few instructions that the VNNI targets use, from SIMDe. See kernels/x86.h. */
#ifndef FELSIC_TESTS_KERNELS_EMULATED_X86_H
#define FELSIC_TESTS_KERNELS_EMULATED_X86_H

#include <simde/x86/avx512/dpbf16.h>
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/dpwssd.h>
#include <simde/x86/avx512/fmadd.h>
#include <simde/x86/avx512/max.h>
#include <string.h>

#define EMULATED(name, result, operand)                                                        \
    static __attribute__((noinline, unused)) void emulate_##name(void *sum, const void *first, \
                                                                 const void *second) {         \
        result total;                                                                          \
        operand a, b;                                                                          \
        memcpy(&total, sum, sizeof total);                                                     \
        memcpy(&a, first, sizeof a);                                                           \
        memcpy(&b, second, sizeof b);                                                          \
        total = simde_##name(total, a, b);                                                     \
        memcpy(sum, &total, sizeof total);                                                     \
    }

EMULATED(mm256_dpbusd_epi32, simde__m256i, simde__m256i)
EMULATED(mm256_dpwssd_epi32, simde__m256i, simde__m256i)
EMULATED(mm512_dpbusd_epi32, simde__m512i, simde__m512i)
EMULATED(mm512_dpwssd_epi32, simde__m512i, simde__m512i)
EMULATED(mm512_dpbf16_ps, simde__m512, simde__m512bh)

#define ACCUMULATE(instruction, intrinsic, sum, a, b) emulate_##intrinsic(&(sum), &(a), &(b))
#define INTRINSIC(name) simde_##name

/* SIMDe has only the half-width conversion. */
static inline simde__m512i simde_mm512_cvtps_epi32(simde__m512 a) {
    simde__m256 halves[2];
    memcpy(halves, &a, sizeof a);
    simde__m256i rounded[2] = {simde_mm256_cvtps_epi32(halves[0]),
                               simde_mm256_cvtps_epi32(halves[1])};
    simde__m512i whole;
    memcpy(&whole, rounded, sizeof whole);
    return whole;
}

#endif
