"""`felsic batch` on Ray Data, with one model in each actor.

felsic.ray.batch("ibm-granite/granite-docling-258M", "/shared/scans", actors=20, threads=8)
"""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import ray.data

from ._batch import list_items, records
from ._command import pull
from ._engine import Engine
from ._errors import BadInputError
from ._library import Path
from ._options import BatchOptions, ModelOptions, check_names

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Enough that an actor seldom decodes few pages at once, and few enough to do again if it is lost.
_PAGES_PER_TASK = 32


class _Felsic:
    def __init__(self, model: str, model_options: ModelOptions, options: BatchOptions) -> None:
        self._engine = Engine(pull(model, update=False), model_options)
        self._options = options

    def __call__(self, block: dict[str, Any]) -> dict[str, list[Any]]:
        lines = list(records(self._engine, list(block["item"]), self._options))
        parsed = [json.loads(line) for line in lines]
        columns = {key: [record[key] for record in parsed] for key in ("input", "page")}
        return columns | {"record": lines}


def batch(
    model: Path,
    inputs: Path | Iterable[Path],
    *,
    actors: int,
    threads: int,
    pages: str | None = None,
    model_options: ModelOptions | None = None,
    **options: Unpack[BatchOptions],
) -> ray.data.Dataset:
    """A lazy dataset with the columns `input`, `page` and `record`, the last being the line that
    `felsic batch` writes. Every node must see the inputs, and a model's folder, at one path."""
    check_names(options, BatchOptions)
    check_names(model_options or {}, ModelOptions)
    if actors < 1 or threads < 1:
        raise BadInputError("actors and threads must be 1 or more")
    name = os.path.abspath(model) if os.path.isdir(model) else os.fspath(model)
    if (adapter := options.get("adapter")) and os.path.isdir(adapter):
        options["adapter"] = os.path.abspath(adapter)
    loading: ModelOptions = {"step_seconds": -1, **(model_options or {}), "threads": threads}
    items = list_items(inputs, pages)
    tasks = actors * math.ceil(len(items) / (actors * _PAGES_PER_TASK))
    return ray.data.from_items(items, override_num_blocks=tasks or None).map_batches(
        _Felsic,
        fn_constructor_args=(name, loading, options),
        batch_size=None,
        compute=ray.data.ActorPoolStrategy(size=actors),
        num_cpus=threads,
    )
