/* The windowed Q-Former: a few queries read each window of a tile's patches, and become its rows.
 */
#ifndef FELSIC_MODEL_QFORMER_H
#define FELSIC_MODEL_QFORMER_H

#include "model/block.h"

enum { QFORMER_WINDOWS = 16 }; /* that are worked on at once */

/* Working memory, which all the streams share. Rows come window by window. */
typedef struct {
    const checkpoint *model;
    device *device;
    attention_shape attention;
    int most_windows;
    kv_cache caches[QFORMER_WINDOWS];

    /* A row for each patch */
    tensor patches, mixed; /* [width] */
    tensor keys_values;    /* [2 width] */
    tensor qkv;            /* [3 width] */
    /* A row for each query */
    tensor queries;   /* [width] */
    tensor hidden;    /* [mlp_width] */
    tensor projected; /* [decoder width] */

    int *from, *to;
    float *scales;
} qformer_state;

/* Needs qformer_free even after a failure. */
bool qformer_allocate(qformer_state *self, const checkpoint *model, device *on,
                      felsic_error *error);
void qformer_free(qformer_state *self);

/* Turns the tower's `states` for one tile into a stream's columns of the image's rows. Windows that
 * unpadding drops are passed over. */
void qformer_project(const qformer_state *self, int stream, tensor states, const tiling_plan *plan,
                     int tile, tensor image_rows);

#endif
