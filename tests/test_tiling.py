"""Resizing against live Pillow, and tiling against what transformers gave."""

import io
import json
import random
import struct
import subprocess

import numpy as np
import pytest
from PIL import Image
from tiling_cases import BICUBIC, BILINEAR, CONFIGS, LANCZOS, RECORD, WHOLE, digest, noise


def check_resizes(build, jobs, draw=noise):
    request = b"".join(struct.pack("6i", *job) + draw(*job[:2]).tobytes() for job in jobs)
    output = io.BytesIO(subprocess.check_output([build / "probe_image_resize"], input=request))
    for job in jobs:
        expected = Image.fromarray(draw(*job[:2])).resize(job[2:4], job[4]).tobytes()
        assert digest(output.read(len(expected))) == digest(expected), job


def black_and_white(width, height):
    """Overshoots at both ends of the range."""
    return noise(width, height) // 128 * 255


@pytest.mark.parametrize("draw", [noise, black_and_white])
@pytest.mark.parametrize("resample", [LANCZOS, BILINEAR, BICUBIC])
def test_resize_equals_pillow(build, resample, draw):
    seeded = random.Random(resample)
    sides = [[int(2 ** seeded.uniform(0, 8.5)) for _ in range(4)] for _ in range(150)]
    check_resizes(build, [(*four, resample, seeded.randint(1, 3)) for four in sides], draw)


@pytest.mark.parametrize("resample", [LANCZOS, BILINEAR, BICUBIC])
def test_resize_of_extreme_shapes_equals_pillow(build, resample):
    shapes = [(1, 1), (1, 20000), (20000, 1), (5, 20000), (20000, 5), (40, 30)]
    targets = [(1, 1), (40, 30), (40, 7), (7, 30), (2, 3840), (3840, 2)]
    check_resizes(build, [(*a, *b, resample, 2) for a in shapes for b in targets])


def test_resize_takes_the_axes_in_pillows_order(build):
    check_resizes(build, [(100, 300, 50, height, BICUBIC, 1) for height in (199, 200, 201)])


def run_tiling(build, mode, config, request):
    numbers = [*config[:-1], *np.ravel(config.pinpoints())]
    command = [build / "probe_image_tiling", mode, *(str(int(n)) for n in numbers)]
    return subprocess.run(command, input=request, capture_output=True)


def count_rows(build, sizes):
    done = run_tiling(build, "plan", CONFIGS["granite-vision"], np.int32(sizes).tobytes())
    assert done.returncode == 0, done.stderr
    return np.frombuffer(done.stdout, np.int32)[3::4].tolist()


def cut(build, config, sizes):
    """Yields one line of the record for each size."""
    request = b"".join(struct.pack("2i", *size) + noise(*size).tobytes() for size in sizes)
    done = run_tiling(build, "cut", config, request)
    assert done.returncode == 0, done.stderr
    output = io.BytesIO(done.stdout)
    for size in sizes:
        *grid, tiles, rows = struct.unpack("4i", output.read(16))
        squares = rows if config.scheme == WHOLE else tiles
        pixels = output.read(squares * config.tile_size**2 * 3)
        places = np.frombuffer(output.read(squares * config.tile_side**2 * 4), np.int32)
        order = np.full(rows, -1, "<i4")
        (kept,) = np.nonzero(places >= 0)
        assert len(set(places[kept])) == len(kept)
        order[places[kept]] = kept
        yield [*size, *grid, tiles, rows, digest(pixels), digest(order.tobytes())]


@pytest.mark.parametrize("name", CONFIGS)
def test_tiles_and_rows_equal_transformers(build, name):
    expected = json.loads(RECORD.read_text())[name]
    assert expected
    assert list(cut(build, CONFIGS[name], [line[:2] for line in expected])) == expected


def test_published_row_counts(build, shared):
    table = np.loadtxt(shared / "image-rows.tsv", np.int32, skiprows=1)
    assert count_rows(build, table[:, :2]) == table[:, 2].tolist()


@pytest.mark.parametrize(
    ("size", "cause"),
    [((0, 5), "no pixels"), ((20000, 9001), "180 megapixels"), ((1, 1000001), "pixels a side")],
)
def test_a_size_past_the_limits_has_no_plan(build, size, cause):
    done = run_tiling(build, "plan", CONFIGS["granite-vision"], struct.pack("2i", *size))
    assert done.returncode == 1
    assert cause in done.stderr.decode()


def test_a_whole_image_that_the_reference_finds_too_narrow_has_no_plan(build):
    assert run_tiling(build, "plan", CONFIGS["whole"], struct.pack("2i", 2, 400)).returncode == 0
    done = run_tiling(build, "plan", CONFIGS["whole"], struct.pack("2i", 2, 401))
    assert done.returncode == 1
    assert "2x401 is too narrow" in done.stderr.decode()
