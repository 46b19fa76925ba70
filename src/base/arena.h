/* Many allocations with one lifetime. A zeroed arena is empty. */
#ifndef FELSIC_BASE_ARENA_H
#define FELSIC_BASE_ARENA_H

#include <stddef.h>

typedef struct {
    struct arena_block *newest;
    size_t bytes; /* taken from the system so far */
} arena;

/* Zeroed and aligned for any type. NULL when memory runs out or the size overflows. */
void *arena_allocate(arena *owner, size_t count, size_t size);
/* A NUL-terminated copy. */
char *arena_copy(arena *owner, const char *bytes, size_t length);
void arena_free(arena *owner);

#endif
