"""The command line that the peers' programs share."""

import argparse
import json
import os
import resource
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

THREADS = len(os.sched_getaffinity(0))
QUESTION = "What is the invoice total?"
WARM_UP_TOKENS = 16
COPY_STEPS = 4


@dataclass(frozen=True)
class Job:
    model: Path
    format: str
    prompt_tokens: int  # with an image, the rows that felsic makes of it and the question
    decode_tokens: int
    batch: int
    image: Path | None
    copies: list[int]


@dataclass(frozen=True)
class Timing:
    first_token_s: float
    decode_s: float  # of decode_tokens steps after that
    # Makes that many separate copies of the first sequence, and returns what advances them all.
    copy: Callable[[int], Callable[[], object]] | None = None
    vision_s: float = 0  # of first_token_s; 0 if the engine was given no image
    spare_bytes: int = 0  # memory already taken for the copies


def time_copies(step: Callable[[], object], copies: int) -> float:
    """Tokens a second. The first step builds graphs and buffers, and is not counted."""
    step()
    start = perf_counter()
    for _ in range(COPY_STEPS):
        step()
    return copies * COPY_STEPS / (perf_counter() - start)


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
    parser.add_argument(
        "--copies", type=int, nargs="+", default=[], help="then decode on copies of the context"
    )
    arguments = vars(parser.parse_args())
    out = arguments.pop("convert")
    job = Job(**arguments)
    if out and convert:
        convert(job.model, job.format, out)
        return
    timing = time(job)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    figures: dict[str, Any] = {
        "first_token_s": timing.first_token_s,
        "prefill_tps": job.batch * job.prompt_tokens / timing.first_token_s,
        "decode_tps": job.batch * job.decode_tokens / timing.decode_s,
        "vision_s": timing.vision_s,
        "peak_rss_bytes": peak - timing.spare_bytes,
    }
    if job.copies and timing.copy:
        figures["copies_tps"] = {n: time_copies(timing.copy(n), n) for n in job.copies}
    print(json.dumps(figures))
