"""Calls build/felsic as a user does: from a script, or on a terminal."""

import json
import os
import pty
import resource
import select
import subprocess

import jinja2
from reference.checkpoints import TOKENIZER
from reference.tokenizer import CHAT_TEMPLATE

PATIENCE = 120  # seconds; only a hang takes this long
LONG_CONTEXT = 100_000  # tokens; takes minutes to fill, so a test can interrupt it


class Program:
    def __init__(self, build):
        self.path = build / "felsic"

    def start(self, *words, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.Popen([self.path, *map(_word, words)], **streams)

    def call(self, *words, stdin=b"", **options):
        with self.start(*words, stdin=subprocess.PIPE, **options) as process:
            try:
                out, err = process.communicate(stdin, PATIENCE)
            finally:
                process.kill()
        return subprocess.CompletedProcess(
            words, process.returncode, (out or b"").decode(), err.decode(errors="replace")
        )

    def output(self, *words, **options):
        result = self.call(*words, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def json(self, *words, **options):
        return json.loads(self.output(*words, "--json", **options))

    def error(self, *words, status=1, **options):
        """The one line of a call that fails."""
        result = self.call(*words, **options)
        assert (result.returncode, result.stdout) == (status, ""), result.stderr
        assert result.stderr.startswith("felsic: ") and result.stderr.count("\n") == 1
        return result.stderr


def _word(word):
    return word if isinstance(word, bytes) else str(word)


def limit_files_to(size):
    """A preexec_fn under which writes fail part-way, as on a disk that fills up."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def lengthen_context(checkpoint):
    checkpoint.config["max_position_embeddings"] = LONG_CONTEXT


def chat_text(*messages):
    """The tiny checkpoints' prompt for (role, content) pairs, by jinja2."""
    template = jinja2.Template(CHAT_TEMPLATE, trim_blocks=True, lstrip_blocks=True)
    turns = [{"role": role, "content": content} for role, content in messages]
    return template.render(messages=turns, add_generation_prompt=True)


def token_ids(text):
    return TOKENIZER.encode(text).ids


class Terminal:
    """A program whose stdin and stderr are its controlling terminal. So is stdout, unless piped."""

    def __init__(self, program, *words, piped=False):
        self.keyboard, device = pty.openpty()
        self.unread = b""
        self.process = subprocess.Popen(
            ["setsid", "--ctty", program.path, *map(str, words)],
            stdin=device,
            stdout=subprocess.PIPE if piped else device,
            stderr=device,
            env=os.environ | {"TERM": "xterm", "LC_ALL": "C"},
        )
        os.close(device)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with self.process:
            self.process.kill()
        os.close(self.keyboard)

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    def _read(self):
        assert select.select([self.keyboard], [], [], PATIENCE)[0], self.unread
        try:
            more = os.read(self.keyboard, 1 << 16)
        except OSError:  # the program has ended
            more = b""
        self.unread += more
        return more

    def expect(self, text):
        """Waits for `text`, and returns what came before it."""
        while text.encode() not in self.unread:
            assert self._read(), self.unread
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode(errors="replace")

    def finish(self):
        """Waits for a successful exit, and returns the rest of the screen."""
        while self._read():
            pass
        assert self.process.wait(PATIENCE) == 0, self.unread
        return self.unread.decode(errors="replace")
