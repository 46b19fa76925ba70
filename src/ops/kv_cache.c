#include <stdlib.h>
#include <string.h>

#include "ops/ops.h"

static const char WHAT[] = "the KV cache";

size_t kv_page_bytes(const attention_shape *shape) {
    return kv_layout_of(shape->format, shape->head_size).bytes * shape->kv_heads * shape->layers;
}

/* After a page's contents comes the number of caches that hold it. */
static int *holders(const kv_cache *cache, int index) {
    return (int *)(cache->pages[index] + cache->page_bytes);
}

static void release_page(const kv_cache *cache, int index) {
    if (--*holders(cache, index) == 0)
        region_free(&(region){cache->pages[index], cache->page_bytes + sizeof(int)});
}

/* Adds a page at the end, or replaces one by a copy. */
static bool take_page(kv_cache *cache, int index, felsic_error *error) {
    region page;
    if (!region_allocate(&page, cache->page_bytes + sizeof(int), WHAT, error)) return false;
    if (index < cache->page_count) {
        memcpy(page.data, cache->pages[index], cache->page_bytes);
        release_page(cache, index);
    } else {
        cache->page_count++;
    }
    cache->pages[index] = page.data;
    *holders(cache, index) = 1;
    return true;
}

static bool grow_table(kv_cache *cache, int pages, felsic_error *error) {
    if (pages <= cache->capacity) return true;
    char **table = reallocarray(cache->pages, (size_t)pages * 2, sizeof *table);
    if (!table) return out_of_memory(error, WHAT);
    cache->pages = table;
    cache->capacity = pages * 2;
    return true;
}

bool kv_cache_reserve(kv_cache *cache, const attention_shape *shape, int first, int end,
                      felsic_error *error) {
    int needed = divide_up(end, KV_PAGE), missing = needed - cache->page_count;
    cache->page_bytes = kv_page_bytes(shape);
    if (missing > 0 && !memory_check(cache->page_bytes * missing, WHAT, error)) return false;
    if (!grow_table(cache, needed, error)) return false;
    for (int index = first / KV_PAGE; index < needed; index++) {
        bool writable = index < cache->page_count && *holders(cache, index) == 1;
        if (!writable && !take_page(cache, index, error)) return false;
    }
    return true;
}

bool kv_cache_share(kv_cache *empty, const kv_cache *source, int positions) {
    int count = divide_up(positions, KV_PAGE);
    if (!grow_table(empty, count, &(felsic_error){0})) return false;
    empty->page_bytes = source->page_bytes;
    empty->page_count = count;
    for (int index = 0; index < count; index++) {
        empty->pages[index] = source->pages[index];
        ++*holders(empty, index);
    }
    return true;
}

void kv_cache_free(kv_cache *cache) {
    for (int index = 0; index < cache->page_count; index++) release_page(cache, index);
    free(cache->pages);
    *cache = (kv_cache){0};
}

int kv_cache_common_pages(const kv_cache *a, const kv_cache *b) {
    int common = 0, most = min_int(a->page_count, b->page_count);
    while (common < most && a->pages[common] == b->pages[common]) common++;
    return common;
}
