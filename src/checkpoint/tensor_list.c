#include "checkpoint/tensor_list.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "checkpoint/family.h"

enum { MAX_NAME = 256, MATRICES_PER_BLOCK = 4, OTHER_MATRICES = 4 };

typedef struct {
    char text[MAX_NAME];
} tensor_name;

typedef struct {
    checkpoint *model;
    packing_plan *plan;
    weight_format format;
    felsic_error *error;
} walk;

/* A linear layer as the checkpoint names it, without ".weight". */
typedef struct {
    const char *name;
    int outputs;
} layer_part;

__attribute__((format(printf, 1, 2))) static tensor_name named(const char *format, ...) {
    tensor_name name;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name.text, sizeof name.text, format, arguments);
    va_end(arguments);
    return name;
}

static bool has(const walk *w, tensor_name name) {
    return tensor_files_have(&w->model->files, name.text);
}

static bool find(const walk *w, tensor_name name, tensor_shape shape, stored_matrix *matrix) {
    return tensor_files_find(&w->model->files, name.text, shape, matrix, w->error);
}

/* The spelling that this checkpoint uses; failing that the usual one, for the error to name. */
static const char *find_prefix(const walk *w, const char *const *spellings, const char *layer) {
    for (int i = 0; i < MAX_SPELLINGS && spellings[i]; i++)
        if (has(w, named("%s%s.weight", spellings[i], layer))) return spellings[i];
    return spellings[0];
}

static void *reserve(const walk *w, size_t count, size_t size) {
    void *memory = arena_allocate(&w->model->small_weights, count, size);
    if (!memory) out_of_memory(w->error, "the weights");
    return memory;
}

static const float *load_vector(const walk *w, tensor_name name, int size) {
    stored_matrix stored;
    if (!find(w, name, (tensor_shape){1, {size}}, &stored)) return NULL;
    float *values = reserve(w, padded_width(size), sizeof(float));
    if (!values || w->model->kernels.widen(stored.type, stored.data, size, values)) return values;
    refuse_non_finite(name.text, w->error);
    return NULL;
}

static bool load_norm(const walk *w, const stack_description *stack, const char *prefix,
                      const char *name, norm_weights *norm) {
    *norm = (norm_weights){.epsilon = stack->norm_epsilon, .centered = stack->layer_norm};
    norm->weight = load_vector(w, named("%s%s.weight", prefix, name), stack->width);
    if (!norm->weight || !stack->layer_norm) return norm->weight != NULL;
    norm->bias = load_vector(w, named("%s%s.bias", prefix, name), stack->width);
    return norm->bias != NULL;
}

/* A layer's bias in the order of its panels' columns. */
static const float *fuse_biases(const walk *w, const fused_matrix *matrix,
                                const float *const *biases) {
    int columns = matrix->target->panel_count * PANEL, part, row;
    float *fused = reserve(w, columns, sizeof(float));
    for (int column = 0; fused && column < columns; column++)
        if (fused_source(matrix, column, &part, &row)) fused[column] = biases[part][row];
    return fused;
}

typedef struct {
    layer_part parts[MAX_FUSED];
    tensor_shape shape; /* the first size is each part's own */
    bool bias, gated;
    bool delicate; /* its errors cost the most for their bytes */
} linear_layer;

/* A row that ends in a short group has a weaker rotation there, and is delicate too. */
static weight_format choose_format(const walk *w, const linear_layer *layer, int inputs) {
    bool delicate = layer->delicate || inputs % Q8_GROUP != 0;
    return w->format == WEIGHTS_Q4 && delicate ? WEIGHTS_Q6 : w->format;
}

static bool find_part(const walk *w, const char *prefix, const linear_layer *layer,
                      fused_matrix *matrix, const float **bias) {
    int index = matrix->part_count++;
    layer_part part = layer->parts[index];
    tensor_name weight = named("%s%s.weight", prefix, part.name);
    tensor_name bias_name = named("%s%s.bias", prefix, part.name);
    tensor_shape shape = layer->shape;
    shape.sizes[0] = part.outputs;
    if (!find(w, weight, shape, &matrix->parts[index])) return false;
    matrix->names[index] = arena_copy(&w->model->small_weights, weight.text, strlen(weight.text));
    if (!matrix->names[index]) return out_of_memory(w->error, "the weights");
    if (layer->bias) return (*bias = load_vector(w, bias_name, part.outputs)) != NULL;
    return !has(w, bias_name) ||
           failure(w->error, FELSIC_BAD_INPUT,
                   "the weights hold tensor %s, but config.json says there is no such bias",
                   bias_name.text);
}

/* One tensor holds the gate and then the up projection. */
static void split_gate(fused_matrix *matrix, const float **biases) {
    int rows = matrix->parts[0].rows /= 2;
    matrix->parts[1] = matrix->parts[0];
    matrix->parts[1].data = stored_row(&matrix->parts[0], rows);
    matrix->names[1] = matrix->names[0];
    matrix->part_count = 2;
    if (biases[0]) biases[1] = biases[0] + rows;
}

static bool add_linear(const walk *w, const char *prefix, linear_layer layer,
                       linear_weights *target) {
    fused_matrix *matrix = &w->plan->matrices[w->plan->count++];
    *matrix = (fused_matrix){.target = target, .gated = layer.gated, .offset = w->plan->bytes};
    const float *biases[MAX_FUSED] = {0};
    for (int i = 0; i < MAX_FUSED && layer.parts[i].name; i++)
        if (!find_part(w, prefix, &layer, matrix, &biases[i])) return false;
    if (layer.gated && matrix->part_count == 1) split_gate(matrix, biases);

    *target = (linear_weights){.format = choose_format(w, &layer, matrix->parts[0].width),
                               .inputs = matrix->parts[0].width,
                               .panel_count = fused_panel_count(matrix)};
    w->plan->bytes += target->panel_count * panel_bytes(target->format, target->inputs);
    return !layer.bias || (target->bias = fuse_biases(w, matrix, biases));
}

static linear_layer plain_layer(const char *name, int outputs, int inputs, bool bias) {
    return (linear_layer){.parts = {{name, outputs}}, .shape = {2, {0, inputs}}, .bias = bias};
}

static bool add_block(const walk *w, const stack_description *stack, const char *prefix,
                      block_weights *block) {
    const block_names *names = &stack->family->block;
    int width = stack->width, hidden = stack->mlp_width;
    int queries = stack->attention.heads * stack->attention.head_size;
    int keys = stack->attention.kv_heads * stack->attention.head_size;

    linear_layer qkv = plain_layer("self_attn.q_proj", queries, width, stack->attention_bias);
    qkv.delicate = true;
    qkv.parts[1] = (layer_part){"self_attn.k_proj", keys};
    qkv.parts[2] = (layer_part){"self_attn.v_proj", keys};
    linear_layer output = plain_layer(names->output, width, queries, stack->attention_bias);
    linear_layer up =
        plain_layer(names->gate ? names->gate : names->up, hidden, width, stack->mlp_bias);
    up.gated = stack->gated;
    if (names->gate)
        up.parts[1] = (layer_part){names->up, hidden};
    else if (stack->gated)
        up.parts[0].outputs *= 2;
    linear_layer down = plain_layer(names->down, width, hidden, stack->mlp_bias);

    return load_norm(w, stack, prefix, names->attention_norm, &block->attention_norm) &&
           add_linear(w, prefix, qkv, &block->qkv) &&
           add_linear(w, prefix, output, &block->output) &&
           load_norm(w, stack, prefix, names->mlp_norm, &block->mlp_norm) &&
           add_linear(w, prefix, up, &block->up) && add_linear(w, prefix, down, &block->down);
}

/* For layers that 8 bits do not serve. */
static walk finer(const walk *w) {
    walk result = *w;
    if (result.format == WEIGHTS_Q8) result.format = WEIGHTS_Q16;
    return result;
}

static block_weights *add_blocks(const walk *w, const stack_description *stack, const char *prefix,
                                 const char *list, int sensitive_layers) {
    walk fine = finer(w);
    block_weights *blocks = reserve(w, stack->layer_count, sizeof *blocks);
    for (int i = 0; blocks && i < stack->layer_count; i++) {
        tensor_name layer = named("%s%s.%d.", prefix, list, i);
        if (!add_block(i < sensitive_layers ? &fine : w, stack, layer.text, &blocks[i]))
            return NULL;
    }
    return blocks;
}

static bool add_decoder(const walk *w) {
    static const char *const head_prefixes[MAX_SPELLINGS] = {"", "language_model."};
    const model_description *model = &w->model->description;
    const stack_description *stack = &model->decoder;
    decoder_weights *weights = &w->model->decoder;
    const char *prefix = find_prefix(w, stack->family->prefixes, "layers.0.self_attn.q_proj");

    /* Tied weights are saved under either name. Where both are there, each is used. */
    tensor_name embeddings = named("%sembed_tokens", prefix);
    tensor_name head = named("%slm_head", find_prefix(w, head_prefixes, "lm_head"));
    if (model->tied_head && !has(w, named("%s.weight", head.text))) head = embeddings;
    if (model->tied_head && !has(w, named("%s.weight", embeddings.text))) embeddings = head;

    tensor_name surplus = named("%slayers.%d.self_attn.q_proj.weight", prefix, stack->layer_count);
    if (has(w, surplus))
        return failure(w->error, FELSIC_BAD_INPUT,
                       "the weights hold tensor %s, but config.json's num_hidden_layers is %d",
                       surplus.text, stack->layer_count);
    linear_layer logits = plain_layer(head.text, model->vocab_size, stack->width, false);
    logits.delicate = true;
    return find(w, named("%s.weight", embeddings.text),
                (tensor_shape){2, {model->vocab_size, stack->width}}, &weights->embeddings) &&
           (weights->blocks = add_blocks(w, stack, prefix, "layers", 0)) &&
           load_norm(w, stack, prefix, "norm", &weights->norm) &&
           add_linear(w, "", logits, &weights->head);
}

static bool add_tower(const walk *w) {
    static const char patches[] = "embeddings.patch_embedding";
    const vision_description *vision = &w->model->description.vision;
    const stack_description *tower = &vision->tower;
    vision_weights *weights = &w->model->vision;
    const char *prefix = find_prefix(w, tower->family->prefixes, patches);

    int layers = tower->layer_count;
    int sensitive_layers = layers - (int)(layers * tower->family->coarse_share);
    walk fine = finer(w);
    linear_layer convolution = {
        .parts = {{patches, tower->width}},
        .shape = {4, {0, 3, vision->patch_size, vision->patch_size}},
        .bias = true,
    };
    return add_linear(&fine, prefix, convolution, &weights->patches) &&
           find(w, named("%sembeddings.position_embedding.weight", prefix),
                (tensor_shape){2, {vision->side * vision->side, tower->width}},
                &weights->positions) &&
           (weights->blocks = add_blocks(w, tower, prefix, "encoder.layers", sensitive_layers)) &&
           (!vision->final_norm || load_norm(w, tower, prefix, "post_layernorm", &weights->norm));
}

static bool add_connector(const walk *w) {
    const vision_description *vision = &w->model->description.vision;
    vision_weights *weights = &w->model->vision;
    const char *const *names = vision->family->projector;
    const char *prefix = find_prefix(w, vision->family->prefixes, names[0]);
    int width = w->model->description.decoder.width;
    for (int i = 0; i < 1 + vision->two_layer_projector; i++) {
        int inputs = i == 0 ? vision->feature_width : width;
        if (!add_linear(w, prefix, plain_layer(names[i], width, inputs, vision->projector_bias),
                        &weights->projector[i]))
            return false;
    }
    return vision->tiling.scheme != TILING_ANYRES ||
           find(w, named("%simage_newline", prefix), (tensor_shape){1, {width}}, &weights->newline);
}

bool tensor_list_walk(checkpoint *model, weight_format format, packing_plan *plan,
                      felsic_error *error) {
    const model_description *description = &model->description;
    walk w = {model, plan, format, error};
    size_t blocks = description->decoder.layer_count + description->vision.tower.layer_count;
    *plan = (packing_plan){.files = &model->files, .kernels = &model->kernels};
    plan->matrices =
        reserve(&w, blocks * MATRICES_PER_BLOCK + OTHER_MATRICES, sizeof(fused_matrix));
    if (!plan->matrices || !add_decoder(&w)) return false;
    model->decoder_bytes = plan->bytes;
    /* The tower is never limited by memory, so fewer bits would gain it nothing. */
    if (format == WEIGHTS_Q4) w.format = WEIGHTS_Q8;
    walk fine = finer(&w);
    return !description->has_vision || (add_tower(&w) && add_connector(&fine));
}
