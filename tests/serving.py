"""Starts `felsic serve`, and calls it with no client library in between."""

import base64
import json
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage, HTTPResponse
from pathlib import Path
from typing import Any

from prometheus_client.parser import text_string_to_metric_families

PATIENCE = 120  # seconds; only a hang takes this long
CHAT, COMPLETIONS = "/v1/chat/completions", "/v1/completions"


@dataclass
class Reply:
    status: int
    headers: HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)

    def records(self) -> list[Any]:
        """Of a stream in either API's form, without its comments and its [DONE]."""
        lines = (line.removeprefix(b"data: ").lstrip() for line in self.body.split(b"\n"))
        return [json.loads(line) for line in lines if line.startswith(b"{")]


class Call:
    """A request that has been sent. Closing it is a disconnect."""

    def __init__(self, port: int, path: str, body: Any, headers: Any, method: str | None) -> None:
        if isinstance(body, dict):
            body = json.dumps(body).encode()
        self.connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        self.connection.request(method or ("GET" if body is None else "POST"), path, body, headers)
        self._response: HTTPResponse | None = None

    def __enter__(self) -> "Call":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._response:
            self._response.close()
        self.connection.close()

    def response(self) -> HTTPResponse:
        """Waits for the headers."""
        self._response = self._response or self.connection.getresponse()
        return self._response

    def finish(self) -> Reply:
        with self:
            return Reply(self.response().status, self.response().headers, self.response().read())


class Server:
    """Leaving it as a context checks that it ends cleanly, which is when sanitizers speak."""

    def __init__(self, build: Path, *words: object, **options: Any) -> None:
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        command = [str(build / "felsic"), "serve", *map(str, words), "--port", "0", "--json"]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=self._log, **options
        )
        assert self.process.stdout
        first = self.process.stdout.readline()
        assert first, self.log()
        self.port = int(json.loads(first)["url"].rpartition(":")[2])
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *exception: object) -> None:
        with self._log, self.process:
            try:
                self.process.send_signal(signal.SIGTERM)
                self.process.send_signal(signal.SIGINT)
                assert self.process.wait(PATIENCE) == 0, self._remarks()
            finally:
                self.process.kill()
                self.last_words = self._remarks()

    def log(self) -> str:
        return Path(self._log.name).read_text()

    def _remarks(self) -> str:
        lines = self.log().splitlines()
        return "\n".join([line for line in lines if " status=200 " not in line][-200:])

    def send(
        self, path: str, body: Any = None, headers: Any = None, method: str | None = None
    ) -> Call:
        return Call(self.port, path, body, headers or {}, method)

    def call(
        self, path: str, body: Any = None, headers: Any = None, method: str | None = None
    ) -> Reply:
        return self.send(path, body, headers, method).finish()

    def json(self, path: str, body: Any = None) -> Any:
        reply = self.call(path, body)
        assert reply.status == 200, reply.body
        return reply.json()

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def samples(self) -> Iterator[Any]:
        for family in text_string_to_metric_families(self.call("/metrics").body.decode()):
            yield from family.samples

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples that have these labels."""
        matching = (s for s in self.samples() if labels.items() <= s.labels.items())
        return float(sum(s.value for s in matching if s.name == f"felsic_{name}"))

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline and self.process.poll() is None, self._remarks()
            time.sleep(0.01)

    def wait_for_answers(self, running: int, waiting: int = 0) -> None:
        def counts() -> tuple[float, float]:
            return self.metric("answers_running"), self.metric("answers_waiting")

        self.wait_until(lambda: counts() == (running, waiting))


def user(*content: Any) -> list[dict[str, Any]]:
    """The messages of one question: a string, or parts, where bytes are an image."""
    if len(content) == 1 and isinstance(content[0], str):
        return [{"role": "user", "content": content[0]}]
    return [{"role": "user", "content": [_part(each) for each in content]}]


def _part(content: Any) -> Any:
    if isinstance(content, bytes):
        url = "data:image/png;base64," + base64.b64encode(content).decode()
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "text", "text": content} if isinstance(content, str) else content
