/* A sparse feed-forward. */
#ifndef FELSIC_OPS_EXPERTS_H
#define FELSIC_OPS_EXPERTS_H

#include "ops/ops.h"

enum { MAX_EXPERTS = 1024 };

/* Gated MLPs, of which a router picks a few for each row and weighs them by a softmax. */
typedef struct {
    int count, chosen, width;
    bool normalized;  /* the softmax is over the chosen alone */
    int shared_width; /* of an MLP that every row takes as well; 0 for none */
    bool shared_gate; /* the sigmoid of one more score of the router weighs that */
} experts_shape;

typedef struct {
    linear_weights router;     /* [count + shared_gate, the rows' width] */
    linear_weights *up, *down; /* one of each for each expert */
} experts_weights;

/* Working memory. The device must take `chosen` times as many rows. */
typedef struct {
    const experts_shape *shape;
    tensor scores, hidden, results;
    struct expert_choice *choices;
    struct expert_group *groups;
    int *busy;
} experts_state;

/* Needs experts_free even after a failure. */
bool experts_allocate(experts_state *self, const experts_shape *shape, int rows, int width,
                      felsic_error *error);
void experts_free(experts_state *self);

typedef struct {
    const experts_weights *weights;
    const norm_weights *norm;
    activation activation;
    tensor shared; /* the shared MLP's result */
    float scale;
} experts_input;

/* x += scale * (the chosen experts' weighted results for norm(x), and the shared one) */
void ops_experts(device *self, const experts_state *state, const experts_input *input, tensor x);

#endif
