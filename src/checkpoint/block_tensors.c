#include "checkpoint/block_tensors.h"

#include <math.h>

static linear_layer block_layer(const stack_description *stack, const char *name, int outputs,
                                int inputs, bool bias) {
    linear_layer layer = plain_layer(name, outputs, inputs, bias);
    layer.transposed = stack->family->names->transposed;
    return layer;
}

static bool walk_attention(const walk *w, const stack_description *stack, const char *prefix,
                           block_weights *block) {
    const tensor_names *names = stack->family->names;
    int width = stack->width, size = stack->attention.head_size;
    int queries = stack->attention.heads * size, keys = stack->attention.kv_heads * size;
    linear_layer qkv = block_layer(
        stack, names->qkv[0], names->qkv[1] ? queries : queries + 2 * keys, width, stack->qkv_bias);
    qkv.delicate = true;
    qkv.norm = &block->attention_norm;
    qkv.parts[1] = (layer_part){names->qkv[1], keys};
    qkv.parts[2] = (layer_part){names->qkv[2], keys};
    linear_layer output = block_layer(stack, names->output, width, queries, stack->output_bias);
    return walk_linear(w, prefix, qkv, &block->qkv) &&
           walk_norm(w, stack, prefix, names->query_norm, size, &block->query_norm) &&
           walk_norm(w, stack, prefix, names->key_norm, size, &block->key_norm) &&
           walk_linear(w, prefix, output, &block->output);
}

/* The checkpoint has each channel's taps together, and the kernel takes each tap's channels. */
static bool walk_filter(const walk *w, const mamba_shape *shape, const char *prefix,
                        causal_filter *filter) {
    int channels = mamba_convolved_width(shape), taps = shape->taps;
    tensor_name name = named("%sconv1d.weight", prefix);
    stored_matrix stored;
    *filter = (causal_filter){.taps = taps, .channels = channels};
    if (!walk_table(w, name, (tensor_shape){3, {channels, 1, taps}}, &stored) ||
        !walk_bias(w, named("%sconv1d.bias", prefix), channels, shape->convolution_bias,
                   &filter->bias))
        return false;
    if (!w->files) return true;
    size_t stride = padded_width(channels);
    float *weights = walk_reserve(w, taps * stride, sizeof(float));
    stored_matrix by_tap = {stored.data, stored.type, taps, channels, .stride = taps};
    for (int tap = 0; weights && tap < taps; tap++)
        if (!stored_widen_row(&w->model->kernels, &by_tap, tap, weights + tap * stride))
            return refuse_non_finite(name.text, w->error);
    return (filter->weights = weights) != NULL;
}

static bool walk_steps(const walk *w, const mamba_shape *shape, const char *prefix,
                       step_weights *steps) {
    *steps =
        (step_weights){.least = shape->least_step, .most = shape->most_step, .heads = shape->heads};
    if (!walk_vector(w, named("%sdt_bias", prefix), shape->heads, 0, &steps->bias) ||
        !walk_vector(w, named("%sA_log", prefix), shape->heads, 0, &steps->rates))
        return false;
    float *rates = (float *)steps->rates;
    for (int i = 0; rates && i < shape->heads; i++) rates[i] = -expf(rates[i]);
    return true;
}

static bool walk_mamba(const walk *w, const stack_description *stack, const char *prefix,
                       block_weights *block) {
    const tensor_names *names = stack->family->names;
    const mamba_shape *shape = &stack->mamba;
    tensor_name own = named("%s%s.", prefix, names->mamba);
    linear_layer input = block_layer(stack, names->mamba_input, mamba_projected_width(shape),
                                     stack->width, shape->projection_bias);
    input.norm = &block->attention_norm;
    linear_layer output = block_layer(stack, names->mamba_output, stack->width, mamba_width(shape),
                                      shape->projection_bias);
    return walk_linear(w, prefix, input, &block->qkv) &&
           walk_filter(w, shape, own.text, &block->mamba.filter) &&
           walk_steps(w, shape, own.text, &block->mamba.steps) &&
           walk_vector(w, named("%sD", own.text), shape->heads, 0, &block->mamba.skips) &&
           walk_norm(w, stack, own.text, "norm", mamba_width(shape), &block->mamba.norm) &&
           walk_linear(w, prefix, output, &block->output);
}

static linear_layer up_layer(const stack_description *stack, mlp_names names, int hidden) {
    linear_layer up = block_layer(stack, names.gate ? names.gate : names.up, hidden, stack->width,
                                  stack->mlp_bias);
    up.gated = stack->gated;
    if (names.gate)
        up.parts[1] = (layer_part){names.up, hidden};
    else if (stack->gated)
        up.parts[0].outputs *= 2;
    return up;
}

static linear_layer down_layer(const stack_description *stack, mlp_names names, int hidden) {
    return block_layer(stack, names.down, stack->width, hidden, stack->mlp_bias);
}

static bool walk_mlp(const walk *w, const stack_description *stack, const char *prefix,
                     mlp_names names, int hidden, block_weights *block) {
    linear_layer up = up_layer(stack, names, hidden);
    up.norm = &block->mlp_norm;
    return hidden == 0 || (walk_linear(w, prefix, up, &block->up) &&
                           walk_linear(w, prefix, down_layer(stack, names, hidden), &block->down));
}

static const expert_names *find_expert_names(const walk *w, const tensor_names *names,
                                             const char *prefix) {
    for (const expert_names *each = names->experts; each < names->experts + EXPERT_SPELLINGS;
         each++)
        if (!each->list && walk_has(w, named("%s%s", prefix, each->mlp.up))) return each;
    return names->experts;
}

static bool walk_expert(const walk *w, const stack_description *stack, const char *prefix,
                        const expert_names *names, int expert, const experts_weights *weights) {
    linear_layer up = up_layer(stack, names->mlp, stack->experts.width);
    linear_layer down = down_layer(stack, names->mlp, stack->experts.width);
    tensor_name own =
        names->list ? named("%s%s.%d.", prefix, names->list, expert) : named("%s", prefix);
    if (!names->list) {
        up.stacked = down.stacked = stack->experts.count;
        up.index = down.index = expert;
    }
    return walk_linear(w, own.text, up, &weights->up[expert]) &&
           walk_linear(w, own.text, down, &weights->down[expert]);
}

static bool walk_experts(const walk *w, const stack_description *stack, const char *prefix,
                         experts_weights *weights) {
    const experts_shape *shape = &stack->experts;
    const expert_names *names = find_expert_names(w, stack->family->names, prefix);
    /* A little noise in a score changes which expert runs. */
    walk fine = walk_finer(w);
    linear_layer router = plain_layer(names->router, shape->count, stack->width, false);
    if (shape->shared_gate) router.parts[1] = (layer_part){stack->family->names->shared_gate, 1};
    if (!walk_linear(&fine, prefix, router, &weights->router) ||
        !(weights->up = walk_reserve(w, shape->count, sizeof *weights->up)) ||
        !(weights->down = walk_reserve(w, shape->count, sizeof *weights->down)))
        return false;

    uint64_t parameters = *w->parameters, bytes = w->plan->bytes,
             idle = shape->count - shape->chosen;
    for (int expert = 0; expert < shape->count; expert++)
        if (!walk_expert(w, stack, prefix, names, expert, weights)) return false;
    w->model->census.idle_parameters += (*w->parameters - parameters) / shape->count * idle;
    w->model->census.idle_bytes += (w->plan->bytes - bytes) / shape->count * idle;
    return true;
}

bool walk_block(const walk *w, const stack_description *stack, const char *prefix, int layer,
                block_weights *block) {
    const tensor_names *names = stack->family->names;
    tensor_name own = named("%s%s.%d.", prefix, names->layers, layer);
    bool sparse = stack->layers[layer].sparse;
    int width = stack->width, hidden = sparse ? stack->experts.shared_width : stack->mlp_width;
    return walk_norm(w, stack, own.text, names->attention_norm, width, &block->attention_norm) &&
           (stack->layers[layer].recurrent ? walk_mamba : walk_attention)(w, stack, own.text,
                                                                          block) &&
           walk_norm(w, stack, own.text, names->attention_result_norm, width,
                     &block->attention_result_norm) &&
           walk_norm(w, stack, own.text, names->mlp_norm, width, &block->mlp_norm) &&
           walk_mlp(w, stack, own.text, sparse ? names->shared : names->mlp, hidden, block) &&
           (!sparse || walk_experts(w, stack, own.text, &block->experts)) &&
           walk_norm(w, stack, own.text, names->mlp_result_norm, width, &block->mlp_result_norm);
}
