"""Times what has no peer: speculation, attention over long contexts, and inputs of odd sizes."""

import argparse
import heapq
import inspect
import itertools
import json
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter
from typing import Any

import corpus
import numpy as np
import random_checkpoint
from compare import figures, run
from huggingface_hub import hf_hub_download
from pages import EXAMPLE
from PIL import Image
from tokenizers import Tokenizer

TEXT_MODEL = "ibm-granite/granite-4.0-350m"
PAGE_MODEL = "ibm-granite/granite-docling-258M"
ROUNDS = 3


def speculation(build: Path, _: Path) -> Iterator[str]:
    passages = corpus.passages()
    repeat = "\n\nRepeat the text above, word for word."
    copy = "```python\n{}\n```\nWrite this code out again, unchanged."
    prompts = {
        "quoting prose": passages[3][:900] + repeat,
        "quoting a function": copy.format(inspect.getsource(heapq.nsmallest)),
        # The model drops the first one's markup, and mends the second, so these quote loosely.
        "marked-up prose": passages[0][:1000] + repeat,
        "a fragment of code": copy.format(passages[1][:900]),
        "free text": "Write a long story about a lighthouse keeper.",
    }
    for name, prompt in prompts.items():
        command = build / "felsic", "run", TEXT_MODEL, prompt, "--json", "--max-tokens", 128
        ratios = []
        for _round in range(ROUNDS):
            plain, drafted = figures(*command, "--no-speculation"), figures(*command)
            if plain["token_ids"] != drafted["token_ids"]:
                raise SystemExit(f"speculation changed the answer when {name}")
            ratios.append(plain["timings"]["decode_s"] / drafted["timings"]["decode_s"])
        yield f"{name}: {statistics.median(ratios):.2f}x on {len(plain['token_ids'])} tokens"


def bench(build: Path, model: object, *options: object) -> dict[str, Any]:
    return figures(build / "felsic", "bench", model, "--json", *options)


def long_contexts(build: Path, scratch: Path) -> Iterator[str]:
    """One narrow layer with many heads: its prefill is quick, and its decode is all attention."""
    # Each cache is far larger than a processor's.
    for size, (context, keys) in itertools.product((64, 128), ((6000, 16384), (32000, 4096))):
        files = random_checkpoint.micro()
        files["config.json"] |= {
            "num_hidden_layers": 1,
            "hidden_size": 64,
            "intermediate_size": 64,
            "vocab_size": 512,
            "head_dim": size,
            "num_attention_heads": 4 * keys // size,
            "num_key_value_heads": keys // size,
        }
        random_checkpoint.write(files, model := scratch / f"heads-{size}-{context}")
        rate = bench(build, model, "--prompt-tokens", context, "--decode-tokens", 64)
        share = rate["decode_bytes_per_second"] / figures(build / "bench_ceilings")["bytes"]
        yield f"head size {size}, {context} tokens: {share:.0%} of bandwidth"


def prompts(build: Path, _: Path) -> Iterator[str]:
    for tokens in 1, 17, 16000:
        timed = bench(build, TEXT_MODEL, "--prompt-tokens", tokens, "--decode-tokens", 16)
        yield (
            f"{tokens} tokens: first token {timed['first_token_s']:.3g} s,"
            f" then {timed['decode_tps']:.3g} tok/s; loaded in {timed['load_s']:.2f} s"
        )


def images(build: Path, scratch: Path) -> Iterator[str]:
    sizes = {"thumbnail": (96, 64), "panorama": (12000, 900), "photo": (8000, 6000)}
    for name, size in sizes.items():
        page = np.asarray(Image.open(EXAMPLE).convert("RGB").resize(size))
        grain = np.random.default_rng(0).integers(0, 16, page.shape, np.uint8)
        Image.fromarray(np.maximum(page, grain) - grain).save(path := scratch / f"{name}.jpg")
        timed = bench(build, PAGE_MODEL, "--image", path, "--decode-tokens", 0)
        model_seconds = timed["vision_s"] + timed["prompt_tokens"] / timed["prefill_tps"]
        yield (
            f"{name}, {size[0]}x{size[1]}: first token {timed['first_token_s']:.3g} s,"
            f" {timed['first_token_s'] - model_seconds:.2f} s of it decoding and tiling;"
            f" {timed['peak_rss_bytes'] / 1e6:.0f} MB"
        )


def tokenizer(build: Path, scratch: Path) -> Iterator[str]:
    reference = Tokenizer.from_file(hf_hub_download(TEXT_MODEL, "tokenizer.json"))
    mixed = "\n".join(corpus.passages())
    word = "".join(filter(str.isalpha, mixed)).lower()
    for name, text, megabytes in ("text", mixed, 10), ("word", word, 1), ("word", word, 10):
        text = (text * (1 + 10**7 // len(text)))[: megabytes * 10**6]
        (scratch / "text").write_text(text, encoding="utf-8")
        start = perf_counter()
        output, _ = run(build / "felsic", "tokenize", TEXT_MODEL, scratch / "text", "--json")
        middle = perf_counter()
        expected = reference.encode(text).ids
        seconds = middle - start, perf_counter() - middle
        if json.loads(output)["ids"] != expected:
            raise SystemExit(f"the ids of the {name} differ")
        yield f"{megabytes} MB of {name}: {seconds[0]:.2f} s; tokenizers {seconds[1]:.2f} s"


PARTS: list[Callable[[Path, Path], Iterator[str]]] = [
    speculation,
    long_contexts,
    prompts,
    images,
    tokenizer,
]


def main() -> None:
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)} (default: all)")
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.parts or parts:
            print(name, flush=True)
            for line in parts[name](arguments.build, Path(scratch)):
                print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
