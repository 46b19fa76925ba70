#include <string.h>

#include "kernels/targets.h"

typedef struct {
    const char *name;
    void (*fill)(kernel_table *table);
    bool runs;
} target;

bool kernels_select(const char *name, kernel_table *table, felsic_error *error) {
#ifdef __x86_64__
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                  __builtin_cpu_supports("avx512vnni");
#endif
    const target best_first[] = {
#ifdef __x86_64__
        {"avx512", fill_table_avx512bf16, avx512 && __builtin_cpu_supports("avx512bf16")},
        {"avx512", fill_table_avx512, avx512},
        {"avx2", fill_table_avx2, avx2},
#endif
        {"portable", fill_table_portable, true},
    };
    for (size_t i = 0; i < COUNT_OF(best_first); i++) {
        if (!best_first[i].runs || (name && strcmp(name, best_first[i].name) != 0)) continue;
        best_first[i].fill(table);
        table->name = best_first[i].name;
        return true;
    }
    return failure(error, FELSIC_UNSUPPORTED, "this CPU cannot run kernels named \"%s\"", name);
}
