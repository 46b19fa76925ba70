"""Writes a full-size bf16 checkpoint of seeded random weights, from a folder that has no weights.

It serves for timing and for f32 parity, and says nothing about quality.
"""

import argparse
import json
import math
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from reference.weights import list_tensors, write_tensors

SHARD_PARAMETERS = 500_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", type=Path, help="a folder with config.json and the tokenizer")
    parser.add_argument("out", type=Path, help="a folder to create")
    arguments = parser.parse_args()
    if arguments.out.exists():
        parser.error(f"{arguments.out} already exists")

    tensors = list_tensors(json.loads((arguments.shape / "config.json").read_text()))
    parameters = sum(math.prod(tensor.shape) for tensor in tensors)
    arguments.out.mkdir(parents=True)
    for path in arguments.shape.iterdir():
        if path.is_file() and ".safetensors" not in path.name:
            shutil.copyfile(path, arguments.out / path.name)
    values = ((tensor.name, tensor.values()) for tensor in tensors)
    shards = math.ceil(parameters / SHARD_PARAMETERS)
    write_tensors(arguments.out, values, len(tensors), "bfloat16", shards)
    print(f"{arguments.out}: {parameters:,} parameters in {shards} shards")


if __name__ == "__main__":
    main()
