/* Evens out layers before they are quantised. Dividing an input by a factor and multiplying its
 * weights by the same changes no result. But the errors, which rotation spreads evenly over the
 * inputs, then weigh less on those that are usually large. A hidden unit's factor goes into its row
 * of `up`; a norm's output takes its own as it is quantised. */
#ifndef FELSIC_CHECKPOINT_BALANCE_H
#define FELSIC_CHECKPOINT_BALANCE_H

#include "base/pool.h"
#include "checkpoint/packing.h"

/* Writes whichever factors the matrix has, from the weights alone. */
bool balance_matrix(const kernel_table *kernels, const fused_matrix *matrix, thread_pool *pool,
                    fused_factors factors, felsic_error *error);

#endif
