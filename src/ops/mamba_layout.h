/* How Mamba's state and working memory lie, in floats. */
#ifndef FELSIC_OPS_MAMBA_LAYOUT_H
#define FELSIC_OPS_MAMBA_LAYOUT_H

#include "ops/mamba.h"

static inline int group_width(const mamba_shape *shape) {
    return mamba_width(shape) / shape->groups;
}

/* No block of channels lies in two groups. */
static inline int group_blocks(const mamba_shape *shape) {
    return divide_up(group_width(shape), SCAN_CHANNELS);
}

static inline size_t block_floats(const mamba_shape *shape) {
    return (size_t)shape->state_size * SCAN_CHANNELS;
}

static inline size_t input_floats(const mamba_shape *shape) {
    return padded_width(mamba_convolved_width(shape));
}

/* A prepared row is what has been convolved, the steps, and the decays. Its odd number of cache
 * lines spreads a column over all of the cache's sets. */
static inline size_t prepared_floats(const mamba_shape *shape) {
    return input_floats(shape) + 2 * (size_t)padded_width(shape->heads) + 16;
}

/* A layer's state is its blocks, and then the inputs that the convolution still looks back on. */
static inline size_t blocks_floats(const mamba_shape *shape) {
    return block_floats(shape) * group_blocks(shape) * shape->groups;
}

static inline size_t layer_floats(const mamba_shape *shape) {
    return blocks_floats(shape) + (shape->taps - 1) * input_floats(shape);
}

/* A layer's drafts are their prepared rows, on two sides, and then their inputs. */
static inline size_t draft_floats(const mamba_shape *shape) {
    return SCAN_TRIAL_ROWS * (2 * prepared_floats(shape) + input_floats(shape));
}

/* Where its drafts begin. */
static inline int certain_end(const span *rows) {
    return rows->position + rows->rows - rows->drafts;
}

#endif
