#include "engine/prefix_cache.h"

#include <stdlib.h>
#include <string.h>

#define BUDGET_BYTES ((size_t)1 << 30)

static int common_length(const prefix_entry *entry, const uint64_t *keys, int length) {
    int common = 0, most = min_int(length, entry->length);
    while (common < most && entry->keys[common] == keys[common]) common++;
    return common;
}

static prefix_entry take_out(prefix_cache *self, int index) {
    prefix_entry entry = self->entries[index];
    memmove(&self->entries[index], &self->entries[index + 1],
            (--self->count - index) * sizeof entry);
    return entry;
}

static void discard(prefix_entry entry) {
    kv_cache_free(&entry.cache);
    free(entry.keys);
}

static const prefix_entry *mark_used(prefix_cache *self, int index) {
    prefix_entry entry = take_out(self, index);
    self->entries[self->count] = entry;
    return &self->entries[self->count++];
}

/* Entries that share pages share their first ones, so a page is new if no earlier entry has it in
 * the same place. */
static size_t held_bytes(const prefix_cache *self) {
    size_t bytes = 0;
    for (int i = 0; i < self->count; i++) {
        const kv_cache *cache = &self->entries[i].cache;
        int counted = 0;
        for (int earlier = 0; earlier < i; earlier++)
            counted = max_int(counted, kv_cache_common_pages(cache, &self->entries[earlier].cache));
        bytes += (cache->page_count - counted) * cache->page_bytes;
    }
    return bytes;
}

void prefix_cache_store(prefix_cache *self, const uint64_t *keys, int length,
                        const kv_cache *cache) {
    if (length == 0) return;
    for (int i = self->count - 1; i >= 0; i--) {
        int common = common_length(&self->entries[i], keys, length);
        if (common == length) {
            mark_used(self, i);
            return;
        }
        if (common == self->entries[i].length) discard(take_out(self, i));
    }
    prefix_entry entry = {.keys = malloc(length * sizeof *keys), .length = length};
    if (!entry.keys || !kv_cache_share(&entry.cache, cache, length)) {
        discard(entry);
        return;
    }
    memcpy(entry.keys, keys, length * sizeof *keys);
    if (self->count == PREFIX_ENTRIES) discard(take_out(self, 0));
    self->entries[self->count++] = entry;
    while (self->count > 1 && held_bytes(self) > BUDGET_BYTES) discard(take_out(self, 0));
}

int prefix_cache_restore(prefix_cache *self, const uint64_t *keys, int length, kv_cache *empty) {
    int best = 0, longest = 0;
    for (int i = 0; i < self->count; i++) {
        int common = common_length(&self->entries[i], keys, length);
        if (common < longest) continue;
        best = i;
        longest = common;
    }
    return longest > 0 && kv_cache_share(empty, &mark_used(self, best)->cache, longest) ? longest
                                                                                        : 0;
}

void prefix_cache_clear(prefix_cache *self) {
    while (self->count > 0) discard(self->entries[--self->count]);
}
