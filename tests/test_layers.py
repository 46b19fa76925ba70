"""Each layer includes only those below it."""

import re

from conftest import ROOT

LEVELS = {
    "base": 0,
    "text": 1,
    "image": 1,
    "kernels": 2,
    "ops": 3,
    "checkpoint": 4,
    "model": 5,
    "engine": 6,
    "inspect": 6,
    "api": 7,
}


def includes(folder):
    found = [
        (path, name)
        for path in (ROOT / folder).rglob("*.[ch]")
        for name in re.findall(r'^#include ["<](.+)[">]', path.read_text(), re.MULTILINE)
    ]
    assert found
    return found


def test_the_library_includes_downwards():
    for layer, level in LEVELS.items():
        for path, name in includes(f"src/{layer}"):
            other = "api" if name == "felsic.h" else name.split("/")[0]
            assert other == layer or LEVELS.get(other, -1) < level, (path, name)
            assert layer == "kernels" or not re.search("intrin|arm_neon", name), (path, name)


def test_front_ends_see_only_the_public_header():
    for path, name in includes("app"):
        assert name.split("/")[0] not in LEVELS, (path, name)
