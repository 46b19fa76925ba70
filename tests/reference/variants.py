"""Tiny configs that between them use every family, and every field that changes the arithmetic.

The short prompt and its answer cross a length of 20, and the long prompt is over 512 tokens.
"""

from typing import Any

from reference.weights import Config

SHAPE = {
    "hidden_size": 72,
    "intermediate_size": 83,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "max_position_embeddings": 2048,
}
DEEP = {"num_hidden_layers": 4}
GRANITE = {
    "attention_multiplier": 0.1,
    "embedding_multiplier": 12.0,
    "residual_multiplier": 0.22,
    "logits_scaling": 6.0,
    "tie_word_embeddings": True,
    "num_local_experts": 9,
    "num_experts_per_tok": 4,
}
QWEN_EXPERTS = {"moe_intermediate_size": 70, "num_experts_per_tok": 3}
GPT2 = {"model_type": "gpt2", "n_embd": 70, "n_head": 5, "n_layer": 3, "n_positions": 1000}


def _family(model_type: str, *parts: Config, **fields: object) -> Config:
    config: Config = {"model_type": model_type, **SHAPE}
    for part in (*parts, fields):
        config |= part
    return config


def _rope(key: str, context: int = 2048, **parameters: object) -> Config:
    fields = {"head_dim": 32, "max_position_embeddings": context, "rope_theta": 500.0}
    return _family("llama", fields, {key: parameters})


def _factor_lists(pairs: int) -> Config:
    return {
        "short_factor": [1 + pair / 8 for pair in range(pairs)],
        "long_factor": [1.5 + pair * 3 for pair in range(pairs)],
    }


TEXT_VARIANTS: dict[str, Config] = {
    "mistral": _family("mistral", sliding_window=70, head_dim=20),
    "mistral_full": _family("mistral", sliding_window=None, num_key_value_heads=1),
    "mistral_listed": _family(
        "mistral",
        head_dim=12,
        sliding_window=9,
        layer_types=["full_attention", "sliding_attention"],
    ),
    "mixtral": _family("mixtral", num_local_experts=5, sliding_window=300, intermediate_size=91),
    "qwen2": _family(
        "qwen2", DEEP, use_sliding_window=True, sliding_window=17, max_window_layers=3
    ),
    "qwen2_full": _family(
        "qwen2", sliding_window=17, max_window_layers=0, num_key_value_heads=None
    ),
    "qwen2_moe": _family(
        "qwen2_moe",
        DEEP,
        QWEN_EXPERTS,
        num_experts=64,
        shared_expert_intermediate_size=130,
        mlp_only_layers=[1],
        use_sliding_window=True,
        sliding_window=40,
        max_window_layers=2,
    ),
    "qwen3": _family("qwen3", head_dim=80, attention_bias=True, tie_word_embeddings=True),
    "qwen3_moe": _family(
        "qwen3_moe",
        DEEP,
        QWEN_EXPERTS,
        num_local_experts=7,
        decoder_sparse_step=2,
        norm_topk_prob=True,
        use_sliding_window=True,
        sliding_window=256,
    ),
    "gemma2": _family(
        "gemma2",
        DEEP,
        head_dim=16,
        query_pre_attn_scalar=11,
        sliding_window=65,
        attn_logit_softcapping=3.0,
        final_logit_softcapping=5.0,
        hidden_act="relu",  # this class reads hidden_activation
    ),
    "gemma2_uncapped": _family(
        "gemma2", head_dim=256, attn_logit_softcapping=None, final_logit_softcapping=None
    ),
    "phi3": _family("phi3", sliding_window=100, partial_rotary_factor=0.5),
    "phi3_longrope": _family(
        "phi3",
        partial_rotary_factor=0.67,
        original_max_position_embeddings=20,
        rope_scaling={"type": "su", **_factor_lists(4)},
    ),
    "gpt2": GPT2,
    "gpt2_rescaled": GPT2
    | {
        "n_inner": 99,
        "activation_function": "relu",
        "scale_attn_weights": False,
        "scale_attn_by_inverse_layer_idx": True,
        "layer_norm_epsilon": 1e-3,
        "dtype": "float32",
    },
    "granitemoe": _family("granitemoe", GRANITE),
    "granitemoeshared": _family("granitemoeshared", GRANITE, shared_intermediate_size=50),
    "granitemoehybrid": _family(
        "granitemoehybrid",
        GRANITE,
        shared_intermediate_size=140,
        layer_types=["attention"] * 2,
        mamba_n_heads=8,
        num_experts_per_tok=9,
    ),
    "mamba": _family(
        "granitemoehybrid",
        GRANITE,
        DEEP,
        num_local_experts=0,
        num_experts_per_tok=0,
        shared_intermediate_size=90,
        layer_types=["mamba", "attention", "mamba", "mamba"],
        position_embedding_type="nope",
        mamba_n_heads=9,
        mamba_d_head=16,
        mamba_d_state=32,
        time_step_limit=[0.0, {"__float__": "Infinity"}],
    ),
    "mamba_experts": _family(
        "granitemoehybrid",
        GRANITE,
        hidden_size=78,
        shared_intermediate_size=40,
        layer_types=["linear_attention", "full_attention"],
        mamba_expand=3,
        mamba_n_heads=18,  # of 13, in groups of 78 channels
        mamba_n_groups=3,
        mamba_d_state=19,
        mamba_d_conv=5,
        mamba_conv_bias=False,
        mamba_proj_bias=True,
        rms_norm_eps=1e-2,
    ),
    "mamba_limited": _family(
        "granitemoehybrid",
        GRANITE,
        num_local_experts=0,
        shared_intermediate_size=60,
        layers_block_type=["attention", "mamba"],
        position_embedding_type="rope",
        hidden_act="gelu",
        mamba_n_heads=2,
        mamba_n_groups=2,
        mamba_d_state=3,
        mamba_d_conv=2,
        time_step_limit=[0.05, 0.2],
    ),
    "mamba_only": _family(
        "granitemoehybrid", GRANITE, shared_intermediate_size=60, mamba_n_heads=144
    ),
    "relu2": _family("llama", hidden_act="relu2"),
    "quick_gelu": _family("llama", hidden_act="quick_gelu"),
    "linear": _rope("rope_scaling", 256, type="linear", factor=4.0),
    "dynamic": _rope("rope_scaling", 20, type="dynamic", factor=40.0),
    "yarn": _rope("rope_scaling", 200, rope_type="yarn", factor=4.0),
    "yarn_tuned": _rope(
        "rope_parameters",
        rope_type="yarn",
        rope_theta=900.0,
        factor=6.0,
        original_max_position_embeddings=300,
        beta_fast=16.0,
        beta_slow=2.0,
        mscale=1.5,
        mscale_all_dim=0.5,
        truncate=False,
    ),
    "longrope": _rope(
        "rope_parameters",
        rope_type="longrope",
        original_max_position_embeddings=20,
        attention_factor=1.1,
        **_factor_lists(16),
    ),
    "llama3": _rope(
        "rope_scaling",
        rope_type="llama3",
        factor=8.0,
        low_freq_factor=1.0,
        high_freq_factor=4.0,
        original_max_position_embeddings=128,
    ),
    "proportional": _rope(
        "rope_parameters", rope_type="proportional", factor=2.0, partial_rotary_factor=0.4
    ),
}

TILE = 60
CLIP = {
    "model_type": "clip_vision_model",
    "hidden_size": 48,
    "intermediate_size": 70,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "image_size": TILE,
    "patch_size": 10,
}
CROP = {"size": {"shortest_edge": TILE}, "crop_size": {"height": TILE, "width": TILE}}
PINPOINTS = {"image_grid_pinpoints": [[60, 120], [120, 60], [120, 120], [60, 180]]}
Folder = tuple[Config, dict[str, Config]]  # config.json, and the processors' files


def _llava(pixels: Config, text: str = "llama", **fields: Any) -> Folder:
    config: Config = {
        "model_type": "llava",
        "text_config": TEXT_VARIANTS.get(text, _family(text)),
        "vision_config": CLIP,
        "vision_feature_layer": -2,
        **fields,
    }
    processor = {
        "patch_size": CLIP["patch_size"],
        "num_additional_image_tokens": int(config["vision_config"] == CLIP),
        "vision_feature_select_strategy": config.get("vision_feature_select_strategy", "default"),
    }
    return config, {"preprocessor_config.json": pixels, "processor_config.json": processor}


def _qwen3_vl(limits: Config, rope: Config, **vision: object) -> Folder:
    tower: Config = {
        "hidden_size": 40,
        "intermediate_size": 70,
        "depth": 3,
        "num_heads": 2,
        "patch_size": 6,
        "temporal_patch_size": 2,
        "spatial_merge_size": 2,
        "num_position_embeddings": 49,
        "out_hidden_size": SHAPE["hidden_size"],
        **vision,
    }
    text = _family("qwen3_vl_text", rope, head_dim=24, rope_theta=500.0)
    pixels = {key: tower[key] for key in ("patch_size", "temporal_patch_size")} | limits
    pixels |= {
        "merge_size": tower["spatial_merge_size"],
        "image_processor_type": "Qwen2VLImageProcessorFast",
    }
    config = {"model_type": "qwen3_vl", "text_config": text, "vision_config": tower}
    return config, {"preprocessor_config.json": pixels}


VISION_VARIANTS: dict[str, Folder] = {
    "llava": _llava(CROP | {"image_processor_type": "CLIPImageProcessor"}),
    "llava_padded": _llava(
        CROP | {"image_processor_type": "LlavaImageProcessor", "do_pad": True, "size": 67},
        vision_feature_select_strategy="full",
        vision_feature_layer=[0, -1],
        projector_hidden_act="relu",
    ),
    "llava_siglip": _llava(
        {
            "image_processor_type": "SiglipImageProcessor",
            "size": {"height": TILE, "width": TILE},
            "image_mean": [0.5] * 3,
            "image_std": [0.5] * 3,
        },
        vision_config=CLIP | {"model_type": "siglip_vision_model"},
        vision_feature_select_strategy="full",
    ),
    "llava_next": _llava(
        CROP | PINPOINTS | {"image_processor_type": "LlavaNextImageProcessor"},
        "mistral",
        model_type="llava_next",
        **PINPOINTS,
    ),
    # The larger images have over 1,024 patches here, and are shrunk in the next.
    "qwen3_vl": _qwen3_vl(
        {"size": {"shortest_edge": 5000, "longest_edge": 100_000}},
        {
            "rope_scaling": {
                "rope_type": "default",
                "mrope_section": [7, 3, 2],
                "mrope_interleaved": True,
            }
        },
        deepstack_visual_indexes=[0, 2],
    ),
    "qwen3_vl_shrunk": _qwen3_vl(
        {"min_pixels": 100, "max_pixels": 9000},
        {"rope_parameters": {"rope_type": "yarn", "factor": 2.0, "mrope_section": [4, 4, 4]}},
        deepstack_visual_indexes=[1],
        spatial_merge_size=3,
        temporal_patch_size=1,
    ),
}
