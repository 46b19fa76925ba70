/* Gets a prompt's images encoded as prefill reaches them, holding one image's rows at a time. */
#ifndef FELSIC_ENGINE_IMAGE_FEED_H
#define FELSIC_ENGINE_IMAGE_FEED_H

#include "engine/image_cache.h"
#include "model/vision.h"

typedef struct {
    image_cache *cache;                /* or NULL */
    const prompt_image *current, *end; /* those whose rows are not yet all read */
    int current_tiles;                 /* how many of its tiles are encoded */
    int tile_steps;      /* how far the next one has come; above 0, it holds the encoder */
    tensor rows;         /* empty before its first tile */
    image_digest digest; /* of `rows`, once they are whole */
    bool whole;
    int tiles_done, tile_count;
} image_feed;

/* Starts at the first image that ends after `position`. Needs image_feed_close. */
void image_feed_open(image_feed *self, const felsic_prompt *prompt, int position,
                     image_cache *cache);
/* Leaves an encoded image in the cache. Does not look at the prompt, which may be gone. */
void image_feed_close(image_feed *self);

bool image_feed_needs_tile(const image_feed *self);
bool image_feed_encode_step(image_feed *self, vision_encoder *vision, felsic_error *error);

/* Where prefill must pause for the next image to be encoded. */
int image_feed_ready_until(const image_feed *self);
/* Moves on from the current image if it ends by `position`. */
void image_feed_pass(image_feed *self, int position);

#endif
