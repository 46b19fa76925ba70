#include <stdlib.h>
#include <string.h>

#include "ops/attention.h"

static const char WHAT[] = "the KV cache";

/* Positions kept behind a window, so that a later request may differ in its last few tokens. */
enum { SLACK = 2 * KV_PAGE };

static size_t reach_page_bytes(const attention_shape *shape, attention_reach reach) {
    return kv_layout_of(shape->format, shape->head_size).bytes * shape->kv_heads *
           shape->cached_layers[reach];
}

size_t kv_page_bytes(const attention_shape *shape) {
    return reach_page_bytes(shape, REACH_FULL) + reach_page_bytes(shape, REACH_WINDOW);
}

/* The first page that a query at `position` reads. */
static int window_page(int window, int position) {
    return window_start(window, position + 1) / KV_PAGE;
}

size_t kv_cache_bytes(const attention_shape *shape, int positions) {
    return kv_page_bytes(shape) * divide_up(positions, KV_PAGE) -
           reach_page_bytes(shape, REACH_WINDOW) *
               window_page(shape->window, positions - 1 - SLACK);
}

/* After a page's contents comes the number of caches that hold it. */
static int *holders(const kv_pages *self, int index) {
    return (int *)(self->pages[index] + self->page_bytes);
}

static void release_page(const kv_pages *self, int index) {
    if (--*holders(self, index) == 0)
        region_free(&(region){self->pages[index], self->page_bytes + sizeof(int)});
}

static void release_before(kv_pages *self, int index) {
    while (self->first < index) release_page(self, self->first++);
}

/* Adds a page at the end, or replaces one by a copy. */
static bool take_page(kv_pages *self, int index, felsic_error *error) {
    region page;
    if (!region_allocate(&page, self->page_bytes + sizeof(int), WHAT, error)) return false;
    if (index < self->end) {
        memcpy(page.data, self->pages[index], self->page_bytes);
        release_page(self, index);
    } else {
        self->end++;
    }
    self->pages[index] = page.data;
    *holders(self, index) = 1;
    return true;
}

static bool grow_table(kv_pages *self, int pages, felsic_error *error) {
    if (pages <= self->capacity) return true;
    char **table = reallocarray(self->pages, (size_t)pages * 2, sizeof *table);
    if (!table) return out_of_memory(error, WHAT);
    self->pages = table;
    self->capacity = pages * 2;
    return true;
}

static bool make_writable(kv_cache *cache, const attention_shape *shape, attention_reach reach,
                          int first, int end, felsic_error *error) {
    if (shape->cached_layers[reach] == 0) return true;
    kv_pages *self = &cache->reaches[reach];
    int needed = divide_up(end, KV_PAGE), missing = needed - self->end;
    self->page_bytes = reach_page_bytes(shape, reach);
    if (missing > 0 && !memory_check(self->page_bytes * missing, WHAT, error)) return false;
    if (!grow_table(self, needed, error)) return false;
    for (int index = first / KV_PAGE; index < needed; index++) {
        bool writable = index < self->end && *holders(self, index) == 1;
        if (!writable && !take_page(self, index, error)) return false;
    }
    return true;
}

bool kv_cache_reserve(kv_cache *cache, const attention_shape *shape, int first, int end,
                      felsic_error *error) {
    return make_writable(cache, shape, REACH_FULL, first, end, error);
}

bool kv_cache_slide(kv_cache *cache, const attention_shape *shape, int first, int end,
                    felsic_error *error) {
    kv_pages *self = &cache->reaches[REACH_WINDOW];
    cache->window = shape->window;
    release_before(self, min_int(self->end, window_page(shape->window, first - SLACK)));
    return make_writable(cache, shape, REACH_WINDOW, first, end, error);
}

bool kv_cache_resumes_at(const kv_cache *cache, int position) {
    return cache->reaches[REACH_WINDOW].first <= window_page(cache->window, position);
}

bool kv_cache_share(kv_cache *empty, const kv_cache *source, int positions) {
    empty->window = source->window;
    for (attention_reach reach = 0; reach < REACH_COUNT; reach++) {
        const kv_pages *from = &source->reaches[reach];
        kv_pages *to = &empty->reaches[reach];
        int end = min_int(from->end, divide_up(positions, KV_PAGE));
        if (!grow_table(to, end, &(felsic_error){0})) {
            kv_cache_free(empty);
            return false;
        }
        to->page_bytes = from->page_bytes;
        for (to->first = to->end = min_int(from->first, end); to->end < end; to->end++) {
            to->pages[to->end] = from->pages[to->end];
            ++*holders(to, to->end);
        }
    }
    return true;
}

void kv_cache_free(kv_cache *cache) {
    for (kv_pages *self = cache->reaches; self < cache->reaches + REACH_COUNT; self++) {
        release_before(self, self->end);
        free(self->pages);
    }
    *cache = (kv_cache){0};
}

size_t kv_cache_held_bytes(const kv_cache *cache) {
    return kv_cache_common_bytes(cache, cache);
}

size_t kv_cache_common_bytes(const kv_cache *cache, const kv_cache *other) {
    size_t bytes = 0;
    for (attention_reach reach = 0; reach < REACH_COUNT; reach++) {
        const kv_pages *a = &cache->reaches[reach], *b = &other->reaches[reach];
        int index = max_int(a->first, b->first), end = min_int(a->end, b->end);
        for (; index < end && a->pages[index] == b->pages[index]; index++) bytes += a->page_bytes;
    }
    return bytes;
}
