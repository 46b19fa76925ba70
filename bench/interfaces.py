"""Times each feature through each interface that has it, and prints a Markdown table.

The command line's time is its whole process. The others have the model loaded and warm, and
nothing cached. C's score stops at the logits. It fails if two interfaces give different answers.
"""

import argparse
import base64
import importlib
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from interface_rows import Materials, Row, list_rows  # noqa: E402
from python_package import lay_out_package  # noqa: E402
from serving import CHAT, COMPLETIONS, Server, user  # noqa: E402

ENOUGH_SECONDS = 0.5  # a cell is the best of up to three tries, while they take less than this


@dataclass(frozen=True)
class Setting:
    build: Path
    threads: int
    materials: Materials


@dataclass(frozen=True)
class Ready:
    """What to time. It returns the answer, or None if there is none to compare."""

    act: Callable[[], Any]
    helper: int | None = None  # the id of another process that does the work


@contextmanager
def command_line(row: Row, setting: Setting) -> Iterator[Ready | None]:
    options, made = dict(row.options), setting.materials
    if row.history or row.repeats > 1 or {"tools", "top_logprobs"} & set(options):
        yield None
        return
    words = [setting.build / "felsic", row.command, made[row.model]]
    text, records = made.save("input.txt", row.text), made.save("records.jsonl", "")
    if row.command != "tokenize":
        words += ["--threads", setting.threads]
    if row.command == "batch":
        words += [made[row.file], "--prompt", row.text, "-o", records]
    elif row.command != "run":
        words += [text]
    elif row.file:
        words += ["-i", made[row.file]]
    if "schema" in options:
        options["schema"] = made.save("schema.json", json.dumps(options["schema"]))
    if row.adapter:
        options["adapter"] = made[row.adapter]
    for name, given in options.items():
        for value in given if isinstance(given, list) else [given]:
            words += ["--" + name.replace("_", "-"), value]
    words += [] if row.streams else ["--json"]

    def act() -> Any:
        with text.open() as source:
            done = subprocess.run(list(map(str, words)), stdin=source, capture_output=True)
        assert done.returncode == 0, done.stderr
        if row.command == "run":
            return done.stdout.decode()[:-1] if row.streams else json.loads(done.stdout)["text"]
        return len(records.read_bytes().splitlines()) if row.command == "batch" else None

    yield Ready(act)


@contextmanager
def c_library(row: Row, setting: Setting) -> Iterator[Ready | None]:
    made = setting.materials
    parts = [*[{"type": "image"}] * row.pages, {"type": "text", "text": row.text}]
    messages = [*row.history, {"role": "user", "content": parts if row.file else row.text}]
    tools = {"tools": row.options["tools"]} if "tools" in row.options else {}
    job = row.options | {"command": row.command, "text": row.text, "repeats": row.repeats}
    job |= {name: json.dumps(job[name]) for name in ("schema", "tools") if name in job}
    job |= {"chat": json.dumps({"messages": messages} | tools), "threads": setting.threads}
    paths = {"folder": row.model, "file": row.file, "adapter": row.adapter}
    job |= {key: str(made[name]) for key, name in paths.items() if name}
    words = [setting.build / "bench_interface_c", made.save("job.json", json.dumps(job))]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def act() -> Any:
            assert process.stdin and process.stdout
            process.stdin.close()
            return json.loads(process.stdout.readline())

        assert process.stdout and process.stdout.readline()
        yield Ready(act, process.pid)


@contextmanager
def python(row: Row, setting: Setting) -> Iterator[Ready | None]:
    if row.command not in ("run", "batch"):
        yield None
        return
    felsic, made = importlib.import_module("felsic"), setting.materials
    adapter = made[row.adapter] if row.adapter else None
    files = [made[row.file]] if row.file else []
    options = row.options | {"adapter": adapter}

    def act() -> Any:
        if row.command == "batch":
            return len(list(model.batch(files, prompt=row.text, **options)))
        chat = [*row.history, felsic.message(row.text, *files)]
        if row.streams:
            return "".join(model.stream(chat, **options))
        answer = [model.chat(chat, **options) for _ in range(row.repeats)][-1]
        return answer.tool_calls[0].arguments if answer.tool_calls else answer.text

    with felsic.Model(made[row.model], threads=setting.threads) as model:
        model.chat("~", raw=True, max_tokens=1, adapter=adapter)
        yield Ready(act)


@contextmanager
def over_http(
    row: Row, setting: Setting, path: str, body: Any, read: Callable[[Any], Any]
) -> Iterator[Ready | None]:
    """`read` gives the message in a record. The time is to the reply's last byte."""
    if row.command != "run":
        yield None
        return
    made = setting.materials
    words = [made[row.model], "--threads", setting.threads]
    words += ["--adapter", f"adapted={made[row.adapter]}"] if row.adapter else []
    common = {"model": "adapted", "logprobs": "top_logprobs" in row.options}
    data = json.dumps(body | common | {"stream": row.streams}).encode()

    def act() -> Callable[[], Any]:
        reply = [server.call(path, data) for _ in range(row.repeats)][-1]
        assert reply.status == 200, reply.body
        return lambda: answer_in([read(record) for record in reply.records()])

    with Server(setting.build, *words) as server:
        server.json(COMPLETIONS, {"model": "adapted", "prompt": "~", "max_tokens": 1})
        yield Ready(act, server.process.pid)


def answer_in(messages: list[Any]) -> Any:
    if calls := messages[0].get("tool_calls"):
        arguments = calls[0]["function"]["arguments"]
        return json.loads(arguments) if isinstance(arguments, str) else arguments
    return "".join(message.get("content") or "" for message in messages)


@contextmanager
def openai(row: Row, setting: Setting) -> Iterator[Ready | None]:
    is_sent = row.file and row.command == "run"
    files = [setting.materials[row.file].read_bytes()] if is_sent else []
    body = row.options | {"messages": [*row.history, *user(*files, row.text)]}
    body["guided_json"] = body.pop("schema", None)
    key = "delta" if row.streams else "message"
    with over_http(row, setting, CHAT, body, lambda record: record["choices"][0][key]) as ready:
        yield ready


@contextmanager
def ollama(row: Row, setting: Setting) -> Iterator[Ready | None]:
    is_sent = row.file and row.command == "run"
    files = [setting.materials[row.file].read_bytes()] if is_sent else []
    last = user(row.text)[0] | {"images": [base64.b64encode(file).decode() for file in files]}
    options = row.options | {"num_predict": row.options.get("max_tokens")}
    body = {name: options.pop(name, None) for name in ("tools", "top_logprobs")}
    body |= {"format": options.pop("schema", None), "messages": [*row.history, last]}
    body |= {"options": options}
    with over_http(row, setting, "/api/chat", body, lambda record: record["message"]) as ready:
        yield ready


INTERFACES = {
    "command line": command_line,
    "C": c_library,
    "Python": python,
    "OpenAI HTTP": openai,
    "Ollama HTTP": ollama,
}


def cpu_seconds(helper: int | None) -> float:
    """Of this process, its children that have ended, and `helper`."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    helpers = time.clock_gettime(~helper << 3 | 2) if helper else 0  # Linux's clock of a process
    return time.process_time() + ended.ru_utime + ended.ru_stime + helpers


def time_row(row: Row, setting: Setting, clock: Callable[[int | None], float]) -> list[str]:
    cells, answers = [], {}
    for name, interface in INTERFACES.items():
        tries: list[float] = []
        while len(tries) < 3 and sum(tries) < ENOUGH_SECONDS:
            with interface(row, setting) as ready:
                if not ready:
                    break
                began = clock(ready.helper)
                answer = ready.act()
                tries.append(clock(ready.helper) - began)
            if answer is not None:
                answers[name] = answer() if callable(answer) else answer
        cells.append(f"{min(tries) * 1000:,.0f}" if tries else "")
    if any(answer != answers["C"] for answer in answers.values()):
        sys.exit(f"{row.name}: the answers differ: {answers!r:.2000}")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="?", default="", help="a pattern of the rows' names")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="where felsic is")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    args = parser.parse_args()
    clock = cpu_seconds if args.cpu_time else lambda _: time.perf_counter()
    build = args.build.resolve()
    with tempfile.TemporaryDirectory() as site:
        lay_out_package(build, Path(site))
        sys.path.insert(0, site)
        setting = Setting(build, args.threads, Materials(build))
        print(f"| milliseconds | model | {' | '.join(INTERFACES)} |")
        print("|---|---|" + "--:|" * len(INTERFACES))
        for row in list_rows():
            if re.search(args.rows, row.name):
                cells = time_row(row, setting, clock)
                print(f"| {row.name} | {row.model} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
