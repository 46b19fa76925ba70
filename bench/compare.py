"""Times felsic and its peers on the same workloads, in turns, on full-size random weights.

Nothing else should run meanwhile. The models and their conversions take about 50 GB. Those of the
prompt, streams and page workloads are kept, and the others are removed after use.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import random_checkpoint
import report
from pages import EXAMPLE

HERE = Path(__file__).resolve().parent
ENVIRONMENT = os.environ | {"OPENVINO_TELEMETRY_OPTOUT": "1", "PYTHONPATH": str(HERE)}


@dataclass(frozen=True)
class Workload:
    shape: str
    prompt_tokens: int  # of a page: its rows and the question's, for an engine without a tower
    decode_tokens: int
    rounds: int
    batch: int = 1
    has_page: bool = False
    copies: tuple[int, ...] = ()  # batches in which a peer then decodes, for documents.py
    depth: int | None = None  # the decoder's layers, if not the shape's own

    def folder(self, work: Path) -> Path:
        """A model of another depth has a parent to itself, for all that is made from it."""
        return (work / f"{self.shape}-{self.depth}" if self.depth else work) / self.shape


WORKLOADS = {
    "prompt": Workload("micro", 512, 16, rounds=3),
    "streams": Workload("micro", 4, 64, rounds=2, batch=16),
    "page": Workload("page", 5961, 16, rounds=1, has_page=True, copies=(4, 8)),
    "h-micro": Workload("h-micro", 512, 32, rounds=3, depth=10),
    "h-tiny": Workload("h-tiny", 512, 32, rounds=3, depth=10),
    "vision-4": Workload("vision-4", 1236, 32, rounds=1, has_page=True, depth=10),
}
MICRO = "prompt", "streams"
DENSE = *MICRO, "page"


@dataclass(frozen=True)
class Engine:
    name: str
    format: str
    bits: int
    program: tuple[object, ...]
    workloads: tuple[str, ...]
    converts: bool = False

    @property
    def is_ours(self) -> bool:
        return self.name == report.OURS

    def model(self, folder: Path) -> Path:
        if not self.converts:
            return folder
        return folder.with_name(f"{folder.name}-{self.name}-{self.format}")

    def prepare(self, folder: Path, workload: Workload) -> None:
        if self.is_ours:  # packs the weights
            brief = replace(workload, prompt_tokens=1, decode_tokens=0, batch=1, has_page=False)
            run(*self.command(folder, brief))
        elif not (path := self.model(folder)).exists():
            draft = path.with_name(f"{path.name}.partial")
            shutil.rmtree(draft, ignore_errors=True)
            run(*self.program, folder, "--format", self.format, "--convert", draft)
            draft.rename(path)

    def command(self, folder: Path, workload: Workload) -> list[object]:
        words = [*self.program, self.model(folder), "--precision" if self.is_ours else "--format"]
        words += [self.format, "--decode-tokens", workload.decode_tokens, "--batch", workload.batch]
        if workload.has_page:
            words += ["--image", EXAMPLE]
        if not (workload.has_page and self.is_ours):
            words += ["--prompt-tokens", workload.prompt_tokens]
        if workload.copies and not self.is_ours:
            words += ["--copies", *workload.copies]
        if workload.depth and self.is_ours:
            words = ["env", f"FELSIC_CACHE={folder.with_name('packed')}", *words]
        return words


def run(*command: object) -> tuple[str, int]:
    """Its output and its peak resident bytes."""
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"failed with status {status}: {' '.join(words)}")
    return output, usage.ru_maxrss * 1024


def figures(*command: object) -> dict[str, Any]:
    output, peak = run(*command)
    return {"peak_rss_bytes": peak, **json.loads(output.splitlines()[-1])}


def felsic(build: Path, precision: str) -> Engine:
    bits, workloads = (4, DENSE) if precision == "q4" else (8, tuple(WORKLOADS))
    return Engine(report.OURS, precision, bits, (build / "felsic", "bench", "--json"), workloads)


def list_engines(build: Path, openvino_python: Path) -> list[Engine]:
    llama = sys.executable, "-m", "peers.llama"
    openvino = openvino_python, "-m", "peers.open_vino"
    transformers = sys.executable, "-m", "peers.hugging_face"
    # Without bf16 instructions, torch has no native bf16 matmul.
    has_bf16 = "bf16" in Path("/proc/cpuinfo").read_text()
    dtype, bits = ("bfloat16", 16) if has_bf16 else ("float32", 32)
    return [
        felsic(build, "q8"),
        Engine("llama.cpp", "Q8_0", 8, llama, tuple(WORKLOADS), converts=True),
        Engine("OpenVINO", "int8", 8, openvino, MICRO, converts=True),
        felsic(build, "q4"),
        Engine("llama.cpp", "Q4_0", 4, llama, DENSE, converts=True),
        Engine("llama.cpp", "Q4_K_M", 4, llama, ("prompt",), converts=True),
        Engine("OpenVINO", "int4", 4, openvino, MICRO, converts=True),
        Engine("transformers", dtype, bits, transformers, ("prompt", "page")),
    ]


def prepare(workload: Workload, engines: Iterable[Engine], folder: Path) -> None:
    if not folder.exists():
        files = random_checkpoint.SHAPES[workload.shape]()
        if workload.depth:
            files = random_checkpoint.with_depth(files, workload.depth)
        random_checkpoint.write(files, folder)
    for engine in engines:
        engine.prepare(folder, workload)
    os.sync()  # or the writing would go on during the timings


def compare(
    name: str,
    workload: Workload,
    engines: list[Engine],
    records: list[report.Record],
    options: argparse.Namespace,
) -> None:
    """Takes the turns that `records` lacks, and saves it after each."""
    done = [(report.label(each), each["round"]) for each in records if each["workload"] == name]
    turns = [
        (engine, index)
        for index in range(workload.rounds)
        for engine in engines
        if name in engine.workloads and (f"{engine.name} {engine.format}", index) not in done
    ]
    if not turns:
        return
    folder = workload.folder(options.work)
    prepare(workload, dict.fromkeys(engine for engine, _ in turns), folder)
    if options.prepare:
        return
    for engine, index in turns:
        record: report.Record = {"workload": name, "depth": workload.depth, "round": index}
        record |= {"engine": engine.name, "format": engine.format, "bits": engine.bits}
        if engine.is_ours:
            record["ceilings"] = json.loads(run(options.build / "bench_ceilings")[0])
        records.append(record | figures(*engine.command(folder, workload)))
        print(json.dumps(records[-1]), file=sys.stderr)
        options.results.write_text(json.dumps(records, indent=1))
    if workload.depth and not options.keep:
        shutil.rmtree(folder.parent)


def parse_workload(word: str) -> tuple[str, Workload]:
    name, _, rounds = word.partition("=")
    if name not in WORKLOADS:
        raise ValueError(word)
    return name, replace(WORKLOADS[name], rounds=int(rounds or WORKLOADS[name].rounds))


def main(more_engines: Iterable[Engine] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "workloads",
        nargs="*",
        type=parse_workload,
        metavar="WORKLOAD[=ROUNDS]",
        help=f"of {', '.join(WORKLOADS)} (default: all)",
    )
    add("--engines", nargs="+", metavar="NAME[:FORMAT]", help="default: all")
    add("--depth", type=int, help="decoder layers (default: all 40, or 10 for the later families)")
    add("--prepare", action="store_true", help="only write and convert the models")
    add("--keep", action="store_true", help="remove no model")
    add("--resume", action="store_true", help="add to the results the turns that they lack")
    add("--results", type=Path, help="default: results.json in the work folder")
    add("--build", type=Path, default=HERE.parent / "build")
    add("--work", type=Path, default=HERE.parent / "build-bench")
    add("--openvino", type=Path, default=HERE.parent / ".venv-openvino/bin/python")
    options = parser.parse_args()
    options.results = options.results or options.work / "results.json"

    engines = [*list_engines(options.build, options.openvino), *more_engines]
    if options.engines:
        names = {each: {each.name, f"{each.name}:{each.format}"} for each in engines}
        if unknown := set(options.engines).difference(*names.values()):
            parser.error(f"no such engine: {', '.join(unknown)}")
        engines = [each for each in engines if names[each].intersection(options.engines)]
    resumes = options.resume and options.results.exists()
    records = json.loads(options.results.read_text()) if resumes else []
    for name, workload in options.workloads or WORKLOADS.items():
        workload = replace(workload, depth=options.depth or workload.depth)
        compare(name, workload, engines, records, options)
    if records:
        print(report.tables(records))
        options.results.with_suffix(".svg").write_text(report.chart(records))


if __name__ == "__main__":
    main()
