"""Writes a Hugging Face folder's decoder as a GGUF file for llama.cpp, without a tokenizer."""

import ctypes
import json
import logging
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)

Floats = NDArray[np.float32]
Config = dict[str, Any]

ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "granite": gguf.MODEL_ARCH.GRANITE,
    "granitemoehybrid": gguf.MODEL_ARCH.GRANITE,
}


def _read_config(folder: Path) -> Config:
    config: Config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    config = config.get("text_config", config)
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    if (
        config["model_type"] not in ARCHITECTURES
        or config.get("num_local_experts")
        or any("mamba" in kind or "linear" in kind for kind in config.get("layer_types", []))
        or config.get("position_embedding_type", "rope") != "rope"
        or rope.get("rope_type", rope.get("type", "default")) != "default"
    ):
        raise ValueError(f"{folder}: not a dense all-attention decoder with plain RoPE")
    heads = config["num_attention_heads"]
    defaults = {
        "num_key_value_heads": heads,
        "head_dim": config["hidden_size"] // heads,
        "shared_intermediate_size": config["intermediate_size"],
    }
    return {**defaults, **config, **rope}


def _describe(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["shared_intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(config["head_dim"])
    writer.add_value_length(config["head_dim"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    if config["model_type"] != "llama":
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def _as_llama(name: str, tensor: Floats, head_dim: int) -> Iterator[tuple[str, Floats]]:
    """Yields a tensor, or its halves, under Llama's names and in llama.cpp's row order."""
    if "shared_mlp.input_linear" in name:
        for part, half in zip(("gate", "up"), np.split(tensor, 2), strict=True):
            yield name.replace("shared_mlp.input_linear", f"mlp.{part}_proj"), half
    elif ".q_proj." in name or ".k_proj." in name:
        # llama.cpp's RoPE pairs neighbouring rows; transformers pairs the two halves of a head.
        halves = tensor.reshape(-1, 2, head_dim // 2, *tensor.shape[1:])
        yield name, halves.swapaxes(1, 2).reshape(tensor.shape)
    else:
        yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), tensor


def _tensors(folder: Path, head_dim: int) -> Iterator[tuple[str, Floats]]:
    """The decoder's."""
    for path in sorted(folder.glob("*.safetensors")):
        with safe_open(path, "pt") as file:  # NumPy has no bf16
            for name in file.offset_keys():
                if (own := name.removeprefix("language_model.")).startswith(("model.", "lm_head")):
                    yield from _as_llama(own, file.get_tensor(name).float().numpy(), head_dim)


def write_unquantised(folder: Path, path: Path, matrix_type: str) -> None:
    """`matrix_type` is F32 or BF16."""
    config = _read_config(folder)
    architecture = ARCHITECTURES[config["model_type"]]
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture])
    with closing(writer):
        _describe(writer, config)
        for name, tensor in _tensors(folder, config["head_dim"]):
            stem, suffix = name.rsplit(".", 1)
            kind = gguf.GGMLQuantizationType[matrix_type if tensor.ndim == 2 else "F32"]
            stored = gguf.quantize(tensor, kind)
            writer.add_tensor(f"{names[stem]}.{suffix}", stored, raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()


def quantise(source: Path, path: Path, format_: str) -> None:
    """As llama-quantize does, to Q8_0, Q4_K_M and the like."""
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{format_}")
    if llama_cpp.llama_model_quantize(bytes(source), bytes(path), ctypes.byref(options)) != 0:
        raise RuntimeError(f"llama.cpp could not quantise {source} to {format_}")
