"""Small tokenizer folders, in the forms that the families publish and transformers amends."""

import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]

RECORD = Path(__file__).parent / "reference" / "tokenizers.json"
WORDS = ["▁the", "▁total", "▁is", "the", "▁▁▁", "▁é", "user", "▁page"]
TEXTS = [
    "the total",
    " the  total is é, 中\n",
    "<s>the</s> is<s> the",
    "<|user|>\nthe page<|end|>\n  <|new|> the<|old|>",
    "<pad>x<image> <|extra|> page s page",
]

REPLACE = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
PREPEND = {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, REPLACE]}
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}
UNMARK = {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}
KEEP_SPACE = [UNMARK, {"type": "ByteFallback"}, {"type": "Fuse"}]
STRIP_SPACE = [*KEEP_SPACE, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]


def token(content: str, special: bool = True, **flags: bool) -> Json:
    plain = dict.fromkeys(["lstrip", "rstrip", "single_word", "normalized"], False)
    return {"content": content, "special": special} | plain | flags


def sentencepiece(normalizer: Json | None, splitter: Json | None, decoders: list[Any]) -> Json:
    """Its merges spell WORDS from the left."""
    merges = list(dict.fromkeys((w[:end], w[end]) for w in WORDS for end in range(1, len(w))))
    specials = ["<unk>", "<s>", "</s>"]
    pieces = [*specials, *(f"<0x{byte:02X}>" for byte in range(256)), *sorted(set("".join(WORDS)))]
    pieces += [left + right for left, right in merges]
    bos = {"SpecialToken": {"id": "<s>", "type_id": 0}}
    frame = [bos, {"Sequence": {"id": "A", "type_id": 0}}]
    return {
        "version": "1.0",
        "added_tokens": [token(content) | {"id": id_} for id_, content in enumerate(specials)],
        "normalizer": normalizer,
        "pre_tokenizer": splitter,
        "post_processor": {
            "type": "TemplateProcessing",
            "single": frame,
            "pair": frame,
            "special_tokens": {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}},
        },
        "decoder": {"type": "Sequence", "decoders": decoders},
        "model": {
            "type": "BPE",
            "unk_token": "<unk>",
            "fuse_unk": True,
            "byte_fallback": True,
            "vocab": {piece: id_ for id_, piece in enumerate(pieces)},
            "merges": merges,
        },
    }


OLD, NEW = sentencepiece(PREPEND, None, STRIP_SPACE), sentencepiece(None, METASPACE, STRIP_SPACE)
GEMMA = sentencepiece(REPLACE, None, KEEP_SPACE)
NAMED = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
LISTED = {str(id_): token(content) for id_, content in enumerate(["<unk>", "<s>", "</s>"])}
MARKERS = {"1000": token("<|end|>", rstrip=True), "999": token("<|user|>", rstrip=True)}


def folder(model_type: str, spec: Json, kind: str = "LlamaTokenizer", **config: Any) -> Json:
    return {
        "config.json": {"model_type": model_type},
        "tokenizer.json": spec,
        "tokenizer_config.json": {"tokenizer_class": kind} | NAMED | config,
    }


FOLDERS = {
    "llama": folder("llama", OLD),
    "llama-legacy": folder("llama", NEW, "LlamaTokenizerFast", legacy=True),
    "llama-no-prefix": folder("llama", OLD, add_prefix_space=False, add_bos_token=False),
    "llama-as-saved": folder("llama", OLD, "PreTrainedTokenizerFast"),
    "mistral": folder("mistral", NEW, legacy=True, add_eos_token=True),
    "mixtral": folder("mixtral", OLD),
    "llava": folder("llava", NEW, extra_special_tokens={"image_token": "<image>"}),
    "phi3": folder(
        "phi3",
        OLD,
        added_tokens_decoder=LISTED | MARKERS | {"2": token("</s>", False, rstrip=True)},
        eos_token="<|end|>",
    ),
    "gemma2": folder("gemma2", GEMMA, "GemmaTokenizer", pad_token="<pad>", mask_token="<unk>"),
    "only-in-the-config": folder(
        "granite",
        GEMMA,
        added_tokens_decoder=LISTED | MARKERS | {"1001": token("page s", False, normalized=True)},
        image_token="<image>",
        pad_token={"__type": "AddedToken"} | token("<pad>", lstrip=True),
        additional_special_tokens=["<|end|>", "<|extra|>"],
    )
    | {"added_tokens.json": {"<|old|>": 1002}, "special_tokens_map.json": {"sep_token": "<|new|>"}},
    "older-files": folder("granite", GEMMA, pad_token="<|extra|>")
    | {
        "added_tokens.json": {"<|old|>": 1001, "<|new|>": 1000},
        "special_tokens_map.json": {"pad_token": "<pad>", "sep_token": "<|new|>"},
    },
}


def write_folder(name: str, path: Path) -> Path:
    for file, content in FOLDERS[name].items():
        (path / file).write_text(json.dumps(content))
    return path
