"""Keyword arguments, and the structs that they fill. The library checks their values."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from ._errors import BadInputError
from ._images import Image
from ._library import CData, Path, c_json, c_text, ffi, lib

Json = Mapping[str, Any]


class ModelOptions(TypedDict, total=False):
    """As the command's options of these names."""

    precision: Literal["q8", "q4", "bf16", "f32"]
    cpu: str | None
    threads: int | None
    context: int | None
    batch_rows: int | None
    kv_bits: int | None
    prefix_bytes: int | None
    step_seconds: float | None


class Sampling(TypedDict, total=False):
    """What is left out, or None, is as the checkpoint says."""

    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    presence_penalty: float | None
    frequency_penalty: float | None
    seed: int | None
    stop: str | Sequence[str] | None
    logit_bias: Mapping[int, float] | None
    ignore_eos: bool | None
    keep_special_tokens: bool | None
    adapter: Path | None


class ChatOptions(Sampling, total=False):
    images: Image | Sequence[Image] | None
    pages: str | None
    system: str | None
    raw: bool
    tools: Sequence[Json] | None
    tool_choice: str | None
    documents: Sequence[Json] | None
    thinking: bool | None
    logprobs: bool | None
    top_logprobs: int | None


class BatchOptions(Sampling, total=False):
    """As the options of `felsic batch`."""

    task: Literal["describe", "markdown", "table", "chart"] | None
    prompt: str | None
    system: str | None
    schema: type | Json | None
    parallel: int | None
    keep_loops: bool | None


def check_names(options: Mapping[str, object], known: Any) -> None:
    for name in options:
        if name not in known.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {name!r}")


def fill(struct: CData, options: Mapping[str, object]) -> None:
    """Sets the plain members that `options` names."""
    for name, member in ffi.typeof(struct).fields:
        if member.type.kind == "primitive" and options.get(name) is not None:
            try:
                setattr(struct, name, options[name])
            except (TypeError, OverflowError):
                raise BadInputError(f"{name} cannot be {options[name]!r}") from None


def model_options(options: ModelOptions, cpu: CData) -> CData:
    names = ffi.typeof("felsic_precision").relements
    precisions = {name.removeprefix("FELSIC_").lower(): value for name, value in names.items()}
    precision = options.get("precision")
    struct = ffi.new("felsic_options *", {"cpu": cpu})
    fill(struct[0], options)
    if precision is not None:
        if precision not in precisions:
            raise BadInputError(f"precision is {', '.join(sorted(precisions))}, not {precision!r}")
        struct.precision = precisions[precision]
    return struct


class Request:
    """A felsic_request, with what it points to."""

    def __init__(
        self, model: CData, options: Sampling, adapter: CData, grammar: CData = ffi.NULL
    ) -> None:
        self.struct = request = ffi.new("felsic_request *", lib.felsic_model_info(model).defaults)
        fill(request[0], options)
        fill(request.sampling, options)
        request.logprobs = request.logprobs or request.top_logprobs > 0
        request.grammar = self._grammar = grammar
        request.adapter = self._adapter = adapter
        if stop := options.get("stop"):
            self._texts = [c_text(text) for text in ([stop] if isinstance(stop, str) else stop)]
            request.stop = self._stop = ffi.new("char *[]", self._texts)
            request.stop_count = len(self._texts)
        if bias := options.get("logit_bias"):
            request.logit_bias = self._bias = ffi.new("felsic_token_value[]", list(bias.items()))
            request.logit_bias_count = len(bias)


def schema_json(schema: object) -> CData:
    """Of a Pydantic model or a JSON Schema."""
    describe = getattr(schema, "model_json_schema", None)
    if not describe and not isinstance(schema, Mapping | None):
        raise TypeError(f"schema is a Pydantic model or a JSON Schema as a dict, not {schema!r}")
    return c_json(describe() if describe else schema)
