/* One block's weights, ready for the operations. */
#ifndef FELSIC_CHECKPOINT_BLOCK_WEIGHTS_H
#define FELSIC_CHECKPOINT_BLOCK_WEIGHTS_H

#include "ops/experts.h"
#include "ops/mamba.h"

typedef struct {
    norm_weights attention_norm, mlp_norm; /* [width] */
    linear_weights qkv;                    /* [(heads + 2 kv_heads) * head_size, width] */
    linear_weights output;                 /* [width, heads * head_size] */
    linear_weights up;                     /* [mlp_width, width], with the gate if there is one */
    linear_weights down;                   /* [width, mlp_width] */
    experts_weights experts; /* in a sparse layer, where `up` and `down` are the shared MLP */
    mamba_weights mamba; /* in a recurrent layer, where `qkv` and `output` are its projections */
    norm_weights query_norm, key_norm;                   /* [head_size], with head_norms */
    norm_weights attention_result_norm, mlp_result_norm; /* [width], with result_norms */
} block_weights;

#endif
