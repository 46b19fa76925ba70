"""Times felsic and its peers on the same workloads, in turns, on full-size random weights.

Nothing else should run meanwhile. The models and their conversions take about 50 GB, and are kept.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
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
    prompt_tokens: int  # of the page: its rows and the question's, for an engine without a tower
    decode_tokens: int
    batch: int = 1
    has_page: bool = False


WORKLOADS = {
    "prompt": Workload("micro", 512, 16),
    "streams": Workload("micro", 4, 64, batch=16),
    "page": Workload("page", 5961, 16, has_page=True),
}


@dataclass(frozen=True)
class Engine:
    name: str
    format: str
    bits: int
    program: tuple[object, ...]
    converts: bool = False
    workloads: tuple[str, ...] = tuple(WORKLOADS)

    def model(self, folder: Path) -> Path:
        """Converts it if need be."""
        if not self.converts:
            return folder
        path = folder.with_name(f"{folder.name}-{self.name}-{self.format}")
        if not path.exists():
            draft = path.with_name(f"{path.name}.partial")
            shutil.rmtree(draft, ignore_errors=True)
            run(*self.program, folder, "--format", self.format, "--convert", draft)
            draft.rename(path)
        return path

    def command(self, folder: Path, workload: Workload) -> list[object]:
        is_ours = self.name == report.OURS
        words = [*self.program, self.model(folder), "--precision" if is_ours else "--format"]
        words += [self.format, "--decode-tokens", workload.decode_tokens, "--batch", workload.batch]
        if workload.has_page:
            words += ["--image", EXAMPLE]
        if not (workload.has_page and is_ours):
            words += ["--prompt-tokens", workload.prompt_tokens]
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


def list_engines(build: Path, openvino_python: Path) -> list[Engine]:
    ours = build / "felsic", "bench", "--json"
    llama = sys.executable, "-m", "peers.llama"
    openvino = openvino_python, "-m", "peers.open_vino"
    transformers = sys.executable, "-m", "peers.hugging_face"
    # Without bf16 instructions, torch has no native bf16 matmul.
    has_bf16 = "bf16" in Path("/proc/cpuinfo").read_text()
    dtype, bits = ("bfloat16", 16) if has_bf16 else ("float32", 32)
    return [
        Engine(report.OURS, "q8", 8, ours),
        Engine("llama.cpp", "Q8_0", 8, llama, converts=True),
        Engine("OpenVINO", "int8", 8, openvino, converts=True, workloads=("prompt", "streams")),
        Engine(report.OURS, "q4", 4, ours),
        Engine("llama.cpp", "Q4_0", 4, llama, converts=True),
        Engine("llama.cpp", "Q4_K_M", 4, llama, converts=True, workloads=("prompt",)),
        Engine("OpenVINO", "int4", 4, openvino, converts=True, workloads=("prompt", "streams")),
        Engine("transformers", dtype, bits, transformers, workloads=("prompt", "page")),
    ]


def compare(engines: list[Engine], rounds: dict[str, int], build: Path, work: Path) -> None:
    turns = [
        (name, engine)
        for index in range(max(rounds.values()))
        for name in WORKLOADS
        for engine in engines
        if index < rounds[name] and name in engine.workloads
    ]
    for name, engine in turns:
        folder = work / WORKLOADS[name].shape
        if not folder.exists():
            random_checkpoint.write(random_checkpoint.SHAPES[folder.name](), folder)
        engine.model(folder)

    records: list[report.Record] = []
    for name, engine in turns:
        record: report.Record = {"workload": name, "engine": engine.name, "format": engine.format}
        if engine.name == report.OURS:
            record["ceilings"] = figures(build / "bench_ceilings")
        workload = WORKLOADS[name]
        measured = figures(*engine.command(work / workload.shape, workload))
        records.append(record | {"bits": engine.bits} | measured)
        print(json.dumps(records[-1]), file=sys.stderr)
        (work / "results.json").write_text(json.dumps(records, indent=1))
    print(report.tables(records))
    (work / "chart.svg").write_text(report.chart(records))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parent / "build")
    parser.add_argument("--work", type=Path, default=HERE.parent / "build-bench")
    parser.add_argument("--openvino", type=Path, default=HERE.parent / ".venv-openvino/bin/python")
    parser.add_argument("--engines", nargs="+", metavar="NAME", help="default: all")
    for name, count in ("prompt", 3), ("streams", 2), ("page", 1):
        parser.add_argument(f"--{name}", type=int, default=count, metavar="ROUNDS")
    arguments = parser.parse_args()
    engines = list_engines(arguments.build, arguments.openvino)
    if arguments.engines:
        engines = [each for each in engines if each.name in [report.OURS, *arguments.engines]]
    rounds = {name: getattr(arguments, name) for name in WORKLOADS}
    compare(engines, rounds, arguments.build, arguments.work)


if __name__ == "__main__":
    main()
