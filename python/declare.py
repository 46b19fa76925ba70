"""declare.py OUT.py: writes the binding's view of the library, straight from the public headers."""

import re
import sys
from pathlib import Path

import cffi

INCLUDE = Path(__file__).resolve().parent.parent / "include"


def main() -> None:
    text = "".join((INCLUDE / name).read_text("utf-8") for name in ("felsic/types.h", "felsic.h"))
    text = re.sub(r"#ifdef __cplusplus\n.*?#endif", "", text, flags=re.DOTALL)
    ffi = cffi.FFI()
    ffi.cdef(re.sub(r"^#.*", "", text, flags=re.MULTILINE) + "void free(void *);")
    ffi.set_source("felsic._declarations", None)
    ffi.emit_python_code(sys.argv[1])


if __name__ == "__main__":
    main()
