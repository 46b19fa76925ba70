#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { BLOCK_BYTES = 64 * 1024 };

struct arena_block {
    struct arena_block *older;
    size_t used, capacity;
    max_align_t data[];
};

void *arena_allocate(arena *owner, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) return NULL;
    bytes = round_up(bytes, _Alignof(max_align_t));
    struct arena_block *block = owner->newest;
    if (!block || block->capacity - block->used < bytes) {
        size_t capacity = bytes > BLOCK_BYTES ? bytes : BLOCK_BYTES;
        block = calloc(1, sizeof *block + capacity);
        if (!block) return NULL;
        block->older = owner->newest;
        block->capacity = capacity;
        owner->newest = block;
        owner->bytes += capacity;
    }
    void *memory = (char *)block->data + block->used;
    block->used += bytes;
    return memory;
}

char *arena_copy(arena *owner, const char *bytes, size_t length) {
    char *copy = arena_allocate(owner, length + 1, 1);
    if (copy && length) memcpy(copy, bytes, length);
    return copy;
}

void arena_free(arena *owner) {
    while (owner->newest) {
        struct arena_block *block = owner->newest;
        owner->newest = block->older;
        free(block);
    }
    owner->bytes = 0;
}
