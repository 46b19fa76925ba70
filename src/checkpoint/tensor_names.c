#include "checkpoint/tensor_names.h"

#include <stddef.h>

// clang-format off
#define LLAMA_FRAME \
    .prefixes = {"model.", "language_model.model.", "model.language_model.", "model.text_model.", \
                 ""}, \
    .embeddings = "embed_tokens", .layers = "layers", .final_norm = "norm", \
    .attention_norm = "input_layernorm", .output = "self_attn.o_proj"
#define SEPARATE_QKV .qkv = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"}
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
const tensor_names GRANITE_HYBRID_NAMES = {LLAMA_LAYER, GRANITE_EXPERTS, .mlp = GRANITE_MLP};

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

#define TOWER \
    .embeddings = "embeddings.patch_embedding", .positions = "embeddings.position_embedding", \
    .layers = "encoder.layers", .final_norm = "post_layernorm", \
    .attention_norm = "layer_norm1", SEPARATE_QKV, .output = "self_attn.out_proj", \
    .mlp_norm = "layer_norm2", .mlp = {NULL, "mlp.fc1", "mlp.fc2"}
#define LLAVA_TOWER_PREFIXES \
    .prefixes = {"vision_tower.vision_model.", "model.vision_tower.vision_model.", \
                 "model.vision_tower.", "vision_tower."}

const tensor_names SIGLIP_NAMES = {TOWER, LLAVA_TOWER_PREFIXES};
const tensor_names CLIP_NAMES = {
    TOWER, LLAVA_TOWER_PREFIXES,
    .class_token = "embeddings.class_embedding", .first_norm = "pre_layrnorm",
};
const tensor_names IDEFICS3_TOWER_NAMES = {
    TOWER, .prefixes = {"model.vision_model.", "vision_model."},
};

const tensor_names QWEN3_TOWER_NAMES = {
    .prefixes = {"model.visual.", "visual."},
    .embeddings = "patch_embed.proj", .positions = "pos_embed", .layers = "blocks",
    .final_norm = "merger.norm", .attention_norm = "norm1", .qkv = {"attn.qkv"},
    .output = "attn.proj", .mlp_norm = "norm2", .mlp = {NULL, "mlp.linear_fc1", "mlp.linear_fc2"},
};

const tensor_names QWEN3_VL_NAMES = {
    .prefixes = {"model.visual.", "visual."},
    .projector = {NULL, "merger.linear_fc1", "merger.linear_fc2"},
    .streams = "deepstack_merger_list", .stream = {"norm", "linear_fc1", "linear_fc2"},
};

const tensor_names LLAVA_NAMES = {
    .prefixes = {"", "model."},
    .projector = {NULL, "multi_modal_projector.linear_1", "multi_modal_projector.linear_2"},
};

const tensor_names IDEFICS3_NAMES = {
    .prefixes = {"model.", ""}, .projector = {NULL, NULL, "connector.modality_projection.proj"},
};
// clang-format on
