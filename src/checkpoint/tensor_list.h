#ifndef FELSIC_CHECKPOINT_TENSOR_LIST_H
#define FELSIC_CHECKPOINT_TENSOR_LIST_H

#include "checkpoint/checkpoint.h"
#include "checkpoint/packing.h"

/* Walks every tensor that the description implies: checks it, loads it if it is a vector, and adds
 * it to the plan if it is a matrix. The plan lives in the checkpoint's arena.
 *
 * If the checkpoint's files are not open, it only takes the census and sizes the plan. */
bool tensor_list_walk(checkpoint *model, weight_format format, packing_plan *plan,
                      felsic_error *error);

#endif
