"""From a prompt and its options to the library's prompt and grammar."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from ._errors import BadInputError
from ._images import Image, is_image, render
from ._library import CData, c_json, c_text, call, ffi, lib, owned
from ._options import ChatOptions, schema_json

Message = Mapping[str, Any]
Prompt = str | Message | Sequence[Message]


def message(text: str, *images: Image, role: str = "user") -> Message:
    """A message in transformers' form, with its images before its text."""
    parts = [{"type": "image", "image": image} for image in images]
    return {"role": role, "content": [*parts, {"type": "text", "text": text}] if parts else text}


def _given_images(options: ChatOptions) -> Sequence[Image]:
    images = options.get("images")
    if is_image(images):
        return [cast(Image, images)]
    return [] if images is None else list(cast(Sequence[Image], images))


def _messages(prompt: Prompt, options: ChatOptions) -> list[Message]:
    images, system = _given_images(options), options.get("system")
    if isinstance(prompt, str):
        prompt = message(prompt, *images)
    elif images:
        raise BadInputError("images= goes with a string; put each in its felsic.message()")
    first = [] if system is None else [message(system, role="system")]
    return first + ([prompt] if isinstance(prompt, Mapping) else list(prompt))


def _take_images(given: Any, pages: str | None, model: CData, images: list[CData]) -> Any:
    """Moves a message's images to `images`, and leaves a bare part for each page."""
    if not isinstance(given, Mapping) or not isinstance(given.get("content"), list | tuple):
        return given
    parts = []
    for part in given["content"]:
        if isinstance(part, Mapping) and "image" in part:
            rendered = render(part["image"], pages, model)
            images += rendered
            parts += [{"type": "image"}] * len(rendered)
        else:
            parts.append(part)
    return {**given, "content": parts}


def _chat_prompt(model: CData, prompt: Prompt, options: ChatOptions) -> CData:
    images: list[CData] = []
    pages = options.get("pages")
    chat = {
        "messages": [_take_images(m, pages, model, images) for m in _messages(prompt, options)],
        "tools": options.get("tools"),
        "documents": options.get("documents"),
        # Granite 3 reads the one, and later templates the other.
        "thinking": options.get("thinking"),
        "enable_thinking": options.get("thinking"),
    }
    given = c_json({name: value for name, value in chat.items() if value is not None})
    return call(lib.felsic_prompt_chat, model, given, images, len(images))


def _raw_prompt(model: CData, prompt: Prompt, options: ChatOptions) -> CData:
    if not isinstance(prompt, str) or any(map(options.get, ("system", "tools", "documents"))):
        raise BadInputError("raw=True takes a string, and no system message, tools or documents")
    pages, text = options.get("pages"), prompt.encode()
    images = [page for image in _given_images(options) for page in render(image, pages, model)]
    return call(lib.felsic_prompt_raw, model, text, len(text), images, len(images))


def make_prompt(model: CData, prompt: Prompt, options: ChatOptions) -> CData:
    make = _raw_prompt if options.get("raw") else _chat_prompt
    return owned(make(model, prompt, options), lib.felsic_prompt_free, model)


def make_grammar(model: CData, schema: object, options: ChatOptions) -> CData:
    """NULL for free text."""
    tools, choice = options.get("tools") or None, options.get("tool_choice") or "auto"
    if schema is None and tools is None and choice in ("auto", "none"):
        return ffi.NULL
    choices = {
        "auto": lib.FELSIC_TOOLS_AUTO,
        "none": lib.FELSIC_TOOLS_NONE,
        "required": lib.FELSIC_TOOLS_REQUIRED,
    }
    rules = {
        "schema": schema_json(schema),
        "tools": c_json(tools),
        "tool_choice": choices.get(choice, lib.FELSIC_TOOLS_REQUIRED),
        "tool_name": c_text(None if choice in choices else choice),
    }
    grammar = call(lib.felsic_grammar_create, model, ffi.new("felsic_rules *", rules))
    return owned(grammar, lib.felsic_grammar_free, model)
