/* An adapter's part in one linear layer, packed as two small layers. */
#ifndef FELSIC_CHECKPOINT_LOW_RANK_H
#define FELSIC_CHECKPOINT_LOW_RANK_H

#include "checkpoint/checkpoint.h"

/* The sums of the layer's panels gain expand(reduce(input)). A zeroed one adds nothing. */
typedef struct {
    linear_weights reduce; /* [its parts' ranks together, inputs] */
    linear_weights expand; /* [the panels' columns, those ranks] */
    region packed;
} low_rank;

/* For one part of a fused matrix: scale * b * a. Without rows in `a` there is none. */
typedef struct {
    stored_matrix a, b;
    float scale;
    const char *name;
} lora_pair;

/* `balance` is NULL, or the factors of the hidden units that the matrix makes or reads. */
bool low_rank_pack(low_rank *self, const checkpoint *model, const fused_matrix *matrix,
                   const lora_pair pairs[MAX_FUSED], const float *balance, felsic_error *error);

#endif
