/* A tower's and its connector's weights, ready for the operations. */
#ifndef FELSIC_CHECKPOINT_VISION_WEIGHTS_H
#define FELSIC_CHECKPOINT_VISION_WEIGHTS_H

#include "checkpoint/block_weights.h"
#include "checkpoint/vision_description.h"

typedef struct {
    norm_weights norm;     /* [feature_width], in a stream's */
    linear_weights hidden; /* [projector_width, feature_width] */
    linear_weights output; /* [decoder width, the width before] */
} projector_weights;

/* How each part of a Q-Former's layer ends: its output is added, and the sum normalised. */
typedef struct {
    linear_weights output;
    norm_weights norm;
} qformer_result;

typedef struct {
    linear_weights qkv;                          /* [3 width, width] */
    linear_weights cross_query, cross_key_value; /* [width, width] and [2 width, width] */
    linear_weights up;                           /* [mlp_width, width] */
    qformer_result own, cross, down;
} qformer_layer;

typedef struct {
    norm_weights patch_norm, query_norm; /* [tower width] */
    stored_matrix queries;               /* [query_side^2, tower width] */
    stored_matrix positions;             /* [window_side^2, tower width] */
    qformer_layer *layers;
    linear_weights output; /* [decoder width, tower width] */
} qformer_weights;

typedef struct {
    linear_weights patches;    /* [tower width, 3 * frames * patch_size^2] */
    stored_matrix positions;   /* [class_token + side^2, tower width] */
    stored_matrix class_token; /* [1, tower width] */
    block_weights *blocks;
    norm_weights first_norm, norm; /* with first_norm, and with final_norm */
    projector_weights projectors[1 + MAX_STREAMS];
    qformer_weights qformers[MAX_STREAMS]; /* in place of those */
    stored_matrix newline;                 /* [1, decoder width], with TILING_ANYRES */
} vision_weights;

#endif
