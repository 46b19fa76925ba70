"""One exception for each of the library's statuses."""


class Error(Exception):
    """Its message is one line that names the cause."""


class BadInputError(Error, ValueError):
    """A malformed file or argument."""


class UnsupportedError(Error):
    """Well formed, but not something that felsic computes."""


class TooLargeError(Error, ValueError):
    """Past the context or another stated limit."""


class NoMemoryError(Error, MemoryError):
    """The memory could not be had."""


class FileError(Error, OSError):
    """A file could not be found, read or downloaded."""


class NotFiniteError(Error, ArithmeticError):
    """The weights or the logits hold a NaN or an infinity."""
