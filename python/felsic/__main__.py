"""The `felsic` command, and `python -m felsic`."""

import os
import sys

from ._library import PROGRAM


def main() -> None:
    os.execv(PROGRAM, ["felsic", *sys.argv[1:]])


if __name__ == "__main__":
    main()
