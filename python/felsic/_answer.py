"""An answer, whole or as it is written."""

from __future__ import annotations

import json
import secrets
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from ._chat import Message, Prompt, make_grammar, make_prompt
from ._engine import Engine, Task
from ._errors import Error
from ._library import CData, call, exception, ffi, lib, span, string
from ._options import ChatOptions, Request, check_names

Parsed = TypeVar("Parsed", covariant=True)


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Answer(Generic[Parsed]):
    text: str
    finish_reason: Literal["stop", "length", "tool_calls"]
    thinking: str
    tool_calls: list[ToolCall]
    token_ids: list[int] = field(repr=False)
    logprobs: list[float] = field(repr=False)
    top_logprobs: list[dict[int, float]] = field(repr=False)
    prompt_tokens: int
    reused_tokens: int = field(compare=False)
    seed: int = field(compare=False)
    seconds: dict[str, float] = field(compare=False, repr=False)
    _schema: Any = field(compare=False, repr=False)

    def __str__(self) -> str:
        return self.text

    @property
    def parsed(self) -> Parsed:
        """The text as an instance of the Pydantic model, or as plain JSON values."""
        if self._schema is None:
            raise Error("the request had no schema")
        if self.finish_reason != "stop":
            raise Error(f"there is no whole JSON: the finish reason is {self.finish_reason}")
        parsed: Parsed = getattr(self._schema, "model_validate_json", json.loads)(self.text)
        return parsed

    @property
    def message(self) -> Message:
        """For the chat's history."""
        calls = [{"type": "function", "function": vars(each)} for each in self.tool_calls]
        return {"role": "assistant", "content": self.text} | (
            {"tool_calls": calls} if calls else {}
        )


def _array(items: CData, count: int) -> list[Any]:
    return list(ffi.unpack(items, count)) if items else []


def _read_answer(state: CData, request: CData, schema: object) -> Answer[Any]:
    calls = [
        ToolCall(string(each.name), json.loads(span(each.arguments, 0, each.arguments_length)))
        for each in _array(state.calls, state.call_count)
        if each.complete
    ]
    width, was_cut = request.top_logprobs, state.finish == lib.FELSIC_LENGTH
    top = [
        (each.token, each.value) for each in _array(state.top_logprobs, state.token_count * width)
    ]
    stages = {
        "vision": lib.FELSIC_VISION,
        "prefill": lib.FELSIC_PREFILL,
        "decode": lib.FELSIC_DECODE,
    }
    return Answer(
        text=span(state.text, 0, state.text_length),
        finish_reason="length" if was_cut else "tool_calls" if calls else "stop",
        thinking=span(state.thinking, 0, state.thinking_length),
        tool_calls=calls,
        token_ids=_array(state.tokens, state.token_count),
        logprobs=_array(state.logprobs, state.token_count),
        top_logprobs=[dict(top[at : at + width]) for at in range(0, len(top), width or 1)],
        prompt_tokens=state.prompt_tokens,
        reused_tokens=state.prompt_reused,
        seed=request.sampling.seed,
        seconds={name: state.seconds[stage] for name, stage in stages.items()},
        _schema=schema,
    )


def _write_answer(
    engine: CData, prompt: CData, request: Request, schema: object, streams: bool
) -> Generator[str | Answer[Any] | None, None, None]:
    sequence = call(lib.felsic_sequence_create, engine)
    try:
        call(lib.felsic_sequence_start, sequence, prompt, request.struct)
        shown = 0
        while True:
            state = lib.felsic_sequence_state(sequence)
            if streams and state.text_length > shown:
                yield span(state.text, shown, state.text_length)
                shown = state.text_length
            if state.finish != lib.FELSIC_RUNNING:
                break
            yield None
        if state.finish == lib.FELSIC_FAILED:
            raise exception(state.error)
        yield _read_answer(state, request.struct, schema)
    finally:
        lib.felsic_sequence_free(sequence)


class Asker:
    """A call's options and their grammar, for any number of prompts."""

    def __init__(self, engine: Engine, schema: object, options: ChatOptions) -> None:
        check_names(options, ChatOptions)
        self._engine, self._schema, self._options = engine, schema, options
        self._grammar = make_grammar(engine.model, schema, options)
        self._adapter = engine.adapter(options.get("adapter"))

    def ask(
        self, prompt: Prompt, streams: bool = False, on_end: Callable[[], object] | None = None
    ) -> Stream[Any]:
        model, schema = self._engine.model, self._schema
        request = Request(model, self._options, self._adapter, self._grammar)
        request.struct.split_thinking = not self._options.get("raw")
        if self._options.get("seed") is None:
            request.struct.sampling.seed = secrets.randbits(32)
        made = make_prompt(model, prompt, self._options)
        task = self._engine.start(
            lambda engine: _write_answer(engine, made, request, schema, streams), on_end
        )
        return Stream(task, self._engine)


class Stream(Generic[Parsed]):
    """Iterates over the pieces of an answer's text. Closing or dropping it stops the answer."""

    def __init__(self, task: Task[str | Answer[Parsed]], engine: Engine) -> None:
        self._task = task
        self._engine = engine  # kept, since its thread stops with the last reference
        self._answer: Answer[Parsed] | None = None

    def __iter__(self) -> Stream[Parsed]:
        return self

    def __next__(self) -> str:
        try:
            event = next(self._task)
        except KeyboardInterrupt:
            self.close()
            raise
        if isinstance(event, str):
            return event
        self._answer = event
        raise StopIteration

    @property
    def done(self) -> bool:
        """Whether `answer()` would return or raise at once."""
        return self._task.ended

    def answer(self) -> Answer[Parsed]:
        """Waits for the whole answer."""
        while self._answer is None:
            next(self, None)
        return self._answer

    def close(self) -> None:
        self._task.close()

    __del__ = close

    def __enter__(self) -> Stream[Parsed]:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()
