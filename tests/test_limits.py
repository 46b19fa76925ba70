"""Input past a limit of docs/limits.md is refused by name, and input that could swell is read,
within a cap on memory and on processor time that none of them comes near."""

import json
import os
import resource
import struct
import subprocess
import zlib

import pytest
import tokenizer_cases
from command_line import Program
from image_files import exif, png, png_chunk, tiff, tiff_page
from reference.checkpoints import write_checkpoint
from template_cases import DOUBLING
from test_images import FILES, GREY, samples

MEMORY, SECONDS = 600 << 20, 30
SWELLING = b'{"a": [' + b"{}," * 5_000_000 + b"{}]}"


@pytest.fixture
def capped(sanitized):
    if sanitized:
        pytest.skip("AddressSanitizer reserves terabytes of address space")

    def options(memory=MEMORY):
        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
            resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))

        return {"preexec_fn": cap}

    return options


@pytest.fixture
def refusal(build, tmp_path, capped):
    """What `run` says once these files have replaced a tiny model's."""

    def run(files, *words, memory=MEMORY, prompt=b"Hello"):
        write_checkpoint("llama", tmp_path)
        for name, content in files.items():
            text = content if isinstance(content, bytes) else json.dumps(content).encode()
            (tmp_path / name).write_bytes(text)
        words = "run", tmp_path, "--threads", 1, "--max-tokens", 1, *words
        return Program(build).error(*words, stdin=prompt, cwd=tmp_path, **capped(memory))

    return run


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SWELLING, "so many values"),
        (SWELLING.replace(b'"a"', b"'\"'"), "so many values"),
        (SWELLING.replace(b"[", b'[/*"*/'), "so many values"),
        (b"[" * 1_000_000, "nesting too deep"),
    ],
    ids=["wide", "quoted", "commented", "deep"],
)
def test_json(refusal, name, text, cause):
    length = struct.pack("<Q", len(text)) if name == "model.safetensors" else b""
    message = refusal({name: length + text})
    assert name in message and cause in message


def test_braces_in_a_string_are_no_values(refusal):
    assert "model_type" in refusal({"config.json": {"a": '"' + SWELLING.decode()}})


def test_a_normalizer_that_multiplies_text(refusal):
    step = {"type": "Replace", "pattern": {"String": "l"}, "content": "l" * 30}
    steps = {"type": "Sequence", "normalizers": [step] * 8}
    assert "times as long" in refusal(
        {"tokenizer.json": tokenizer_cases.OLD | {"normalizer": steps}}
    )


def test_a_post_processor_that_multiplies_tokens(refusal):
    frame = tokenizer_cases.OLD["post_processor"]
    frame = frame | {"single": frame["single"][:1] * 30_000}
    frame |= {"special_tokens": {"<s>": {"ids": [1] * 30_000}}}
    message = refusal({"tokenizer.json": tokenizer_cases.OLD | {"post_processor": frame}})
    assert "over 1024 tokens" in message


def test_a_long_added_token(refusal):
    assert "over 1024 bytes" in refusal({"tokenizer_config.json": {"a_token": "a" * 1025}})


def test_many_named_tokens_are_read_at_once(build, tmp_path, capped):
    count = 100_000
    tokenizer_cases.write_folder("gemma2", tmp_path)
    config = {f"a{n}_token": f"<a{n}>" for n in range(count)}
    config["added_tokens_decoder"] = {str(n): {"content": f"<b{n}>"} for n in range(count)}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    first, last = Program(build).json("tokenize", tmp_path, stdin=b"<b0><a0>", **capped())["ids"][
        1:
    ]
    assert last - first == count


def test_a_prompt_that_cannot_fit(refusal):
    assert "the context holds" in refusal({}, prompt=b"a" * 30_000_000)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("a" * (2**20 + 1), "over 1 MiB"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "nested too deeply"),
        ("{{ 'a' * 10 ** 15 }}", "steps"),
        (DOUBLING % ("'a'", 99, "ns.x + ns.x"), "over 1024 MiB"),
    ],
    ids=["long", "deep", "slow", "large"],
)
def test_templates(refusal, source, cause):
    assert cause in refusal({"chat_template.jinja": source.encode()}, memory=MEMORY + 2**30)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"description": "a" * 2**20}, "over 1 MiB"),
        ({"allOf": [{"anyOf": [{"minimum": n}, {"maximum": -n}]} for n in range(40)]}, "compile"),
        ({"pattern": "." * 500_000}, "over 64 MiB"),
    ],
    ids=["long", "branching", "large"],
)
def test_schemas(refusal, schema, cause):
    assert cause in refusal({"schema.json": schema}, "--schema", "schema.json")


@pytest.fixture
def decode(build, tmp_path, capped):
    """The image's width and height, or the message."""

    def run(data):
        (tmp_path / "image").write_bytes(data)
        command = [build / "probe_image_decode", tmp_path / "image"]
        return subprocess.check_output(command, **capped()).split(b"\n")[0].decode()

    return run


def test_too_many_pixels(decode):
    assert "180 megapixels" in decode(png(samples(3), claimed_size=(16000, 11251)))


def test_compressed_text_in_a_png_is_not_inflated(build, tmp_path, capped):
    """libpng passes over a chunk that it has no memory for, so the cap alone would show nothing."""
    chunk = png_chunk(b"zTXt", b"a\0\0" + zlib.compress(b"a" * 7_000_000))
    (tmp_path / "image").write_bytes(png(samples(3), before=chunk * 200))
    command = [build / "probe_image_decode", tmp_path / "image"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **capped()) as probe:
        assert probe.stdout.read().startswith(b"53 37\n")
        assert os.wait4(probe.pid, 0)[2].ru_minflt * resource.getpagesize() < 100 << 20


def test_a_million_jpeg_markers_before_the_orientation(decode):
    turned = exif(6, "<")
    markers = (
        b"\xff\xe1\0\2" * 1_000_000 + b"\xff\xe1" + struct.pack(">H", len(turned) + 2) + turned
    )
    assert decode(b"\xff\xd8" + markers + FILES["jpeg-L"][2:]) == "37 53"


def test_tiff_tiles_that_overhang_by_far(decode, reads_tiff):
    tags = {257: [1_000_000], 322: [999_984], 323: [16], 324: [8] * 62_500, 325: [999] * 62_500}
    message = decode(tiff(tiff_page(samples(1), GREY, tile=16, tags=tags)))
    assert ("unpacks to over" if reads_tiff else "not supported") in message


def test_tiff_tags_that_share_their_bytes(decode, reads_tiff):
    size, count = 1_000_000, 2000
    entries = b"".join(struct.pack("<HHII", 60000 + n, 7, size, 8) for n in range(count))
    plain = tiff(tiff_page(samples(1), GREY))
    (start,) = struct.unpack_from("<I", plain, 4)
    (known,) = struct.unpack_from("<H", plain, start)
    directory = struct.pack("<H", known + count) + plain[start + 2 : -4] + entries
    message = decode(plain[:start] + directory + bytes(size))
    assert ("same bytes too many times" if reads_tiff else "not supported") in message
