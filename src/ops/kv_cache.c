#include <stdlib.h>

#include "ops/ops.h"

static const char WHAT[] = "the KV cache";

size_t kv_page_bytes(const attention_shape *shape) {
    return kv_layout_of(shape->format, shape->head_size).bytes * shape->kv_heads * shape->layers;
}

bool kv_cache_reserve(kv_cache *cache, const attention_shape *shape, int positions,
                      felsic_error *error) {
    int needed = divide_up(positions, KV_PAGE);
    if (needed <= cache->page_count) return true;
    cache->page_bytes = kv_page_bytes(shape);
    if (!memory_check(cache->page_bytes * (needed - cache->page_count), WHAT, error)) return false;
    if (needed > cache->capacity) {
        char **pages = reallocarray(cache->pages, (size_t)needed * 2, sizeof *pages);
        if (!pages) return out_of_memory(error, WHAT);
        cache->pages = pages;
        cache->capacity = needed * 2;
    }
    while (cache->page_count < needed) {
        region page;
        if (!region_allocate(&page, cache->page_bytes, WHAT, error)) return false;
        cache->pages[cache->page_count++] = page.data;
    }
    return true;
}

void kv_cache_trim(kv_cache *cache, int positions) {
    while (cache->page_count > divide_up(positions, KV_PAGE))
        region_free(&(region){cache->pages[--cache->page_count], cache->page_bytes});
}

void kv_cache_free(kv_cache *cache) {
    kv_cache_trim(cache, 0);
    free(cache->pages);
    *cache = (kv_cache){0};
}
