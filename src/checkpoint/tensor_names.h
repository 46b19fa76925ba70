/* What each family calls its tensors. A name lacks its ".weight", and is NULL for a part that the
 * family does not have. */
#ifndef FELSIC_CHECKPOINT_TENSOR_NAMES_H
#define FELSIC_CHECKPOINT_TENSOR_NAMES_H

#include <stdbool.h>

enum { MAX_SPELLINGS = 6, EXPERT_SPELLINGS = 2 };

/* In a gated MLP with `up` alone, its first half is the gate. */
typedef struct {
    const char *gate, *up, *down;
} mlp_names;

/* With a `list`, each expert's MLP lies under its number there. Without, `mlp` has the whole names
 * of two tensors that stack them all. */
typedef struct {
    const char *router, *list;
    mlp_names mlp;
} expert_names;

typedef struct {
    const char *norm, *hidden, *output;
} projector_names;

typedef struct {
    const char *prefixes[MAX_SPELLINGS]; /* as different versions have saved them */
    const char *embeddings, *positions, *layers, *final_norm;

    /* Under a layer's prefix */
    const char *attention_norm, *qkv[3] /* or one that holds all three */, *output, *mlp_norm;
    const char *query_norm, *key_norm, *attention_result_norm, *mlp_result_norm;
    const char *mamba, *mamba_input, *mamba_output;
    mlp_names mlp, shared;
    const char *shared_gate;
    expert_names experts[EXPERT_SPELLINGS];
    bool transposed;   /* a layer's matrices are saved as [inputs, outputs] */
    bool offset_norms; /* a norm's weights are saved less one */

    /* Towers and connectors */
    const char *class_token, *first_norm;
    projector_names projector;
    const char *streams; /* a list of projectors */
    projector_names stream;
} tensor_names;

#define SEPARATE_QKV .qkv = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"}

extern const tensor_names LLAMA_NAMES, MIXTRAL_NAMES, QWEN2_MOE_NAMES, QWEN3_NAMES, GEMMA2_NAMES,
    PHI3_NAMES, GPT2_NAMES, GRANITE_MOE_NAMES, GRANITE_HYBRID_NAMES;

#endif
