/* The Mamba-2 mixer between its two projections, and the state that it carries along a sequence. */
#ifndef FELSIC_OPS_MAMBA_H
#define FELSIC_OPS_MAMBA_H

#include "ops/attention.h"

enum { MAX_TAPS = 64 };

typedef struct {
    int layers; /* 0 in a model without any */
    int heads, head_size, groups, state_size, taps;
    float least_step, most_step;
    activation activation; /* after the convolution */
    bool convolution_bias, projection_bias;
} mamba_shape;

static inline int mamba_width(const mamba_shape *shape) {
    return shape->heads * shape->head_size;
}

/* x, and each group's B and then C. */
static inline int mamba_convolved_width(const mamba_shape *shape) {
    return mamba_width(shape) + 2 * shape->groups * shape->state_size;
}

/* The gate, what is convolved, and each head's time step. */
static inline int mamba_projected_width(const mamba_shape *shape) {
    return mamba_width(shape) + mamba_convolved_width(shape) + shape->heads;
}

typedef struct {
    causal_filter filter;
    step_weights steps;
    const float *skips; /* [heads]: D */
    norm_weights norm;  /* [width], taken group by group */
} mamba_weights;

/* What every layer holds after a sequence's first `position` rows. A zeroed one is empty.
 *
 * Drafted rows do not enter it. Their inputs are saved, and those before the position at which the
 * next span starts are replayed then. */
typedef struct mamba_state {
    region memory, drafts;
    int position;
    int side; /* of `drafts`, which a step reads while it writes the other */
} mamba_state;

/* Without the saved drafts, which a snapshot lacks. */
size_t mamba_state_bytes(const mamba_shape *shape);
size_t mamba_draft_bytes(const mamba_shape *shape);
/* A running sequence's, at position 0. */
bool mamba_state_allocate(mamba_state *self, const mamba_shape *shape, felsic_error *error);
/* One for a span to fill. */
bool mamba_snapshot_allocate(mamba_state *self, const mamba_shape *shape, felsic_error *error);
/* After a span has gone through every layer. */
void mamba_state_advance(mamba_state *self, const span *rows);
/* Gives up what only a running sequence needs. */
void mamba_state_freeze(mamba_state *self);
void mamba_state_copy(mamba_state *self, const mamba_state *source);
void mamba_state_free(mamba_state *self);

/* Working memory. */
typedef struct {
    const mamba_shape *shape;
    tensor projected; /* [rows, projected width]: the input */
    tensor mixed;     /* [rows, width]: the output */
    region prepared;
} mamba_buffers;

/* Needs mamba_buffers_free even after a failure. */
bool mamba_buffers_allocate(mamba_buffers *self, const mamba_shape *shape, int rows,
                            felsic_error *error);
void mamba_buffers_free(mamba_buffers *self);

typedef struct {
    const mamba_weights *weights;
    int slot; /* among the Mamba layers */
    ragged_batch batch;
    bool outputs_only; /* mixes the spans' output rows alone, and packs those together */
} mamba_input;

/* Also advances this layer's part of each span's state, and fills that of its snapshots. */
void ops_mamba(device *self, const mamba_buffers *buffers, const mamba_input *input);

#endif
