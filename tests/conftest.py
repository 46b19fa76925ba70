"""Fixtures that every test file may use."""

import os
from pathlib import Path

import pytest
from grammars import follow  # noqa: F401

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def build():
    """The folder of the programs under test."""
    return Path(os.environ.get("FELSIC_BUILD", ROOT / "build")).resolve()


@pytest.fixture(scope="session")
def reads_tiff(build):
    return "FELSIC_TIFF:BOOL=OFF" not in (build / "CMakeCache.txt").read_text()


@pytest.fixture(scope="session")
def sanitized(build):
    return "FELSIC_SANITIZE:BOOL=ON" in (build / "CMakeCache.txt").read_text()


@pytest.fixture(scope="session")
def shared():
    """Published configs and tokenizers, kept beside the checkout by those who have them."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("no published configs beside the checkout")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    """Keeps every test away from the user's caches, token and the network."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        for name in ("HF_HOME", "HF_HUB_CACHE", "HF_TOKEN", "HF_ENDPOINT", "FELSIC_CACHE"):
            patch.delenv(name, raising=False)
        yield
