#include "checkpoint/family.h"

#include <string.h>

#include "checkpoint/family_table.h"

// clang-format off
/* What a class computes when it lacks the field. */
static const char SWITCHED_OFF[] = JSON({
    "attention_bias": false, "qkv_bias": false, "mlp_bias": false,
    "embedding_multiplier": 1, "attention_multiplier": null, "residual_multiplier": 1,
    "logits_scaling": 1, "query_pre_attn_scalar": null, "scale_attn_weights": true,
    "scale_attn_by_inverse_layer_idx": false, "position_embedding_type": "rope",
    "attn_logit_softcapping": null, "final_logit_softcapping": null,
    "sliding_window": null, "use_sliding_window": true, "max_window_layers": 0, "layer_types": null,
    "num_experts": 0, "decoder_sparse_step": 1, "mlp_only_layers": null, "norm_topk_prob": true,
    "shared_expert_intermediate_size": 0, "vision_use_head": false, "temporal_patch_size": 1});

/* Fields that are refused where the class lacks them, unless they have one of these values. */
static const char HARMLESS[] = JSON({
    "num_experts": [0, 1], "num_shared_experts": [0], "n_shared_experts": [0],
    "first_k_dense_replace": [0], "moe_layer_freq": [1], "attn_logit_softcapping": [],
    "final_logit_softcapping": [], "is_causal": [true], "use_bidirectional_attention": [false],
    "add_cross_attention": [false], "normalization_function": ["rmsnorm"],
    "per_layer_config": [{}], "fullatt_block_indexes": [], "mm_vision_tower": []});

/* For these, null is a value of its own and not a request for the default. */
static const char *const NULLABLE[] = {"num_key_value_heads", "eos_token_id", "sliding_window",
                                       "attn_logit_softcapping", "final_logit_softcapping"};

static const char COMMON_SPELLINGS[] = JSON({
    "num_experts": ["n_routed_experts", "num_local_experts", "num_experts"],
    "image_token_id": ["image_token_index", "image_token_id"]});

/* In these tables a later member replaces an earlier one of the same name. */
#define DECODER JSON( \
    "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008, \
    "num_hidden_layers": 32, "num_attention_heads": 32, "hidden_act": "silu", \
    "max_position_embeddings": 2048, "rms_norm_eps": 1e-6, "rope_theta": 10000, "eos_token_id": 2)
#define GRANITE DECODER JSON(, \
    "attention_bias": false, "embedding_multiplier": 1, "attention_multiplier": 1, \
    "residual_multiplier": 1, "logits_scaling": 1)
#define EXPERTS JSON(, "num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 11008)
#define EXPERT_SPELLINGS_OF_GRANITE JSON( \
    "num_experts": ["num_experts", "n_routed_experts", "num_local_experts"], \
    "moe_intermediate_size": ["intermediate_size"], \
    "shared_expert_intermediate_size": ["shared_intermediate_size"])
#define MISTRAL DECODER JSON(, \
    "intermediate_size": 14336, "num_key_value_heads": 8, "max_position_embeddings": 131072)
#define QWEN DECODER JSON(, \
    "vocab_size": 151936, "intermediate_size": 22016, "num_key_value_heads": 32, \
    "max_position_embeddings": 32768, "eos_token_id": null)
#define QWEN_WINDOW JSON(, "use_sliding_window": false, "sliding_window": 4096)
#define QWEN_LAYERS QWEN_WINDOW JSON(, "max_window_layers": 28, "layer_types": null)
#define QWEN_EXPERTS JSON(, \
    "hidden_size": 2048, "num_hidden_layers": 24, "decoder_sparse_step": 1, \
    "mlp_only_layers": null, "norm_topk_prob": false)

static const family DECODER_FAMILIES[] = {
    {
        .model_type = "granite",
        .defaults = OBJECT(GRANITE JSON(, "mlp_bias": false)),
        .names = &LLAMA_NAMES,
    },
    {
        .model_type = "granitemoe",
        .defaults = OBJECT(GRANITE EXPERTS),
        .spellings = OBJECT(EXPERT_SPELLINGS_OF_GRANITE),
        .names = &GRANITE_MOE_NAMES,
    },
    {
        .model_type = "granitemoeshared",
        .defaults = OBJECT(GRANITE EXPERTS JSON(, "shared_expert_intermediate_size": 0)),
        .spellings = OBJECT(EXPERT_SPELLINGS_OF_GRANITE),
        .names = &GRANITE_MOE_NAMES,
    },
    {
        .model_type = "granitemoehybrid",
        .defaults = OBJECT(GRANITE EXPERTS JSON(,
            "intermediate_size": 1024, "shared_expert_intermediate_size": 1024,
            "position_embedding_type": "nope", "layer_types": ["mamba"], "mamba_n_heads": 128,
            "mamba_n_groups": 1, "mamba_d_state": 256, "mamba_d_head": "auto", "mamba_d_conv": 4,
            "mamba_expand": 2, "mamba_conv_bias": true, "mamba_proj_bias": false)),
        .spellings = OBJECT(EXPERT_SPELLINGS_OF_GRANITE JSON(,
            "intermediate_size": ["shared_intermediate_size"],
            "layer_types": ["layers_block_type", "layer_types"])),
        .names = &GRANITE_HYBRID_NAMES,
    },
    {
        .model_type = "llama",
        .defaults = OBJECT(DECODER JSON(, "attention_bias": false, "mlp_bias": false)),
        .names = &LLAMA_NAMES,
    },
    {
        .model_type = "mistral",
        .defaults = OBJECT(MISTRAL JSON(, "sliding_window": 4096, "layer_types": null)),
        .names = &LLAMA_NAMES,
    },
    {
        .model_type = "mixtral",
        .defaults = OBJECT(MISTRAL EXPERTS JSON(,
            "moe_intermediate_size": 14336, "rms_norm_eps": 1e-5, "rope_theta": 1e6,
            "sliding_window": null)),
        .spellings = JSON({"moe_intermediate_size": ["intermediate_size"]}),
        .names = &MIXTRAL_NAMES,
    },
    {
        .model_type = "qwen2",
        .defaults = OBJECT(QWEN QWEN_LAYERS),
        .fixed = JSON({"qkv_bias": true}),
        .names = &LLAMA_NAMES,
    },
    {
        .model_type = "qwen2_moe",
        .defaults = OBJECT(QWEN QWEN_LAYERS QWEN_EXPERTS JSON(,
            "intermediate_size": 5632, "num_attention_heads": 16, "num_key_value_heads": 16,
            "qkv_bias": true, "num_experts": 60, "num_experts_per_tok": 4,
            "moe_intermediate_size": 1408, "shared_expert_intermediate_size": 5632)),
        .names = &QWEN2_MOE_NAMES,
        .alternating_windows = true,
    },
    {
        .model_type = "qwen3",
        .defaults = OBJECT(QWEN QWEN_LAYERS JSON(, "head_dim": 128, "attention_bias": false)),
        .names = &QWEN3_NAMES,
    },
    {
        .model_type = "qwen3_moe",
        .defaults = OBJECT(QWEN QWEN_WINDOW QWEN_EXPERTS JSON(,
            "intermediate_size": 6144, "num_key_value_heads": 4, "attention_bias": false,
            "num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768)),
        .names = &QWEN3_NAMES,
    },
    {
        .model_type = "qwen3_vl_text",
        .defaults = OBJECT(QWEN JSON(,
            "head_dim": 128, "attention_bias": false, "max_position_embeddings": 128000,
            "rope_theta": 500000, "mrope_section": [24, 20, 20])),
        .names = &QWEN3_NAMES,
    },
    {
        .model_type = "gemma2",
        .defaults = OBJECT(DECODER JSON(,
            "vocab_size": 256000, "hidden_size": 2304, "intermediate_size": 9216,
            "num_hidden_layers": 26, "num_attention_heads": 8, "num_key_value_heads": 4,
            "head_dim": 256, "hidden_act": "gelu_pytorch_tanh", "max_position_embeddings": 8192,
            "eos_token_id": 1, "tie_word_embeddings": true, "attention_bias": false,
            "query_pre_attn_scalar": 256, "sliding_window": 4096, "layer_types": null,
            "attn_logit_softcapping": 50, "final_logit_softcapping": 30)),
        .fixed = JSON({"max_window_layers": null}),
        .spellings = JSON({"hidden_act": ["hidden_activation"]}),
        .names = &GEMMA2_NAMES,
        .scaled_embeddings = true,
        .alternating_windows = true,
    },
    {
        .model_type = "phi3",
        .defaults = OBJECT(DECODER JSON(,
            "vocab_size": 32064, "hidden_size": 3072, "intermediate_size": 8192,
            "max_position_embeddings": 4096, "original_max_position_embeddings": 4096,
            "rms_norm_eps": 1e-5, "eos_token_id": 32000, "sliding_window": null,
            "partial_rotary_factor": 1)),
        .fixed = JSON({"longrope_aliases": ["su", "yarn"]}),
        .names = &PHI3_NAMES,
        .rereads = true,
    },
    {
        .model_type = "gpt2",
        .defaults = JSON({
            "vocab_size": 50257, "hidden_size": 768, "num_hidden_layers": 12,
            "num_attention_heads": 12, "hidden_act": "gelu_new", "max_position_embeddings": 1024,
            "layer_norm_eps": 1e-5, "eos_token_id": 50256, "tie_word_embeddings": true,
            "scale_attn_weights": true, "scale_attn_by_inverse_layer_idx": false}),
        .fixed = OBJECT(PLAIN_HEADS_WITH_BIASES JSON(, "position_embedding_type": "nope")),
        .spellings = JSON({
            "hidden_size": ["hidden_size", "n_embd"], "intermediate_size": ["n_inner"],
            "num_hidden_layers": ["num_hidden_layers", "n_layer"],
            "num_attention_heads": ["num_attention_heads", "n_head"],
            "max_position_embeddings": ["max_position_embeddings", "n_positions"],
            "hidden_act": ["activation_function"], "layer_norm_eps": ["layer_norm_epsilon"]}),
        .names = &GPT2_NAMES,
        .layer_norm = true,
        .ungated = true,
    },
    {0},
};
// clang-format on

const family *family_find(const char *model_type, family_role role) {
    const family *row = role == FAMILY_DECODER ? DECODER_FAMILIES : VISION_FAMILIES;
    for (; row->model_type; row++)
        if (row->role == role && strcmp(row->model_type, model_type) == 0) return row;
    return NULL;
}

static void refuse_foreign_fields(const family *row, const settings *config) {
    json_object *harmless = NULL;
    settings_extend(config, &harmless, HARMLESS);
    if (!harmless) return;
    json_object_object_foreach(harmless, key, values) {
        json_object *value = setting_given(config, key);
        bool asks = value && !setting_declared(config, key);
        for (size_t i = 0; asks && i < json_list_length(values); i++)
            asks = !json_object_equal(value, json_object_array_get_idx(values, i));
        if (asks)
            setting_refuse(config, FELSIC_UNSUPPORTED, key, value, "that is not supported for %s",
                           row->model_type);
    }
    json_object_put(harmless);
}

settings family_settings(const family *row, const json_object *given, const char *where,
                         felsic_error *error) {
    settings config = settings_open(given, row->defaults, SWITCHED_OFF, where, error);
    if (!settings_ok(&config)) return config;
    json_object_object_foreach(config.defaults, field, value) {
        (void)value;
        json_object_object_del(config.fixed, field);
    }
    settings_extend(&config, &config.fixed, row->fixed);
    settings_extend(&config, &config.spellings, COMMON_SPELLINGS);
    settings_extend(&config, &config.spellings, row->spellings);
    refuse_foreign_fields(row, &config);
    for (size_t i = 0; i < COUNT_OF(NULLABLE); i++)
        if (json_object_object_get_ex(given, NULLABLE[i], NULL))
            json_object_object_del(config.defaults, NULLABLE[i]);
    return config;
}
