"""Checks felsic against live transformers, and its q8 and q4 against its f32, on real weights.

Exits 1 if a gate is missed or a model that was asked for cannot be checked.
"""

import argparse
import math
import multiprocessing
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import corpus
import numpy as np
import yardstick
from divergence import kl_by_row, loss_by_row
from huggingface_hub import snapshot_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from pages import write_pages
from tokenizers import Tokenizer

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from reference.programs import Felsic, ProgramError
from reference.weights import Floats

MODELS = [
    "ibm-granite/granite-vision-3.3-2b",
    "ibm-granite/granite-4.0-micro",
    "ibm-granite/granite-4.0-350m",
    "ibm-granite/granite-4.0-h-350m",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "ibm-granite/granite-docling-258M",
]
TEXT_QUESTION = "Explain RoPE in two sentences."
PAGE_QUESTIONS = {
    "llava_next": "Write out the text and the numbers in this image.",
    "idefics3": "Convert this page to docling.",
}
GREEDY_TOKENS = 32
PAGE_ANSWER_TOKENS = 256
LEAST_CORPUS_TOKENS = 8000


@dataclass(frozen=True)
class Gate:
    name: str
    value: float
    limit: float
    is_floor: bool = False
    note: str = ""

    @property
    def held(self) -> bool:
        """False for a NaN."""
        return self.value >= self.limit if self.is_floor else self.value <= self.limit

    def __str__(self) -> str:
        bound = f"at {'least' if self.is_floor else 'most'} {self.limit:.6g}"
        verdict = "ok  " if self.held else "MISS"
        return f"  {verdict} {self.name}: {self.value:.6g} ({bound}) {self.note}".rstrip()


@dataclass(frozen=True)
class Reference:
    """What transformers made of one question, and of a passage unless the check is f32 only."""

    question: str
    images: list[Path]
    prompt: str  # the question in the chat template
    prompt_logits: Floats
    tokens: list[int]
    narrowest_lead: float
    passage_logits: Floats | None
    width: int


def run_reference(folder: Path, page: Path, passage: str | None) -> Reference:
    """Runs in a process of its own, which takes torch and the f32 weights with it when it ends."""
    from reference.oracle import Oracle

    oracle = Oracle(folder)
    question = PAGE_QUESTIONS[oracle.config.model_type] if oracle.has_vision else TEXT_QUESTION
    images = [page] if oracle.has_vision else []
    prompt = oracle.render_chat(question, len(images))
    inputs = oracle.encode(prompt, images)
    tokens, lead = oracle.greedy(inputs, GREEDY_TOKENS)
    return Reference(
        question=question,
        images=images,
        prompt=prompt,
        prompt_logits=oracle.logits(inputs),
        tokens=tokens,
        narrowest_lead=lead,
        passage_logits=oracle.logits(oracle.encode(passage)) if passage else None,
        width=oracle.config.get_text_config().hidden_size,
    )


def logits_gate(name: str, ours: Floats, expected: Floats) -> Gate:
    name = f"f32 logits of {name}, largest error in standard deviations"
    if ours.shape != expected.shape:
        return Gate(name, math.inf, 1e-3, note=f"shape {ours.shape}, not {expected.shape}")
    error = float(np.abs(ours - expected).max() / expected.std())
    return Gate(name, error, 1e-3, note=f"over {len(ours)} rows")


def f32_gates(f32: Felsic, reference: Reference, passage: str | None) -> Iterator[Gate]:
    ours = f32.logits(reference.prompt, reference.images)
    yield logits_gate("the chat prompt", ours, reference.prompt_logits)
    if passage and reference.passage_logits is not None:
        yield logits_gate("a passage", f32.logits(passage), reference.passage_logits)
    flags = ["--ignore-eos", *["--raw"] * (reference.prompt == reference.question)]
    answer = f32.greedy(reference.question, reference.images, GREEDY_TOKENS, *flags)
    same = sum(a == b for a, b in zip(answer["token_ids"], reference.tokens, strict=False))
    note = f"narrowest lead {reference.narrowest_lead:.1e}; {answer['text'][:60]!r}"
    yield Gate("f32 greedy tokens that match", same, GREEDY_TOKENS, is_floor=True, note=note)


def text_gates(f32: Felsic, tokenizer: Tokenizer) -> Iterator[Gate]:
    q8, q4 = replace(f32, precision="q8"), replace(f32, precision="q4")
    token_lists = [tokenizer.encode(passage).ids for passage in corpus.passages()]
    q8_kl, q4_kl, exact_loss, q8_loss = [], [], [], []
    for passage, tokens in zip(corpus.passages(), token_lists, strict=True):
        exact, rounded = f32.logits(passage), q8.logits(passage)
        q8_kl += kl_by_row(exact, rounded)
        q4_kl += kl_by_row(exact, q4.logits(passage))
        exact_loss += loss_by_row(exact, tokens)
        q8_loss += loss_by_row(rounded, tokens)
    yield Gate("tokens scored", len(q8_kl), LEAST_CORPUS_TOKENS, is_floor=True)
    before, after = math.exp(np.mean(exact_loss)), math.exp(np.mean(q8_loss))
    note = f"{before:.4f} at f32, {after:.4f} at q8"
    yield Gate("q8 perplexity, change in %", 100 * abs(after / before - 1), 0.5, note=note)
    q8_0, q4_k_m = yardstick.measure(f32.model, token_lists, ["Q8_0", "Q4_K_M"])
    yield Gate("q8 mean KL", float(np.mean(q8_kl)), 2 * q8_0.mean_kl, note="twice Q8_0's")
    yield Gate("q4 mean KL", float(np.mean(q4_kl)), q4_k_m.mean_kl, note="Q4_K_M's")
    yield Gate("q4 megabytes", q4.weight_bytes() / 1e6, q4_k_m.size / 1e6, note="Q4_K_M's")


def row_gates(f32: Felsic, q8: Felsic, page: Path, width: int) -> Iterator[Gate]:
    exact, rounded = (
        program.vision_stages(page)[1].reshape(-1, width).astype(np.float64)
        for program in (f32, q8)
    )
    lengths = np.linalg.norm(exact, axis=1) * np.linalg.norm(rounded, axis=1)
    cosines = (exact * rounded).sum(axis=1) / lengths
    yield Gate(f"{page.name}, q8 least row cosine", cosines.min(), 0.99, is_floor=True)
    yield Gate(f"{page.name}, q8 mean row cosine", cosines.mean(), 0.999, is_floor=True)


def answer_gate(
    f32: Felsic, q8: Felsic, page: Path, reference: Reference, tokenizer: Tokenizer
) -> Gate:
    """Feeds both precisions the f32 answer, and compares the rows that predict its tokens."""
    ids = f32.greedy(reference.question, [page], PAGE_ANSWER_TOKENS)["token_ids"]
    text = reference.prompt + tokenizer.decode(ids, skip_special_tokens=False)
    count = len(tokenizer.encode(text)) - len(tokenizer.encode(reference.prompt))
    exact, rounded = (program.logits(text, [page], count + 1)[:-1] for program in (f32, q8))
    kl = float(np.mean(kl_by_row(exact, rounded)))
    return Gate(f"{page.name}, q8 mean KL on the answer", kl, 0.01, note=f"over {count} tokens")


def measure(f32: Felsic, pages: list[Path], f32_only: bool) -> Iterator[Gate]:
    passage = None if f32_only else corpus.passages()[0]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        reference = process.submit(run_reference, f32.model, pages[0], passage).result()
    yield from f32_gates(f32, reference, passage)
    if f32_only:
        return
    q8 = replace(f32, precision="q8")
    tokenizer = Tokenizer.from_file(str(f32.model / "tokenizer.json"))
    if not reference.images:
        yield from text_gates(f32, tokenizer)
        return
    for page in pages:
        yield from row_gates(f32, q8, page, reference.width)
        yield answer_gate(f32, q8, page, reference, tokenizer)


def fetch(model: str) -> Path | None:
    if Path(model).is_dir():
        return Path(model)
    try:
        files = ["*.json", "*.jinja", "*.safetensors", "merges.txt"]
        return Path(snapshot_download(model, allow_patterns=files, ignore_patterns=["*/*"]))
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        print(f"  not downloaded: {str(error).splitlines()[0]}")
        return None


def report(gates: Iterator[Gate]) -> bool:
    held = True
    try:
        for gate in gates:
            print(gate, flush=True)
            held &= gate.held
    except ProgramError as error:
        print(f"  MISS {error}")
        return False
    return held


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"ids or folders (default: {', '.join(MODELS)})")
    parser.add_argument(
        "--build",
        type=Path,
        default=Path(__file__).resolve().parent.parent / "build",
        help="a folder built with -DFELSIC_TESTS=ON (default: build)",
    )
    parser.add_argument(
        "--f32-only",
        action="store_true",
        help="only f32, on a short prompt and a small image: for full-size random weights",
    )
    parser.add_argument("--cpu", help="felsic's kernels, such as avx2 (default: the best)")
    arguments = parser.parse_args()
    if not (arguments.build / "felsic").is_file():
        parser.error(f"there is no felsic in {arguments.build}")

    passed, failed, skipped = list[str](), list[str](), list[str]()
    with tempfile.TemporaryDirectory() as scratch:
        pages = write_pages(Path(scratch), thumbnail_only=arguments.f32_only)
        for model in arguments.models or MODELS:
            print(model, flush=True)
            if folder := fetch(model):
                f32 = Felsic(arguments.build, folder, "f32", cpu=arguments.cpu)
                held = report(measure(f32, pages, arguments.f32_only))
                (passed if held else failed).append(model)
            else:
                (failed if arguments.models else skipped).append(model)
    for verdict, models in ("passed", passed), ("skipped", skipped), ("FAILED", failed):
        if models:
            print(f"{verdict}: {', '.join(models)}")
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
