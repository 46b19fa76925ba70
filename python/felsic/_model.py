"""A loaded model."""

from __future__ import annotations

import json
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, TypeVar, overload

from ._answer import Answer, Asker, Stream
from ._batch import list_items, records
from ._chat import Prompt
from ._command import pull
from ._engine import Engine
from ._errors import BadInputError
from ._library import CData, Path, lib, string
from ._options import BatchOptions, ChatOptions, Json, ModelOptions, check_names

if TYPE_CHECKING:
    from typing_extensions import Unpack

Typed = TypeVar("Typed")


@dataclass(frozen=True)
class Info:
    model_type: str
    cpu: str
    threads: int
    vocab_size: int
    context: int
    weight_bytes: int
    kv_bytes_per_token: int
    has_vision: bool
    has_chat: bool
    has_tools: bool
    has_thinking: bool
    state_bytes: int = 0


def _read_info(info: CData) -> Info:
    values: dict[str, Any] = {
        "model_type": string(info.model_type),
        "cpu": string(info.cpu),
        "has_vision": info.image_token >= 0,
    }
    names = [each.name for each in fields(Info) if each.name not in values]
    return Info(**values, **{name: getattr(info, name) for name in names})


def _answer_all(asker: Asker, prompts: Iterable[Prompt], parallel: int) -> Iterator[Answer[Any]]:
    places = threading.Semaphore(parallel - 1)
    waiting: deque[Stream[Any]] = deque()
    failure = None
    try:
        for prompt in prompts:
            try:
                waiting.append(asker.ask(prompt, on_end=places.release))
            except Exception as refused:
                failure = refused
                break
            places.acquire()
            while waiting and waiting[0].done:
                yield waiting.popleft().answer()
        while waiting:
            yield waiting.popleft().answer()
        if failure:
            raise failure
    finally:
        for stream in waiting:
            stream.close()


class Model:
    """A folder, or a Hugging Face id that is downloaded if need be. Any thread may use it, and
    requests that overlap share forward passes."""

    def __init__(self, model: Path, **options: Unpack[ModelOptions]) -> None:
        check_names(options, ModelOptions)
        self.folder = pull(model, update=False)
        self._engine = Engine(self.folder, options)
        self.info = _read_info(lib.felsic_model_info(self._engine.model))

    def __repr__(self) -> str:
        return f"felsic.Model({self.folder!r})"

    @overload
    def chat(
        self, prompt: Prompt, *, schema: type[Typed], **options: Unpack[ChatOptions]
    ) -> Answer[Typed]: ...
    @overload
    def chat(
        self, prompt: Prompt, *, schema: Json | None = None, **options: Unpack[ChatOptions]
    ) -> Answer[Any]: ...
    def chat(
        self, prompt: Prompt, *, schema: object = None, **options: Unpack[ChatOptions]
    ) -> Answer[Any]:
        """Answers a text, a message or a list of messages."""
        with Asker(self._engine, schema, options).ask(prompt) as stream:
            return stream.answer()

    @overload
    def stream(
        self, prompt: Prompt, *, schema: type[Typed], **options: Unpack[ChatOptions]
    ) -> Stream[Typed]: ...
    @overload
    def stream(
        self, prompt: Prompt, *, schema: Json | None = None, **options: Unpack[ChatOptions]
    ) -> Stream[Any]: ...
    def stream(
        self, prompt: Prompt, *, schema: object = None, **options: Unpack[ChatOptions]
    ) -> Stream[Any]:
        """As `chat`, but returns at once. The answer is written whether or not it is being read."""
        return Asker(self._engine, schema, options).ask(prompt, streams=True)

    @overload
    def chat_many(
        self,
        prompts: Iterable[Prompt],
        *,
        schema: type[Typed],
        parallel: int = 8,
        **options: Unpack[ChatOptions],
    ) -> Iterator[Answer[Typed]]: ...
    @overload
    def chat_many(
        self,
        prompts: Iterable[Prompt],
        *,
        schema: Json | None = None,
        parallel: int = 8,
        **options: Unpack[ChatOptions],
    ) -> Iterator[Answer[Any]]: ...
    def chat_many(
        self,
        prompts: Iterable[Prompt],
        *,
        schema: object = None,
        parallel: int = 8,
        **options: Unpack[ChatOptions],
    ) -> Iterator[Answer[Any]]:
        """Works on `parallel` prompts at a time, and yields their answers in order. A prompt that
        fails raises in its answer's place."""
        if isinstance(prompts, str) or parallel < 1:
            raise BadInputError("chat_many takes several prompts, and a parallel of 1 or more")
        return _answer_all(Asker(self._engine, schema, options), prompts, parallel)

    def batch(
        self,
        inputs: Path | Iterable[Path],
        *,
        pages: str | None = None,
        **options: Unpack[BatchOptions],
    ) -> Iterator[dict[str, Any]]:
        """The records of `felsic batch` for files and folders, as each page finishes."""
        check_names(options, BatchOptions)
        lines = records(self._engine, list_items(inputs, pages), options)
        return (json.loads(line) for line in lines)

    def close(self) -> None:
        """Stops the answers under way, and frees the model."""
        self._engine.close()

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()
