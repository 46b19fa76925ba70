"""The page gate's row cosines on a real SigLIP so400m, the tower that Granite Vision starts from.

The projector and the small decoder around it are random. It stands in where Granite Vision's own
weights cannot be had.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import parity
import random_checkpoint
from huggingface_hub import hf_hub_download
from pages import write_pages
from PIL import Image
from reference.programs import Felsic
from safetensors.numpy import load_file

TOWER = "google/siglip-so400m-patch14-384"
WIDTH = 512
CROP = 100, 100, 484, 484  # one tile of each page, at the scale at which it is read


def gates(build: Path, scratch: Path) -> Iterator[parity.Gate]:
    files = random_checkpoint.page()
    small = {"hidden_size": WIDTH, "num_attention_heads": 8, "num_hidden_layers": 1}
    files["config.json"]["text_config"] |= small
    weights = load_file(hf_hub_download(TOWER, "model.safetensors"))
    tower = {f"vision_tower.{name}": values for name, values in weights.items()}
    random_checkpoint.write(files, scratch / "model", tower)
    f32 = Felsic(build, scratch / "model", "f32")
    for page in write_pages(scratch, thumbnail_only=False):
        tile = scratch / f"{page.stem} tile.png"
        Image.open(page).crop(CROP).save(tile)
        yield from parity.row_gates(f32, replace(f32, precision="q8"), tile, WIDTH)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    with tempfile.TemporaryDirectory() as scratch:
        return 0 if parity.report(gates(parser.parse_args().build, Path(scratch))) else 1


if __name__ == "__main__":
    sys.exit(main())
