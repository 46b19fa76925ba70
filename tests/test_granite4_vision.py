"""Granite 4 Vision against transformers. reference/make_granite4_vision.py has the data."""

import functools
import json
import math

import numpy as np
import pytest
from command_line import Program
from reference import cases
from reference.granite4_vision import (
    FULL_SIZE,
    MODELS,
    PROMPTS,
    SAMPLES,
    SIZES,
    TEXT,
    labels,
    make_checkpoint,
    read_facts,
    write_images,
    write_model,
)
from reference.programs import Felsic
from serving import CHAT, Server, user
from test_parity import F32_LOGITS, F32_VISION, PRODUCT_NOISE, rounding_noise

FACTS = read_facts()
EVERY_PROMPT = [(name, label) for name in MODELS for label in labels(name)]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return functools.cache(lambda name: write_model(name, tmp_path_factory.mktemp(name)))


@pytest.fixture(scope="module")
def prompts(tmp_path_factory):
    images = write_images(tmp_path_factory.mktemp("images"))
    return {k: (p.text, [images[name] for name in p.images]) for k, p in PROMPTS.items()}


@pytest.fixture(scope="module")
def program(build):
    return Program(build)


def errors(logits, name, label):
    assert len(logits) == FACTS[name][label]["prompt_tokens"]
    with np.load(SAMPLES) as arrays:
        expected = arrays[f"{name}_{label}"]
    return np.abs(cases.thin_sample(logits) - expected) / expected.std()


@pytest.mark.parametrize("name", MODELS)
def test_the_weights_are_those_that_the_reference_saw(name):
    assert make_checkpoint(MODELS[name]).weights_hash() == FACTS[name]["weights_sha256"]


@pytest.mark.parametrize(("name", "label"), EVERY_PROMPT)
def test_f32_logits_and_greedy_tokens(build, folders, prompts, name, label):
    felsic, flags = Felsic(build, folders(name), "f32"), ["--ignore-eos"]
    if not PROMPTS[label].chat:
        assert errors(felsic.logits(*prompts[label]), name, label).max() < F32_LOGITS
        flags.append("--raw")
    answer = felsic.greedy(*prompts[label], cases.ANSWER_TOKENS, *flags)
    assert {key: answer[key] for key in FACTS[name][label]} == FACTS[name][label]


def test_f32_streams(build, folders, prompts):
    """These show the wrong GELU, which the logits hide."""
    width, [image] = TEXT["hidden_size"], prompts["portrait"][1]
    _, rows = Felsic(build, folders("plain"), "f32").vision_stages(image)
    inputs, streams = np.hsplit(rows.reshape(-1, 9 * width), [width])
    assert not inputs.any()
    with np.load(SAMPLES) as arrays:
        expected = arrays["streams"]
    assert np.abs(cases.thin_sample(streams) - expected).max() < F32_VISION * expected.std()


@pytest.mark.parametrize("precision", PRODUCT_NOISE)
@pytest.mark.parametrize("name", ["plain", "thirds"])
def test_rounded_logits(build, folders, prompts, name, precision):
    logits = Felsic(build, folders(name), precision).logits(*prompts["several"])
    error, noise = errors(logits, name, "several"), rounding_noise(folders(name), precision, True)
    assert math.sqrt(np.mean(error**2)) < noise
    assert error.max() < 8 * noise


@pytest.mark.parametrize(("name", "precision"), [("plain", "q8"), ("crowded", "f32")])
def test_same_bits_at_any_thread_count_and_batch_size(build, folders, prompts, name, precision):
    def bits(threads, rows):
        options = "--threads", threads, "--batch-rows", rows
        return Felsic(build, folders(name), precision, options).logits(*prompts["several"])

    expected = bits(2, 512).view(np.uint32)
    for threads, rows in (1, 7), (5, 64):
        np.testing.assert_array_equal(bits(threads, rows).view(np.uint32), expected)


@pytest.mark.parametrize(
    "renames",
    [
        [("vision_tower.vision_model", "vision_tower")],
        [("model.language_model", "model.language_model.model"), ("model.", "")],
    ],
)
def test_other_tensor_names(build, prompts, tmp_path, renames):
    def rename(checkpoint):
        for old, new in renames:
            checkpoint.tensors = {k.replace(old, new, 1): v for k, v in checkpoint.tensors.items()}

    logits = Felsic(build, write_model("plain", tmp_path, rename), "f32").logits(
        *prompts["several"]
    )
    assert errors(logits, "plain", "several").max() < F32_LOGITS


@pytest.mark.parametrize("name", MODELS)
def test_inspect_counts_the_parameters(program, folders, name):
    report = program.json("inspect", folders(name))
    assert (report["runnable"], report["parameters"]) == (True, FACTS[name]["parameters"])


def test_inspect_at_full_size(program, tmp_path):
    path = tmp_path / "config.json"
    path.write_text(json.dumps(FULL_SIZE))
    reports = [program.json("inspect", path, "--image", f"{w}x{h}") for w, h in SIZES]
    assert [report["image_rows"] for report in reports] == FACTS["full_size"]["image_rows"]
    assert reports[0]["parameters"] == FACTS["full_size"]["parameters"]


def test_the_server_and_batch_answer_as_run_does(build, program, folders, prompts, tmp_path):
    text, images = prompts["image_chat"]
    folder, limit = folders("plain"), ("--max-tokens", 8)

    def run(*images):
        return Felsic(build, folder, "q8").greedy(text, images, 8)["text"]

    with Server(build, folder) as server:
        # The second request finds an image in the cache, at another position.
        for chosen in images, images[1:]:
            messages = user(*(image.read_bytes() for image in chosen), text)
            reply = server.json(CHAT, {"messages": messages, "max_tokens": 8, "temperature": 0})
            assert reply["choices"][0]["message"]["content"] == run(*chosen)

    out = tmp_path / "out.jsonl"
    program.output("batch", folder, *images, "--prompt", text, *limit, "-o", out)
    records = [json.loads(line) for line in out.read_text().split("\n") if line]
    assert {r["input"]: r["text"] for r in records} == {str(i): run(i) for i in images}


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("text_config.model_type", "granitemoehybrid"),
        ("vision_config.hidden_size", 63),
        ("vision_config.hidden_size", 129),
        ("vision_feature_select_strategy", "default"),
        ("downsample_rate", None),
        ("downsample_rate", 0.5),
        ("downsample_rate", "2/0"),
        ("downsample_rate", "2/4/8"),
        ("downsample_rate", "4/8"),
        ("downsample_rate", "1/4"),
        ("downsample_rate", "8/4"),
        ("deepstack_layer_map", None),
        ("deepstack_layer_map", [1, 2]),
        ("deepstack_layer_map", [[5, 0]]),
        ("deepstack_layer_map", [[-6, 0]]),
        ("spatial_vision_layer", 5),
        ("spatial_target_layers", [1, 2, 3, 4, 5]),
        ("spatial_target_layers", 3),
        ("qformer_config", 3),
        ("qformer_config.model_type", "bert"),
        ("qformer_config.hidden_act", "mish"),
        ("qformer_config.cross_attention_frequency", 0),
    ],
)
def test_what_cannot_be_computed_is_refused_by_name(program, folders, tmp_path, key, value):
    config = json.loads((folders("plain") / "config.json").read_text())
    part, _, field = key.rpartition(".")
    (config.setdefault(part, {}) if part else config)[field] = value
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert f"config.json: {key} is " in program.error("run", tmp_path, "a")


def test_a_missing_projector_is_named(program, tmp_path):
    name = "model.spatial_projectors.2.image_positions"
    folder = write_model("plain", tmp_path, lambda c: c.tensors.pop(name))
    assert name in program.error("run", folder, "a")


def test_an_adapter_beside_the_weights_is_refused(program, tmp_path):
    model = write_model("plain", tmp_path, lambda c: c.files.update({"adapter_config.json": {}}))
    assert "adapter_config.json" in program.error("run", model, "a")
