/* Linear layers over a batch in which some rows have adapters. */
#ifndef FELSIC_MODEL_ADAPTATION_H
#define FELSIC_MODEL_ADAPTATION_H

#include "checkpoint/adapter.h"

typedef struct {
    const felsic_adapter *adapter;
    int first, count;
} adapted_rows;

typedef struct adaptation {
    adapted_rows *runs;
    int run_count;
    /* Touched only by rows with adapters */
    tensor reduced; /* [rows, ranks] */
    tensor sums;    /* [rows, a layer's columns], before its activation */
} adaptation;

/* Needs adaptation_free even after a failure. */
bool adaptation_allocate(adaptation *self, const stack_description *stack, int rows,
                         felsic_error *error);
void adaptation_free(adaptation *self);

/* Finds the adapted ones among the batch's rows, or among its output rows packed together. */
void adaptation_choose(adaptation *self, ragged_batch batch, bool outputs_only);

/* As linear_in_steps, over all of those rows. `self` may be NULL. */
void adapted_linear(const adaptation *self, device *on, tensor input, const norm_weights *norm,
                    const linear_weights *weights, epilogue how, tensor output);

#endif
