#ifndef FELSIC_CHECKPOINT_ROPE_CONFIG_H
#define FELSIC_CHECKPOINT_ROPE_CONFIG_H

#include "checkpoint/settings.h"
#include "ops/attention.h"

/* Works out a decoder's rotation, from the old keys or from rope_parameters. `context` comes as
 * max_position_embeddings, and grows as far as the scaling is meant to stretch it. */
void read_rope(const settings *config, int head_size, rope_shape *rope, int *context);

/* A tower's: half of the pairs follow a patch's row, and half its column. */
void read_axial_rope(const settings *config, int head_size, rope_shape *rope);

#endif
