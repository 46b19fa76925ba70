/* The keys and values of earlier requests, for later ones that begin the same way. A zeroed cache
 * is empty. It only saves time, so nothing here can fail. */
#ifndef FELSIC_ENGINE_PREFIX_CACHE_H
#define FELSIC_ENGINE_PREFIX_CACHE_H

#include "ops/attention.h"

enum { PREFIX_ENTRIES = 64 };

typedef struct {
    uint64_t *keys; /* as prompt_keys gives them */
    int length;
    kv_cache cache;
} prefix_entry;

typedef struct {
    prefix_entry entries[PREFIX_ENTRIES]; /* the least recently used first */
    int count;
    uint64_t budget_bytes;
} prefix_cache;

/* Keeps a share of the first `length` positions. Older entries go to stay within the budget; the
 * newest always stays, so that a long chat does not start over. */
void prefix_cache_store(prefix_cache *self, const uint64_t *keys, int length,
                        const kv_cache *cache);

/* The length of the longest stored run of `keys`. */
int prefix_cache_longest(const prefix_cache *self, const uint64_t *keys, int length);
/* Gives an empty cache that run, and returns its length. */
int prefix_cache_restore(prefix_cache *self, const uint64_t *keys, int length, kv_cache *empty);

void prefix_cache_clear(prefix_cache *self);

#endif
