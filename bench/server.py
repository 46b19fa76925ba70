"""Measures `felsic serve`. It fails if a figure misses its bound.

clients   concurrent clients against `felsic bench --batch`, each with the tokens it gets alone
soak      mixed requests, with malformed bodies, slow readers and disconnects
"""

import argparse
import io
import json
import random
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from reference.checkpoints import Checkpoint, write_checkpoint  # noqa: E402
from reference.weights import list_tensors  # noqa: E402
from serving import CHAT, COMPLETIONS, Server, user  # noqa: E402

LEAST_SHARE = 0.9  # of felsic bench's rate
MOST_GROWTH = 0.1  # of resident memory, from the first quarter of the soak to the last
WARM_UP = 1200  # requests, which fill the caches of prefixes and images
SOAK_CLIENTS = 8
Figures = dict[str, Any]


def time_bench(options: argparse.Namespace) -> float:
    """Seconds from the start of the prompts to the last token."""
    sizes = ["--prompt-tokens", options.prompt_tokens, "--decode-tokens", options.decode_tokens]
    words = [options.build / "felsic", "bench", options.model, "--batch", options.clients, *sizes]
    bench = json.loads(subprocess.check_output([*map(str, words), "--json"]))
    return float(
        bench["first_token_s"] + options.clients * options.decode_tokens / bench["decode_tps"]
    )


def compare_clients(options: argparse.Namespace) -> Figures:
    """Like bench, the server reads random tokens and has no speculation and no cache."""
    like_bench = "--parallel", options.clients, "--no-speculation", "--prefix-cache", 0
    with Server(options.build, options.model, *like_bench) as server:

        def ask(client: int) -> list[int]:
            prompt = random.Random(client).choices(range(256), k=options.prompt_tokens)
            body = {"prompt": prompt, "max_tokens": options.decode_tokens + 1, "temperature": 0}
            body |= {"ignore_eos": True, "stream": True, "return_token_ids": True}
            records = server.call(COMPLETIONS, body).records()
            return [token for record in records for token in record["choices"][0]["token_ids"]]

        alone = [ask(client) for client in range(options.clients)]
        assert all(len(tokens) == options.decode_tokens + 1 for tokens in alone)
        served, benched, same = [], [], True
        for _ in range(options.rounds):
            benched.append(time_bench(options))
            began = time.monotonic()
            with ThreadPoolExecutor(options.clients) as pool:
                same &= list(pool.map(ask, range(options.clients))) == alone
            served.append(time.monotonic() - began)
    share = statistics.median(benched) / statistics.median(served)
    figures = {"bench_s": benched, "server_s": served, "share": share, "same_tokens": same}
    return figures | {"passed": same and share >= LEAST_SHARE}


def soak_model(folder: Path) -> Path:
    """A model that reads images and tools, small enough to be quick under ThreadSanitizer."""

    def edit(checkpoint: Checkpoint) -> None:
        config = checkpoint.config
        config["vision_feature_layer"] = -1
        for part in (config["text_config"], config["vision_config"]):
            part.update(hidden_size=32, intermediate_size=32)
            part.update(num_hidden_layers=1, num_attention_heads=1)
        checkpoint.tensors = {tensor.name: tensor.values() for tensor in list_tensors(config)}
        file = checkpoint.files["chat_template.json"]
        listing = "{% if tools %}{{ tools | tojson }} <tool_call></tool_call>{% endif %}\n"
        file["chat_template"] = listing + file["chat_template"]

    write_checkpoint("vision", folder / "tiny", edit)
    return folder / "tiny"


def random_request(chance: random.Random) -> tuple[str, dict[str, Any]]:
    text = " ".join(chance.choices(["the", "total", "20 €", "<image>", "日本", "\n"], k=20))
    cap = chance.randint(1, 40)
    count = {"type": "integer", "minimum": 0, "maximum": chance.randint(1, 999)}
    schema = {"type": "object", "properties": {"count": count}, "required": ["count"]}
    tools = [{"type": "function", "function": {"name": "add", "parameters": schema}}]
    picture = io.BytesIO()
    size = chance.randint(1, 200), chance.randint(1, 130)
    Image.frombytes("L", size, chance.randbytes(size[0] * size[1])).save(picture, "PNG")
    kinds: list[tuple[str, dict[str, Any]]] = [
        (CHAT, {"messages": user(text)}),
        (CHAT, {"messages": user(text), "n": 3, "logprobs": True, "top_logprobs": 5}),
        (CHAT, {"messages": user(picture.getvalue(), text)}),
        (CHAT, {"messages": user(text), "guided_json": schema, "logit_bias": {"7": 3}}),
        (CHAT, {"messages": user(text), "tools": tools, "tool_choice": "required"}),
        (COMPLETIONS, {"prompt": [[5, 6, 7], "the page"], "stop": ["e", "20"], "logprobs": 2}),
        ("/api/chat", {"messages": user(text), "tools": tools, "options": {"top_k": 9}}),
        ("/api/generate", {"prompt": text, "system": "Be brief.", "format": schema}),
    ]
    path, body = chance.choice(kinds)
    common = {"max_tokens": cap, "num_predict": cap, "temperature": chance.choice([0, 1.5])}
    return path, body | common | {"stream": chance.random() < 0.5}


def spoil_value(value: Any, chance: random.Random) -> Any:
    """Puts something of another kind somewhere in it."""
    if isinstance(value, dict | list) and value and chance.random() < 0.85:
        place: Any = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[place] = spoil_value(value[place], chance)
        return value
    return chance.choice([None, True, -1, 1e308, 2**70, "", "\0\ud800", [], [None], {}, {"a": []}])


def ask_properly(server: Server, chance: random.Random) -> None:
    reply = server.call(*random_request(chance))
    assert reply.status == 200 and "error" not in reply.records()[-1], reply.body


def ask_wrongly(server: Server, chance: random.Random) -> None:
    path, body = random_request(chance)
    server.call(path, json.dumps(spoil_value(body, chance)).encode())


def send_damaged_bytes(server: Server, chance: random.Random) -> None:
    path, body = random_request(chance)
    data = json.dumps(body).encode()
    cut = chance.randrange(len(data))
    server.call(path, data[:cut] + chance.randbytes(1) + chance.choice([b"", data[cut + 1 :]]))


def read_slowly(server: Server, chance: random.Random) -> None:
    path, body = random_request(chance)
    with server.send(path, body | {"stream": True}) as call:
        for _ in range(5):
            call.response().read(40)
            time.sleep(0.01)
        assert call.finish().status == 200


def disconnect(server: Server, chance: random.Random) -> None:
    """While sending, waiting, or being answered; by closing, or by a reset."""
    path, body = random_request(chance)
    data = json.dumps(body | {"max_tokens": -1, "num_predict": -1, "ignore_eos": True}).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n"
    whole = head.encode() + data
    with server.connect() as connection:
        connection.sendall(
            whole[: chance.choice([len(whole)] * 3 + [chance.randrange(len(whole))])]
        )
        time.sleep(chance.choice([0, 0.002, 0.05]))
        if chance.random() < 0.5:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def look_around(server: Server, chance: random.Random) -> None:
    server.call(chance.choice(["/", "/health", "/metrics", "/v1/models", "/api/ps", "/nothing"]))


ACTS: dict[Callable[[Server, random.Random], None], int] = {
    ask_properly: 35,
    ask_wrongly: 20,
    send_damaged_bytes: 10,
    read_slowly: 10,
    disconnect: 20,
    look_around: 5,
}


def resident_mib(server: Server) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1024


def soak(build: Path, model: str | Path, requests: int, warm_up: int = 0) -> Figures:
    """The statuses are the server's own count, which has failures that came after the headers.
    The warm-up is more of the same, whose memory is not reported."""
    small = "--parallel", 4, "--prefix-cache", 8, "--keep-alive", 0.05, "--max-tokens", 40
    with Server(build, model, *small) as server:

        def act(seed: int) -> float:
            chance = random.Random(seed)
            chance.choices(list(ACTS), list(ACTS.values()))[0](server, chance)
            return resident_mib(server)

        with ThreadPoolExecutor(SOAK_CLIENTS) as pool:
            memory = list(pool.map(act, range(warm_up + requests)))[warm_up:]
        server.wait_for_answers(0)
        statuses: Counter[str] = Counter()
        for sample in server.samples():
            if sample.name == "felsic_requests_total":
                statuses[sample.labels["status"]] += int(sample.value)
    quarters = [memory[requests * i // 4 : requests * (i + 1) // 4] for i in range(4)]
    resident = [round(statistics.median(quarter), 1) for quarter in quarters]
    return {"statuses": dict(sorted(statuses.items())), "resident_mib_by_quarter": resident}


def judge_soak(options: argparse.Namespace) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        model = options.model or soak_model(Path(folder))
        figures = soak(options.build, model, options.requests, 0 if options.any_memory else WARM_UP)
    resident = figures["resident_mib_by_quarter"]
    flat = options.any_memory or resident[-1] <= resident[0] * (1 + MOST_GROWTH)
    return figures | {"passed": flat and max(figures["statuses"]) < "500"}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="where felsic is")
    commands = parser.add_subparsers(required=True)
    clients = commands.add_parser("clients")
    clients.set_defaults(measure=compare_clients)
    clients.add_argument("model", help="a folder or a Hugging Face id")
    clients.add_argument("--clients", type=int, default=16)
    clients.add_argument("--prompt-tokens", type=int, default=128)
    clients.add_argument("--decode-tokens", type=int, default=64)
    clients.add_argument("--rounds", type=int, default=3)
    mixed = commands.add_parser("soak")
    mixed.set_defaults(measure=judge_soak)
    mixed.add_argument("model", nargs="?", help="one with vision and tools (default: a tiny one)")
    mixed.add_argument("--requests", type=int, default=2000)
    mixed.add_argument("--any-memory", action="store_true", help="for a build with a sanitizer")
    options = parser.parse_args()
    figures = options.measure(options)
    print(json.dumps(figures))
    sys.exit(not figures["passed"])


if __name__ == "__main__":
    main()
