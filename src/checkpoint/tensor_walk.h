/* The steps of a walk over a model's tensors. Each counts its tensors, checks them against the
 * files, and loads a vector or adds a matrix to the plan. */
#ifndef FELSIC_CHECKPOINT_TENSOR_WALK_H
#define FELSIC_CHECKPOINT_TENSOR_WALK_H

#include "checkpoint/checkpoint.h"
#include "checkpoint/family.h"
#include "checkpoint/packing.h"

typedef struct {
    checkpoint *model;
    const tensor_files *files; /* NULL to count and plan without them */
    packing_plan *plan;        /* NULL for tensors that are counted and never used */
    uint64_t *parameters;      /* where they are counted */
    weight_format format;
    felsic_error *error;
} walk;

/* For layers that 8 bits do not serve. */
walk walk_finer(const walk *w);
walk walk_unused(const walk *w);

typedef struct {
    char text[256];
} tensor_name;

tensor_name named(const char *format, ...) __attribute__((format(printf, 1, 2)));

bool walk_has(const walk *w, tensor_name name);
/* The spelling that this checkpoint uses; failing that the usual one, for the error to name. */
const char *walk_prefix(const walk *w, const char *const *spellings, const char *layer);
void *walk_reserve(const walk *w, size_t count, size_t size);

bool walk_table(const walk *w, tensor_name name, tensor_shape shape, stored_matrix *matrix);
/* Padded, with `offset` added. Without files, `*vector` stays as it is. */
bool walk_vector(const walk *w, tensor_name name, int size, float offset, const float **vector);
/* Refuses one that is there and not expected. */
bool walk_bias(const walk *w, tensor_name name, int size, bool expected, const float **bias);
/* Without a name there is no such norm. */
bool walk_norm(const walk *w, const stack_description *stack, const char *prefix, const char *name,
               int width, norm_weights *norm);

/* A linear layer as the checkpoint names it, without ".weight". */
typedef struct {
    const char *name;
    int outputs;
} layer_part;

typedef struct {
    layer_part parts[MAX_FUSED];
    tensor_shape shape; /* the first size is each part's own */
    bool bias, gated, transposed;
    const norm_weights *norm; /* NULL, or the one through which it always reads */
    bool delicate;            /* its errors cost the most for their bytes */
    /* Unless `stacked` is 0, the one part is the whole name of a tensor that stacks that many such
     * layers, and this is number `index`. */
    int stacked, index;
} linear_layer;

linear_layer plain_layer(const char *name, int outputs, int inputs, bool bias);
bool walk_linear(const walk *w, const char *prefix, linear_layer layer, linear_weights *target);

#endif
