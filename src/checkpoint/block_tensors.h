#ifndef FELSIC_CHECKPOINT_BLOCK_TENSORS_H
#define FELSIC_CHECKPOINT_BLOCK_TENSORS_H

#include "checkpoint/tensor_walk.h"

/* Walks one layer of the decoder or the tower whose tensors lie under `prefix`. */
bool walk_block(const walk *w, const stack_description *stack, const char *prefix, int layer,
                block_weights *block);

#endif
