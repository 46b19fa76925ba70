/* Packing a checkpoint's matrices into panels. */
#ifndef FELSIC_CHECKPOINT_PACKING_H
#define FELSIC_CHECKPOINT_PACKING_H

#include "checkpoint/safetensors.h"

enum { MAX_FUSED = 3 };

/* Matrices with the same input, fused into one linear layer. */
typedef struct {
    linear_weights *target;
    stored_matrix parts[MAX_FUSED];
    const char *names[MAX_FUSED];
    int part_count;
    bool gated;    /* the parts are gate and up, and each panel holds half a panel of both */
    bool balanced; /* its hidden units have factors, which the next matrix takes out again */
    const norm_weights *norm; /* if its inputs are balanced, the RMSNorm that makes them */
    size_t offset;            /* of its panels among all the packed weights */
} fused_matrix;

/* Just before the panels lie the inputs' factors, and before those the hidden units'. */
size_t fused_factor_bytes(const fused_matrix *matrix);

typedef struct {
    float *units, *inputs; /* each NULL if the matrix has none */
} fused_factors;

fused_factors fused_factors_in(char *packed, const fused_matrix *matrix);

int fused_panel_count(const fused_matrix *matrix);

/* Finds the part and row behind a column of the panels. False for padding. */
bool fused_source(const fused_matrix *matrix, int column, int *part, int *row);

typedef struct {
    const tensor_files *files;
    const kernel_table *kernels; /* the last bit of a scale may depend on them */
    fused_matrix *matrices;      /* a gated one is followed by the one that reads its output */
    int count;
    size_t bytes;
} packing_plan;

/* `packed` is zeroed memory of the plan's size. */
bool pack_matrices(const packing_plan *plan, const felsic_options *options, char *packed,
                   felsic_error *error);

bool refuse_non_finite(const char *name, felsic_error *error);

#endif
