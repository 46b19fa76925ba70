"""The command line that the peers' programs share."""

import argparse
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

THREADS = len(os.sched_getaffinity(0))
QUESTION = "What is the invoice total?"
WARM_UP_TOKENS = 16


@dataclass(frozen=True)
class Job:
    model: Path
    format: str
    prompt_tokens: int  # with an image, the rows that felsic makes of it and the question
    decode_tokens: int
    batch: int
    image: Path | None


@dataclass(frozen=True)
class Timing:
    first_token_s: float
    decode_s: float  # of decode_tokens steps after that


def random_tokens(batch: int, count: int) -> NDArray[np.int64]:
    """Ids that every vocabulary has, and a different prompt for each length."""
    return np.random.default_rng(count).integers(1000, 30000, (batch, count))


def main(
    time: Callable[[Job], Timing], convert: Callable[[Path, str, Path], None] | None = None
) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("model", type=Path)
    parser.add_argument("--format", required=True)
    parser.add_argument("--convert", type=Path, metavar="OUT", help="write the peer's own files")
    parser.add_argument("--prompt-tokens", type=int, default=512)
    parser.add_argument("--decode-tokens", type=int, default=64)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--image", type=Path)
    arguments = vars(parser.parse_args())
    out = arguments.pop("convert")
    job = Job(**arguments)
    if out and convert:
        convert(job.model, job.format, out)
        return
    timing = time(job)
    figures = {
        "first_token_s": timing.first_token_s,
        "prefill_tps": job.batch * job.prompt_tokens / timing.first_token_s,
        "decode_tps": job.batch * job.decode_tokens / timing.decode_s,
    }
    print(json.dumps(figures))
