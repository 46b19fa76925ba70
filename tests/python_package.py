"""The Python package over a build folder, with no wheel in between."""

import shutil
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "python"


def lay_out_package(build: Path, site: Path) -> None:
    """As in the wheel."""
    package = shutil.copytree(SOURCE / "felsic", site / "felsic")
    for name in "felsic", "libfelsic.so":
        (package / name).symlink_to(build / name)
    subprocess.check_output([sys.executable, SOURCE / "declare.py", package / "_declarations.py"])
