/* One pre-norm transformer block, for the decoder and the tower alike. */
#ifndef FELSIC_MODEL_BLOCK_H
#define FELSIC_MODEL_BLOCK_H

#include "checkpoint/checkpoint.h"

enum { STEP_ROWS = 1024 };

/* ops_linear over any number of rows, on a device that takes STEP_ROWS. */
void linear_in_steps(device *on, tensor input, const norm_weights *norm,
                     const linear_weights *weights, epilogue how, tensor output);

typedef struct {
    device *device;
    const stack_description *description;
    tensor residual; /* [rows, width] */
    tensor angles;   /* [rows, head_size] */
    tensor qkv;      /* [rows, (heads + 2 kv_heads) * head_size] */
    tensor mixed;    /* [rows, heads * head_size] */
    tensor hidden;   /* [rows, mlp_width] */
    tensor shared;   /* [rows, the shared MLP's width] */
    tensor branch;   /* [rows, width]: a result that is not added to the residual as it is made */
    experts_state experts;
    mamba_buffers mamba;
    struct adaptation *adaptation; /* NULL in a tower */
} stack_state;

bool stack_allocate(stack_state *stack, device *on, const stack_description *description, int rows,
                    felsic_error *error);
void stack_free(stack_state *stack);

/* The most rows and the widest input that a batch of `rows` gives an operation. */
int stack_most_rows(const stack_description *description, int rows);
int stack_widest_input(const stack_description *description);

/* The block's first half: attention or Mamba over the batch's rows of `residual`. */
void block_attend(const stack_state *stack, const block_weights *weights, int layer,
                  ragged_batch batch, bool outputs_only);
/* Its second half: adds what that mixed, projected, and then the feed-forward to `x`. */
void block_update(const stack_state *stack, const block_weights *weights, int layer, tensor x);

#endif
