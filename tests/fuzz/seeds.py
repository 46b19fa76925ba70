"""Writes each fuzzer's first inputs, from the tests' own cases, and its dictionary, from the
strings in the code that it reads. Run from tests/: python -m fuzz.seeds FOLDER."""

import base64
import json
import re
import shutil
import struct
import sys
from pathlib import Path

import dialects
import template_cases
import test_images
import tokenizer_cases
from grammars import tool
from image_files import exif, saved, tiff, tiff_page
from random_schemas import PATTERNS, random_schema
from reference import adapters, checkpoints, granite4_vision

ROOT = Path(__file__).resolve().parents[2]
SPEECHES = [dialects.ROLES, dialects.LISTED, dialects.TAGGED, dialects.ELEMENTS, dialects.PROSE]
SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}, "b": {"enum": [1, "x"]}}}
TOOLS = [tool("f", SCHEMA), tool("g", {})]
CALL = {"id": "1", "type": "function", "function": {"name": "f", "arguments": '{"a": "é"}'}}
MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]},
    {"role": "assistant", "content": "<think>c</think>d", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "e"},
]


def encoded(value):
    if not isinstance(value, str | bytes):
        value = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return value if isinstance(value, bytes) else value.encode()


def parts(files):
    return b"".join(b"\f%s\n%s" % (name.encode(), encoded(v)) for name, v in files.items())


def batch():
    yield {"id": 1, "input": "a.pdf", "pages": "1-2", "task": "table", "max_tokens": 3.0}
    yield {"prompt": "a", "system": "b", "schema": SCHEMA, "temperature": 0.5, "seed": 7}
    yield {"messages": MESSAGES, "image": None}
    yield {"page": 1, "finish_reason": "stop", "data": [{"a": {"b": "=1"}, "c": [2]}, 3]}
    yield {"page": 2, "finish_reason": "length", "text": "|a|b|\n|-|-|\n|-1,5|\\||"}
    yield '```csv\na,"b ""c"""\n-1e3;@d\n```'
    yield '<table><tr><td colspan="2" rowspan=2>a&amp;&#65;</td><th>b<br></th></tr></table>'
    yield "<otsl><ched>a<lcel><nl><fcel>1<ecel><nl><ucel><xcel><nl><caption>c</caption></otsl>"
    yield (
        "<doctag><section_header_level_1><loc_1>a</section_header_level_1><ordered_list>"
        "<list_item>*b</list_item></ordered_list><code><_C_>c</code><formula>d</formula></doctag>"
    )


def cache():
    yield from (bytes(length) for length in (1024, 1040, 1041))


def config():
    made = [make() for make in (checkpoints.CHECKPOINTS | checkpoints.VARIANTS).values()]
    made += map(granite4_vision.make_checkpoint, granite4_vision.MODELS.values())
    for checkpoint in made:
        yield parts({k: v for k, v in checkpoint.files.items() if re.match("conf|gen|pr", k)})
    for name in ("patterns", "activated", "stabilised"):
        yield parts({"adapter_config.json": adapters.make_adapter(name).config})


def grammar():
    for seed in range(100):
        schema, value = random_schema(seed)
        yield parts({"schema": schema, "text": encoded([value])[1:-1]})
    for pattern in PATTERNS:
        yield parts({"pattern": pattern, "text": '"'})
    call = json.dumps({"name": "f", "arguments": {"a": "é", "b": 1}})
    for text in (
        f"<think>a</think><response>b</response><|tool_call|>[{call}]",
        f"Here is my thought process: a Here is my response: b<tool_call>\n{call}\n</tool_call>",
        "<tool_call>\n<function=f>\n<parameter=a>\nx\n</parameter>\n</function>\n</tool_call>",
    ):
        for template in SPEECHES:
            yield parts({"tools": TOOLS, "text": text, "template": template})


def image():
    yield from test_images.FILES.values()
    for order in "<>":
        yield exif(6, order)
        for kind in ("JPEG", "WEBP"):
            yield saved(test_images.picture("RGB").resize((9, 5)), kind, exif=exif(7, order))
        pages = [(test_images.samples(n, bits)[:7, :9], bits) for n, bits in ((2, 16), (1, 12))]
        yield tiff(*(tiff_page(samples, 1, bits) for samples, bits in pages), order=order)


def request():
    picture = base64.b64encode(saved(test_images.picture("L").resize((3, 2)), "GIF")).decode()
    shown = {"type": "image_url", "image_url": {"url": f"data:image/gif;base64,{picture}"}}
    sampling = {"temperature": 1, "top_k": 2, "top_p": 0.5, "seed": 3, "stop": ["a"]}
    named = {"type": "function", "function": {"name": "f"}}
    formatted = {"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA}}
    yield {"messages": MESSAGES, "tools": TOOLS, "tool_choice": named, "logit_bias": {"5": 1}}
    yield {"messages": [{"role": "user", "content": [shown]}], "response_format": formatted}
    yield {"messages": MESSAGES, "chat_template_kwargs": {"documents": [{"text": "a"}]}, "n": 2}
    yield {"prompt": ["a", "b"], "logprobs": 2, "stream_options": {"include_usage": True}}
    yield {"prompt": [[1, 2]], "max_tokens": 4, "stream": True} | sampling
    yield {"messages": [{"role": "user", "content": "a", "images": [picture]}], "think": False}
    yield {"prompt": "a", "system": "b", "format": SCHEMA, "options": sampling, "raw": False}
    yield '{"prompt": "\\ud83d\\ude42", "suffix": "b", "format": "json"}'


def safetensors():
    header = {
        "__metadata__": {"format": "pt"},
        "a": {"dtype": "BF16", "shape": [2, 3], "data_offsets": [0, 12]},
        "b": {"dtype": "F32", "shape": [1, 2, 1], "data_offsets": [12, 20]},
    }
    yield parts({"header": header, "values": bytes(20)})
    shard = struct.pack("<Q", len(encoded(header))) + encoded(header) + bytes(20)
    yield parts({"model.safetensors.index.json": {"weight_map": {"a": "shard"}}, "shard": shard})


def template():
    empty = {"messages": [{"role": "user", "content": ""}]}
    for source in template_cases.TEMPLATES + template_cases.FAULTY:
        used = {k: v for k, v in template_cases.VARIABLES.items() if k in source}
        yield parts({"chat_template.jinja": source, "chat": empty | used})
    chat = {"messages": MESSAGES, "tools": TOOLS, "documents": [{"text": "a"}]}
    for source in [*SPEECHES, checkpoints.CHAT_TEMPLATE]:
        named = {"chat_template": [{"name": "default", "template": source}], "bos_token": "<s>"}
        yield parts({"chat": chat, "tokenizer_config.json": named})
        yield parts({"chat": chat, "chat_template.jinja": source})


def tokenizer():
    text = {"text": "".join(tokenizer_cases.TEXTS) + "e\u0301 ﬁ 2023<|end_of_text|>"}
    for files in tokenizer_cases.FOLDERS.values():
        yield parts(text | files)
    plain = json.loads(checkpoints.TOKENIZER.to_str())
    split = {"type": "Split", "pattern": {"Regex": r"\p{L}+|\s+(?!\S)"}, "invert": False}
    steps = [split | {"behavior": "Isolated"}, {"type": "Digits", "individual_digits": True}]
    stages = {"type": "Sequence", "pretokenizers": [*steps, plain["pre_tokenizer"]]}
    for changes in ({}, {"pre_tokenizer": stages, "normalizer": {"type": "NFKC"}}):
        yield parts(text | {"tokenizer.json": plain | changes})


SOURCES = {
    batch: "src/api/batch/*.c",
    cache: "src/checkpoint/cache.c",
    config: "src/checkpoint/*.c",
    grammar: "src/text/grammar/*.c",
    image: "src/image/image.c",
    request: "app/server/*_read.c",
    safetensors: "src/checkpoint/safetensors.c",
    template: "src/text/template/*.c",
    tokenizer: "src/text/*.c",
}
SYNTAX = {
    grammar: ["(?:", "{2,9}", "[^", r"\d", r"\u00e9", ".*", ")+", "|", '"$ref":"#",'],
    template: ["{{", "}}", "{%", "%}", "|", " is ", "[::-1]", "()", "9223372036854775807", "1e308"],
}


def dictionary(seeds):
    code = "".join(path.read_text() for path in sorted(ROOT.glob(SOURCES[seeds])))
    words = set(re.findall(r'"([\w$<>|/.-]{2,40})"', code))
    if seeds in (config, grammar, request, tokenizer):
        words |= {f'"{word}":1,' for word in words}
    spelt = (word.encode().hex(" ").split() for word in sorted(words) + SYNTAX.get(seeds, []))
    return "".join('"\\x' + "\\x".join(digits) + '"\n' for digits in spelt)


def main(folder):
    shutil.rmtree(folder / "seeds", ignore_errors=True)
    for seeds in SOURCES:
        inputs = folder / "seeds" / seeds.__name__
        inputs.mkdir(parents=True)
        for number, seed in enumerate(seeds()):
            (inputs / f"{number:03}").write_bytes(encoded(seed))
        (folder / f"{seeds.__name__}.dict").write_text(dictionary(seeds))
    checkpoints.write_checkpoint("vision", folder / "model", dialects.speaking(dialects.TAGGED))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
