"""The tensors that a config calls for, and seeded values for them, at any size.

The scales make mistakes show. Attention is far from uniform, gains and biases are far from 1 and 0,
and the residual stream is small enough for a norm's epsilon to matter.
"""

import json
import math
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from numpy.typing import NDArray

Config = dict[str, Any]
Floats = NDArray[np.float32]

# Standard deviations of what the tensors produce.
STREAM = 0.05  # the residual stream as it starts, and each branch that adds to it
SCORES = 2.0  # attention scores
LOGITS = 2.0
ACTIVATION_INPUT = 1.5  # reaches the region near 2.7, where the two GELUs differ most


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    scale: float
    is_gain: bool = False

    def values(self) -> Floats:
        noise = _noise(zlib.crc32(self.name.encode()), math.prod(self.shape))
        if self.is_gain:
            # Mixed signs keep a tied head from predicting its own input for ever.
            noise = np.copysign(0.5 + 0.6 * np.abs(noise), noise)
        noise *= np.float32(self.scale)
        return noise.reshape(self.shape)


def _noise(seed: int, count: int) -> Floats:
    """Bell-shaped with variance 1. NumPy keeps only its raw bits the same in every version."""
    bits = np.random.PCG64(seed)
    noise = np.empty(count, np.float32)
    for start in range(0, count, 1 << 16):
        block = noise[start : start + (1 << 16)]
        parts = bits.random_raw(block.size).view(np.int16).reshape(4, -1)
        # The sums' mean is -2, and the extra half keeps every value from being zero.
        block[:] = (parts.sum(axis=0, dtype=np.int32) + 2.5) * (math.sqrt(3) / 65536)
    return noise


def _linear(
    name: str, outputs: int, inputs: int, scale: float, bias: bool, input_scale: float = 1.0
) -> Iterator[Tensor]:
    yield Tensor(f"{name}.weight", (outputs, inputs), scale / input_scale / math.sqrt(inputs))
    if bias:
        yield Tensor(f"{name}.bias", (outputs,), scale / 3)


def _layer_norm(name: str, width: int) -> Iterator[Tensor]:
    yield Tensor(f"{name}.weight", (width,), 1.0, is_gain=True)
    yield Tensor(f"{name}.bias", (width,), 0.3)


def _embedding_scale(config: Config) -> float:
    return STREAM / float(config.get("embedding_multiplier", 1))


def _decoder_attention(name: str, config: Config, branch: float) -> Iterator[Tensor]:
    width, heads = config["hidden_size"], config.get("num_attention_heads", 32)
    kv_heads = config.get("num_key_value_heads", heads)
    size = config.get("head_dim", width // heads)
    multiplier = config.get("attention_multiplier", 1 / math.sqrt(size))
    query = math.sqrt(SCORES / multiplier / math.sqrt(size))
    bias = config.get("attention_bias", False)
    yield from _linear(f"{name}.q_proj", heads * size, width, query, bias)
    yield from _linear(f"{name}.k_proj", kv_heads * size, width, query, bias)
    yield from _linear(f"{name}.v_proj", kv_heads * size, width, 1.0, bias)
    yield from _linear(f"{name}.o_proj", width, heads * size, branch, bias)


def _decoder_mlp(layer: str, config: Config, branch: float) -> Iterator[Tensor]:
    width = config["hidden_size"]
    if config["model_type"] == "granitemoehybrid":
        inner, name = config["shared_intermediate_size"], f"{layer}.shared_mlp"
        yield from _linear(f"{name}.input_linear", 2 * inner, width, 1.0, False)
        yield from _linear(f"{name}.output_linear", width, inner, branch, False)
    else:
        inner, bias = config["intermediate_size"], config.get("mlp_bias", False)
        yield from _linear(f"{layer}.mlp.gate_proj", inner, width, ACTIVATION_INPUT, bias)
        yield from _linear(f"{layer}.mlp.up_proj", inner, width, 1.0, bias)
        yield from _linear(f"{layer}.mlp.down_proj", width, inner, branch, bias)


def _decoder(body: str, head: str, config: Config) -> Iterator[Tensor]:
    width, embedding = config["hidden_size"], _embedding_scale(config)
    branch = STREAM / config.get("residual_multiplier", 1)
    yield Tensor(f"{body}.embed_tokens.weight", (config["vocab_size"], width), embedding)
    for index in range(config["num_hidden_layers"]):
        layer = f"{body}.layers.{index}"
        yield Tensor(f"{layer}.input_layernorm.weight", (width,), 1.0, is_gain=True)
        yield from _decoder_attention(f"{layer}.self_attn", config, branch)
        yield Tensor(f"{layer}.post_attention_layernorm.weight", (width,), 1.0, is_gain=True)
        yield from _decoder_mlp(layer, config, branch)
    gain = LOGITS * config.get("logits_scaling", 1) / embedding / math.sqrt(width)
    yield Tensor(f"{body}.norm.weight", (width,), gain, is_gain=True)
    if not config.get("tie_word_embeddings", False):
        yield Tensor(f"{head}.weight", (config["vocab_size"], width), embedding)


def _tower_mlp(name: str, config: Config) -> Iterator[Tensor]:
    width, inner = config["hidden_size"], config["intermediate_size"]
    yield from _linear(f"{name}.fc1", inner, width, ACTIVATION_INPUT, True)
    yield from _linear(f"{name}.fc2", width, inner, STREAM, True)


def _tower(name: str, config: Config) -> Iterator[Tensor]:
    width, patch = config["hidden_size"], config["patch_size"]
    positions = (config["image_size"] // patch) ** 2
    embeddings = f"{name}.embeddings"
    yield Tensor(f"{embeddings}.patch_embedding.weight", (width, 3, patch, patch), STREAM / patch)
    yield Tensor(f"{embeddings}.patch_embedding.bias", (width,), STREAM / 3)
    yield Tensor(f"{embeddings}.position_embedding.weight", (positions, width), STREAM)
    for index in range(config["num_hidden_layers"]):
        layer = f"{name}.encoder.layers.{index}"
        yield from _layer_norm(f"{layer}.layer_norm1", width)
        for part, scale in ("q", SCORES), ("k", 1.0), ("v", 1.0), ("out", STREAM):
            yield from _linear(f"{layer}.self_attn.{part}_proj", width, width, scale, True)
        yield from _layer_norm(f"{layer}.layer_norm2", width)
        yield from _tower_mlp(f"{layer}.mlp", config)
    yield from _layer_norm(f"{name}.post_layernorm", width)


def _pooling_head(name: str, config: Config) -> Iterator[Tensor]:
    """Published with SigLIP, and never used by llava_next."""
    width = config["hidden_size"]
    yield Tensor(f"{name}.probe", (1, 1, width), 1.0)
    yield Tensor(f"{name}.attention.in_proj_weight", (3 * width, width), 1 / math.sqrt(width))
    yield Tensor(f"{name}.attention.in_proj_bias", (3 * width,), 0.3)
    yield from _linear(f"{name}.attention.out_proj", width, width, 1.0, True)
    yield from _layer_norm(f"{name}.layernorm", width)
    yield from _tower_mlp(f"{name}.mlp", config)


def _llava_next(config: Config) -> Iterator[Tensor]:
    text, vision = config["text_config"], config["vision_config"]
    width, row = text["hidden_size"], _embedding_scale(text)
    features = vision["hidden_size"] * np.size(config["vision_feature_layer"])
    feature_scale = STREAM * math.sqrt(1 + vision["num_hidden_layers"])
    name = "multi_modal_projector"
    yield from _tower("vision_tower.vision_model", vision)
    yield from _pooling_head("vision_tower.vision_model.head", vision)
    yield from _linear(f"{name}.linear_1", width, features, ACTIVATION_INPUT, True, feature_scale)
    yield from _linear(f"{name}.linear_2", width, width, row, True)
    yield Tensor("image_newline", (width,), row)
    yield from _decoder("language_model.model", "language_model.lm_head", text)


def _idefics3(config: Config) -> Iterator[Tensor]:
    text, vision = config["text_config"], config["vision_config"]
    features = vision["hidden_size"] * config["scale_factor"] ** 2
    name = "model.connector.modality_projection.proj"
    yield from _tower("model.vision_model", vision)
    yield from _linear(name, text["hidden_size"], features, _embedding_scale(text), False)
    yield from _decoder("model.text_model", "lm_head", text)


def list_tensors(config: Config) -> list[Tensor]:
    """Every tensor of a checkpoint, under its published name."""
    if config["model_type"] == "llava_next":
        return list(_llava_next(config))
    if config["model_type"] == "idefics3":
        return list(_idefics3(config))
    return list(_decoder("model", "lm_head", config))


def encode(values: Floats, dtype: str) -> NDArray[Any]:
    """Rounds to nearest even. NumPy has no bfloat16, so that comes back as its bits."""
    if dtype != "bfloat16":
        return np.ascontiguousarray(values, dtype)
    bits = np.ascontiguousarray(values, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16).astype(np.uint16)


def _write_shard(path: Path, arrays: dict[str, NDArray[Any]], dtype: str) -> None:
    specs = {
        name: safetensors.TensorSpec(
            dtype=dtype, shape=array.shape, data_ptr=array.ctypes.data, data_len=array.nbytes
        )
        for name, array in arrays.items()
    }
    safetensors.serialize_file(specs, path, metadata={"format": "pt"})


def write_tensors(
    folder: Path, tensors: Iterable[tuple[str, Floats]], count: int, dtype: str, shards: int
) -> None:
    """Writes `count` tensors, holding one shard in memory at a time."""
    stream = iter(tensors)
    weight_map, total_size = dict[str, str](), 0
    for shard in range(shards):
        file = f"model-{shard + 1:05}-of-{shards:05}" if shards > 1 else "model"
        share = zip(range(shard, count, shards), stream, strict=False)
        arrays = {name: encode(values, dtype) for _, (name, values) in share}
        _write_shard(folder / f"{file}.safetensors", arrays, dtype)
        weight_map |= dict.fromkeys(arrays, f"{file}.safetensors")
        total_size += sum(array.nbytes for array in arrays.values())
    if shards > 1:
        index = {"metadata": {"total_size": total_size}, "weight_map": weight_map}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2))
