/* glibc gives threads heaps of their own, and each would stay as large as the largest request that
 * it ever served. These hand that memory back. */
#ifndef FELSIC_CLI_HEAP_H
#define FELSIC_CLI_HEAP_H

#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

/* Setting the threshold stops it from rising with each large block that is freed. */
static inline void heap_keep_small(void) {
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
#endif
}

static inline void heap_trim(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

#endif
