"""The yardstick of the q8 gate: how far llama.cpp's Q8_0 moves a model's predictions."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

Floats = NDArray[np.float32]
Config = dict[str, Any]

ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "granite": gguf.MODEL_ARCH.GRANITE,
    "granitemoehybrid": gguf.MODEL_ARCH.GRANITE,
}


def _read_config(folder: Path) -> Config:
    config: Config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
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
    return defaults | config | rope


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
    for path in sorted(folder.glob("*.safetensors")):
        with safe_open(path, "pt") as file:  # NumPy has no bf16
            for name in file.offset_keys():
                yield from _as_llama(name, file.get_tensor(name).float().numpy(), head_dim)


def write_gguf(folder: Path, path: Path, matrix_type: gguf.GGMLQuantizationType) -> None:
    """Stores every matrix, the embeddings too, as `matrix_type`, as llama-quantize does."""
    config = _read_config(folder)
    architecture = ARCHITECTURES[config["model_type"]]
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    with closing(gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture])) as writer:
        _describe(writer, config)
        for name, tensor in _tensors(folder, config["head_dim"]):
            stem, suffix = name.rsplit(".", 1)
            kind = matrix_type if tensor.ndim == 2 else gguf.GGMLQuantizationType.F32
            stored = gguf.quantize(tensor, kind)
            writer.add_tensor(f"{names[stem]}.{suffix}", stored, raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()


def load(path: Path, context: int) -> llama_cpp.Llama:
    """Keeps the KV cache in f32, so that the matrices are the only source of rounding."""
    threads = len(os.sched_getaffinity(0))
    return llama_cpp.Llama(
        str(path),
        n_ctx=context,
        n_threads=threads,
        n_threads_batch=threads,
        type_k=llama_cpp.GGML_TYPE_F32,
        type_v=llama_cpp.GGML_TYPE_F32,
        logits_all=True,
        verbose=False,
    )


def logits(model: llama_cpp.Llama, tokens: list[int]) -> Floats:
    """[tokens, vocabulary], valid until the model's next use."""
    model.reset()
    model.eval(tokens)
    return np.asarray(model.scores[: len(tokens)], dtype=np.float32)


def _kl(exact: Floats, rounded: Floats) -> float:
    p, q = (row.astype(np.float64) - row.max() for row in (exact, rounded))
    p, q = (row - np.log(np.exp(row).sum()) for row in (p, q))
    return float((np.exp(p) * (p - q)).sum())


def q8_0_mean_kl(folder: Path, token_lists: list[list[int]]) -> float:
    """Mean KL from llama.cpp's f32 run to its Q8_0 run, over every position of every list."""
    context = max(map(len, token_lists))
    kl: list[float] = []
    with tempfile.TemporaryDirectory() as scratch:
        f32_path, q8_path = Path(scratch, "f32.gguf"), Path(scratch, "q8_0.gguf")
        write_gguf(folder, f32_path, gguf.GGMLQuantizationType.F32)
        write_gguf(folder, q8_path, gguf.GGMLQuantizationType.Q8_0)
        with closing(load(f32_path, context)) as f32, closing(load(q8_path, context)) as q8:
            for tokens in token_lists:
                kl += map(_kl, logits(f32, tokens), logits(q8, tokens))
    return float(np.mean(kl))
