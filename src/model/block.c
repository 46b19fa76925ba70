#include "model/block.h"

#include "model/adaptation.h"

void linear_in_steps(device *on, tensor input, const norm_weights *norm,
                     const linear_weights *weights, epilogue how, tensor output) {
    for (int first = 0; first < input.rows; first += STEP_ROWS) {
        int count = min_int(STEP_ROWS, input.rows - first);
        ops_linear(on, tensor_rows(input, first, count), norm, weights, how,
                   tensor_rows(output, first, count));
    }
}

bool stack_allocate(stack_state *stack, device *on, const stack_description *description, int rows,
                    felsic_error *error) {
    const attention_shape *shape = &description->attention;
    int queries = shape->heads * shape->head_size, keys = shape->kv_heads * shape->head_size;
    *stack = (stack_state){.device = on, .description = description};
    return tensor_allocate(&stack->residual, rows, description->width, error) &&
           tensor_allocate(&stack->angles, rows, shape->head_size, error) &&
           tensor_allocate(&stack->qkv, rows, queries + 2 * keys, error) &&
           tensor_allocate(&stack->mixed, rows, queries, error) &&
           tensor_allocate(&stack->hidden, rows, description->mlp_width, error) &&
           tensor_allocate(&stack->shared, rows, description->experts.shared_width, error) &&
           tensor_allocate(&stack->branch, rows, description->width, error) &&
           (description->mamba.layers == 0 ||
            mamba_buffers_allocate(&stack->mamba, &description->mamba, rows, error)) &&
           (description->experts.count == 0 ||
            experts_allocate(&stack->experts, &description->experts, rows, description->width,
                             error));
}

void stack_free(stack_state *stack) {
    tensor_free(&stack->residual);
    tensor_free(&stack->angles);
    tensor_free(&stack->qkv);
    tensor_free(&stack->mixed);
    tensor_free(&stack->hidden);
    tensor_free(&stack->shared);
    tensor_free(&stack->branch);
    experts_free(&stack->experts);
    mamba_buffers_free(&stack->mamba);
}

int stack_most_rows(const stack_description *description, int rows) {
    return rows * max_int(1, description->experts.chosen);
}

int stack_widest_input(const stack_description *description) {
    int queries = description->attention.heads * description->attention.head_size;
    int expert = max_int(description->experts.width, description->experts.shared_width);
    int mixed = max_int(queries, mamba_width(&description->mamba));
    return max_int(max_int(mixed, expert), max_int(description->width, description->mlp_width));
}

static void project(const stack_state *stack, tensor input, const norm_weights *norm,
                    const linear_weights *weights, epilogue how, tensor output) {
    adapted_linear(stack->adaptation, stack->device, input, norm, weights, how, output);
}

static void attend(const stack_state *stack, const block_weights *weights, int layer,
                   ragged_batch batch, bool outputs_only) {
    attention_input attention = {
        .shape = &stack->description->attention,
        .layer = stack->description->layers[layer].attention,
        .query_norm = stack->description->head_norms ? &weights->query_norm : NULL,
        .key_norm = stack->description->head_norms ? &weights->key_norm : NULL,
        .batch = batch,
        .qkv = stack->qkv,
        .angles = stack->angles,
        .outputs_only = outputs_only,
    };
    ops_attention(stack->device, &attention, stack->mixed);
}

void block_attend(const stack_state *stack, const block_weights *weights, int layer,
                  ragged_batch batch, bool outputs_only) {
    const layer_description *kind = &stack->description->layers[layer];
    project(stack, tensor_rows(stack->residual, 0, batch.rows), &weights->attention_norm,
            &weights->qkv, (epilogue){.scale = 1},
            kind->recurrent ? stack->mamba.projected : stack->qkv);
    if (kind->recurrent)
        ops_mamba(stack->device, &stack->mamba,
                  &(mamba_input){&weights->mamba, kind->mamba_slot, batch, outputs_only});
    else
        attend(stack, weights, layer, batch, outputs_only);
}

/* x += input * weights, through `norm` if the family has one there. */
static void add_result(const stack_state *stack, tensor input, const linear_weights *weights,
                       const norm_weights *norm, tensor x) {
    float scale = stack->description->residual_multiplier;
    if (!stack->description->result_norms) {
        project(stack, input, NULL, weights, (epilogue){.residual = true, .scale = scale}, x);
        return;
    }
    tensor branch = tensor_rows(stack->branch, 0, x.rows);
    project(stack, input, NULL, weights, (epilogue){.scale = 1}, branch);
    ops_normalize(stack->device, branch, norm, branch);
    ops_move_rows(stack->device, branch, (row_moves){.count = x.rows, .scale = scale, .add = true},
                  x);
}

/* The first half of an MLP, into the first rows of `room`. */
static tensor expand(const stack_state *stack, const block_weights *weights, tensor x,
                     tensor room) {
    const stack_description *shape = stack->description;
    epilogue activate = {.activation = shape->activation, .gated = shape->gated, .scale = 1};
    project(stack, x, &weights->mlp_norm, &weights->up, activate, room);
    return tensor_rows(room, 0, x.rows);
}

static void add_experts(const stack_state *stack, const block_weights *weights, tensor x) {
    const stack_description *shape = stack->description;
    if (shape->experts.shared_width > 0)
        project(stack, expand(stack, weights, x, stack->shared), NULL, &weights->down,
                (epilogue){.scale = 1}, stack->branch);
    experts_input input = {
        .weights = &weights->experts,
        .norm = &weights->mlp_norm,
        .activation = shape->activation,
        .shared = stack->branch,
        .scale = shape->residual_multiplier,
    };
    ops_experts(stack->device, &stack->experts, &input, x);
}

void block_update(const stack_state *stack, const block_weights *weights, int layer, tensor x) {
    tensor mixed = stack->description->layers[layer].recurrent ? stack->mamba.mixed : stack->mixed;
    add_result(stack, tensor_rows(mixed, 0, x.rows), &weights->output,
               &weights->attention_result_norm, x);
    if (stack->description->layers[layer].sparse)
        add_experts(stack, weights, x);
    else
        add_result(stack, expand(stack, weights, x, stack->hidden), &weights->down,
                   &weights->mlp_result_norm, x);
}
