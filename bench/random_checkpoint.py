"""Writes a full-size bf16 checkpoint of seeded random weights.

It serves for timing and for f32 parity, and says nothing about quality.
"""

import argparse
import copy
import json
import math
import shutil
import sys
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from reference import granite4_vision
from reference.checkpoints import CHECKPOINTS
from reference.weights import Floats, Tensor, encode, list_tensors

BLOCK = 1 << 16
HYBRID_PERIOD = ["mamba"] * 5 + ["attention"] + ["mamba"] * 4

Files = dict[str, Any]

GRANITE = {
    "num_hidden_layers": 40,
    "num_key_value_heads": 8,
    "intermediate_size": 8192,
    "max_position_embeddings": 131072,
    "attention_multiplier": 1 / 64,
    "embedding_multiplier": 12.0,
    "residual_multiplier": 0.22,
}


def micro() -> Files:
    """granite-4.0-micro's dimensions. With no Mamba or experts, it is the class `granite`."""
    files: Files = CHECKPOINTS["granite"]().files
    files["config.json"] |= GRANITE | {
        "hidden_size": 2560,
        "num_attention_heads": 40,
        "vocab_size": 100352,
    }
    return files


def page() -> Files:
    """granite-vision-3.3-2b's dimensions."""
    tile, most_tiles = 384, 10
    sides = range(1, most_tiles + 1)
    grids = [[y * tile, x * tile] for y in sides for x in sides if y * x <= most_tiles]
    size = {"height": tile, "width": tile}
    files: Files = CHECKPOINTS["vision"]().files
    config = files["config.json"]
    config |= {"image_grid_pinpoints": grids, "vision_feature_layer": [-24, -20, -12, -1]}
    config["text_config"] |= GRANITE | {
        "hidden_size": 2048,
        "num_attention_heads": 32,
        "vocab_size": 49156,
    }
    config["vision_config"] |= {
        "hidden_size": 1152,
        "intermediate_size": 4304,
        "num_hidden_layers": 27,
        "num_attention_heads": 16,
        "image_size": tile,
    }
    files["preprocessor_config.json"] |= {
        "image_grid_pinpoints": grids,
        "size": size,
        "crop_size": size,
    }
    return files


def h_micro() -> Files:
    """granite-4.0-h-micro's dimensions."""
    files: Files = CHECKPOINTS["nope"]().files
    files["config.json"] |= GRANITE | {
        "hidden_size": 2048,
        "num_attention_heads": 32,
        "shared_intermediate_size": 8192,
        "vocab_size": 100352,
        "layer_types": HYBRID_PERIOD * 4,
        "mamba_n_heads": 64,
        "mamba_d_head": 64,
        "mamba_d_state": 128,
        "mamba_d_conv": 4,
        "mamba_n_groups": 1,
        "mamba_expand": 2,
        "rms_norm_eps": 1e-5,
        "dtype": "bfloat16",
    }
    return files


def h_tiny() -> Files:
    """granite-4.0-h-tiny's dimensions."""
    files = h_micro()
    files["config.json"] |= {
        "hidden_size": 1536,
        "num_attention_heads": 12,
        "num_key_value_heads": 4,
        "attention_multiplier": 1 / 128,
        "mamba_n_heads": 48,
        "shared_intermediate_size": 1024,
        "intermediate_size": 512,
        "num_local_experts": 64,
        "num_experts_per_tok": 6,
    }
    return files


def vision_4() -> Files:
    """granite-vision-4.1-4b's dimensions."""
    config = copy.deepcopy(granite4_vision.FULL_SIZE)
    files = page()
    files["config.json"] = config | {"image_token_index": files["config.json"]["image_token_index"]}
    files["processor_config.json"] |= {
        "processor_class": "Granite4VisionProcessor",
        "downsample_rate": config["downsample_rate"],
        "patch_size": config["vision_config"]["patch_size"],
    }
    return files


SHAPES = {"micro": micro, "page": page, "h-micro": h_micro, "h-tiny": h_tiny, "vision-4": vision_4}


def tiny_docling() -> Files:
    files: Files = CHECKPOINTS["idefics3"]().files
    return files


def with_depth(files: Files, depth: int) -> Files:
    """Leaves the decoder that many layers, with its kinds of layer in the same ratio."""
    config = files["config.json"]
    text = config.get("text_config", config)
    full, text["num_hidden_layers"] = text["num_hidden_layers"], depth
    if "deepstack_layer_map" in config:  # every stream still enters the decoder
        for stream in config["deepstack_layer_map"]:
            stream[1] = stream[1] * depth // full
        targets = config["spatial_target_layers"]
        targets[:] = [layer * depth // full for layer in targets]
    if "layer_types" in text:
        if depth % len(HYBRID_PERIOD):
            raise SystemExit(f"a hybrid's depth must be a multiple of {len(HYBRID_PERIOD)}")
        text["layer_types"] = HYBRID_PERIOD * (depth // len(HYBRID_PERIOD))
    return files


def _blocks(tensor: Tensor) -> Iterator[NDArray[Any]]:
    """A large tensor's elements are drawn from one block of values, which is many times quicker."""
    count = math.prod(tensor.shape)
    if count <= BLOCK:
        yield encode(tensor.values(), "bfloat16")
        return
    values = encode(replace(tensor, shape=(BLOCK,)).values(), "bfloat16")
    bits = np.random.PCG64(zlib.crc32(tensor.name.encode())).jumped()
    for start in range(0, count, BLOCK):
        yield values.take(bits.random_raw(BLOCK // 4).view(np.uint16)[: count - start])


def _write_weights(path: Path, tensors: list[Tensor], real: Mapping[str, Floats]) -> None:
    """The safetensors package would need all of a file's tensors in memory."""
    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    end = 0
    for tensor in tensors:
        start, end = end, end + 2 * math.prod(tensor.shape)
        header[tensor.name] = {"dtype": "BF16", "shape": tensor.shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for tensor in tensors:
            is_real = tensor.name in real
            for block in [encode(real[tensor.name], "bfloat16")] if is_real else _blocks(tensor):
                file.write(block.data)


def write(shape: Files | Path, out: Path, real: Mapping[str, Floats] | None = None) -> None:
    """`shape` is all but the weights. Tensors that `real` has are taken from there."""
    draft = out.with_suffix(".partial")
    shutil.rmtree(draft, ignore_errors=True)
    if isinstance(shape, dict):
        draft.mkdir(parents=True)
        for name, content in shape.items():
            text = content if isinstance(content, str) else json.dumps(content, indent=2)
            (draft / name).write_text(text, encoding="utf-8")
    else:
        shutil.copytree(shape, draft, ignore=shutil.ignore_patterns("*.safetensors*"))
    config = json.loads((draft / "config.json").read_text(encoding="utf-8"))
    is_vision_4 = config["model_type"] == "granite4_vision"
    tensors = list(granite4_vision.list_tensors(config)) if is_vision_4 else list_tensors(config)
    parameters = sum(math.prod(tensor.shape) for tensor in tensors)
    _write_weights(draft / "model.safetensors", tensors, real or {})
    draft.rename(out)
    print(f"{out}: {parameters:,} parameters", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", help=f"{', '.join(SHAPES)}, or a folder with all but the weights")
    parser.add_argument("out", type=Path, help="a folder to create")
    arguments = parser.parse_args()
    if arguments.out.exists():
        parser.error(f"{arguments.out} already exists")
    shape = arguments.shape
    write(SHAPES[shape]() if shape in SHAPES else Path(shape), arguments.out)


if __name__ == "__main__":
    main()
