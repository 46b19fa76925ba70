"""felsic against transformers, on the tiny checkpoints. reference/make_expected.py has the data."""

import functools
import json
import math

import numpy as np
import pytest
from reference import cases
from reference.checkpoints import CHECKPOINTS, write_checkpoint
from reference.programs import Felsic, ProgramError

MODELS = cases.TEXT_MODELS + cases.VISION_MODELS
EVERY_PROMPT = [(model, label) for model in MODELS for label in cases.prompt_names(model)]
RAW_PROMPTS = [(model, label) for model, label in EVERY_PROMPT if not cases.PROMPTS[label].chat]

# Errors are in standard deviations of the reference's values. These two bound the largest error.
F32_LOGITS = 1e-3
F32_VISION = 1e-4  # the wrong GELU, in the tower or the projector, is several times this

# The relative noise of one product of two rounded operands. Rounding to an 8-bit mantissa leaves
# 0.17% in each; 8-bit codes that share a scale leave about 0.85%, and 4-bit weights 7%.
PRODUCT_NOISE = {"bf16": 0.0024, "q8": 0.012, "q4": 0.07}
# A layer's variance, in products. Scores have a standard deviation of 2, so Q, K and their product
# count 4 each; V, its weighted sum, the output and the MLP's three matrices count 1 each.
LAYER_VARIANCE = 18


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return functools.cache(lambda name: write_checkpoint(name, tmp_path_factory.mktemp(name)))


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return cases.write_images(tmp_path_factory.mktemp("images"))


@pytest.fixture(scope="module", params=["portable", "avx2", "avxvnni", "avx512", "neon"])
def cpu(request, build, folders):
    try:
        Felsic(build, folders("llama"), "f32", cpu=request.param).logits("a page")
    except ProgramError as error:
        if request.param == "portable" or "this CPU cannot run" not in str(error):
            raise
        pytest.skip(f"this CPU cannot run {request.param}")
    return request.param


@pytest.fixture
def felsic(build, folders, cpu):
    def make(model, precision, *options):
        return Felsic(build, folders(model), precision, options, cpu)

    return make


@pytest.fixture
def prompts(images):
    """Each prompt's text and image files."""
    return {k: (p.text, [images[name] for name in p.images]) for k, p in cases.PROMPTS.items()}


def facts(model):
    return json.loads((cases.EXPECTED / f"{model}.json").read_text())


def errors(ours, model, key):
    assert ours.size == math.prod(facts(model)[f"{key}_shape"])
    with np.load(cases.EXPECTED / f"{model}.npz") as arrays:
        expected = arrays[key]
    return np.abs(cases.sample(ours) - expected) / expected.std()


def rounding_noise(folder, precision, with_tower):
    """The rms error of the logits, taking each branch as half of the stream's variance."""
    config = json.loads((folder / "config.json").read_text())
    parts = [config.get("text_config", config), config["vision_config"] if with_tower else {}]
    layers = sum(
        part.get(key, 0) for part in parts for key in ("num_hidden_layers", "n_layer", "depth")
    )
    return PRODUCT_NOISE[precision] * math.sqrt(layers * LAYER_VARIANCE / 2 + 1)


@pytest.mark.parametrize("model", MODELS)
def test_the_weights_are_those_that_the_reference_saw(model):
    assert CHECKPOINTS[model]().weights_hash() == facts(model)["weights_sha256"]


@pytest.mark.parametrize(("model", "label"), RAW_PROMPTS)
def test_f32_logits(felsic, prompts, model, label):
    logits = felsic(model, "f32").logits(*prompts[label])
    assert list(logits.shape) == facts(model)[f"{label}_logits_shape"]
    assert errors(logits, model, f"{label}_logits").max() < F32_LOGITS


@pytest.mark.parametrize(("model", "label"), EVERY_PROMPT)
def test_f32_greedy_tokens(felsic, prompts, model, label):
    flags = ["--ignore-eos"] if cases.PROMPTS[label].chat else ["--ignore-eos", "--raw"]
    answer = felsic(model, "f32").greedy(*prompts[label], cases.ANSWER_TOKENS, *flags)
    expected = facts(model)[f"{label}_answer"]
    assert answer["prompt_tokens"] == expected["prompt_tokens"]
    assert answer["token_ids"] == expected["token_ids"]


@pytest.mark.parametrize("image", cases.IMAGES)
@pytest.mark.parametrize("model", cases.VISION_MODELS)
def test_f32_tower_features_and_packed_rows(build, folders, images, model, image):
    features, rows = Felsic(build, folders(model), "f32").vision_stages(images[image])
    assert errors(features, model, f"{image}_features").max() < F32_VISION
    assert errors(rows, model, f"{image}_rows").max() < F32_VISION


@pytest.mark.parametrize(("model", "original"), cases.SAME_WEIGHTS_AS.items())
def test_newer_tensor_names(build, folders, prompts, model, original):
    logits = Felsic(build, folders(model), "f32").logits(*prompts["portrait"])
    assert errors(logits, original, "portrait_logits").max() < F32_LOGITS


def test_the_config_may_lack_the_single_tile(build, prompts, tmp_path):
    folder = write_checkpoint("vision", tmp_path, lambda c: c.config["image_grid_pinpoints"].pop(0))
    logits = Felsic(build, folder, "f32").logits(*prompts["portrait"])
    assert errors(logits, "vision", "portrait_logits").max() < F32_LOGITS


def test_the_unused_tower_tensors_may_be_absent(build, prompts, tmp_path):
    def drop_unused(checkpoint):
        for name in list(checkpoint.tensors):
            if ".post_layernorm." in name or ".head." in name:
                del checkpoint.tensors[name]

    folder = write_checkpoint("vision", tmp_path, drop_unused)
    logits = Felsic(build, folder, "f32").logits(*prompts["portrait"])
    assert errors(logits, "vision", "portrait_logits").max() < F32_LOGITS


@pytest.mark.parametrize("precision", PRODUCT_NOISE)
@pytest.mark.parametrize("model", MODELS)
def test_rounded_logits(felsic, folders, prompts, model, precision):
    has_vision = model in cases.VISION_MODELS
    label = "portrait" if has_vision else "long"
    error = errors(felsic(model, precision).logits(*prompts[label]), model, f"{label}_logits")
    noise = rounding_noise(folders(model), precision, has_vision)
    assert math.sqrt(np.mean(error**2)) < noise
    # One bad row or column would hide in the mean.
    assert error.max() < 8 * noise


@pytest.mark.parametrize("precision", ["f32", "bf16", "q8", "q4"])
@pytest.mark.parametrize(("model", "label"), [("llama", "long"), ("vision", "portrait")])
def test_same_bits_at_any_thread_count_and_batch_size(felsic, prompts, model, label, precision):
    def bits(threads, rows):
        program = felsic(model, precision, "--threads", threads, "--batch-rows", rows)
        return program.logits(*prompts[label]).view(np.uint32)

    expected = bits(2, 512)
    for threads, rows in (1, 1), (2, 5), (3, 64), (7, 300):
        np.testing.assert_array_equal(bits(threads, rows), expected, f"{threads=}, {rows=}")
