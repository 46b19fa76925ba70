/* Evens out layers before they are quantised. Dividing an input by a factor and multiplying its
 * weights by the same changes no result. But the errors, which rotation spreads evenly over the
 * inputs, then weigh less on those that are usually large. A hidden unit's factor goes into its row
 * of `up`; a norm's output takes its own as it is quantised. */
#ifndef FELSIC_CHECKPOINT_BALANCE_H
#define FELSIC_CHECKPOINT_BALANCE_H

#include "base/pool.h"
#include "checkpoint/packing.h"

bool balance_applies(const fused_matrix *up, const fused_matrix *down);

/* Each hidden unit's factor, from the weights alone. Release them with free(). */
float *balance_factors(const kernel_table *kernels, const fused_matrix *up,
                       const fused_matrix *down, thread_pool *pool, felsic_error *error);

/* Writes what multiplies each output of the matrix's norm, and so divides its weights. */
bool balance_inputs(const kernel_table *kernels, const fused_matrix *matrix, thread_pool *pool,
                    float *factors, felsic_error *error);

#endif
