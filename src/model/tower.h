/* The vision tower: from a tile's pixels to a vector for each patch. */
#ifndef FELSIC_MODEL_TOWER_H
#define FELSIC_MODEL_TOWER_H

#include "model/block.h"

typedef struct {
    const checkpoint *model;
    stack_state stack; /* its rows are the class token, if there is one, and then the patches */
    kv_cache cache;    /* of one layer: each reuses it */
    tensor patches;    /* [patches, tower_patch_inputs] */
    int grid_rows, grid_columns; /* of patches */

    /* One for each row */
    rope_place *places; /* with TILING_WHOLE, a patch's row and column */
    int32_t *table_rows;
    float *table_weights;
} vision_tower;

int tower_patch_inputs(const vision_description *description);

/* For tiles of that many patches. Needs tower_free even after a failure. */
bool tower_allocate(vision_tower *self, const checkpoint *model, device *on, int grid_rows,
                    int grid_columns, felsic_error *error);
void tower_free(vision_tower *self);

/* Step 0 embeds the tile, and each later one runs a layer. The result is in the stack's residual.
 */
void tower_step(const vision_tower *self, const uint8_t *tile, int step);

#endif
