#include "engine/prefix_cache.h"

#include <stdlib.h>
#include <string.h>

#include "engine/prompt.h"

static int common_length(const prefix_entry *entry, const uint64_t *keys, int length) {
    return prompt_common_keys(entry->keys, keys, min_int(length, entry->length));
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

/* Of an entry's pages, those count that it does not share with its closest earlier relative. */
static size_t held_bytes(const prefix_cache *self) {
    size_t bytes = 0;
    for (int i = 0; i < self->count; i++) {
        const kv_cache *cache = &self->entries[i].cache;
        size_t counted = 0;
        for (int earlier = 0; earlier < i; earlier++) {
            size_t common = kv_cache_common_bytes(cache, &self->entries[earlier].cache);
            if (common > counted) counted = common;
        }
        bytes += kv_cache_held_bytes(cache) - counted;
    }
    return bytes;
}

void prefix_cache_store(prefix_cache *self, const uint64_t *keys, int length,
                        const kv_cache *cache) {
    if (length == 0) return;
    for (int i = self->count - 1; i >= 0; i--) {
        int common = common_length(&self->entries[i], keys, length);
        if (common == length && kv_cache_resumes_at(&self->entries[i].cache, length)) {
            mark_used(self, i);
            return;
        }
        if (common == self->entries[i].length && kv_cache_resumes_at(cache, common))
            discard(take_out(self, i));
    }
    prefix_entry entry = {.keys = malloc(length * sizeof *keys), .length = length};
    if (!entry.keys || !kv_cache_share(&entry.cache, cache, length)) {
        discard(entry);
        return;
    }
    memcpy(entry.keys, keys, length * sizeof *keys);
    if (self->count == PREFIX_ENTRIES) discard(take_out(self, 0));
    self->entries[self->count++] = entry;
    while (self->count > 1 && held_bytes(self) > self->budget_bytes) discard(take_out(self, 0));
}

static int find_longest(const prefix_cache *self, const uint64_t *keys, int length, int *best) {
    int longest = 0;
    for (int i = 0; i < self->count; i++) {
        int common = common_length(&self->entries[i], keys, length);
        if (common < longest || !kv_cache_resumes_at(&self->entries[i].cache, common)) continue;
        *best = i;
        longest = common;
    }
    return longest;
}

int prefix_cache_longest(const prefix_cache *self, const uint64_t *keys, int length) {
    return find_longest(self, keys, length, &(int){0});
}

int prefix_cache_restore(prefix_cache *self, const uint64_t *keys, int length, kv_cache *empty) {
    int best = 0, longest = find_longest(self, keys, length, &best);
    return longest > 0 && kv_cache_share(empty, &mark_used(self, best)->cache, longest) ? longest
                                                                                        : 0;
}

void prefix_cache_clear(prefix_cache *self) {
    while (self->count > 0) discard(self->entries[--self->count]);
}
