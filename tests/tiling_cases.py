"""What tests/test_tiling.py and the script that records its expected values share."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RECORD = Path(__file__).parent / "reference" / "tiling.json"
ANYRES, SPLIT, CROP, WHOLE = range(4)
LANCZOS, BILINEAR, BICUBIC = 1, 2, 3


class Config(NamedTuple):
    scheme: int
    filter: int
    tile_size: int
    tile_side: int
    longest_edge: int = 0
    split: bool = False
    shortest_edge: int = 0
    pad: bool = False
    min_pixels: int = 0
    max_pixels: int = 0
    grids: tuple[tuple[int, int], ...] = ()

    def pinpoints(self) -> list[list[int]]:
        return [[rows * self.tile_size, columns * self.tile_size] for rows, columns in self.grids]


GRANITE_GRIDS = tuple((r, c) for r in range(1, 11) for c in range(1, 11) if r * c <= 10)
CONFIGS = {
    "granite-vision": Config(ANYRES, BICUBIC, 384, 27, grids=GRANITE_GRIDS),
    "anyres-small": Config(ANYRES, BICUBIC, 30, 4, grids=GRANITE_GRIDS),
    "anyres-odd": Config(ANYRES, BILINEAR, 23, 3, grids=((2, 1), (1, 2), (3, 3), (1, 4), (4, 1))),
    "granite-docling": Config(SPLIT, LANCZOS, 512, 8, 2048, True),
    "split-small": Config(SPLIT, LANCZOS, 32, 2, 96, True),
    "split-odd": Config(SPLIT, BICUBIC, 28, 3, 75, True),
    "split-one-tile": Config(SPLIT, LANCZOS, 32, 2, 21, True),
    "split-capped": Config(SPLIT, BILINEAR, 100, 2, 5000, True),
    "split-unresized": Config(SPLIT, LANCZOS, 32, 2, 0, True),
    "unsplit": Config(SPLIT, LANCZOS, 32, 2, 96, False),
    "crop": Config(CROP, BICUBIC, 30, 3, shortest_edge=33),
    "crop-padded": Config(CROP, BILINEAR, 30, 3, shortest_edge=30, pad=True),
    "whole": Config(WHOLE, BICUBIC, 8, 1, min_pixels=300, max_pixels=2000),
}


def noise(width: int, height: int) -> NDArray[np.uint8]:
    """The same bytes under every version of NumPy."""
    stream = hashlib.shake_128(f"{width}x{height}".encode()).digest(width * height * 3)
    return np.frombuffer(stream, np.uint8).reshape(height, width, 3)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]
