#include "checkpoint/tensor_walk.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char WHAT[] = "the weights";

walk walk_finer(const walk *w) {
    walk result = *w;
    if (result.format == WEIGHTS_Q8 || result.format == WEIGHTS_Q4) result.format = WEIGHTS_Q16;
    return result;
}

walk walk_unused(const walk *w) {
    walk result = *w;
    result.files = NULL;
    result.plan = NULL;
    return result;
}

tensor_name named(const char *format, ...) {
    tensor_name name;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name.text, sizeof name.text, format, arguments);
    va_end(arguments);
    return name;
}

bool walk_has(const walk *w, tensor_name name) {
    return w->files && tensor_files_have(w->files, name.text);
}

const char *walk_prefix(const walk *w, const char *const *spellings, const char *layer) {
    for (int i = 0; i < MAX_SPELLINGS && spellings[i]; i++)
        if (walk_has(w, named("%s%s.weight", spellings[i], layer))) return spellings[i];
    return spellings[0];
}

void *walk_reserve(const walk *w, size_t count, size_t size) {
    void *memory = arena_allocate(&w->model->small_weights, count, size);
    if (!memory) out_of_memory(w->error, WHAT);
    return memory;
}

static bool find(const walk *w, tensor_name name, tensor_shape shape, stored_matrix *matrix) {
    *matrix = matrix_of_shape(shape);
    return !w->files || tensor_files_find(w->files, name.text, shape, matrix, w->error);
}

static void count(const walk *w, const stored_matrix *matrix) {
    *w->parameters += (uint64_t)matrix->rows * matrix->width;
}

bool walk_table(const walk *w, tensor_name name, tensor_shape shape, stored_matrix *matrix) {
    if (!find(w, name, shape, matrix)) return false;
    count(w, matrix);
    return true;
}

bool walk_vector(const walk *w, tensor_name name, int size, float offset, const float **vector) {
    stored_matrix stored;
    if (!walk_table(w, name, (tensor_shape){1, {size}}, &stored)) return false;
    if (!w->files) return true;
    float *values = walk_reserve(w, padded_width(size), sizeof(float));
    if (!values) return false;
    if (!stored_widen_row(&w->model->kernels, &stored, 0, values))
        return refuse_non_finite(name.text, w->error);
    for (int i = 0; i < size; i++) values[i] += offset;
    *vector = values;
    return true;
}

bool walk_bias(const walk *w, tensor_name name, int size, bool expected, const float **bias) {
    if (expected) return walk_vector(w, name, size, 0, bias);
    return !walk_has(w, name) ||
           failure(w->error, FELSIC_BAD_INPUT,
                   "the weights hold tensor %s, but by config.json there is no such bias",
                   name.text);
}

bool walk_norm(const walk *w, const stack_description *stack, const char *prefix, const char *name,
               int width, norm_weights *norm) {
    *norm = (norm_weights){.epsilon = stack->norm_epsilon, .centered = stack->layer_norm};
    if (!name) return true;
    float offset = stack->family->names->offset_norms ? 1 : 0;
    return walk_vector(w, named("%s%s.weight", prefix, name), width, offset, &norm->weight) &&
           (!stack->layer_norm ||
            walk_vector(w, named("%s%s.bias", prefix, name), width, 0, &norm->bias));
}

linear_layer plain_layer(const char *name, int outputs, int inputs, bool bias) {
    return (linear_layer){.parts = {{name, outputs}}, .shape = {2, {0, inputs}}, .bias = bias};
}

/* A row that ends in a short group has a weaker rotation there, and is delicate too. */
static weight_format choose_format(const walk *w, const linear_layer *layer, int inputs) {
    bool delicate = layer->delicate || inputs % Q8_GROUP != 0;
    return w->format == WEIGHTS_Q4 && delicate ? WEIGHTS_Q6 : w->format;
}

static bool find_matrix(const walk *w, tensor_name name, const linear_layer *layer, int outputs,
                        stored_matrix *matrix) {
    tensor_shape shape = layer->shape;
    int inputs = shape.sizes[1];
    shape.sizes[0] = outputs;
    if (layer->transposed) shape = (tensor_shape){2, {inputs, outputs}};
    if (layer->stacked) shape = (tensor_shape){3, {layer->stacked, shape.sizes[0], shape.sizes[1]}};
    if (!find(w, name, shape, matrix)) return false;
    if (layer->stacked || layer->transposed) {
        matrix->rows = outputs;
        matrix->width = inputs;
        if (w->files) matrix->data += (size_t)layer->index * outputs * stored_row_bytes(matrix);
        matrix->stride = layer->transposed ? outputs : 0;
    }
    count(w, matrix);
    return true;
}

static bool find_part(const walk *w, const char *prefix, const linear_layer *layer,
                      fused_matrix *matrix, const float **bias) {
    int index = matrix->part_count++;
    layer_part part = layer->parts[index];
    tensor_name weight = named("%s%s%s", prefix, part.name, layer->stacked ? "" : ".weight");
    tensor_name bias_name = named("%s%s.bias", prefix, part.name);
    if (!find_matrix(w, weight, layer, part.outputs, &matrix->parts[index])) return false;
    if (w->files && !(matrix->names[index] =
                          arena_copy(&w->model->small_weights, weight.text, strlen(weight.text))))
        return out_of_memory(w->error, WHAT);
    return walk_bias(w, bias_name, part.outputs, layer->bias, bias);
}

/* One tensor holds the gate and then the up projection. */
static void split_gate(fused_matrix *matrix, const float **biases) {
    int rows = matrix->parts[0].rows /= 2;
    matrix->parts[1] = matrix->parts[0];
    if (matrix->parts[0].data) matrix->parts[1].data = stored_row(&matrix->parts[0], rows);
    matrix->names[1] = matrix->names[0];
    matrix->part_count = 2;
    if (biases[0]) biases[1] = biases[0] + rows;
}

/* A layer's bias in the order of its panels' columns. */
static const float *fuse_biases(const walk *w, const fused_matrix *matrix,
                                const float *const *biases) {
    int columns = matrix->target->panel_count * PANEL, part, row;
    float *fused = walk_reserve(w, columns, sizeof(float));
    for (int column = 0; fused && column < columns; column++)
        if (fused_source(matrix, column, &part, &row)) fused[column] = biases[part][row];
    return fused;
}

/* The plan's list doubles whenever its count reaches a power of two. */
static bool add_to_plan(const walk *w, fused_matrix matrix) {
    packing_plan *plan = w->plan;
    plan->bytes += fused_factor_bytes(&matrix);
    matrix.offset = plan->bytes;
    plan->bytes +=
        matrix.target->panel_count * panel_bytes(matrix.target->format, matrix.target->inputs);
    if (!w->files) return true;
    if ((plan->count & (plan->count - 1)) == 0) {
        fused_matrix *longer = walk_reserve(w, max_int(1, 2 * plan->count), sizeof matrix);
        if (!longer) return false;
        if (plan->count > 0) memcpy(longer, plan->matrices, plan->count * sizeof matrix);
        plan->matrices = longer;
    }
    matrix.target->number = plan->count;
    plan->matrices[plan->count++] = matrix;
    return true;
}

bool walk_linear(const walk *w, const char *prefix, linear_layer layer, linear_weights *target) {
    fused_matrix matrix = {.target = target, .gated = layer.gated};
    const float *biases[MAX_FUSED] = {0};
    for (int i = 0; i < MAX_FUSED && layer.parts[i].name; i++)
        if (!find_part(w, prefix, &layer, &matrix, &biases[i])) return false;
    if (layer.gated && matrix.part_count == 1) split_gate(&matrix, biases);

    *target = (linear_weights){.format = choose_format(w, &layer, matrix.parts[0].width),
                               .inputs = matrix.parts[0].width,
                               .panel_count = fused_panel_count(&matrix)};
    if (layer.norm && !layer.norm->centered && is_rotated(target->format)) matrix.norm = layer.norm;
    matrix.balanced = layer.gated && !layer.bias && is_rotated(target->format);
    return (!w->plan || add_to_plan(w, matrix)) &&
           (!biases[0] || (target->bias = fuse_biases(w, &matrix, biases)));
}
