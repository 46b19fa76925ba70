"""Measures `felsic batch`: its accuracy on real weights, its memory, and its pages per hour."""

import argparse
import json
import re
import subprocess
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import compare
import numpy as np
import paperwork
import random_checkpoint
import report
from pages import EXAMPLE
from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
DEFAULT_PRECISION = "q8"


def run_batch(options: argparse.Namespace, model: object, out: Path, *words: object) -> Any:
    """Its summary. The peak is polled, since a child's rusage starts from its parent's size."""
    command = [options.build / "felsic", "batch", model, "-o", out, "--json", *words]
    if options.threads:
        command += ["--threads", options.threads]
    peak = 0
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = int(found[1]) * 1024 if found else peak
            time.sleep(0.02)
        printed, _ = process.communicate()
    if process.returncode != 0:
        raise SystemExit(f"felsic batch exited with {process.returncode}")
    return json.loads(printed) | {"peak_rss_bytes": peak}


def run_pages(
    options: argparse.Namespace, model: Path, name: str, count: int, *words: object
) -> Any:
    """On one file of letter pages, with answers that run to their cap."""
    with Image.open(EXAMPLE) as example:
        pixels = np.asarray(example.convert("RGB"))
    # Each on paper of its own shade, so that no cache holds any of its tiles.
    pages = [Image.fromarray(np.minimum(pixels, 255 - shade)) for shade in range(count)]
    path, out = options.documents / name, options.documents / "pages.jsonl"
    pages[0].save(
        path, save_all=True, append_images=pages[1:], resolution=144, compression="tiff_lzw"
    )
    out.unlink(missing_ok=True)
    return run_batch(options, model, out, path, "--ignore-eos", "--keep-loops", *words)


def accuracy(options: argparse.Namespace) -> None:
    """The share of known values that the default precision and f32 read. It can be resumed."""
    sheets, requests = paperwork.make_sheets(options.sheets), options.documents / "sheets.jsonl"
    values: Counter[str] = Counter()
    with requests.open("w") as file:
        for index, sheet in enumerate(sheets):
            sheet.image.save(options.documents / f"{index}.png")
            print(json.dumps({"id": index, "input": f"{index}.png", "task": sheet.task}), file=file)
            values[sheet.kind] += sum(map(len, sheet.truth.values()))
    print(f"{len(sheets)} sheets; values: {dict(values)}")
    shares, texts = {}, []
    for precision in "f32", DEFAULT_PRECISION:
        out = options.documents / f"{Path(options.model).name}-{precision}.jsonl"
        run_batch(
            options, options.model, out, requests, "--precision", precision, "--max-tokens=400"
        )
        records = map(json.loads, out.read_text(encoding="utf-8").splitlines())
        texts.append({record["id"]: record["text"] for record in records})
        right: Counter[str] = Counter()
        for index, sheet in enumerate(sheets):
            right[sheet.kind] += paperwork.count_right(sheet, texts[-1][index])
        shares[precision] = 100 * right.total() / values.total()
        print(f"{precision}: {shares[precision]:.1f}% right; {dict(right)}", flush=True)
    same = sum(texts[0][index] == texts[1][index] for index in range(len(sheets)))
    print(f"{same} sheets have the same text at both")
    if shares[DEFAULT_PRECISION] < shares["f32"] - 1:
        raise SystemExit(f"{DEFAULT_PRECISION} is over one point below f32")


def memory(options: argparse.Namespace) -> None:
    """Peak memory over 10 and 100 pages of one file, on a tiny model with random weights."""
    if not (model := options.documents / "tiny").exists():
        random_checkpoint.write(random_checkpoint.tiny_docling(), model)
    for name in "pages.pdf", "pages.tiff":
        peaks = []
        for count in 10, 100:
            summary = run_pages(options, model, name, count, "--max-tokens", 64)
            peaks.append(summary["peak_rss_bytes"])
            print(f"{name}, {summary['pages']} pages: {peaks[-1] / 1e6:.1f} MB", flush=True)
        if peaks[1] > 1.1 * peaks[0]:
            raise SystemExit("the peak grew by over a tenth")


def peer_rows(peers: list[report.Record], tokens: int, ours: float) -> list[list[str]]:
    """A peer that was given no image is shown as it is, and with the quickest peer's tower."""
    tower = min((peer["vision_s"] for peer in peers if peer["vision_s"]), default=0)
    rows = []
    for peer in peers:
        rates = {"1": peer["decode_tps"], **peer["copies_tps"]}
        batch = max(rates, key=lambda count: rates[count])
        seconds = peer["first_token_s"] + tokens / rates[batch]
        ways = {"": seconds} if peer["vision_s"] else {", no tower": seconds}
        if tower and not peer["vision_s"]:
            ways[f", {tower:.0f} s of tower added"] = seconds + tower
        rows += [
            [report.label(peer) + way, batch, f"{3600 / each:.3g}", f"{ours * each / 3600:.2f}x"]
            for way, each in ways.items()
        ]
    return rows


def speed(options: argparse.Namespace) -> None:
    """Pages per hour at the page shape, from a PDF to answers of a fixed length.

    felsic's figure is a whole run. A peer's is worked out from compare.py's page workload: its
    first token, then its best rate of decoding 1, 4 or 8 pages at once.
    """
    workload = replace(compare.WORKLOADS["page"], depth=options.depth)
    ours = compare.felsic(options.build, options.precision)
    compare.prepare(workload, [ours], model := workload.folder(options.work))
    # Random weights repeat themselves, which would flatter speculation.
    words = ["--max-tokens", options.answer_tokens, "--parallel", options.pages, "--no-speculation"]
    words += ["--precision", options.precision]
    summary = run_pages(options, model, "pages.pdf", options.pages, *words)
    (options.documents / f"speed-{options.precision}.json").write_text(json.dumps(summary))
    if summary["completion_tokens"] != options.pages * options.answer_tokens:
        raise SystemExit(f"an answer ended early: {summary}")
    results = options.results or options.work / "results.json"
    peers = [
        record
        for record in (json.loads(results.read_text()) if results.exists() else [])
        if "copies_tps" in record and record["depth"] == options.depth
    ]
    rate = summary["pages_per_hour"]
    rows = [[f"{report.OURS} {options.precision}", str(options.pages), f"{rate:.3g}", ""]]
    rows += peer_rows(peers, options.answer_tokens, rate)
    print(report.table(["", "pages at once", "pages an hour", "felsic's lead"], rows))


def main() -> None:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--build", type=Path, default=ROOT / "build")
    shared.add_argument("--work", type=Path, default=ROOT / "build-bench")
    shared.add_argument("--threads", type=int)
    parser = argparse.ArgumentParser(description=__doc__)
    commands, parsers = parser.add_subparsers(required=True), {}
    for measure in accuracy, memory, speed:
        name, about = measure.__name__, measure.__doc__
        parsers[measure] = commands.add_parser(name, description=about, parents=[shared])
        parsers[measure].set_defaults(measure=measure)
    add = parsers[accuracy].add_argument
    add("model", nargs="?", default="ibm-granite/granite-docling-258M")
    add("--sheets", type=int, default=30)
    add = parsers[speed].add_argument
    add("--pages", type=int, default=8)
    add("--answer-tokens", type=int, default=1000)
    add("--precision", choices=["q8", "q4"], default=DEFAULT_PRECISION)
    add("--depth", type=int, help="decoder layers, for a quick trial")
    add("--results", type=Path, help="compare.py's (default: results.json in the work folder)")
    options = parser.parse_args()
    options.documents = options.work / "documents"
    options.documents.mkdir(parents=True, exist_ok=True)
    options.measure(options)


if __name__ == "__main__":
    main()
