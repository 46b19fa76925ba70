"""One thread owns a model's engine. So callers wait where Ctrl-C reaches them, and the requests of
all threads share its forward passes."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Generator
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from ._command import pull
from ._errors import Error
from ._library import CData, Path, c_path, c_text, call, ffi, lib, owned
from ._options import ModelOptions, model_options

Event = TypeVar("Event")
# Runs on the engine's thread, given the engine. It yields None to wait for a step, or else an event
# for the caller.
Work = Callable[[CData], Generator[Event | None, None, None]]


class Task(Generic[Event]):
    """The caller's end of some work: an iterator over its events."""

    def __init__(self, work: Work[Event], on_end: Callable[[], object] | None) -> None:
        self._work, self._on_end = work, on_end
        self._steps: Generator[Event | None, None, None] | None = None
        self._events: SimpleQueue[Event | BaseException] = SimpleQueue()
        self._last: BaseException | None = None
        self._cancelled = self.ended = False

    def __iter__(self) -> Task[Event]:
        return self

    def __next__(self) -> Event:
        event = self._last or self._events.get()
        if isinstance(event, BaseException):
            self._last = event
            raise event
        return event

    def close(self) -> None:
        """Takes no lock, so that a destructor may call it."""
        self._cancelled = True

    def advance(self, engine: CData) -> bool:
        """False once it has ended."""
        try:
            if self._cancelled:
                raise Error("the request was cancelled")
            self._steps = self._steps or self._work(engine)
            while (event := next(self._steps)) is not None:
                self._events.put(event)
        except Exception as last:
            self.end(last.with_traceback(None))
        return not self.ended

    def end(self, last: BaseException) -> None:
        if self._steps:
            self._steps.close()
        del self._work
        self.ended = True
        self._events.put(last)
        if self._on_end:
            self._on_end()


def _open(folder: CData, options: ModelOptions) -> tuple[CData, CData]:
    cpu = c_text(options.get("cpu"))
    opened = call(lib.felsic_model_open, folder, model_options(options, cpu))
    model = owned(opened, lib.felsic_model_free, cpu)
    return model, call(lib.felsic_engine_create, model)


def _step_until_closed(engine: CData, inbox: SimpleQueue[Task[Any] | None]) -> list[Task[Any]]:
    """Returns the tasks that are left."""
    tasks: list[Task[Any]] = []
    while True:
        while not tasks or not inbox.empty():
            if (task := inbox.get()) is None:
                return tasks
            tasks.append(task)
        tasks = [task for task in tasks if task.advance(engine)]
        lib.felsic_engine_step(engine)


def _serve(
    folder: CData,
    options: ModelOptions,
    opened: SimpleQueue[CData],
    inbox: SimpleQueue[Task[Any] | None],
) -> None:
    try:
        model, engine = _open(folder, options)
    except Exception as failure:
        opened.put(failure)
        return
    opened.put(model)
    for task in _step_until_closed(engine, inbox):
        task.end(Error("the model was closed"))
    lib.felsic_engine_free(engine)


class Engine:
    def __init__(self, folder: str, options: ModelOptions) -> None:
        self._process = os.getpid()
        self._lock, self._loading = threading.Lock(), threading.Lock()
        self._adapters: dict[str, CData] = {}
        self._inbox: SimpleQueue[Task[Any] | None] = SimpleQueue()
        self._stop = weakref.finalize(self, self._inbox.put, None)
        opened: SimpleQueue[CData] = SimpleQueue()
        arguments = c_path(folder), options, opened, self._inbox
        self._thread = threading.Thread(target=_serve, args=arguments, name="felsic", daemon=True)
        self._thread.start()
        try:
            self._model = opened.get()
            if isinstance(self._model, Exception):
                raise self._model
        except BaseException:
            self._stop()
            raise

    @property
    def model(self) -> CData:
        model = self._model
        if model is None:
            raise Error("the model was closed")
        if os.getpid() != self._process:
            raise Error("a model's threads do not survive a fork: load it in the new process")
        return model

    def adapter(self, source: Path | None) -> CData:
        """Each is loaded once, on the caller's thread."""
        if source is None:
            return ffi.NULL
        model, adapters = self.model, self._adapters
        key = os.path.realpath(source) if os.path.isdir(source) else os.fspath(source)
        if key not in adapters:
            with self._loading:
                if key not in adapters:
                    folder = c_path(pull(source, update=False, adapter=True))
                    opened = call(lib.felsic_adapter_open, model, folder)
                    adapters[key] = owned(opened, lib.felsic_adapter_free, model)
        return adapters[key]

    def start(self, work: Work[Event], on_end: Callable[[], object] | None = None) -> Task[Event]:
        task = Task(work, on_end)
        with self._lock:
            if self.model:
                self._inbox.put(task)
        return task

    def close(self) -> None:
        with self._lock:
            self._model, self._adapters = None, {}
            self._stop()
        self._thread.join()
