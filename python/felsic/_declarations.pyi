# The module is generated from the headers, by python/declare.py.
from typing import Any

ffi: Any
