#include "checkpoint/qformer_tensors.h"

static const float PATCH_NORM_EPSILON = 1e-6F;

static const vision_description *described(const walk *w) {
    return &w->model->description.vision;
}

static bool walk_layer_norm(const walk *w, const char *prefix, const char *name,
                            norm_weights *norm) {
    const vision_description *vision = described(w);
    bool found = walk_norm(w, &vision->tower, prefix, name, vision->tower.width, norm);
    norm->epsilon = vision->qformer.norm_epsilon;
    return found;
}

static bool walk_result(const walk *w, const char *prefix, int inputs, qformer_result *result) {
    return walk_linear(w, prefix, plain_layer("dense", described(w)->tower.width, inputs, true),
                       &result->output) &&
           walk_layer_norm(w, prefix, "LayerNorm", &result->norm);
}

/* Fuses `count` of the query, the key and the value, from `first` on. */
static bool walk_projections(const walk *w, const char *prefix, int first, int count,
                             linear_weights *target) {
    static const char *const names[] = {"attention.query", "attention.key", "attention.value"};
    int width = described(w)->tower.width;
    linear_layer layer = plain_layer(NULL, width, width, true);
    for (int i = 0; i < count; i++) layer.parts[i] = (layer_part){names[first + i], width};
    return walk_linear(w, prefix, layer, target);
}

static bool walk_attentions(const walk *w, const char *prefix, bool crosses, qformer_layer *layer) {
    int width = described(w)->tower.width;
    tensor_name own = named("%sattention.", prefix), cross = named("%scrossattention.", prefix);
    return walk_projections(w, own.text, 0, 3, &layer->qkv) &&
           walk_result(w, named("%soutput.", own.text).text, width, &layer->own) &&
           (!crosses ||
            (walk_projections(w, cross.text, 0, 1, &layer->cross_query) &&
             walk_projections(w, cross.text, 1, 2, &layer->cross_key_value) &&
             walk_result(w, named("%soutput.", cross.text).text, width, &layer->cross)));
}

static bool walk_mlp(const walk *w, const char *prefix, const char *suffix, qformer_layer *layer) {
    const vision_description *vision = described(w);
    int hidden = vision->qformer.mlp_width;
    return walk_linear(w, named("%sintermediate%s.", prefix, suffix).text,
                       plain_layer("dense", hidden, vision->tower.width, true), &layer->up) &&
           walk_result(w, named("%soutput%s.", prefix, suffix).text, hidden, &layer->down);
}

static bool walk_layers(const walk *w, const char *prefix, qformer_weights *weights) {
    const qformer_description *qformer = &described(w)->qformer;
    walk unused = walk_unused(w);
    qformer_layer spare;
    weights->layers = walk_reserve(w, qformer->layer_count, sizeof *weights->layers);
    for (int i = 0; weights->layers && i < qformer->layer_count; i++) {
        tensor_name own = named("%sqformer.encoder.layer.%d.", prefix, i);
        if (!walk_attentions(w, own.text, qformer_crosses(qformer, i), &weights->layers[i]) ||
            !walk_mlp(w, own.text, "_query", &weights->layers[i]) ||
            (qformer->text_mlp && !walk_mlp(&unused, own.text, "", &spare)))
            return false;
    }
    return weights->layers != NULL;
}

static bool walk_square(const walk *w, const char *prefix, const char *name, int side,
                        stored_matrix *table) {
    return walk_table(w, named("%s%s", prefix, name),
                      (tensor_shape){3, {1, side * side, described(w)->tower.width}}, table);
}

static bool walk_qformer(const walk *w, const char *prefix, qformer_weights *weights) {
    const vision_description *vision = described(w);
    linear_layer output =
        plain_layer("out_linear", w->model->description.decoder.width, vision->tower.width, true);
    bool found = walk_layer_norm(w, prefix, "norm", &weights->patch_norm);
    weights->patch_norm.epsilon = PATCH_NORM_EPSILON;
    return found &&
           walk_square(w, prefix, "query", vision->qformer.query_side, &weights->queries) &&
           walk_square(w, prefix, "image_positions", vision->qformer.window_side,
                       &weights->positions) &&
           walk_layer_norm(w, prefix, "qformer.layernorm", &weights->query_norm) &&
           walk_layers(w, prefix, weights) && walk_linear(w, prefix, output, &weights->output);
}

static tensor_name projector_name(const qformer_description *qformer, int projector) {
    int corner = projector - qformer->averaging_count;
    return corner < 0 ? named("layerwise_projectors.%d.", projector)
                      : named("spatial_projectors.%d.", corner);
}

const char *qformer_prefix(const walk *w) {
    const vision_description *vision = described(w);
    tensor_name first = projector_name(&vision->qformer, vision->qformer.stream_projectors[0]);
    return walk_prefix(w, vision->family->names->prefixes, named("%snorm", first.text).text);
}

bool walk_qformers(const walk *w, const char *prefix) {
    const vision_description *vision = described(w);
    const qformer_description *qformer = &vision->qformer;
    walk unused = walk_unused(w);
    qformer_weights spare;
    for (int projector = 0; projector < qformer->averaging_count + CORNERS; projector++) {
        qformer_weights *weights = &spare;
        for (int stream = 0; stream < vision->stream_count; stream++)
            if (qformer->stream_projectors[stream] == projector)
                weights = &w->model->vision.qformers[stream];
        tensor_name own = named("%s%s", prefix, projector_name(qformer, projector).text);
        if (!walk_qformer(weights == &spare ? &unused : w, own.text, weights)) return false;
    }
    return true;
}
