/* Evens out a gated feed-forward before it is quantised. Dividing a hidden unit's row of `up` by a
 * factor and multiplying its column of `down` by the same changes no result. But `down`'s errors,
 * which rotation spreads evenly over the units, then weigh less on those that are usually large. */
#ifndef FELSIC_CHECKPOINT_BALANCE_H
#define FELSIC_CHECKPOINT_BALANCE_H

#include "base/pool.h"
#include "checkpoint/packing.h"

bool balance_applies(const fused_matrix *up, const fused_matrix *down);

/* Each hidden unit's factor, from the weights alone. Release them with free(). */
float *balance_factors(const kernel_table *kernels, const fused_matrix *up,
                       const fused_matrix *down, thread_pool *pool, felsic_error *error);

#endif
