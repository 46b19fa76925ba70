"""Each family and field against transformers. reference/variants.py has the configs."""

import functools
import json
import re

import numpy as np
import pytest
from reference import cases
from reference.checkpoints import VARIANTS, VOCAB_SIZE, write_checkpoint
from reference.programs import Felsic
from test_parity import F32_LOGITS, rounding_noise

FACTS = json.loads((cases.EXPECTED / "variants.json").read_text())
LABELS = {name: [label for label in cases.PROMPTS if label in FACTS[name]] for name in VARIANTS}
EVERY_PROMPT = [(name, label) for name, labels in LABELS.items() for label in labels]


@pytest.fixture(scope="module")
def felsic(build, tmp_path_factory):
    @functools.cache
    def folder(name, edit):
        return write_checkpoint(name, tmp_path_factory.mktemp(name), edit)

    def make(name, precision="f32", *options, edit=None):
        return Felsic(build, folder(name, edit), precision, options)

    return make


@pytest.fixture(scope="module")
def prompts(tmp_path_factory):
    images = cases.write_images(tmp_path_factory.mktemp("images"))
    return {k: (p.text, [images[name] for name in p.images]) for k, p in cases.PROMPTS.items()}


def errors(logits, name, label):
    assert len(logits) == FACTS[name][label]["prompt_tokens"]
    with np.load(cases.EXPECTED / "variants.npz") as arrays:
        expected = arrays[f"{name}_{label}"]
    return np.abs(cases.thin_sample(logits) - expected) / expected.std()


def test_the_weights_are_those_that_the_reference_saw():
    for name, make in VARIANTS.items():
        assert make().weights_hash() == FACTS[name]["weights_sha256"], name


@pytest.mark.parametrize(("name", "label"), EVERY_PROMPT)
def test_f32_logits_and_greedy_tokens(felsic, prompts, name, label):
    assert errors(felsic(name).logits(*prompts[label]), name, label).max() < F32_LOGITS
    answer = felsic(name).greedy(*prompts[label], cases.ANSWER_TOKENS, "--ignore-eos", "--raw")
    assert answer["token_ids"] == FACTS[name][label]["token_ids"]


@pytest.mark.parametrize("name", VARIANTS)
def test_q8_logits(felsic, prompts, name):
    """By the median, since rounding may send the odd row to another expert."""
    program, label = felsic(name, "q8"), LABELS[name][-1]
    error = errors(program.logits(*prompts[label]), name, label)
    # Half of a bell's values lie within 0.67 of its standard deviation.
    assert np.median(error) < 0.67 * rounding_noise(program.model, "q8", bool(prompts[label][1]))


@pytest.mark.parametrize("precision", ["f32", "bf16", "q8"])
@pytest.mark.parametrize(
    "name", ["gemma2", "qwen2_moe", "granitemoehybrid", "mamba_experts", "dynamic", "qwen3_vl"]
)
def test_same_bits_at_any_thread_count_and_batch_size(felsic, prompts, name, precision):
    def bits(threads, rows):
        program = felsic(name, precision, "--threads", threads, "--batch-rows", rows)
        return program.logits(*prompts[LABELS[name][-1]]).view(np.uint32)

    expected = bits(2, 1024)
    for threads, rows in (1, 1), (2, 7), (3, 100):
        np.testing.assert_array_equal(bits(threads, rows), expected, f"{threads=}, {rows=}")


def stack_experts(checkpoint):
    """As transformers 5 holds them in memory."""
    lists, tensors = {}, {}
    for name, values in checkpoint.tensors.items():
        if checkpoint.config["model_type"] == "mixtral":
            name = name.replace("block_sparse_moe", "mlp")
        if listed := re.fullmatch(r"(.*\.experts)\.\d+\.(\w+)\.weight", name):
            part = "down_proj" if listed[2] in ("w2", "down_proj") else "gate_up_proj"
            lists.setdefault(f"{listed[1]}.{part}", []).append(values)
        else:
            name = name.replace("moe.input_linear.weight", "moe.experts.gate_up_proj")
            name = name.replace("moe.output_linear.weight", "moe.experts.down_proj")
            tensors[name.replace("router.layer", "router")] = values
    count = checkpoint.config["num_local_experts"]
    for name, parts in lists.items():
        tensors[name] = np.stack(parts).reshape(count, -1, parts[0].shape[1])
    checkpoint.tensors = tensors


def add_prefix(checkpoint):
    checkpoint.tensors = {f"transformer.{k}": values for k, values in checkpoint.tensors.items()}


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("mixtral", stack_experts),
        ("qwen3_moe", stack_experts),
        ("granitemoe", stack_experts),
        ("gpt2", add_prefix),
    ],
)
def test_other_tensor_names(felsic, prompts, name, edit):
    logits = felsic(name, edit=edit).logits(*prompts["short"])
    assert errors(logits, name, "short").max() < F32_LOGITS


@pytest.mark.parametrize("temperature", [0, 1])
def test_the_padding_of_a_vocabulary_is_never_chosen(felsic, temperature):
    def favour_padding(checkpoint):
        head = checkpoint.tensors["lm_head.weight"]
        head[VOCAB_SIZE:] = 1000 * np.concatenate([head[:3], -head[:3]])

    program = felsic("llama", edit=favour_padding)
    assert (program.logits("the total").argmax(axis=1) >= VOCAB_SIZE).all()
    flags = "--ignore-eos", "--raw", "--temperature", temperature
    assert max(program.greedy("the total", [], 30, *flags)["token_ids"]) < VOCAB_SIZE
