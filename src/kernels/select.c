#include <string.h>

#include "kernels/targets.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

enum { MAX_TARGETS = 4 };

typedef struct {
    const char *name;
    void (*fill)(kernel_table *table);
    bool runs;
} target;

typedef struct {
    target best_first[MAX_TARGETS];
} target_list;

static target_list tuned_targets(void) {
#if defined(__x86_64__)
    enum { AVX_VNNI_BIT = 1 << 4 };
    unsigned eax = 0, ebx, ecx, edx;
    __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx);
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                  __builtin_cpu_supports("avx512vnni");
    return (target_list){{
        {"avx512", fill_table_avx512bf16, avx512 && __builtin_cpu_supports("avx512bf16")},
        {"avx512", fill_table_avx512, avx512},
        {"avxvnni", fill_table_avxvnni, avx2 && (eax & AVX_VNNI_BIT)},
        {"avx2", fill_table_avx2, avx2},
    }};
#elif defined(__aarch64__) && defined(__linux__)
    const unsigned long newer = HWCAP2_BF16 | HWCAP2_I8MM; /* Armv8.6 brought both */
    bool dot_product = getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
    return (target_list){{
        {"neon", fill_table_neoni8mm, dot_product && (getauxval(AT_HWCAP2) & newer) == newer},
        {"neon", fill_table_neon, dot_product},
    }};
#else
    return (target_list){0};
#endif
}

bool kernels_select(const char *name, kernel_table *table, felsic_error *error) {
    const target_list tuned = tuned_targets();
    const target portable = {"portable", fill_table_portable, true};
    for (int i = 0; i <= MAX_TARGETS; i++) {
        const target *each = i < MAX_TARGETS ? &tuned.best_first[i] : &portable;
        if (!each->runs || (name && strcmp(name, each->name) != 0)) continue;
        each->fill(table);
        table->name = each->name;
        return true;
    }
    return failure(error, FELSIC_UNSUPPORTED, "this CPU cannot run kernels named \"%s\"", name);
}
