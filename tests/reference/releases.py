"""The shape of each Granite release, as a config with only the keys that decide its size."""

from reference.cases import EXPECTED
from reference.granite4_vision import FULL_SIZE
from reference.weights import Config

PARAMETERS = EXPECTED / "releases.json"


def _dense(
    width: int, layers: int, heads: int, kv_heads: int, mlp: int, vocab: int = 100352
) -> Config:
    return {
        "model_type": "granite",
        "hidden_size": width,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "intermediate_size": mlp,
        "vocab_size": vocab,
        "max_position_embeddings": 131072,
        "tie_word_embeddings": True,
    }


def _experts(count: int, chosen: int, width: int) -> Config:
    return {"num_local_experts": count, "num_experts_per_tok": chosen, "intermediate_size": width}


def _granite_4(dense: Config) -> Config:
    return dense | {
        "model_type": "granitemoehybrid",
        "shared_intermediate_size": dense["intermediate_size"],
        "num_local_experts": 0,
        "layer_types": ["attention"] * dense["num_hidden_layers"],
        "position_embedding_type": "rope",
    }


def _hybrid(dense: Config, heads: int, attending: tuple[int, ...] = (5, 15, 25, 35)) -> Config:
    layers = range(dense["num_hidden_layers"])
    return _granite_4(dense) | {
        "layer_types": ["attention" if layer in attending else "mamba" for layer in layers],
        "position_embedding_type": "nope",
        "mamba_n_heads": heads,
        "mamba_d_state": 128,
    }


MOE, UNTIED = {"model_type": "granitemoe"}, {"tie_word_embeddings": False}
RELEASES = {
    "granite-3.x-2b": _dense(2048, 40, 32, 8, 8192, 49159),
    "granite-3.x-8b": _dense(4096, 40, 32, 8, 12800, 49159),
    "granite-3.x-1b-a400m": _dense(1024, 24, 16, 8, 512, 49155) | MOE | _experts(32, 8, 512),
    "granite-3.x-3b-a800m": _dense(1536, 32, 24, 8, 512, 49155) | MOE | _experts(40, 8, 512),
    "granite-4.0-350m": _granite_4(_dense(1024, 28, 16, 4, 2048)),
    "granite-4.0-1b": _granite_4(_dense(2048, 40, 16, 4, 4096)),
    "granite-4.0-micro": _granite_4(_dense(2560, 40, 40, 8, 8192)),
    "granite-4.0-h-350m": _hybrid(_dense(768, 32, 12, 4, 2048), 48, (10, 13, 17, 27)),
    "granite-4.0-h-1b": _hybrid(_dense(1536, 40, 12, 4, 4096), 48),
    "granite-4.0-h-micro": _hybrid(_dense(2048, 40, 32, 8, 8192), 64),
    "granite-4.0-h-tiny": _hybrid(_dense(1536, 40, 12, 4, 1024), 48) | _experts(64, 6, 512),
    "granite-4.0-h-small": _hybrid(_dense(4096, 40, 32, 8, 1536), 128) | _experts(72, 10, 768),
    "granite-4.1-3b": _dense(2560, 40, 40, 8, 8192),
    "granite-4.1-8b": _dense(4096, 40, 32, 8, 12800) | UNTIED,
    "granite-4.1-30b": _dense(4096, 64, 32, 8, 32768),
    "granite-4.2-3b": _dense(2560, 40, 40, 8, 8192) | UNTIED,
    "granite-4.2-8b": _dense(4096, 40, 32, 8, 12800) | UNTIED,
    "granite-4.2-30b": _dense(4096, 64, 32, 8, 32768) | UNTIED,
    "granite-vision-3.x-2b": {
        "model_type": "llava_next",
        "image_grid_pinpoints": FULL_SIZE["image_grid_pinpoints"],
        "vision_feature_layer": [-24, -20, -12, -1],
        "vision_feature_select_strategy": "full",
        "tie_word_embeddings": True,
        "text_config": _dense(2048, 40, 32, 8, 8192, 49156),
        "vision_config": FULL_SIZE["vision_config"] | {"patch_size": 14},
    },
    "granite-vision-4.1-4b": FULL_SIZE,
    "granite-docling-258M": {
        "model_type": "idefics3",
        "image_token_id": 100270,
        "scale_factor": 4,
        "tie_word_embeddings": True,
        "text_config": _dense(576, 30, 9, 3, 1536) | {"model_type": "llama"},
        "vision_config": {"hidden_size": 768, "num_attention_heads": 12}
        | {"image_size": 512, "patch_size": 16},
    },
}
