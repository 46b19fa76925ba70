#include "checkpoint/vision_tensors.h"

#include "checkpoint/block_tensors.h"

static bool walk_layers(const walk *w, const char *prefix) {
    const vision_description *vision = &w->model->description.vision;
    const stack_description *tower = &vision->tower;
    int used = tower->layer_count, sensitive = used - (int)(used * tower->family->coarse_share);
    walk fine = walk_finer(w), unused = walk_unused(w);
    block_weights *blocks = w->model->vision.blocks =
        walk_reserve(w, vision->saved_layers, sizeof *blocks);
    for (int i = 0; blocks && i < vision->saved_layers; i++)
        if (!walk_block(i < sensitive ? &fine
                        : i < used    ? w
                                      : &unused,
                        tower, prefix, i, &blocks[i]))
            return false;
    return blocks != NULL;
}

/* SigLIP's: a probe, and then the parts of a block, less one norm. No layout uses it. */
static void count_pooling_head(const walk *w, const stack_description *tower) {
    uint64_t width = tower->width, hidden = tower->mlp_width;
    *w->parameters +=
        width + 4 * (width + 1) * width + 2 * width + (2 * width + 1) * hidden + width;
}

static bool walk_tower(const walk *w) {
    const vision_description *vision = &w->model->description.vision;
    const stack_description *tower = &vision->tower;
    const tensor_names *names = tower->family->names;
    vision_weights *weights = &w->model->vision;
    const char *prefix = walk_prefix(w, names->prefixes, names->embeddings);

    walk fine = walk_finer(w), unused = walk_unused(w);
    linear_layer convolution = {
        .parts = {{names->embeddings, tower->width}},
        .shape = {4, {0, 3, vision->patch_size, vision->patch_size}},
        .bias = true,
    };
    if (vision->pooling_head) count_pooling_head(w, tower);
    return walk_linear(&fine, prefix, convolution, &weights->patches) &&
           walk_table(w, named("%s%s.weight", prefix, names->positions),
                      (tensor_shape){2, {vision->side * vision->side, tower->width}},
                      &weights->positions) &&
           walk_layers(w, prefix) &&
           walk_norm(vision->final_norm ? w : &unused, tower, prefix, names->final_norm,
                     tower->width, &weights->norm);
}

static bool walk_connector(const walk *w) {
    const vision_description *vision = &w->model->description.vision;
    vision_weights *weights = &w->model->vision;
    const tensor_names *names = vision->family->names;
    const char *prefix = walk_prefix(w, names->prefixes, names->projector[0]);
    int width = w->model->description.decoder.width;
    for (int i = 0; i < 1 + vision->two_layer_projector; i++) {
        int inputs = i == 0 ? vision->feature_width : width;
        if (!walk_linear(w, prefix,
                         plain_layer(names->projector[i], width, inputs, vision->projector_bias),
                         &weights->projector[i]))
            return false;
    }
    return vision->tiling.scheme != TILING_ANYRES ||
           walk_table(w, named("%simage_newline", prefix), (tensor_shape){1, {width}},
                      &weights->newline);
}

bool walk_vision(const walk *w) {
    walk fine = walk_finer(w);
    return walk_tower(w) && walk_connector(&fine);
}
