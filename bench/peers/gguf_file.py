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
import torch
from gguf import GGMLQuantizationType as Kind
from llama_cpp._ggml import libggml
from numpy.typing import NDArray
from safetensors import safe_open

logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)

Config = dict[str, Any]

ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "granite": gguf.MODEL_ARCH.GRANITE,
    "granitemoehybrid": gguf.MODEL_ARCH.GRANITE,
}


DECODER = "model.embed_tokens.", "model.layers.", "model.norm.", "lm_head."
# Matrices that llama-quantize leaves in f32.
UNQUANTISED = ".router.", ".conv1d.", ".mamba.norm.", ".A_log", ".mamba.D"


def _read_config(folder: Path) -> Config:
    config: Config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    config = config.get("text_config", config)
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    is_mamba = ["mamba" in kind or "linear" in kind for kind in config.get("layer_types", [])]
    has_rope = config.get("position_embedding_type", "rope") == "rope"
    if (
        config["model_type"] not in ARCHITECTURES
        or (config.get("num_local_experts") and not any(is_mamba))
        or has_rope == any(is_mamba)
        or rope.get("rope_type", rope.get("type", "default")) != "default"
    ):
        raise ValueError(f"{folder}: neither dense with plain RoPE, nor hybrid with no positions")
    heads = config["num_attention_heads"]
    defaults = {
        "num_key_value_heads": heads,
        "num_local_experts": 0,
        "head_dim": config["hidden_size"] // heads,
        "shared_intermediate_size": config["intermediate_size"],
    }
    return {**defaults, **config, **rope, "is_mamba": is_mamba}


def _describe_hybrid(writer: gguf.GGUFWriter, config: Config) -> None:
    heads = config["num_key_value_heads"]
    writer.add_head_count_kv([0 if is_mamba else heads for is_mamba in config["is_mamba"]])
    writer.add_rope_scaling_finetuned(False)  # llama.cpp's switch for RoPE
    writer.add_ssm_conv_kernel(config["mamba_d_conv"])
    writer.add_ssm_state_size(config["mamba_d_state"])
    writer.add_ssm_group_count(config["mamba_n_groups"])
    writer.add_ssm_inner_size(config["mamba_n_heads"] * config["mamba_d_head"])
    writer.add_ssm_time_step_rank(config["mamba_n_heads"])


def _describe(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    if config["num_local_experts"]:
        writer.add_expert_count(config["num_local_experts"])
        writer.add_expert_used_count(config["num_experts_per_tok"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_expert_shared_feed_forward_length(config["shared_intermediate_size"])
    else:
        writer.add_feed_forward_length(config["shared_intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    if any(config["is_mamba"]):
        _describe_hybrid(writer, config)
    else:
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


def _as_mamba(name: str, tensor: torch.Tensor, groups: int) -> tuple[str, torch.Tensor]:
    if name.endswith("A_log"):
        return name, -tensor.float().exp()[:, None]
    if name.endswith(".D"):
        return name, tensor[:, None]
    if name.endswith("conv1d.weight"):
        return name, tensor[:, 0]
    if name.endswith(".norm.weight"):
        return name, tensor.reshape(groups, -1)
    return name.replace("dt_bias", "dt_proj.bias"), tensor


def _as_llama(
    name: str, tensor: torch.Tensor, config: Config
) -> Iterator[tuple[str, torch.Tensor]]:
    """Yields a tensor, or its halves, under names that gguf knows and in llama.cpp's layout."""
    shared = "mlp.shared_expert" if config["num_local_experts"] else "mlp"
    name = name.replace("shared_mlp", shared).replace("output_linear", "down_proj")
    if ".router." not in name:
        name = name.replace("block_sparse_moe", "mlp.experts")
    if "input_linear" in name:
        for part, half in zip(("gate", "up"), tensor.chunk(2, dim=-2), strict=True):
            yield name.replace("input_linear", f"{part}_proj"), half
    elif ".q_proj." in name or ".k_proj." in name:
        # llama.cpp's RoPE pairs neighbouring rows; transformers pairs the two halves of a head.
        halves = tensor.reshape(-1, 2, config["head_dim"] // 2, *tensor.shape[1:])
        yield name, halves.swapaxes(1, 2).reshape(tensor.shape)
    elif ".mamba." in name:
        yield _as_mamba(name, tensor, config["mamba_n_groups"])
    else:
        yield name, tensor


def _tensors(folder: Path, config: Config) -> Iterator[tuple[str, torch.Tensor]]:
    """The decoder's, mostly as views of the files."""
    for path in sorted(folder.glob("*.safetensors")):
        with safe_open(path, "pt") as file:  # NumPy has no bf16
            for name in file.offset_keys():
                if (own := name.replace("language_model.", "")).startswith(DECODER):
                    yield from _as_llama(own, file.get_tensor(name), config)


def _encode(tensor: torch.Tensor, kind: Kind) -> NDArray[np.uint8]:
    """By ggml's own code, which is far quicker than gguf's, a few rows at a time."""
    rows = tensor.reshape(-1, tensor.shape[-1])
    stored = np.empty(gguf.quant_shape_to_byte_shape(rows.shape, kind), np.uint8)
    for start in range(0, len(rows), 128):
        values = rows[start : start + 128].float().contiguous()
        pointers = map(ctypes.c_void_p, (values.data_ptr(), stored[start:].ctypes.data))
        libggml.ggml_quantize_chunk(kind, *pointers, *map(ctypes.c_int64, (0, *values.shape)), None)
    return stored


def write(folder: Path, path: Path, matrix_type: str) -> None:
    """`matrix_type` is one that llama.cpp gives every matrix alike: F32, BF16 or Q8_0."""
    config = _read_config(folder)
    architecture = ARCHITECTURES[config["model_type"]]
    if any(config["is_mamba"]):
        architecture = gguf.MODEL_ARCH.GRANITE_HYBRID
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture])
    with closing(writer):
        _describe(writer, config)
        planned = []
        for name, tensor in _tensors(folder, config):
            is_matrix = tensor.ndim > 1 and not any(part in name for part in UNQUANTISED)
            kind = Kind[matrix_type] if is_matrix else Kind.F32
            shape = gguf.quant_shape_to_byte_shape(tensor.shape, kind)
            own = names.get_name(name, (".weight", ".bias")) or name
            writer.add_tensor_info(own, shape, np.dtype(np.uint8), int(np.prod(shape)), kind)
            planned.append((tensor, kind))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor, kind in planned:
            writer.write_tensor_data(_encode(tensor, kind))


def quantise(source: Path, path: Path, format_: str) -> None:
    """As llama-quantize does, to Q8_0, Q4_K_M and the like."""
    options = llama_cpp.llama_model_quantize_default_params()
    options.allow_requantize = True
    options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{format_}")
    if llama_cpp.llama_model_quantize(bytes(source), bytes(path), ctypes.byref(options)) != 0:
        raise RuntimeError(f"llama.cpp could not quantise {source} to {format_}")
