#include "checkpoint/vision_tensors.h"

#include "checkpoint/block_tensors.h"
#include "checkpoint/qformer_tensors.h"

static bool walk_layers(const walk *w, const char *prefix) {
    const vision_description *vision = &w->model->description.vision;
    const stack_description *tower = &vision->tower;
    walk unused = walk_unused(w);
    block_weights *blocks = w->model->vision.blocks =
        walk_reserve(w, vision->saved_layers, sizeof *blocks);
    for (int i = 0; blocks && i < vision->saved_layers; i++)
        if (!walk_block(i < tower->layer_count ? w : &unused, tower, prefix, i, &blocks[i]))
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

    walk unused = walk_unused(w);
    int size = vision->patch_size, width = tower->width;
    linear_layer convolution = {.parts = {{names->embeddings, width}},
                                .shape = {4, {0, 3, size, size}},
                                .bias = !tower->family->unbiased_patches};
    if (vision->tiling.scheme == TILING_WHOLE)
        convolution.shape = (tensor_shape){5, {0, 3, vision->frames, size, size}};
    if (vision->pooling_head) count_pooling_head(w, tower);
    /* A blank page's pixels all round the same way, so their errors add up. */
    walk exact = *w;
    if (exact.format == WEIGHTS_Q16) exact.format = WEIGHTS_F32;
    return walk_linear(&exact, prefix, convolution, &weights->patches) &&
           walk_table(w, named("%s%s.weight", prefix, names->positions),
                      (tensor_shape){2, {vision->class_token + vision->side * vision->side, width}},
                      &weights->positions) &&
           (!vision->class_token ||
            walk_table(w, named("%s%s", prefix, names->class_token), (tensor_shape){1, {width}},
                       &weights->class_token)) &&
           walk_norm(w, tower, prefix, names->first_norm, width, &weights->first_norm) &&
           walk_layers(w, prefix) &&
           walk_norm(vision->final_norm ? w : &unused, tower, prefix, names->final_norm, width,
                     &weights->norm);
}

static bool walk_projector(const walk *w, const char *prefix, projector_names names,
                           projector_weights *weights) {
    const vision_description *vision = &w->model->description.vision;
    int features = vision->feature_width, hidden = vision->projector_width,
        width = w->model->description.decoder.width;
    bool bias = vision->projector_bias;
    return walk_norm(w, &vision->tower, prefix, names.norm, features, &weights->norm) &&
           (hidden == 0 || walk_linear(w, prefix, plain_layer(names.hidden, hidden, features, bias),
                                       &weights->hidden)) &&
           walk_linear(w, prefix,
                       plain_layer(names.output, width, hidden ? hidden : features, bias),
                       &weights->output);
}

static bool walk_projectors(const walk *w, const char *prefix) {
    const vision_description *vision = &w->model->description.vision;
    vision_weights *weights = &w->model->vision;
    const tensor_names *names = vision->family->names;
    if (!walk_projector(w, prefix, names->projector, &weights->projectors[0])) return false;
    for (int i = 0; i < vision->stream_count; i++)
        if (!walk_projector(w, named("%s%s.%d.", prefix, names->streams, i).text, names->stream,
                            &weights->projectors[1 + i]))
            return false;
    return true;
}

static bool walk_connector(const walk *w) {
    const vision_description *vision = &w->model->description.vision;
    const tensor_names *names = vision->family->names;
    const char *prefix = has_qformers(vision)
                             ? qformer_prefix(w)
                             : walk_prefix(w, names->prefixes, names->projector.output);
    if (!(has_qformers(vision) ? walk_qformers(w, prefix) : walk_projectors(w, prefix)))
        return false;
    return vision->tiling.scheme != TILING_ANYRES ||
           walk_table(w, named("%simage_newline", prefix),
                      (tensor_shape){1, {w->model->description.decoder.width}},
                      &w->model->vision.newline);
}

/* SigLIP makes a few patches into very large vectors, and 8-bit noise changes which ones. */
bool walk_vision(const walk *w) {
    walk fine = walk_finer(w);
    return walk_tower(&fine) && walk_connector(&fine);
}
