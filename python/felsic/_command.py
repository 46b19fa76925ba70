"""Downloading belongs to the command, which the package carries."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

from ._errors import FileError
from ._library import PROGRAM, Path


def _relay(descriptor: int, shown: bool) -> str:
    chunks = []
    with suppress(OSError):  # how a terminal reports that the program has ended
        while chunk := os.read(descriptor, 4096):
            chunks.append(chunk)
            if shown:
                print(chunk.decode(errors="replace"), end="", file=sys.stderr, flush=True)
    return b"".join(chunks).decode(errors="replace")


def pull(model: Path, *, update: bool = True, adapter: bool = False) -> str:
    """Downloads or updates a Hugging Face id, and returns its folder. A folder is left as it is.

    Without `update`, a cached revision is kept, and needs no network if it is complete.
    With `adapter`, the id is a LoRA's.
    """
    if os.path.isdir(model):
        return os.fspath(model)
    flags = ([] if update else ["--no-update"]) + (["--adapter"] if adapter else [])
    words = [PROGRAM, "pull", *flags, "--", os.fspath(model)]
    # The command draws its progress only on a terminal, and its last line is needed here too.
    watched = sys.stderr is not None and sys.stderr.isatty()
    ours, theirs = pty.openpty() if watched else os.pipe()
    with open(ours, "rb"), open(theirs, "wb") as its_stderr:
        process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=its_stderr)
        its_stderr.close()
        try:
            said = _relay(ours, watched)
        except BaseException:
            process.kill()
            raise
        finally:
            folder = process.communicate()[0]
    if process.returncode:
        cause = said.rpartition("felsic: ")[2].strip()
        raise FileError(cause or f"felsic pull ended with status {process.returncode}")
    return os.fsdecode(folder.removesuffix(b"\n"))
