#include "engine/image_cache.h"

#include <string.h>

enum { BUDGET_BYTES = 192 << 20 }; /* four of Granite Vision 3's pages, or one of 4's */

static tensor take_out(image_cache *self, int index) {
    image_entry *entry = &self->entries[index];
    tensor rows = entry->rows;
    memmove(entry, entry + 1, (--self->count - index) * sizeof *entry);
    self->bytes -= rows.memory.size;
    return rows;
}

static void discard_oldest(image_cache *self) {
    tensor rows = take_out(self, 0);
    tensor_free(&rows);
}

bool image_cache_take(image_cache *self, const image_digest *digest, tensor *rows) {
    for (int i = 0; i < self->count; i++) {
        if (memcmp(&self->entries[i].digest, digest, sizeof *digest) != 0) continue;
        *rows = take_out(self, i);
        return true;
    }
    return false;
}

void image_cache_give(image_cache *self, const image_digest *digest, tensor *rows) {
    tensor twin;
    if (image_cache_take(self, digest, &twin)) tensor_free(&twin);
    if (self->count == IMAGE_ENTRIES) discard_oldest(self);
    self->entries[self->count++] = (image_entry){*digest, *rows};
    self->bytes += rows->memory.size;
    *rows = (tensor){0};
    while (self->bytes > BUDGET_BYTES) discard_oldest(self);
}

void image_cache_clear(image_cache *self) {
    while (self->count > 0) discard_oldest(self);
}
