/* The rows of recently encoded images, by content. A zeroed cache is empty. */
#ifndef FELSIC_ENGINE_IMAGE_CACHE_H
#define FELSIC_ENGINE_IMAGE_CACHE_H

#include "engine/prompt.h"

enum { IMAGE_ENTRIES = 64 };

typedef struct {
    image_digest digest;
    tensor rows;
} image_entry;

typedef struct {
    image_entry entries[IMAGE_ENTRIES]; /* the least recently used first */
    int count;
    size_t bytes;
} image_cache;

/* Takes over `rows`, and leaves it empty. */
void image_cache_give(image_cache *self, const image_digest *digest, tensor *rows);

/* Hands over an image's rows, which are then no longer in the cache. */
bool image_cache_take(image_cache *self, const image_digest *digest, tensor *rows);

void image_cache_clear(image_cache *self);

#endif
