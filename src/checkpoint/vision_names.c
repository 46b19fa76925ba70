#include "checkpoint/vision_names.h"

#include <stddef.h>

// clang-format off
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

const tensor_names GRANITE4_VISION_NAMES = {.prefixes = {"model.", ""}};

const tensor_names IDEFICS3_NAMES = {
    .prefixes = {"model.", ""}, .projector = {NULL, NULL, "connector.modality_projection.proj"},
};
// clang-format on
