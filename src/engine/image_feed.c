#include "engine/image_feed.h"

static void set_tiles(image_feed *self, int tiles) {
    self->current_tiles = tiles;
    self->whole = tiles == self->current->plan.tile_count;
    self->digest = self->current->digest;
}

static void look_up_current(image_feed *self) {
    if (self->current == self->end) return;
    bool known = self->cache && image_cache_take(self->cache, &self->current->digest, &self->rows);
    set_tiles(self, known ? self->current->plan.tile_count : 0);
    self->tile_count -= self->current_tiles;
}

static void release_rows(image_feed *self) {
    if (self->cache && self->whole) image_cache_give(self->cache, &self->digest, &self->rows);
    tensor_free(&self->rows);
    self->whole = false;
    self->tile_steps = 0;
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
    release_rows(self);
    self->current = self->end = NULL;
}

bool image_feed_needs_tile(const image_feed *self) {
    return self->current != self->end && !self->whole;
}

bool image_feed_encode_step(image_feed *self, vision_encoder *vision, felsic_error *error) {
    const prompt_image *image = self->current;
    if (self->current_tiles == 0 && self->tile_steps == 0 &&
        !vision_begin_image(vision, &image->plan, &self->rows, error))
        return false;
    vision_encode_step(vision, &image->plan, image->tiles, self->current_tiles, self->tile_steps++,
                       self->rows);
    if (self->tile_steps < vision_tile_steps(vision)) return true;
    self->tile_steps = 0;
    self->tiles_done++;
    set_tiles(self, self->current_tiles + 1);
    return true;
}

int image_feed_ready_until(const image_feed *self) {
    return self->end - self->current > 1 ? self->current[1].start : INT32_MAX;
}

void image_feed_pass(image_feed *self, int position) {
    if (self->current == self->end || self->current->end > position) return;
    release_rows(self);
    self->current++;
    look_up_current(self);
}
