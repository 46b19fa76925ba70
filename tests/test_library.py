"""libfelsic.so, as a C program sees it."""

import re
import subprocess

from conftest import ROOT


def test_it_exports_the_header_and_nothing_else(build):
    declared = re.findall(r"\b(felsic_\w+)\(", (ROOT / "include/felsic.h").read_text())
    table = subprocess.check_output(
        ["nm", "-D", "--defined-only", build / "libfelsic.so"], text=True
    )
    assert set(re.findall(r" T ([a-z]\w+)", table)) == set(declared)
