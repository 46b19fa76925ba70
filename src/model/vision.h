/* The tower and the connector: from a tile's pixels to its rows of the prompt. */
#ifndef FELSIC_MODEL_VISION_H
#define FELSIC_MODEL_VISION_H

#include "model/qformer.h"
#include "model/tower.h"

/* With TILING_WHOLE, its memory is taken for each image and given back after. */
typedef struct {
    const checkpoint *model;
    device *device;
    vision_tower tower;
    qformer_state qformer;
    tensor features;  /* [a tile's rows, feature_width] */
    tensor hidden;    /* [a tile's rows, projector_width] */
    tensor projected; /* [a tile's rows, decoder width] */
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

/* Follows each of the tower's steps. After the last, `self->features` has the projector's input for
 * the first `count` of the tile's rows that `self->kept` lists. */
void vision_collect(const vision_encoder *self, int step, int count);

/* Allocates an image's rows, for vision_encode_step to fill. A row is the decoder's input, and then
 * what each stream adds. */
bool vision_begin_image(vision_encoder *self, const tiling_plan *plan, tensor *image_rows,
                        felsic_error *error);
/* `tiles` is what tiling_cut made. The last step writes the tile's rows. */
void vision_encode_step(vision_encoder *self, const tiling_plan *plan, const uint8_t *tiles,
                        int tile, int step, tensor image_rows);

#endif
