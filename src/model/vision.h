/* The tower and the connector: from a tile's pixels to its rows of the prompt. */
#ifndef FELSIC_MODEL_VISION_H
#define FELSIC_MODEL_VISION_H

#include "model/block.h"

typedef struct {
    const checkpoint *model;
    stack_state stack;
    kv_cache cache;      /* of one layer: each reuses it */
    tensor patches;      /* [side^2, 3 * patch_size^2] */
    tensor features;     /* [tile_side^2, feature_width] */
    tensor projected[2]; /* [tile_side^2, decoder width] */
    int32_t *patch_numbers;
    int *kept, *destinations, *sources;
} vision_encoder;

/* The most rows and the widest input that it gives an operation. */
int vision_most_rows(const vision_description *description);
int vision_widest_input(const vision_description *description);

/* Needs vision_free even after a failure. */
bool vision_allocate(vision_encoder *self, const checkpoint *model, device *on,
                     felsic_error *error);
void vision_free(vision_encoder *self);

/* A tile is encoded in steps, so that other work may go between them: the patches, then each layer.
 * The encoder holds one tile at a time. */
int vision_tile_steps(const vision_encoder *self);

/* After the last step, `self->features` has the projector's input for the first `count` of the
 * tile's rows that `self->kept` lists. */
void vision_tower_step(const vision_encoder *self, const uint8_t *tile, int step, int count);

/* Allocates an image's rows, [row_count, decoder width], for vision_encode_step to fill. */
bool vision_begin_image(const vision_encoder *self, const tiling_plan *plan, tensor *image_rows,
                        felsic_error *error);
/* `tiles` is what tiling_cut made. The last step writes the tile's rows. */
void vision_encode_step(const vision_encoder *self, const tiling_plan *plan, const uint8_t *tiles,
                        int tile, int step, tensor image_rows);

#endif
