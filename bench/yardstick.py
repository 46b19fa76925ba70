"""The yardstick of the quality gates: how far llama.cpp's formats move a model's predictions."""

import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np
from divergence import Floats, kl_by_row
from peers import gguf_file
from peers.program import THREADS


@dataclass(frozen=True)
class Cost:
    mean_kl: float
    size: int


def _load(path: Path, context: int) -> llama_cpp.Llama:
    """Keeps the KV cache in f32, so that the matrices are the only source of rounding."""
    return llama_cpp.Llama(
        str(path),
        n_ctx=context,
        n_threads=THREADS,
        n_threads_batch=THREADS,
        type_k=llama_cpp.GGML_TYPE_F32,
        type_v=llama_cpp.GGML_TYPE_F32,
        logits_all=True,
        verbose=False,
    )


def _logits(model: Any, tokens: list[int]) -> Floats:
    """[tokens, vocabulary], valid until the model's next use."""
    model.reset()
    model.eval(tokens)
    return np.asarray(model.scores[: len(tokens)], dtype=np.float32)


def measure(folder: Path, token_lists: list[list[int]], formats: list[str]) -> list[Cost]:
    """Each format against llama.cpp's own f32 run, over every position of every list."""
    context = max(map(len, token_lists))
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as loaded:
        source, *paths = (Path(scratch, name) for name in ["F32", *formats])
        gguf_file.write(folder, source, "F32")
        for path in paths:
            gguf_file.quantise(source, path, path.name)
        f32, *models = (loaded.enter_context(closing(_load(p, context))) for p in [source, *paths])
        kls: list[list[float]] = [[] for _ in models]
        for tokens in token_lists:
            exact = _logits(f32, tokens)
            for kl, model in zip(kls, models, strict=True):
                kl += kl_by_row(exact, _logits(model, tokens))
        return [
            Cost(float(np.mean(kl)), path.stat().st_size)
            for kl, path in zip(kls, paths, strict=True)
        ]
