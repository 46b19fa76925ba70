"""Complete Hugging Face folders of tiny, seeded models with awkward shapes.

write_checkpoint("granite", folder)
write_checkpoint("granite", folder, lambda c: c.config.update(hidden_act="mish"))
write_checkpoint("vision", folder, lambda c: c.tensors.pop("image_newline"))
"""

import copy
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from reference.tokenizer import CHAT_TEMPLATE, END, PAD, make_tokenizer
from reference.variants import TEXT_VARIANTS, VISION_VARIANTS
from reference.weights import Config, Floats, encode, list_tensors, write_tensors

TOKENIZER = make_tokenizer()
VOCAB_SIZE = TOKENIZER.get_vocab_size()
IMAGE_TOKEN = TOKENIZER.token_to_id("<image>")
TOKEN_IDS = {
    "bos_token_id": TOKENIZER.token_to_id(END),
    "eos_token_id": TOKENIZER.token_to_id(END),
    "pad_token_id": TOKENIZER.token_to_id(PAD),
}
DECODER = {**TOKEN_IDS, "vocab_size": VOCAB_SIZE, "max_position_embeddings": 4096}
PIXELS = {
    "do_normalize": True,
    "do_pad": True,
    "do_rescale": True,
    "do_resize": True,
    "image_mean": [0.5, 0.5, 0.5],
    "image_std": [0.5, 0.5, 0.5],
    "rescale_factor": 1 / 255,
}


@dataclass
class Checkpoint:
    files: dict[str, Any]  # by file name: a string is written as it is, anything else as JSON
    tensors: dict[str, Floats]
    dtype: str
    shards: int

    @property
    def config(self) -> Config:
        config: Config = self.files["config.json"]
        return config

    def weights_hash(self) -> str:
        digest = hashlib.sha256()
        for values in self.tensors.values():
            digest.update(encode(values, self.dtype).tobytes())
        return digest.hexdigest()

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            text = content if isinstance(content, str) else json.dumps(content, indent=2)
            (folder / name).write_text(text, encoding="utf-8")
        write_tensors(folder, self.tensors.items(), len(self.tensors), self.dtype, self.shards)


def _checkpoint(config: Config, shards: int = 1) -> Checkpoint:
    files = {
        "config.json": config,
        "generation_config.json": dict(TOKEN_IDS),
        "tokenizer.json": json.loads(TOKENIZER.to_str()),
        "tokenizer_config.json": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "bos_token": END,
            "eos_token": END,
            "pad_token": PAD,
        },
        "chat_template.jinja": CHAT_TEMPLATE,
    }
    tensors = {tensor.name: tensor.values() for tensor in list_tensors(config)}
    return Checkpoint(files, tensors, config.get("dtype") or config["torch_dtype"], shards)


def _granite() -> Checkpoint:
    config = DECODER | {
        "architectures": ["GraniteForCausalLM"],
        "model_type": "granite",
        "hidden_size": 280,
        "intermediate_size": 301,
        "num_hidden_layers": 2,
        "num_attention_heads": 28,
        "num_key_value_heads": 4,
        "attention_multiplier": 0.1,
        "embedding_multiplier": 12.0,
        "residual_multiplier": 0.22,
        "logits_scaling": 8.0,
        "rms_norm_eps": 1e-5,
        "rope_scaling": None,
        "rope_theta": 300000.0,
        "tie_word_embeddings": True,
        "torch_dtype": "bfloat16",
    }
    return _checkpoint(config, shards=3)


def _hybrid(positions: str, layer_type: str) -> Checkpoint:
    config = DECODER | {
        "architectures": ["GraniteMoeHybridForCausalLM"],
        "model_type": "granitemoehybrid",
        "hidden_size": 120,
        "intermediate_size": 50,  # the experts' width, and there are none
        "shared_intermediate_size": 270,
        "num_hidden_layers": 3,
        "layer_types": [layer_type] * 3,
        "num_attention_heads": 5,
        "num_key_value_heads": 1,
        "num_local_experts": 0,
        "num_experts_per_tok": 0,
        "mamba_n_heads": 8,
        "mamba_d_head": 30,
        "attention_multiplier": 0.04,
        "embedding_multiplier": 6,
        "residual_multiplier": 0.263,
        "logits_scaling": 4,
        "position_embedding_type": positions,
        "rope_parameters": {"rope_type": "default", "rope_theta": 10000000},
        "time_step_limit": [0.0, {"__float__": "Infinity"}],
        "tie_word_embeddings": True,
        "dtype": "float16",
    }
    return _checkpoint(config)


def _llama() -> Checkpoint:
    config = DECODER | {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "vocab_size": VOCAB_SIZE + 6,  # padded past the tokenizer's last id
        "hidden_size": 100,
        "intermediate_size": 531,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 72,
        "attention_bias": True,
        "mlp_bias": True,
        "torch_dtype": "float32",
    }
    checkpoint = _checkpoint(config)
    template = checkpoint.files.pop("chat_template.jinja")
    checkpoint.files["tokenizer_config.json"]["chat_template"] = template
    return checkpoint


def _pinpoints(tile: int) -> list[list[int]]:
    grids = (1, 1), (1, 2), (1, 3), (2, 1), (2, 2), (2, 3), (3, 1), (3, 2)
    return [[rows * tile, columns * tile] for rows, columns in grids]


def _vision() -> Checkpoint:
    tile, patch = 132, 14
    config = {
        "architectures": ["LlavaNextForConditionalGeneration"],
        "model_type": "llava_next",
        "image_grid_pinpoints": _pinpoints(tile),
        "image_seq_length": 576,
        "image_token_index": IMAGE_TOKEN,
        "vision_feature_layer": [-4, -3, -1],
        "vision_feature_select_strategy": "full",
        "tie_word_embeddings": True,
        "torch_dtype": "bfloat16",
        "text_config": {
            **DECODER,
            "model_type": "granite",
            "hidden_size": 320,
            "intermediate_size": 139,
            "num_hidden_layers": 2,
            "num_attention_heads": 5,
            "num_key_value_heads": 1,
            "attention_multiplier": 1 / 64,
            "embedding_multiplier": 12.0,
            "residual_multiplier": 0.22,
            "logits_scaling": 8.0,
            "rms_norm_eps": 1e-5,
            "rope_theta": 300000,
            "tie_word_embeddings": True,
        },
        "vision_config": {
            "model_type": "siglip_vision_model",
            "hidden_size": 144,
            "intermediate_size": 268,
            "num_hidden_layers": 4,
            "num_attention_heads": 2,
            "image_size": tile,
            "patch_size": patch,
        },
    }
    checkpoint = _checkpoint(config, shards=2)
    files = checkpoint.files
    files["chat_template.json"] = {"chat_template": files.pop("chat_template.jinja")}
    files["preprocessor_config.json"] = PIXELS | {
        "image_processor_type": "LlavaNextImageProcessor",
        "image_grid_pinpoints": _pinpoints(tile),
        "size": {"height": tile, "width": tile},
        "crop_size": {"height": tile, "width": tile},
        "do_center_crop": True,
        "do_convert_rgb": None,
        "resample": 3,
    }
    files["processor_config.json"] = {
        "processor_class": "LlavaNextProcessor",
        "image_token": "<image>",
        "num_additional_image_tokens": 0,
        "patch_size": patch,
        "vision_feature_select_strategy": "full",
    }
    return checkpoint


def _renamed_vision(tower: str) -> Checkpoint:
    """The weights of "vision", under the names that later transformers versions give them."""
    checkpoint = _vision()
    checkpoint.tensors = {
        "model."
        + name.replace("language_model.model", "language_model").replace(
            "vision_tower.vision_model", tower
        ): values
        for name, values in checkpoint.tensors.items()
    }
    return checkpoint


def _idefics3() -> Checkpoint:
    tile = 64
    config = {
        **TOKEN_IDS,
        "architectures": ["Idefics3ForConditionalGeneration"],
        "model_type": "idefics3",
        "image_token_id": IMAGE_TOKEN,
        "scale_factor": 2,
        "tie_word_embeddings": True,
        "dtype": "bfloat16",
        "text_config": {
            **DECODER,
            "model_type": "llama",
            "hidden_size": 90,
            "intermediate_size": 150,
            "num_hidden_layers": 2,
            "num_attention_heads": 9,
            "num_key_value_heads": 3,
            "rms_norm_eps": 1e-5,
            "rope_theta": 100000.0,
            "tie_word_embeddings": True,
        },
        "vision_config": {
            "model_type": "idefics3_vision",
            "hidden_size": 72,
            "intermediate_size": 110,
            "num_hidden_layers": 2,
            "num_attention_heads": 3,
            "image_size": tile,
            "patch_size": 8,
        },
    }
    checkpoint = _checkpoint(config)
    checkpoint.files["preprocessor_config.json"] = PIXELS | {
        "image_processor_type": "Idefics3ImageProcessor",
        "size": {"longest_edge": 4 * tile},
        "max_image_size": {"longest_edge": tile},
        "do_convert_rgb": True,
        "do_image_splitting": True,
        "resample": 1,
    }
    checkpoint.files["processor_config.json"] = {
        "processor_class": "Idefics3Processor",
        "image_seq_len": 16,
    }
    return checkpoint


def _text_variant(config: Config) -> Checkpoint:
    shared = TOKEN_IDS | {"vocab_size": VOCAB_SIZE, "dtype": "bfloat16"}
    return _checkpoint(shared | copy.deepcopy(config))


def _vision_variant(config: Config, files: dict[str, Config]) -> Checkpoint:
    text = TOKEN_IDS | {"vocab_size": VOCAB_SIZE} | config["text_config"]
    shared = {"image_token_id": IMAGE_TOKEN, "dtype": "bfloat16", "text_config": text}
    checkpoint = _checkpoint(copy.deepcopy(config | shared))
    checkpoint.files |= copy.deepcopy(files)
    checkpoint.files["tokenizer_config.json"]["extra_special_tokens"] = {"image_token": "<image>"}
    return checkpoint


VARIANTS = {name: partial(_text_variant, config) for name, config in TEXT_VARIANTS.items()} | {
    name: partial(_vision_variant, *parts) for name, parts in VISION_VARIANTS.items()
}
CHECKPOINTS: dict[str, Callable[[], Checkpoint]] = {
    "granite": _granite,
    "hybrid": lambda: _hybrid("rope", "full_attention"),
    "nope": lambda: _hybrid("nope", "attention"),
    "llama": _llama,
    "vision": _vision,
    "vision_v4_names": lambda: _renamed_vision("vision_tower.vision_model"),
    "vision_v5_names": lambda: _renamed_vision("vision_tower"),
    "idefics3": _idefics3,
}


def write_checkpoint(
    name: str, folder: Path, edit: Callable[[Checkpoint], object] | None = None
) -> Path:
    """Returns `folder`. `edit` may change the config, any other file or the tensors first."""
    checkpoint = (CHECKPOINTS | VARIANTS)[name]()
    if edit:
        edit(checkpoint)
    checkpoint.write(folder)
    return folder
