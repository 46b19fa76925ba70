"""libfelsic.so, and its conventions for errors, ownership and text. Calls release the GIL."""

import json
import os
import weakref
from collections.abc import Callable
from typing import Any

from . import _declarations, _errors
from ._declarations import ffi as ffi

CData = Any
Path = str | os.PathLike[str]

_FOLDER = os.path.dirname(_declarations.__file__)
PROGRAM = os.path.join(_FOLDER, "felsic")
# Never unloaded: an engine's thread may still be in a step while the interpreter shuts down.
lib = ffi.dlopen(os.path.join(_FOLDER, "libfelsic.so"), ffi.RTLD_NOW | ffi.RTLD_NODELETE)

_EXCEPTIONS = {
    lib.FELSIC_BAD_INPUT: _errors.BadInputError,
    lib.FELSIC_UNSUPPORTED: _errors.UnsupportedError,
    lib.FELSIC_TOO_LARGE: _errors.TooLargeError,
    lib.FELSIC_NO_MEMORY: _errors.NoMemoryError,
    lib.FELSIC_IO: _errors.FileError,
    lib.FELSIC_NOT_FINITE: _errors.NotFiniteError,
}


def string(text: CData) -> str:
    return str(ffi.string(text), errors="replace")


def span(text: CData, start: int, end: int) -> str:
    return str(ffi.unpack(text + start, end - start), "utf-8") if end > start else ""


def exception(error: CData) -> _errors.Error:
    return _EXCEPTIONS.get(error.status, _errors.Error)(string(error.message))


def call(function: Callable[..., Any], *arguments: object) -> CData:
    """Adds the last argument, `error`, and raises it."""
    error = ffi.new("felsic_error *")
    result = function(*arguments, error)
    if not result:
        raise exception(error)
    return result


def owned(pointer: CData, free: Callable[[CData], None], *borrowed: object) -> CData:
    """A handle that is freed with its last reference, and always before what it borrows."""
    handle = ffi.cast(ffi.typeof(pointer), pointer)
    weakref.finalize(handle, lambda _: free(pointer), borrowed).atexit = False
    return handle


def c_text(text: str | bytes | None) -> CData:
    """Keep the result for as long as a struct points to it."""
    if text is None:
        return ffi.NULL
    encoded = text if isinstance(text, bytes) else str.encode(text)
    if b"\0" in encoded:
        raise _errors.BadInputError(f"{text[:60]!r} holds a NUL")
    return ffi.new("char[]", encoded)


def c_path(path: Path) -> CData:
    return c_text(os.fsencode(path))


def c_json(value: object) -> CData:
    return c_text(None if value is None else json.dumps(value, ensure_ascii=False))


VERSION = string(lib.felsic_version())
