"""The tensors that a config calls for, and seeded values for them, at any size.

The scales make mistakes show. Attention is far from uniform, gains and biases are far from 1 and 0,
and the residual stream is small enough for a norm's epsilon to matter.
"""

import json
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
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
ROUTER_SCORES = 1.0
ACTIVATION_INPUT = 1.5  # reaches the region near 2.7, where the two GELUs differ most


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    scale: float
    is_gain: bool = False
    offset: float = 0.0

    def values(self) -> Floats:
        noise = _noise(zlib.crc32(self.name.encode()), math.prod(self.shape))
        if self.is_gain:
            # Mixed signs keep a tied head from predicting its own input for ever.
            noise = np.copysign(0.5 + 0.6 * np.abs(noise), noise)
        noise *= np.float32(self.scale)
        noise += np.float32(self.offset)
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


def _gain(name: str, width: int, config: Config, scale: float = 1.0) -> Tensor:
    offset = -1.0 if config["model_type"] == "gemma2" else 0.0
    return Tensor(f"{name}.weight", (width,), scale, is_gain=True, offset=offset)


def _embedding_scale(config: Config) -> float:
    if config["model_type"] == "gemma2":
        return STREAM / math.sqrt(config["hidden_size"])
    return STREAM / float(config.get("embedding_multiplier", 1))


def _decoder_attention(name: str, config: Config, branch: float) -> Iterator[Tensor]:
    family = config["model_type"]
    width, heads = config["hidden_size"], config.get("num_attention_heads", 32)
    kv_heads = config.get("num_key_value_heads") or heads
    size = config.get("head_dim") or width // heads
    multiplier = config.get("attention_multiplier", 1 / math.sqrt(size))
    query = math.sqrt(SCORES / multiplier / math.sqrt(size))
    bias = config.get("attention_bias", False)
    qkv_bias = bias or (family.startswith("qwen2") and config.get("qkv_bias", True))
    if family == "phi3":
        yield from _linear(f"{name}.qkv_proj", (heads + 2 * kv_heads) * size, width, query, False)
    else:
        yield from _linear(f"{name}.q_proj", heads * size, width, query, qkv_bias)
        yield from _linear(f"{name}.k_proj", kv_heads * size, width, query, qkv_bias)
        yield from _linear(f"{name}.v_proj", kv_heads * size, width, 1.0, qkv_bias)
    yield from _linear(f"{name}.o_proj", width, heads * size, branch, bias)
    if family.startswith("qwen3"):
        yield from (_gain(f"{name}.{part}_norm", size, config, query) for part in "qk")


def _mamba(name: str, config: Config, branch: float) -> Iterator[Tensor]:
    """Some heads forget within a token or two, and some remember for hundreds."""
    width, heads = config["hidden_size"], config["mamba_n_heads"]
    inner, taps = config.get("mamba_expand", 2) * width, config.get("mamba_d_conv", 4)
    convolved = inner + 2 * config.get("mamba_n_groups", 1) * config.get("mamba_d_state", 256)
    bias = config.get("mamba_proj_bias", False)
    yield from _linear(f"{name}.in_proj", inner + convolved + heads, width, 1.0, bias)
    yield Tensor(f"{name}.conv1d.weight", (convolved, 1, taps), taps**-0.5)
    if config.get("mamba_conv_bias", True):
        yield Tensor(f"{name}.conv1d.bias", (convolved,), 0.3)
    yield Tensor(f"{name}.dt_bias", (heads,), 1.0, offset=-2.5)
    yield Tensor(f"{name}.A_log", (heads,), 2.0)
    yield Tensor(f"{name}.D", (heads,), 1.0, is_gain=True)
    yield _gain(f"{name}.norm", inner, config)
    yield from _linear(f"{name}.out_proj", width, inner, branch, bias)


def _mixer(layer: str, index: int, config: Config, branch: float) -> Iterator[Tensor]:
    kinds = config.get("layer_types") or config.get("layers_block_type")
    is_mamba = not kinds or kinds[index] in ("mamba", "linear_attention")
    if config["model_type"] == "granitemoehybrid" and is_mamba:
        return _mamba(f"{layer}.mamba", config, branch)
    return _decoder_attention(f"{layer}.self_attn", config, branch)


def _gated_mlp(
    name: str, parts: Sequence[str], inner: int, config: Config, branch: float
) -> Iterator[Tensor]:
    """`parts` are the gate, up and down, or only two if the first holds the gate too."""
    width, bias = config["hidden_size"], config.get("mlp_bias", False)
    if len(parts) == 2:
        yield from _linear(f"{name}.{parts[0]}", 2 * inner, width, 1.0, bias)
    else:
        yield from _linear(f"{name}.{parts[0]}", inner, width, ACTIVATION_INPUT, bias)
        yield from _linear(f"{name}.{parts[1]}", inner, width, 1.0, bias)
    yield from _linear(f"{name}.{parts[-1]}", width, inner, branch, bias)


def _granite_experts(layer: str, config: Config, branch: float) -> Iterator[Tensor]:
    width, inner = config["hidden_size"], config["intermediate_size"]
    name = f"{layer}.block_sparse_moe"
    if count := config["num_local_experts"]:
        yield from _linear(f"{name}.router.layer", count, width, ROUTER_SCORES, False)
        yield Tensor(f"{name}.input_linear.weight", (count, 2 * inner, width), width**-0.5)
        yield Tensor(f"{name}.output_linear.weight", (count, width, inner), branch * inner**-0.5)
    if shared := config.get("shared_intermediate_size"):
        parts = "input_linear", "output_linear"
        yield from _gated_mlp(f"{layer}.shared_mlp", parts, shared, config, branch)


def _listed_experts(
    name: str, parts: Sequence[str], count: int, config: Config, branch: float
) -> Iterator[Tensor]:
    width = config["hidden_size"]
    inner = config.get("moe_intermediate_size") or config["intermediate_size"]
    yield from _linear(f"{name}.gate", count, width, ROUTER_SCORES, False)
    for expert in range(count):
        yield from _gated_mlp(f"{name}.experts.{expert}", parts, inner, config, branch)
    if shared := config.get("shared_expert_intermediate_size"):
        yield from _gated_mlp(f"{name}.shared_expert", parts, shared, config, branch)
        yield from _linear(f"{name}.shared_expert_gate", 1, width, 1.0, False)


def _decoder_mlp(layer: str, index: int, config: Config, branch: float) -> Iterator[Tensor]:
    family = config["model_type"]
    parts = ["gate_up_proj"] if family == "phi3" else ["gate_proj", "up_proj"]
    parts.append("down_proj")
    count = config.get("num_local_experts") or config.get("num_experts", 0)
    dense = (index + 1) % config.get("decoder_sparse_step", 1) != 0
    if family.startswith("granitemoe"):
        return _granite_experts(layer, config, branch)
    if family == "mixtral":
        name = f"{layer}.block_sparse_moe"
        return _listed_experts(name, ["w1", "w3", "w2"], count, config, branch)
    if count and not dense and index not in config.get("mlp_only_layers", []):
        return _listed_experts(f"{layer}.mlp", parts, count, config, branch)
    return _gated_mlp(f"{layer}.mlp", parts, config["intermediate_size"], config, branch)


def _decoder(body: str, head: str, config: Config) -> Iterator[Tensor]:
    width, embedding = config["hidden_size"], _embedding_scale(config)
    branch = STREAM / config.get("residual_multiplier", 1)
    is_gemma = config["model_type"] == "gemma2"
    yield Tensor(f"{body}.embed_tokens.weight", (config["vocab_size"], width), embedding)
    for index in range(config["num_hidden_layers"]):
        layer = f"{body}.layers.{index}"
        yield _gain(f"{layer}.input_layernorm", width, config)
        yield from _mixer(layer, index, config, branch)
        yield _gain(f"{layer}.post_attention_layernorm", width, config, branch if is_gemma else 1)
        yield from _decoder_mlp(layer, index, config, branch)
        if is_gemma:
            yield _gain(f"{layer}.pre_feedforward_layernorm", width, config)
            yield _gain(f"{layer}.post_feedforward_layernorm", width, config, branch)
    gain = LOGITS * config.get("logits_scaling", 1) / embedding / math.sqrt(width)
    yield _gain(f"{body}.norm", width, config, gain)
    if not config.get("tie_word_embeddings", is_gemma):
        yield Tensor(f"{head}.weight", (config["vocab_size"], width), embedding)


def _gpt2(config: Config) -> Iterator[Tensor]:
    width = config["n_embd"]
    inner = config.get("n_inner") or 4 * width
    yield Tensor("wte.weight", (config["vocab_size"], width), STREAM)
    yield Tensor("wpe.weight", (config["n_positions"], width), STREAM)
    for index in range(config["n_layer"]):
        yield from _layer_norm(f"h.{index}.ln_1", width)
        yield from _layer_norm(f"h.{index}.ln_2", width)
        for name, inputs, outputs, scale in (
            ("attn.c_attn", width, 3 * width, 1.0),
            ("attn.c_proj", width, width, STREAM),
            ("mlp.c_fc", width, inner, ACTIVATION_INPUT),
            ("mlp.c_proj", inner, width, STREAM),
        ):
            yield Tensor(f"h.{index}.{name}.weight", (inputs, outputs), scale / math.sqrt(inputs))
            yield Tensor(f"h.{index}.{name}.bias", (outputs,), scale / 3)
    yield from _layer_norm("ln_f", width)


def _tower_mlp(name: str, config: Config) -> Iterator[Tensor]:
    width, inner = config["hidden_size"], config["intermediate_size"]
    yield from _linear(f"{name}.fc1", inner, width, ACTIVATION_INPUT, True)
    yield from _linear(f"{name}.fc2", width, inner, STREAM, True)


def _tower(name: str, config: Config) -> Iterator[Tensor]:
    width, patch = config["hidden_size"], config["patch_size"]
    is_clip = config["model_type"] == "clip_vision_model"
    positions = (config["image_size"] // patch) ** 2 + is_clip
    embeddings = f"{name}.embeddings"
    yield Tensor(f"{embeddings}.patch_embedding.weight", (width, 3, patch, patch), STREAM / patch)
    if is_clip:
        yield Tensor(f"{embeddings}.class_embedding", (width,), STREAM)
        yield Tensor(f"{name}.pre_layrnorm.weight", (width,), STREAM, is_gain=True)
        yield Tensor(f"{name}.pre_layrnorm.bias", (width,), STREAM / 3)
    else:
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


def _llava(config: Config) -> Iterator[Tensor]:
    text, vision = config["text_config"], config["vision_config"]
    width, row = text["hidden_size"], _embedding_scale(text)
    features = vision["hidden_size"] * np.size(config["vision_feature_layer"])
    feature_scale = STREAM * math.sqrt(1 + vision["num_hidden_layers"])
    name = "multi_modal_projector"
    yield from _tower("vision_tower.vision_model", vision)
    if vision["model_type"] == "siglip_vision_model":
        yield from _pooling_head("vision_tower.vision_model.head", vision)
    yield from _linear(f"{name}.linear_1", width, features, ACTIVATION_INPUT, True, feature_scale)
    yield from _linear(f"{name}.linear_2", width, width, row, True)
    if config["model_type"] == "llava_next":
        yield Tensor("image_newline", (width,), row)
    yield from _decoder("language_model.model", "language_model.lm_head", text)


def _idefics3(config: Config) -> Iterator[Tensor]:
    text, vision = config["text_config"], config["vision_config"]
    features = vision["hidden_size"] * config["scale_factor"] ** 2
    name = "model.connector.modality_projection.proj"
    yield from _tower("model.vision_model", vision)
    yield from _linear(name, text["hidden_size"], features, _embedding_scale(text), False)
    yield from _decoder("model.text_model", "lm_head", text)


def _qwen3_vl(config: Config) -> Iterator[Tensor]:
    text, vision, name = config["text_config"], config["vision_config"], "model.visual"
    width, patch, inner = vision["hidden_size"], vision["patch_size"], vision["intermediate_size"]
    kernel = width, 3, vision["temporal_patch_size"], patch, patch
    yield Tensor(f"{name}.patch_embed.proj.weight", kernel, STREAM / patch)
    yield Tensor(f"{name}.patch_embed.proj.bias", (width,), STREAM / 3)
    yield Tensor(f"{name}.pos_embed.weight", (vision["num_position_embeddings"], width), STREAM)
    for index in range(vision["depth"]):
        layer = f"{name}.blocks.{index}"
        yield from _layer_norm(f"{layer}.norm1", width)
        yield from _linear(f"{layer}.attn.qkv", 3 * width, width, math.sqrt(SCORES), True)
        yield from _linear(f"{layer}.attn.proj", width, width, STREAM, True)
        yield from _layer_norm(f"{layer}.norm2", width)
        yield from _linear(f"{layer}.mlp.linear_fc1", inner, width, ACTIVATION_INPUT, True)
        yield from _linear(f"{layer}.mlp.linear_fc2", width, inner, STREAM, True)
    merged = width * vision["spatial_merge_size"] ** 2
    streams = range(len(vision["deepstack_visual_indexes"]))
    for merger in "merger", *(f"deepstack_merger_list.{index}" for index in streams):
        yield from _layer_norm(f"{name}.{merger}.norm", width if merger == "merger" else merged)
        yield from _linear(f"{name}.{merger}.linear_fc1", merged, merged, ACTIVATION_INPUT, True)
        yield from _linear(f"{name}.{merger}.linear_fc2", text["hidden_size"], merged, STREAM, True)
    yield from _decoder("model.language_model", "lm_head", text)


def list_tensors(config: Config) -> list[Tensor]:
    """Every tensor of a checkpoint, under its published name."""
    if config["model_type"] in ("llava", "llava_next"):
        return list(_llava(config))
    if config["model_type"] == "qwen3_vl":
        return list(_qwen3_vl(config))
    if config["model_type"] == "idefics3":
        return list(_idefics3(config))
    if config["model_type"] == "gpt2":
        return list(_gpt2(config))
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
