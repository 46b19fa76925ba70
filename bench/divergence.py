"""How far one set of logits lies from another, and from the text."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]


def log_softmax(logits: Floats) -> Doubles:
    shifted: Doubles = logits.astype(np.float64) - logits.max()
    return shifted - math.log(np.exp(shifted).sum())


def kl_by_row(exact: Floats, rounded: Floats) -> list[float]:
    rows = zip(map(log_softmax, exact), map(log_softmax, rounded), strict=True)
    return [float(np.exp(p) @ (p - q)) for p, q in rows]


def loss_by_row(logits: Floats, ids: list[int]) -> list[float]:
    return [-log_softmax(row)[id_] for row, id_ in zip(logits[:-1], ids[1:], strict=True)]
