"""libfelsic.so, as a C program sees it."""

import re
import subprocess

from command_line import Program
from conftest import ROOT
from reference.checkpoints import write_checkpoint


def test_the_example_answers_as_the_command_does(build, tmp_path):
    folder = write_checkpoint(
        "llama", tmp_path, lambda c: c.config.update(max_position_embeddings=99)
    )
    printed = subprocess.check_output([build / "example_answer", folder]).decode()
    assert printed.strip() and printed == Program(build).output(
        "run", folder, "What is granite made of?"
    )


def test_it_exports_the_header_and_nothing_else(build):
    declared = re.findall(r"\b(felsic_\w+)\(", (ROOT / "include/felsic.h").read_text())
    table = subprocess.check_output(
        ["nm", "-D", "--defined-only", build / "libfelsic.so"], text=True
    )
    assert set(re.findall(r" T ([a-z]\w+)", table)) == set(declared)
