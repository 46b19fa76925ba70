#include "checkpoint/family.h"

#include <string.h>

// clang-format off
#define JSON(...) #__VA_ARGS__
#define OBJECT(members) "{" members "}"

#define DECODER_DEFAULTS JSON( \
    "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008, \
    "num_hidden_layers": 32, "num_attention_heads": 32, "hidden_act": "silu", \
    "max_position_embeddings": 2048, "rms_norm_eps": 1e-6, "rope_theta": 10000, \
    "eos_token_id": 2, "embedding_multiplier": 1, "attention_multiplier": 1, \
    "residual_multiplier": 1, "logits_scaling": 1)
#define DENSE_WITH_ROPE JSON( \
    "position_embedding_type": "rope", "num_local_experts": 0, "layer_types": [])
#define DECODER_PREFIXES \
    {"model.", "language_model.model.", "model.language_model.", "model.text_model.", ""}
#define LLAMA_BLOCK \
    {"input_layernorm", "self_attn.o_proj", "post_attention_layernorm", \
     "mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"}

#define TOWER_DEFAULTS JSON( \
    "intermediate_size": 3072, "num_hidden_layers": 12, "num_channels": 3, "image_size": 224, \
    "hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6)
#define TOWER_FIXED JSON( \
    "attention_bias": true, "mlp_bias": true, "head_dim": null, "num_key_value_heads": null)
#define SIGLIP_BLOCK {"layer_norm1", "self_attn.out_proj", "layer_norm2", NULL, "mlp.fc1", "mlp.fc2"}

#define PROCESSOR_DEFAULTS JSON( \
    "do_resize": true, "do_rescale": true, "do_normalize": true, \
    "rescale_factor": 0.00392156862745098)

static const family FAMILIES[] = {
    {
        .model_type = "granite",
        .role = FAMILY_DECODER,
        .defaults = OBJECT(DECODER_DEFAULTS),
        .fixed = OBJECT(DENSE_WITH_ROPE),
        .prefixes = DECODER_PREFIXES,
        .mlp_width_key = "intermediate_size",
        .block = LLAMA_BLOCK,
    },
    {
        .model_type = "granitemoehybrid",
        .role = FAMILY_DECODER,
        .defaults = OBJECT(DECODER_DEFAULTS JSON(,
            "shared_intermediate_size": 1024, "num_local_experts": 8, "layer_types": ["mamba"])),
        .fixed = JSON({"mlp_bias": false}),
        .prefixes = DECODER_PREFIXES,
        .mlp_width_key = "shared_intermediate_size",
        .block = {"input_layernorm", "self_attn.o_proj", "post_attention_layernorm",
                  NULL, "shared_mlp.input_linear", "shared_mlp.output_linear"},
    },
    {
        .model_type = "llama",
        .role = FAMILY_DECODER,
        .defaults = OBJECT(DECODER_DEFAULTS),
        .fixed = OBJECT(DENSE_WITH_ROPE JSON(,
            "embedding_multiplier": 1, "attention_multiplier": null, "residual_multiplier": 1,
            "logits_scaling": 1)),
        .prefixes = DECODER_PREFIXES,
        .mlp_width_key = "intermediate_size",
        .block = LLAMA_BLOCK,
    },
    {
        .model_type = "siglip_vision_model",
        .role = FAMILY_TOWER,
        .defaults = OBJECT(TOWER_DEFAULTS JSON(,
            "hidden_size": 768, "num_attention_heads": 12, "patch_size": 16)),
        .fixed = OBJECT(TOWER_FIXED),
        .prefixes = {"vision_tower.vision_model.", "model.vision_tower.vision_model.",
                     "model.vision_tower.", "vision_tower."},
        .mlp_width_key = "intermediate_size",
        .block = SIGLIP_BLOCK,
    },
    {
        .model_type = "idefics3_vision",
        .role = FAMILY_TOWER,
        .defaults = OBJECT(TOWER_DEFAULTS JSON(,
            "hidden_size": 1152, "num_attention_heads": 16, "patch_size": 32)),
        .fixed = OBJECT(TOWER_FIXED),
        .prefixes = {"model.vision_model.", "vision_model."},
        .coarse_share = 0.34,
        .mlp_width_key = "intermediate_size",
        .block = SIGLIP_BLOCK,
    },
    {
        .model_type = "llava_next",
        .role = FAMILY_VISION_LANGUAGE,
        .defaults = JSON({
            "image_token_id": 32000, "projector_hidden_act": "gelu", "vision_feature_layer": -2,
            "vision_feature_select_strategy": "default", "multimodal_projector_bias": true,
            "image_grid_pinpoints": [[336, 672], [672, 336], [672, 672], [1008, 336], [336, 1008]],
            "text_model_type": "llama", "vision_model_type": "clip_vision_model"}),
        .fixed = JSON({"scale_factor": 1, "post_layernorm": false, "keep_special_tokens": false}),
        .prefixes = {"", "model."},
        .processor_defaults = OBJECT(PROCESSOR_DEFAULTS JSON(,
            "resample": 3, "size": {"shortest_edge": 224}, "do_center_crop": true,
            "crop_size": {"height": 224, "width": 224},
            "image_mean": [0.48145466, 0.4578275, 0.40821073],
            "image_std": [0.26862954, 0.26130258, 0.27577711],
            "image_grid_pinpoints": [[336, 672], [672, 336], [672, 672], [1008, 336], [336, 1008]])),
        .projector = {"multi_modal_projector.linear_1", "multi_modal_projector.linear_2"},
        .tiling = TILING_ANYRES,
    },
    {
        .model_type = "idefics3",
        .role = FAMILY_VISION_LANGUAGE,
        .defaults = JSON({"image_token_id": 128257, "scale_factor": 2, "text_model_type": "llama"}),
        .fixed = JSON({
            "vision_model_type": "idefics3_vision", "vision_feature_layer": -1,
            "vision_feature_select_strategy": "full", "post_layernorm": true,
            "multimodal_projector_bias": false, "keep_special_tokens": true}),
        .prefixes = {"model.", ""},
        .processor_defaults = OBJECT(PROCESSOR_DEFAULTS JSON(,
            "resample": 1, "size": {"longest_edge": 1456}, "max_image_size": {"longest_edge": 364},
            "do_image_splitting": true, "image_mean": 0.5, "image_std": 0.5)),
        .projector = {"connector.modality_projection.proj"},
        .tiling = TILING_SPLIT,
    },
};
// clang-format on

const family *family_find(const char *model_type, family_role role) {
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++)
        if (FAMILIES[i].role == role && strcmp(FAMILIES[i].model_type, model_type) == 0)
            return &FAMILIES[i];
    return NULL;
}
