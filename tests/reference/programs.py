"""Runs felsic's programs and reads what they write."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from reference.weights import Floats


class ProgramError(Exception):
    """Holds what a failed program wrote to stderr."""


def _call(*command: object) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, encoding="utf-8", stdin=subprocess.DEVNULL)
    if result.returncode != 0:
        raise ProgramError(f"{words[0]} exited {result.returncode}: {result.stderr.strip()}")
    return result.stdout


@dataclass(frozen=True)
class Felsic:
    build: Path
    model: Path
    precision: str
    options: tuple[object, ...] = ()
    cpu: str | None = None

    def _command(self, name: str, images: Sequence[Path], *arguments: object) -> Any:
        options = ["--json", "--precision", self.precision, *self.options]
        options += ["--cpu", self.cpu] if self.cpu else []
        options += [word for image in images for word in ("-i", image)]
        return json.loads(_call(self.build / "felsic", name, self.model, *arguments, *options))

    def logits(self, text: str, images: Sequence[Path] = (), last_rows: int = 0) -> Floats:
        """[rows, vocabulary] of raw text; all rows unless `last_rows` is given."""
        with tempfile.TemporaryDirectory() as folder:
            source, out = Path(folder, "text"), Path(folder, "logits.npy")
            source.write_bytes(text.encode())
            self._command("score", images, source, "--logits", out)
            return np.array(np.load(out, mmap_mode="r")[-last_rows:])

    def greedy(self, text: str, images: Sequence[Path], count: int, *flags: str) -> Any:
        options = "--max-tokens", count, "--temperature", 0, *flags
        return self._command("run", images, text, *options)

    def weight_bytes(self) -> int:
        return int(
            self._command("bench", (), "--prompt-tokens=1", "--decode-tokens=0")["weight_bytes"]
        )

    def vision_stages(self, image: Path) -> tuple[Floats, Floats]:
        """The projector's input and the packed image rows, both flat."""
        with tempfile.TemporaryDirectory() as folder:
            features, rows = Path(folder, "features"), Path(folder, "rows")
            probe = self.build / "probe_api_vision"
            _call(
                probe, self.model, image, features, rows, self.precision, *filter(None, [self.cpu])
            )
            return np.fromfile(features, np.float32), np.fromfile(rows, np.float32)
