#include "checkpoint/family_table.h"
#include "checkpoint/vision_names.h"

// clang-format off
#define TOWER JSON( \
    "hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, \
    "num_attention_heads": 12, "num_channels": 3, "image_size": 224, "patch_size": 32, \
    "hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6)
#define TOWER_TRAITS .role = FAMILY_TOWER, .layer_norm = true, .ungated = true

#define PROCESSOR JSON( \
    "do_resize": true, "do_rescale": true, "do_normalize": true, \
    "rescale_factor": 0.00392156862745098)
#define CLIP_PROCESSOR PROCESSOR JSON(, \
    "resample": 3, "size": {"shortest_edge": 224}, "do_center_crop": true, \
    "crop_size": {"height": 224, "width": 224}, \
    "image_mean": [0.48145466, 0.4578275, 0.40821073], \
    "image_std": [0.26862954, 0.26130258, 0.27577711])
#define PINPOINTS JSON(, \
    "image_grid_pinpoints": [[336, 672], [672, 336], [672, 672], [1008, 336], [336, 1008]])
#define LLAVA JSON( \
    "image_token_id": 32000, "projector_hidden_act": "gelu", "vision_feature_layer": -2, \
    "vision_feature_select_strategy": "default", "multimodal_projector_bias": true, \
    "text_model_type": "llama", "vision_model_type": "clip_vision_model", \
    "vision_config": {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 24, \
                      "num_attention_heads": 16, "image_size": 336, "patch_size": 14})
#define LLAVA_FIXED JSON({"scale_factor": 1, "post_layernorm": false, "keep_special_tokens": false})

const family VISION_FAMILIES[] = {
    {
        .model_type = "siglip_vision_model",
        TOWER_TRAITS,
        .defaults = OBJECT(TOWER JSON(, "patch_size": 16, "vision_use_head": true)),
        .fixed = OBJECT(PLAIN_HEADS_WITH_BIASES),
        .names = &SIGLIP_NAMES,
    },
    {
        .model_type = "idefics3_vision",
        TOWER_TRAITS,
        .defaults = OBJECT(TOWER JSON(, "hidden_size": 1152, "num_attention_heads": 16)),
        .fixed = OBJECT(PLAIN_HEADS_WITH_BIASES),
        .names = &IDEFICS3_TOWER_NAMES,
    },
    {
        .model_type = "clip_vision_model",
        TOWER_TRAITS,
        .defaults = OBJECT(TOWER JSON(, "hidden_act": "quick_gelu", "layer_norm_eps": 1e-5)),
        .fixed = OBJECT(PLAIN_HEADS_WITH_BIASES),
        .names = &CLIP_NAMES,
        .unbiased_patches = true,
    },
    {
        .model_type = "qwen3_vl_vision",
        TOWER_TRAITS,
        .defaults = OBJECT(TOWER JSON(,
            "hidden_size": 1152, "intermediate_size": 4304, "num_hidden_layers": 27,
            "num_attention_heads": 16, "patch_size": 16, "temporal_patch_size": 2,
            "spatial_merge_size": 2, "out_hidden_size": 3584, "num_position_embeddings": 2304,
            "deepstack_visual_indexes": [8, 16, 24], "rope_theta": 10000)),
        .fixed = OBJECT(PLAIN_HEADS_WITH_BIASES JSON(, "layer_norm_eps": 1e-6)),
        .spellings = JSON({
            "num_hidden_layers": ["num_hidden_layers", "depth"], "num_channels": ["in_channels"],
            "num_attention_heads": ["num_attention_heads", "num_heads"]}),
        .names = &QWEN3_TOWER_NAMES,
        .tiling = TILING_WHOLE,
    },
    {
        .model_type = "llava",
        .role = FAMILY_VISION_LANGUAGE,
        .defaults = OBJECT(LLAVA),
        .fixed = LLAVA_FIXED,
        .processor_defaults = OBJECT(CLIP_PROCESSOR JSON(,
            "image_processor_type": "LlavaImageProcessor")),
        .names = &LLAVA_NAMES,
        .tiling = TILING_CROP,
    },
    {
        .model_type = "llava_next",
        .role = FAMILY_VISION_LANGUAGE,
        .defaults = OBJECT(LLAVA PINPOINTS),
        .fixed = LLAVA_FIXED,
        .processor_defaults = OBJECT(CLIP_PROCESSOR PINPOINTS),
        .names = &LLAVA_NAMES,
        .tiling = TILING_ANYRES,
    },
    {
        .model_type = "granite4_vision",
        .role = FAMILY_VISION_LANGUAGE,
        .defaults = OBJECT(JSON(
            "image_token_id": 32000, "vision_feature_select_strategy": "default",
            "vision_model_type": "clip_vision_model", "qformer_config": null,
            "spatial_vision_layer": -1, "spatial_target_layers": [12, 15, 18, 21]) PINPOINTS),
        .fixed = JSON({
            "text_model_type": "granite", "scale_factor": 1, "keep_special_tokens": false}),
        .processor_defaults = OBJECT(CLIP_PROCESSOR PINPOINTS),
        .names = &GRANITE4_VISION_NAMES,
        .tiling = TILING_ANYRES,
    },
    {
        .model_type = "qwen3_vl",
        .role = FAMILY_VISION_LANGUAGE,
        .defaults = JSON({"image_token_id": 151655}),
        .fixed = JSON({
            "text_model_type": "qwen3_vl_text", "vision_model_type": "qwen3_vl_vision",
            "vision_feature_layer": -1, "vision_feature_select_strategy": "full",
            "post_layernorm": true, "multimodal_projector_bias": true,
            "projector_hidden_act": "gelu", "keep_special_tokens": false}),
        .processor_defaults = OBJECT(CLIP_PROCESSOR JSON(,
            "size": {"shortest_edge": 3136, "longest_edge": 1003520}, "patch_size": 14,
            "temporal_patch_size": 2, "merge_size": 2)),
        .names = &QWEN3_VL_NAMES,
        .tiling = TILING_WHOLE,
    },
    {
        .model_type = "idefics3",
        .role = FAMILY_VISION_LANGUAGE,
        .defaults = JSON({"image_token_id": 128257, "scale_factor": 2, "text_model_type": "llama"}),
        .fixed = JSON({
            "vision_model_type": "idefics3_vision", "vision_feature_layer": -1,
            "vision_feature_select_strategy": "full", "post_layernorm": true,
            "multimodal_projector_bias": false, "keep_special_tokens": true}),
        .processor_defaults = OBJECT(PROCESSOR JSON(,
            "resample": 1, "size": {"longest_edge": 1456}, "max_image_size": {"longest_edge": 364},
            "do_image_splitting": true, "image_mean": 0.5, "image_std": 0.5)),
        .names = &IDEFICS3_NAMES,
        .tiling = TILING_SPLIT,
    },
    {0},
};
// clang-format on
