"""Records how transformers tiles images, for tests/test_tiling.py. Needs torch and transformers.

Run from tests/: python -m reference.make_tiling
"""

import json
import random
from types import SimpleNamespace
from typing import Any

import numpy as np
import PIL
import torch
import transformers
from numpy.typing import NDArray
from PIL import Image
from tiling_cases import CONFIGS, RECORD, WHOLE, Config, digest, noise
from transformers.models.llava_next import modeling_llava_next

Size = tuple[int, int]
# The grid, the tiles as [count, 3, size, size], and the tile row behind each prompt row.
Tiling = tuple[Size, NDArray[np.uint8], NDArray[np.int32]]

NEWLINE = -1
BYTES_ONLY = {"do_rescale": False, "do_normalize": False}
EXTREME = [(1, 1), (3, 3), (1, 20000), (20000, 1), (2, 3001), (3001, 3)]
FIXED_SIZES = {
    "granite-vision": [(1275, 1650), (950, 1256), (1256, 950), (700, 840), (384, 384), *EXTREME],
    "granite-docling": [(1275, 1650), (640, 201), (1, 1), (1, 20000), (20000, 1)],
    "split-capped": [(900, 31), (17, 700)],
    "split-unresized": [(1, 1), (32, 32), (33, 32), (64, 31), (20, 97), (301, 203), (2, 999)],
    "crop-padded": [(1, 1), (30, 30), (31, 30), (17, 90), (200, 33)],
    # Sides that lie halfway between two counts of squares go to the even one.
    "whole": [
        (1, 1),
        (2, 400),
        (400, 2),
        (20, 28),
        (36, 44),
        (12, 12),
        (45, 45),
        (301, 97),
        (999, 5),
    ],
}


def sizes_for(name: str) -> list[Size]:
    if name in FIXED_SIZES:
        return FIXED_SIZES[name]
    draw, tile = random.Random(name), CONFIGS[name].tile_size
    anywhere = [(draw.randint(1, 9 * tile), draw.randint(1, 9 * tile)) for _ in range(8)]
    near_edges = [
        (tile * draw.randint(1, 5) + draw.randint(-1, 1), tile * draw.randint(1, 5))
        for _ in range(5)
    ]
    both = anywhere + near_edges
    return list(dict.fromkeys(EXTREME + both + [(height, width) for width, height in both]))


def tile_anyres(config: Config, image: Image.Image) -> Tiling:
    square = {"height": config.tile_size, "width": config.tile_size}
    pinpoints, size = config.pinpoints(), (image.height, image.width)
    processor = transformers.LlavaNextImageProcessorPil(
        size=square, crop_size=square, image_grid_pinpoints=pinpoints, resample=config.filter
    )
    tiles = np.asarray(processor(image, **BYTES_ONLY)["pixel_values"][0])
    tower = SimpleNamespace(
        image_size=config.tile_size, patch_size=config.tile_size // config.tile_side
    )
    model: Any = SimpleNamespace(
        config=SimpleNamespace(vision_config=tower, image_grid_pinpoints=pinpoints)
    )
    # Each row's only feature is its own number.
    numbers = torch.arange(len(tiles) * config.tile_side**2).reshape(len(tiles), -1, 1)
    reference: Any = modeling_llava_next
    packed, _ = reference.LlavaNextModel.pack_image_features(
        model, [numbers], [size], "full", torch.tensor([NEWLINE])
    )
    grid = reference.get_anyres_image_grid_shape(size, pinpoints, config.tile_size)
    return grid, tiles, packed[0].flatten().numpy()


def tile_split(config: Config, image: Image.Image) -> Tiling:
    processor = transformers.Idefics3ImageProcessorPil(
        do_resize=config.longest_edge > 0,
        size={"longest_edge": config.longest_edge or 1},
        max_image_size={"longest_edge": config.tile_size},
        do_image_splitting=config.split,
        resample=config.filter,
    )
    output = processor(image, return_row_col_info=True, **BYTES_ONLY)
    tiles = np.asarray(output["pixel_values"][0])
    order = np.arange(len(tiles) * config.tile_side**2, dtype=np.int32)
    return (output["rows"][0][0], output["cols"][0][0]), tiles, order


def tile_crop(config: Config, image: Image.Image) -> Tiling:
    processor = transformers.LlavaImageProcessorPil(
        size={"shortest_edge": config.shortest_edge},
        crop_size={"height": config.tile_size, "width": config.tile_size},
        do_pad=config.pad,
        image_mean=[0.2, 0.4, 0.8],
        resample=config.filter,
    )
    tiles = np.asarray(processor(image, **BYTES_ONLY)["pixel_values"])
    return (0, 0), tiles, np.arange(config.tile_side**2, dtype=np.int32)


def tile_whole(config: Config, image: Image.Image) -> Tiling:
    """With a patch for each square."""
    processor = transformers.Qwen2VLImageProcessorPil(
        size={"shortest_edge": config.min_pixels, "longest_edge": config.max_pixels},
        patch_size=config.tile_size,
        merge_size=1,
        temporal_patch_size=1,
        resample=config.filter,
    )
    output = processor(image, **BYTES_ONLY)
    squares = np.reshape(output["pixel_values"], (-1, 3, config.tile_size, config.tile_size))
    _, rows, columns = map(int, output["image_grid_thw"][0])
    return (rows, columns), squares, np.arange(len(squares), dtype=np.int32)


def describe(config: Config, size: Size) -> list[int | str]:
    tile = (tile_anyres, tile_split, tile_crop, tile_whole)[config.scheme]
    grid, tiles, order = tile(config, Image.fromarray(noise(*size)))
    assert tiles.shape[1:] == (3, config.tile_size, config.tile_size)
    pixels = tiles.transpose(0, 2, 3, 1).astype(np.uint8).tobytes()
    return [
        *size,
        *grid,
        1 if config.scheme == WHOLE else len(tiles),
        len(order),
        digest(pixels),
        digest(order.astype("<i4").tobytes()),
    ]


def main() -> None:
    parts = [f'"made_with": "transformers {transformers.__version__}, Pillow {PIL.__version__}"']
    columns = "width height grid_rows grid_columns tiles rows pixel_digest order_digest"
    parts.append(f'"columns": "{columns}"')
    for name, config in CONFIGS.items():
        lines = ",\n".join(json.dumps(describe(config, size)) for size in sizes_for(name))
        parts.append(f'"{name}": [\n{lines}\n]')
    RECORD.write_text("{\n" + ",\n".join(parts) + "\n}\n")


if __name__ == "__main__":
    main()
