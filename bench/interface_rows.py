"""The requests that interfaces.py times, and the models and files that they need.

A "tiny" model has a real one's tokenizer, template and tiling, and one narrow random layer, so that
its own time hides nothing.
"""

import json
import random
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import corpus
import numpy as np
import pages
import random_checkpoint
from PIL import Image

from pdf_files import Page, pdf  # isort: skip
from reference.weights import Tensor, list_tensors, write_tensors  # isort: skip

TEXT, VISION = "granite-4.0-350m", "granite-docling-258M"
TINY, TINY_VISION = "tiny", "tiny vision"
NARROW = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
ESSAY = "Write a long essay on the geology of granite."


@dataclass(frozen=True)
class Row:
    name: str
    model: str
    text: str
    options: dict[str, Any]  # as the Python package takes them
    command: str = "run"
    history: list[dict[str, Any]] = field(default_factory=list)
    file: str = ""
    pages: int = 1
    adapter: str = ""
    streams: bool = False
    repeats: int = 1


class Materials:
    """Paths by name. Each is made when it is first needed, and kept in the build folder."""

    def __init__(self, build: Path) -> None:
        self._build, self._folder = build, build / "interfaces"
        self._folder.mkdir(exist_ok=True)

    def save(self, name: str, text: str) -> Path:
        (self._folder / name).write_text(text, encoding="utf-8")
        return self._folder / name

    def __getitem__(self, name: str) -> Path:
        makers: dict[str, Callable[[Path], object]] = {
            TEXT: self._link,
            VISION: self._link,
            TINY: partial(self._shrink, TEXT),
            TINY_VISION: partial(self._shrink, VISION),
            "rank 8": partial(self._write_adapter, 8),
            "rank 128": partial(self._write_adapter, 128),
            "chart.png": pages.draw_thumbnail().save,
            "photo.jpg": _write_photo,
            "1.pdf": partial(_write_pdf, 1),
            "16.pdf": partial(_write_pdf, 16),
            "4 files": partial(_write_charts, 4),
            "40 files": partial(_write_charts, 40),
        }
        if not (self._folder / name).exists():
            makers[name](self._folder / name)
        return self._folder / name

    def _link(self, path: Path) -> None:
        words = [str(self._build / "felsic"), "pull", "--no-update", f"ibm-granite/{path.name}"]
        path.unlink(missing_ok=True)  # a link to a revision that has gone
        path.symlink_to(subprocess.check_output(words, text=True).strip())

    def _shrink(self, real: str, path: Path) -> None:
        found = [each for each in self[real].iterdir() if each.suffix in (".json", ".jinja")]
        files: dict[str, Any] = {each.name: each.read_text("utf-8") for each in found}
        config = files["config.json"] = json.loads(files["config.json"])
        text = config.get("text_config", config)
        text |= NARROW | {"num_attention_heads": 1, "num_key_value_heads": 1, "head_dim": 32}
        text |= {"shared_intermediate_size": 32, "max_position_embeddings": 1 << 17}
        text |= {"layer_types": ["attention"], "mamba_n_heads": 1, "mamba_d_head": 64}
        config.get("vision_config", {}).update(NARROW, num_attention_heads=1)
        random_checkpoint.write(files, path)

    def _write_adapter(self, rank: int, path: Path) -> None:
        tensors = []
        for weight in list_tensors(json.loads((self[TEXT] / "config.json").read_text())):
            if ".self_attn." in weight.name:
                module = "base_model.model." + weight.name.removesuffix(".weight")
                tensors.append(Tensor(f"{module}.lora_A.weight", (rank, weight.shape[1]), 0.002))
                tensors.append(Tensor(f"{module}.lora_B.weight", (weight.shape[0], rank), 0.002))
        config = {"peft_type": "LORA", "r": rank, "lora_alpha": rank}
        config["target_modules"] = ["q_proj", "k_proj", "v_proj", "o_proj"]
        path.mkdir()
        (path / "adapter_config.json").write_text(json.dumps(config))
        write_tensors(path, ((t.name, t.values()) for t in tensors), len(tensors), "float32", 1)
        (path / "model.safetensors").rename(path / "adapter_model.safetensors")


def _write_photo(path: Path) -> None:
    grain = np.random.default_rng(0).integers(0, 256, (1500, 2000, 3), np.uint8)
    Image.fromarray(grain).resize((8000, 6000)).save(path)


def _write_pdf(count: int, path: Path) -> None:
    lines = " ".join(f"({pages.REPORT[line % 3][:80]}) '" for line in range(50))
    sheets = [Page(f"BT /F 11 Tf 13 TL 60 740 Td ({n}) Tj {lines} ET") for n in range(count)]
    path.write_bytes(pdf(*sheets))


def _write_charts(count: int, path: Path) -> None:
    path.mkdir()
    for index in range(count):
        pages.draw_chart().rotate(index).save(path / f"{index}.png")


def _turns(count: int, words: list[str]) -> list[dict[str, Any]]:
    chance, roles = random.Random(0), ("user", "assistant")
    return [
        {"role": roles[turn % 2], "content": " ".join(chance.choices(words, k=6))}
        for turn in range(count)
    ]


def _schema(count: int) -> dict[str, Any]:
    kinds = {"type": "string", "maxLength": 12}, {"enum": ["red", "green"]}, {"type": "boolean"}
    fields = {f"field_{index}": kinds[index % 3] for index in range(count)}
    return {"type": "object", "properties": fields, "required": list(fields)}


def _tools(count: int) -> list[dict[str, Any]]:
    city = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    names = ["get_weather", *(f"get_report_{index}" for index in range(1, count))]
    return [{"type": "function", "function": {"name": name, "parameters": city}} for name in names]


def list_rows() -> list[Row]:
    passages = corpus.passages()
    text, words = "\n".join(passages), passages[0].split()
    one, short = {"max_tokens": 1}, {"max_tokens": 32}
    # The penalty keeps a random model from repeating itself, which speculation would skip over.
    long = {"max_tokens": 2000, "presence_penalty": 100}
    sampled = {"temperature": 0.8, "top_p": 0.95, "repetition_penalty": 1.1, "seed": 1}
    stops = [f"{index} {ESSAY * 20}" for index in range(64)]
    ask, weather = "Describe this.", "What is the weather in Oslo?"
    return [
        Row("one token", TEXT, ESSAY, one),
        Row("answer, 32 tokens", TEXT, ESSAY, short),
        Row("answer, 2,000 tokens", TINY, ESSAY, long),
        Row("stream, 32 tokens", TEXT, ESSAY, short, streams=True),
        Row("stream, 2,000 tokens", TINY, ESSAY, long, streams=True),
        Row("500 requests in turn", TINY, ESSAY, one, repeats=500),
        Row("prompt, 1,000 tokens", TEXT, passages[0], one),
        Row("prompt, 30,000 tokens", TINY, text * 3, one),
        Row("history, 20 messages", TEXT, ESSAY, one, history=_turns(20, words)),
        Row("history, 2,000 messages", TINY, ESSAY, one, history=_turns(2000, words)),
        Row("sampling, 32 tokens", TEXT, ESSAY, short | sampled),
        Row("sampling, 500 tokens", TINY, ESSAY, long | sampled | {"max_tokens": 500}),
        Row("20 logprobs, 32 tokens", TEXT, ESSAY, short | {"top_logprobs": 20}),
        Row("20 logprobs, 2,000 tokens", TINY, ESSAY, long | {"top_logprobs": 20}),
        Row("1 stop string, 32 tokens", TEXT, ESSAY, short | {"stop": ["THE END"]}),
        Row("64 stop strings, 2,000 tokens", TINY, ESSAY, long | {"stop": stops}),
        Row("schema, 3 fields", TEXT, ask, {"max_tokens": 99, "schema": _schema(3)}),
        Row("schema, 200 fields", TINY, ask, {"max_tokens": 9999, "schema": _schema(200)}),
        Row("call, 1 tool", TEXT, weather, short | {"tools": _tools(1)}),
        Row("call, 200 tools", TINY, weather, short | {"tools": _tools(200)}),
        Row("adapter, rank 8, 32 tokens", TEXT, ESSAY, short, adapter="rank 8"),
        Row("adapter, rank 128, 32 tokens", TEXT, ESSAY, short, adapter="rank 128"),
        Row("image, 0.1 megapixels", VISION, ask, one, file="chart.png"),
        Row("image, 0.1 megapixels", TINY_VISION, ask, one, file="chart.png"),
        Row("image, 48 megapixels", TINY_VISION, ask, one, file="photo.jpg"),
        Row("PDF, 1 page", TINY_VISION, ask, one, file="1.pdf"),
        Row("PDF, 16 pages", TINY_VISION, ask, one, file="16.pdf", pages=16),
        Row("batch, 4 files", TINY_VISION, ask, short, "batch", file="4 files"),
        Row("batch, 40 files", TINY_VISION, ask, short, "batch", file="40 files"),
        Row("tokenize, 1,000 tokens", TEXT, passages[0], {}, "tokenize"),
        Row("tokenize, 5 million tokens", TEXT, text * 500, {}, "tokenize"),
        Row("score, 1,000 tokens", TEXT, passages[0], {}, "score"),
        Row("score, 10,000 tokens", TINY, text, {}, "score"),
    ]
