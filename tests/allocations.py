"""Jobs that are run with one failed allocation, and what each may then do.

Each job raises AssertionError, or returns. It may give the usual result, or name the cause.
"""

import json
import os
import re
import shutil
import subprocess
from collections import Counter
from http.client import HTTPException
from pathlib import Path

from command_line import Program
from pdf_files import pdf, text_page
from PIL import Image
from reference.adapters import TEXT, write_adapter
from reference.checkpoints import write_checkpoint
from serving import CHAT, Server, user

CAUSE = re.compile("not enough memory|out of memory|allocate memory|insufficient memory", re.I)
SCHEMA = {"properties": {"paid": {"enum": ["yes", "no"]}}, "required": ["paid"], "type": "object"}
QUICK = "--threads", 1, "--max-tokens", 4


def build_allocator(folder):
    source = Path(__file__).parent / "faults" / "allocator.c"
    library = folder / "allocator.so"
    # With tail calls, LeakSanitizer still knows the dynamic linker's memory for what it is.
    options = "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC"
    subprocess.run(["cc", *options, source, "-o", library, "-ldl"], check=True)
    return library


class Job:
    def __init__(self, build, allocator, folder):
        self.build, self.allocator, self.folder = build, allocator, folder
        self.log = folder / "allocations"
        self.picture = folder / "page.png"
        Image.new("RGB", (40, 10), "red").save(self.picture)
        self.prepare()

    def environment(self, fault):
        shutil.rmtree(self.folder / "cache", ignore_errors=True)
        return os.environ | {
            "LD_PRELOAD": str(self.allocator),
            "ASAN_OPTIONS": "verify_asan_link_order=0:exitcode=99",
            "FELSIC_CACHE": str(self.folder / "cache"),
            "ALLOCATION_LOG": str(self.log),
            "ALLOCATION_FAULT": fault,
        }

    def faults(self):
        """The first and the last allocation of each site, in a run that is left alone."""
        self.usual = self.run("")
        sites = Counter(self.log.read_text().split())
        return sorted({f"{site} {n}" for site, count in sites.items() for n in (0, count - 1)})

    def call(self, fault, *words):
        result = Program(self.build).call(*words, env=self.environment(fault), cwd=self.folder)
        assert result.returncode in (0, 1), (result.returncode, result.stderr[-1500:])
        assert result.returncode == 0 or CAUSE.search(result.stderr), result.stderr
        return result

    def check(self, fault):
        """Whether the job noticed."""
        found = self.run(fault)
        assert found is None or found == self.usual, found
        return found is None


class Answer(Job):
    def run(self, fault):
        result = self.call(fault, "run", *self.words, *QUICK, "--seed", 1, "--json")
        return None if result.returncode else json.loads(result.stdout) | {"timings": None}

    def model(self, name):
        return write_checkpoint(name, self.folder / "model")


class Text(Answer):
    def prepare(self):
        schema = self.folder / "schema.json"
        schema.write_text(json.dumps(SCHEMA))
        self.words = self.model("granite"), TEXT, "--schema", schema, "--system", "Be brief."


class Vision(Answer):
    def prepare(self):
        self.words = self.model("vision"), TEXT, "-i", self.picture, "--stop", "never"


class Mamba(Answer):
    def prepare(self):
        self.words = self.model("mamba_experts"), TEXT, "--temperature", 1


class Adapter(Answer):
    def prepare(self):
        adapter = write_adapter("patterns", self.folder / "adapter")
        self.words = self.model("granite"), TEXT, "--adapter", adapter


class Batch(Job):
    """Resumes from a torn file. After a failure, a rerun must finish it."""

    def prepare(self):
        write_checkpoint("vision", self.folder / "model")
        (self.folder / "scan.pdf").write_bytes(pdf(text_page("A", width=90, height=30)))
        lines = [{"prompt": "Who?", "id": 1}, {"prompt": "Paid?", "schema": {"const": 1}}]
        (self.folder / "ask.jsonl").write_text("\n".join(map(json.dumps, lines)))
        self.out = self.folder / "out.jsonl"
        Image.new("RGB", (20, 10), "blue").save(self.folder / "other.png")
        self.batch("", "other.png", "page.png")
        self.earlier = self.out.read_bytes()
        self.earlier_exports = set((self.folder / "exports").iterdir())

    def batch(self, fault, *inputs):
        words = "batch", "model", *inputs, "-o", self.out, "--export", "exports", *QUICK
        return self.call(fault, *words).returncode

    def run(self, fault):
        for export in set((self.folder / "exports").iterdir()) - self.earlier_exports:
            export.unlink()
        self.out.write_bytes(self.earlier + b'{"input":"sc')
        inputs = "page.png", "scan.pdf", "ask.jsonl"
        failed = self.batch(fault, *inputs)
        assert self.out.read_bytes().startswith(self.earlier)
        assert not failed or self.batch("none 0", *inputs) == 0
        files = self.out, *sorted((self.folder / "exports").iterdir())
        found = {file.name: file.read_text() for file in files}
        return None if failed and found == self.usual else found


class Request(Job):
    """The server may answer, refuse and go on, or end with a message."""

    def prepare(self):
        self.model = write_checkpoint("vision", self.folder / "model")
        self.refusals = []
        messages = user(self.picture.read_bytes(), "Paid?")
        self.body = {"messages": messages, "max_tokens": 4, "json_schema": SCHEMA, "logprobs": True}

    def faults(self):
        with Server(self.build, self.model, "--threads", 1, env=self.environment("")):
            starting = set(self.log.read_text().split())
        return [fault for fault in super().faults() if fault.split()[0] not in starting]

    def run(self, fault):
        server = Server(self.build, self.model, "--threads", 1, env=self.environment(fault))
        self.server = server
        try:
            with server:
                found = self.ask(server)
                assert found or self.ask(server) == self.usual
                return found
        except AssertionError:
            if server.process.returncode != 1 or not CAUSE.search(server.last_words):
                raise
        return None

    def ask(self, server):
        try:
            reply = server.call(CHAT, self.body)
        except (OSError, HTTPException):  # libmicrohttpd closes a connection that it cannot serve
            return None
        if reply.status == 200:
            return reply.json()["choices"]
        assert reply.status == 503 and CAUSE.search(reply.body.decode()), reply.body
        self.refusals.append(reply.json()["error"]["message"])
        return None


JOBS = {job.__name__.lower(): job for job in (Text, Vision, Mamba, Adapter, Batch, Request)}
