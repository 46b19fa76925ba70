#include "checkpoint/tensor_names.h"

#include <stddef.h>

// clang-format off
#define LLAMA_FRAME \
    .prefixes = {"model.", "language_model.model.", "model.language_model.", "model.text_model.", \
                 ""}, \
    .embeddings = "embed_tokens", .layers = "layers", .final_norm = "norm", \
    .attention_norm = "input_layernorm", .output = "self_attn.o_proj"
#define LLAMA_LAYER LLAMA_FRAME, SEPARATE_QKV, .mlp_norm = "post_attention_layernorm"
#define GATED_MLP(prefix) {prefix "gate_proj", prefix "up_proj", prefix "down_proj"}
/* As transformers 5 holds them in memory, and can be asked to save them. */
#define STACKED_EXPERTS(block, router) \
    {block "." router, NULL, {NULL, block ".experts.gate_up_proj", block ".experts.down_proj"}}
#define QWEN_EXPERTS \
    .experts = {{"mlp.gate", "mlp.experts", GATED_MLP("")}, STACKED_EXPERTS("mlp", "gate")}
#define GRANITE_MLP {NULL, "shared_mlp.input_linear", "shared_mlp.output_linear"}
#define GRANITE_EXPERTS \
    .shared = GRANITE_MLP, \
    .experts = {{"block_sparse_moe.router.layer", NULL, \
                 {NULL, "block_sparse_moe.input_linear.weight", \
                  "block_sparse_moe.output_linear.weight"}}, \
                STACKED_EXPERTS("block_sparse_moe", "router")}

const tensor_names LLAMA_NAMES = {LLAMA_LAYER, .mlp = GATED_MLP("mlp.")};
const tensor_names GRANITE_MOE_NAMES = {LLAMA_LAYER, GRANITE_EXPERTS};
const tensor_names GRANITE_HYBRID_NAMES = {
    LLAMA_LAYER, GRANITE_EXPERTS, .mlp = GRANITE_MLP,
    .mamba = "mamba", .mamba_input = "mamba.in_proj", .mamba_output = "mamba.out_proj",
};

const tensor_names MIXTRAL_NAMES = {
    LLAMA_LAYER,
    .experts = {{"block_sparse_moe.gate", "block_sparse_moe.experts", {"w1", "w3", "w2"}},
                STACKED_EXPERTS("mlp", "gate")},
};

const tensor_names QWEN2_MOE_NAMES = {
    LLAMA_LAYER, QWEN_EXPERTS, .mlp = GATED_MLP("mlp."),
    .shared = GATED_MLP("mlp.shared_expert."), .shared_gate = "mlp.shared_expert_gate",
};

const tensor_names QWEN3_NAMES = {
    LLAMA_LAYER, QWEN_EXPERTS, .mlp = GATED_MLP("mlp."),
    .query_norm = "self_attn.q_norm", .key_norm = "self_attn.k_norm",
};

const tensor_names GEMMA2_NAMES = {
    LLAMA_FRAME, SEPARATE_QKV, .attention_result_norm = "post_attention_layernorm",
    .mlp_norm = "pre_feedforward_layernorm", .mlp = GATED_MLP("mlp."),
    .mlp_result_norm = "post_feedforward_layernorm", .offset_norms = true,
};

const tensor_names PHI3_NAMES = {
    LLAMA_FRAME, .qkv = {"self_attn.qkv_proj"},
    .mlp_norm = "post_attention_layernorm", .mlp = {NULL, "mlp.gate_up_proj", "mlp.down_proj"},
};

const tensor_names GPT2_NAMES = {
    .prefixes = {"transformer.", ""},
    .embeddings = "wte", .positions = "wpe", .layers = "h", .final_norm = "ln_f",
    .attention_norm = "ln_1", .qkv = {"attn.c_attn"}, .output = "attn.c_proj",
    .mlp_norm = "ln_2", .mlp = {NULL, "mlp.c_fc", "mlp.c_proj"}, .transposed = true,
};
// clang-format on
