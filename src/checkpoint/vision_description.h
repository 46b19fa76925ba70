/* A tower and its connector, as plain data. */
#ifndef FELSIC_CHECKPOINT_VISION_DESCRIPTION_H
#define FELSIC_CHECKPOINT_VISION_DESCRIPTION_H

#include "checkpoint/stack_description.h"
#include "image/tiling.h"

enum { MAX_FEATURE_LAYERS = 16, MAX_STREAMS = 16, CORNERS = 4 };

/* Projectors in which a square of queries reads a window of patches, through post-norm layers. The
 * first `averaging_count` start their queries from the patches' means, and CORNERS more from one
 * corner of each block of four. */
typedef struct {
    int layer_count; /* 0 if the connector is of another kind */
    int cross_period;
    int query_side, window_side;
    int heads, mlp_width;
    activation activation;
    float norm_epsilon;
    bool text_mlp; /* saved, and never used */
    int averaging_count;
    int stream_projectors[MAX_STREAMS];
} qformer_description;

/* Whether the queries attend to the patches in that layer, and not only to each other. */
static inline bool qformer_crosses(const qformer_description *qformer, int layer) {
    return layer % qformer->cross_period == 0;
}

typedef struct {
    const family *family;
    stack_description tower; /* its layers end at the last one whose output is used */
    int saved_layers;
    bool pooling_head;      /* saved, and never used */
    int patch_size, frames; /* a still image stands for each of a patch's frames */
    int side;               /* of the table of positions; a tile has side * side patches */
    bool class_token, first_norm;
    float levels[3][256]; /* a channel's byte, rescaled and normalised */
    tiling_config tiling;
    bool processor_assumed; /* it had no settings, so those that suit the tower were taken */
    int32_t image_token;

    /* A prompt row's features are, for each of these hidden states (0 is the embedding), those of a
     * square of merge * merge patches. */
    int feature_layers[MAX_FEATURE_LAYERS], feature_layer_count;
    int merge, feature_width;
    bool final_norm;

    /* These hidden states also have a projector each, whose rows are added to the image's once that
     * many of the decoder's layers have run. */
    int stream_layers[MAX_STREAMS], stream_depths[MAX_STREAMS], stream_count;

    int projector_width; /* of its hidden layer; 0 for none */
    bool projector_bias;
    activation projector_activation;

    /* With these as the streams' projectors there are no feature layers: the decoder's input is 0.
     */
    qformer_description qformer;
} vision_description;

static inline bool has_qformers(const vision_description *vision) {
    return vision->qformer.layer_count > 0;
}

#endif
