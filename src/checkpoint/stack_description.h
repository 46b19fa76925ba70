/* A stack of blocks, as plain data. */
#ifndef FELSIC_CHECKPOINT_STACK_DESCRIPTION_H
#define FELSIC_CHECKPOINT_STACK_DESCRIPTION_H

#include "ops/experts.h"
#include "ops/mamba.h"

enum { MAX_LAYERS = 1024 };

typedef struct family family;

typedef struct {
    attention_layer attention;
    bool recurrent; /* it has Mamba in place of attention */
    int mamba_slot; /* among those that do */
    bool sparse;    /* it has experts, and the shared MLP if any, in place of the dense one */
} layer_description;

/* Pre-norm transformer blocks: the decoder's, or the tower's. */
typedef struct {
    const family *family;
    attention_shape attention; /* its format is set with the precision */
    mamba_shape mamba;
    int layer_count;
    layer_description layers[MAX_LAYERS];
    int width;
    int mlp_width;         /* of the dense layers; 0 if there are none */
    experts_shape experts; /* of the sparse ones; zeroed if there are none */
    activation activation;
    bool gated, qkv_bias, output_bias, mlp_bias;
    bool layer_norm;   /* rather than RMSNorm */
    bool head_norms;   /* of each query and key */
    bool result_norms; /* of what each half of a block adds */
    float norm_epsilon;
    float residual_multiplier;
} stack_description;

#endif
