#include "model/block.h"

bool stack_allocate(stack_state *stack, device *on, const stack_description *description, int rows,
                    felsic_error *error) {
    const attention_shape *shape = &description->attention;
    int queries = shape->heads * shape->head_size, keys = shape->kv_heads * shape->head_size;
    *stack = (stack_state){.device = on, .description = description};
    return tensor_allocate(&stack->residual, rows, description->width, error) &&
           tensor_allocate(&stack->angles, rows, shape->head_size, error) &&
           tensor_allocate(&stack->qkv, rows, queries + 2 * keys, error) &&
           tensor_allocate(&stack->mixed, rows, queries, error) &&
           tensor_allocate(&stack->hidden, rows, description->mlp_width, error);
}

void stack_free(stack_state *stack) {
    tensor_free(&stack->residual);
    tensor_free(&stack->angles);
    tensor_free(&stack->qkv);
    tensor_free(&stack->mixed);
    tensor_free(&stack->hidden);
}

int stack_widest_input(const stack_description *description) {
    int queries = description->attention.heads * description->attention.head_size;
    return max_int(queries, max_int(description->width, description->mlp_width));
}

void block_attend(const stack_state *stack, const block_weights *weights, int layer,
                  ragged_batch batch, bool outputs_only) {
    tensor x = tensor_rows(stack->residual, 0, batch.rows);
    attention_input attention = {
        .shape = &stack->description->attention,
        .layer = stack->description->layers[layer].attention,
        .batch = batch,
        .qkv = stack->qkv,
        .angles = stack->angles,
        .outputs_only = outputs_only,
    };
    ops_linear(stack->device, x, &weights->attention_norm, &weights->qkv, (epilogue){.scale = 1},
               stack->qkv);
    ops_attention(stack->device, &attention, stack->mixed);
}

void block_update(const stack_state *stack, const block_weights *weights, tensor x) {
    const stack_description *shape = stack->description;
    epilogue add = {.residual = true, .scale = shape->residual_multiplier};
    epilogue activate = {.activation = shape->activation, .gated = shape->gated, .scale = 1};
    tensor mixed = tensor_rows(stack->mixed, 0, x.rows);
    tensor hidden = tensor_rows(stack->hidden, 0, x.rows);

    ops_linear(stack->device, mixed, NULL, &weights->output, add, x);
    ops_linear(stack->device, x, &weights->mlp_norm, &weights->up, activate, hidden);
    ops_linear(stack->device, hidden, NULL, &weights->down, add, x);
}
