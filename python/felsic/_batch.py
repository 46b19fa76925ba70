"""The library's batches: a list of pages, and a record for each."""

import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing

from ._engine import Engine
from ._library import CData, Path, c_path, c_text, call, ffi, lib, owned, string
from ._options import BatchOptions, Request, fill, schema_json


def list_items(inputs: Path | Iterable[Path], pages: str | None) -> list[str]:
    """Each page's work, which any process that sees the same files can do."""
    paths = [
        c_path(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
    ]
    opened = call(lib.felsic_inputs_open, paths, len(paths), c_text(pages), ffi.NULL, ffi.NULL)
    listed = owned(opened, lib.felsic_inputs_free)
    return [
        string(owned(call(lib.felsic_inputs_item, listed, index), lib.free))
        for index in range(lib.felsic_inputs_count(listed))
    ]


def _create(model: CData, adapter: CData, engine: CData, options: BatchOptions) -> CData:
    request = Request(model, options, adapter)
    pointers = {
        "task": c_text(options.get("task")),
        "prompt": c_text(options.get("prompt")),
        "system": c_text(options.get("system")),
        "schema": schema_json(options.get("schema")),
        "request": request.struct,
    }
    struct = ffi.new("felsic_batch_options *", pointers)
    fill(struct[0], options)
    return call(lib.felsic_batch_create, model, engine, struct)


def _write_records(
    model: CData, adapter: CData, engine: CData, items: Sequence[str], options: BatchOptions
) -> Generator[str | None, None, None]:
    batch = _create(model, adapter, engine, options)
    try:
        added = taken = 0
        while taken < len(items):
            while added < len(items) and lib.felsic_batch_room(batch):
                call(lib.felsic_batch_add, batch, c_text(items[added]))
                added += 1
            yield None
            while record := lib.felsic_batch_take(batch):
                taken += 1
                yield string(record)
    finally:
        lib.felsic_batch_free(batch)


def records(engine: Engine, items: Sequence[str], options: BatchOptions) -> Iterator[str]:
    """Lines of JSON, in the order in which they finish."""
    model, adapter = engine.model, engine.adapter(options.get("adapter"))
    task = engine.start(lambda own: _write_records(model, adapter, own, items, options))
    with closing(task):
        yield from task
