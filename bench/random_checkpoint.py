"""Writes a full-size bf16 checkpoint of seeded random weights.

It serves for timing and for f32 parity, and says nothing about quality.
"""

import argparse
import json
import math
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from reference.checkpoints import CHECKPOINTS
from reference.weights import Floats, list_tensors, write_tensors

SHARD_PARAMETERS = 500_000_000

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


SHAPES = {"micro": micro, "page": page}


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
    tensors = list_tensors(json.loads((draft / "config.json").read_text(encoding="utf-8")))
    parameters = sum(math.prod(tensor.shape) for tensor in tensors)
    values = ((t.name, real[t.name] if real and t.name in real else t.values()) for t in tensors)
    write_tensors(draft, values, len(tensors), "bfloat16", math.ceil(parameters / SHARD_PARAMETERS))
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
