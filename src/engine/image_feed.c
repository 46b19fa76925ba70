#include "engine/image_feed.h"

static void look_up_current(image_feed *self) {
    self->current_tiles = 0;
    if (self->current == self->end || !self->cache ||
        !image_cache_take(self->cache, &self->current->digest, &self->rows))
        return;
    self->current_tiles = self->current->plan.tile_count;
    self->tile_count -= self->current_tiles;
}

void image_feed_open(image_feed *self, const felsic_prompt *prompt, int position,
                     image_cache *cache) {
    *self = (image_feed){.cache = cache, .current = prompt->images};
    self->end = prompt->images + prompt->image_count;
    while (self->current < self->end && self->current->end <= position) self->current++;
    for (const prompt_image *image = self->current; image < self->end; image++)
        self->tile_count += image->plan.tile_count;
    look_up_current(self);
}

void image_feed_close(image_feed *self) {
    tensor_free(&self->rows);
    self->current = self->end = NULL;
}

bool image_feed_needs_tile(const image_feed *self) {
    return self->current != self->end && self->current_tiles < self->current->plan.tile_count;
}

bool image_feed_encode_tile(image_feed *self, const vision_encoder *vision, felsic_error *error) {
    const prompt_image *image = self->current;
    if (self->current_tiles == 0 && !vision_begin_image(vision, &image->plan, &self->rows, error))
        return false;
    vision_encode_tile(vision, &image->plan, image->tiles, self->current_tiles++, self->rows);
    self->tiles_done++;
    return true;
}

int image_feed_ready_until(const image_feed *self) {
    return self->end - self->current > 1 ? self->current[1].start : INT32_MAX;
}

void image_feed_pass(image_feed *self, int position) {
    if (self->current == self->end || self->current->end > position) return;
    if (self->cache) image_cache_give(self->cache, &self->current->digest, &self->rows);
    tensor_free(&self->rows);
    self->current++;
    look_up_current(self);
}
