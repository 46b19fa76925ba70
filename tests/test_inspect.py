"""felsic inspect. The published configs' counts are recorded by reference/make_parameters.py."""

import csv
import json
import os
import random
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from command_line import Program
from mock_hub import MODEL
from reference import cases
from reference.checkpoints import CHECKPOINTS, IMAGE_TOKEN, VARIANTS, VOCAB_SIZE, write_checkpoint
from reference.weights import list_tensors
from test_pull import contents, hub  # noqa: F401

PARAMETERS = json.loads((Path(__file__).parent / "reference" / "parameters.json").read_text())
FACTS = json.loads((cases.EXPECTED / "variants.json").read_text())

# Llama 3.1 8B
LLAMA = {
    "model_type": "llama",
    "vocab_size": 128256,
    "intermediate_size": 14336,
    "num_key_value_heads": 8,
    "max_position_embeddings": 131072,
    "torch_dtype": "bfloat16",
}
FALCON = {
    "model_type": "falcon",
    "vocab_size": 65024,
    "hidden_size": 4544,
    "num_hidden_layers": 32,
    "num_attention_heads": 71,
    "multi_query": True,
    "parallel_attn": True,
    "new_decoder_architecture": False,
    "alibi": False,
}
SECTIONS = {"rope_type": "default", "mrope_section": [16, 24, 20]}


@pytest.fixture(scope="module")
def felsic(build):
    return Program(build)


@pytest.fixture
def inspect(felsic, tmp_path):
    def run(config, *options):
        (tmp_path / "bare.json").write_text(json.dumps(config))
        text = felsic.output("inspect", tmp_path / "bare.json", *options)
        assert text and text.replace("\n", "").isprintable()
        return felsic.json("inspect", tmp_path / "bare.json", *options)

    return run


def found(report, severity, *words):
    return any(
        finding.startswith(severity) and all(word in finding for word in words)
        for finding in report["findings"]
    )


def test_published_configs(felsic, shared):
    exact = 0
    for path in shared.glob("*/*/config.json"):
        report, expected = felsic.json("inspect", path), PARAMETERS[path.parent.name]
        assert report["head_dim"] and len(report["layer_map"]) == report["layers"], path
        assert report["runnable"] == (not report["findings"]), path
        if not report["estimated"]:
            assert report["parameters"] == expected, path
            exact += 1
        elif expected:
            assert report["parameters"] == pytest.approx(expected, rel=0.01), path
    assert exact >= 32


@pytest.mark.parametrize(
    ("name", "layer_map", "words"),
    [
        ("gemma-2-2b", "WA" * 13, None),
        ("Mixtral-8x7B-v0.1", "a" * 32, None),
        ("granite-4.0-h-350m", "M" * 10 + "AMMAMMMA" + "M" * 9 + "AMMMM", None),
        ("DeepSeek-V3", "LLL" + "l" * 58, "latent attention"),
        ("bert-base-uncased", "E" * 12, "bidirectional encoder"),
        ("t5-small", "E" * 6 + "X" * 6, "cross-attention"),
        ("llava-v1.5-7b", "A" * 32, "original layout"),
        ("granite-3.3-8b-instruct-FP8", "A" * 40, "quantization_config"),
    ],
)
def test_published_layers_and_what_is_missing(felsic, shared, name, layer_map, words):
    report = felsic.json("inspect", shared / "configs" / name)
    assert report["layer_map"] == layer_map
    assert not words or (found(report, "error", words) and not report["runnable"])


def test_published_image_rows_from_the_config_alone(inspect, shared):
    config = json.loads((shared / "shapes/vision/config.json").read_text())
    lines = [line for line in (shared / "image-rows.tsv").open() if line[0].isdigit()]
    for width, height, *_, rows in list(csv.reader(lines, delimiter="\t"))[::40]:
        assert inspect(config, "--image", f"{width}x{height}")["image_rows"] == int(rows)
    page = inspect(config, "-i", "1024x768")
    assert (page["image_grid_rows"], page["image_grid_columns"], page["image_tiles"]) == (2, 3, 7)


@pytest.mark.parametrize(
    ("name", "limits", "rows"),
    [
        ("Qwen3-VL-2B-Instruct", {}, 1024),
        ("Qwen2-VL-7B", {}, 1369),
        ("Qwen2-VL-7B", {"max_pixels": 1003520}, 1225),
        ("llava-1.5-7b-hf", {}, 576),
    ],
)
def test_published_rows_of_a_square_image(inspect, shared, name, limits, rows):
    config = json.loads((shared / "configs" / name / "config.json").read_text())
    assert inspect(config | limits, "--image", "1024x1024")["image_rows"] == rows


@pytest.mark.parametrize("name", [*CHECKPOINTS, *VARIANTS])
def test_a_sound_checkpoint(felsic, tmp_path, name):
    report = felsic.json("inspect", write_checkpoint(name, tmp_path))
    assert report["runnable"] and not found(report, "error")
    assert "are there" in report["checklist"]["tensors"]
    assert report["parameters"] == FACTS.get(name, {}).get("parameters", report["stored_values"])


def test_costs(inspect):
    report = inspect(LLAMA, "--context", 8192)
    assert report["parameters"] == report["active_parameters"] == PARAMETERS["Meta-Llama-3.1-8B"]
    assert report["kv_bytes_per_token"] == 2 * 32 * 8 * 128 * 2
    assert report["operations_per_token"] == 2 * (report["parameters"] - 128256 * 4096)
    assert report["attention_operations_per_token"] == 4 * 32 * 4096 * 8192
    rows = {row["precision"]: row for row in report["memory"]}
    assert rows["f32"]["kv_bytes"] == 8192 * 2 * report["kv_bytes_per_token"]
    for precision, size in ("f32", 4), ("bf16", 2), ("q8", 1):
        packed = size * report["operations_per_token"] / 2 + 2 * 128256 * 4096
        assert rows[precision]["weight_bytes"] == pytest.approx(packed, rel=0.05)


def test_predicted_memory_is_within_a_tenth_of_that_measured(build, sanitized, tmp_path):
    if sanitized:
        pytest.skip("the sanitizers take memory of their own")
    felsic, tokens = Program(build), 256

    def predicted_and_measured(layers):
        def widen(checkpoint):
            checkpoint.config.update(intermediate_size=8192, num_hidden_layers=layers)
            shapes = {tensor.name: tensor.shape for tensor in list_tensors(checkpoint.config)}
            checkpoint.tensors = {
                name: np.ones(shape, np.float32) for name, shape in shapes.items()
            }

        folder = write_checkpoint("granite", tmp_path / "model", widen)
        rows = felsic.json("inspect", folder, "--context", tokens)["memory"]
        [predicted] = [row["total_bytes"] for row in rows if row["precision"] == "q8"]
        words = "bench", folder, "--prompt-tokens", tokens - 1, "--decode-tokens", 0
        cache = os.environ | {"FELSIC_CACHE": str(tmp_path / "cache")}
        _, packed = (felsic.json(*words, env=cache)["peak_rss_bytes"] for _ in range(2))
        for made in folder, tmp_path / "cache":
            shutil.rmtree(made)
        return np.array([predicted, packed])

    # The difference leaves out the program and its working memory, as the prediction does.
    predicted, measured = predicted_and_measured(6) - predicted_and_measured(2)
    assert measured == pytest.approx(predicted, rel=0.1)


def test_a_window_bounds_the_cache_and_experts_are_idle(inspect):
    report = inspect({"model_type": "mixtral", "sliding_window": 4096})
    assert report["layer_map"] == "w" * 32
    _, middle, longest = [row["kv_bytes"] for row in report["memory"] if row["precision"] == "f32"]
    assert middle == longest == pytest.approx(4096 * 2 * report["kv_bytes_per_token"], rel=0.2)
    assert report["parameters"] - report["active_parameters"] == 32 * 6 * 3 * 4096 * 14336


@pytest.mark.parametrize("name", ["vision", "idefics3"])
def test_image_rows_are_those_of_a_prompt(felsic, tmp_path, name):
    image = cases.write_images(tmp_path)["portrait"]
    model = write_checkpoint(name, tmp_path / "model")
    (tmp_path / "text").write_text("a<image>b")
    scores = felsic.json("score", model, tmp_path / "text", "-i", image)
    rows = felsic.json("inspect", model, "-i", image)["image_rows"]
    assert rows == scores["rows"] - 1 - scores["scored_rows"]


def test_tensor_parallel_degrees(inspect):
    qwen = LLAMA | {"hidden_size": 3584, "num_attention_heads": 28, "num_key_value_heads": 4}
    report = inspect(qwen, "--tp", 4)
    assert (report["tp_degrees"], report["tp_degrees_replicating_kv"]) == ([1, 2, 4], [28])
    assert report["findings"] == []
    assert found(inspect(qwen, "--tp", 3), "warning", "num_attention_heads")
    assert found(inspect(qwen, "--tp", 7), "warning", "num_key_value_heads")
    assert found(inspect(qwen | {"intermediate_size": 1001}, "--tp", 2), "warning", "1001")


@pytest.mark.parametrize(
    ("changes", "severity", "words"),
    [
        ({"num_key_value_heads": 5}, "error", "num_key_value_heads"),
        ({"num_key_value_heads": 5, "model_type": "new", "num_attention_heads": 8,
          "hidden_size": 64}, "error", "num_key_value_heads"),
        ({"hidden_size": 4100}, "warning", "does not divide hidden_size"),
        ({"hidden_act": "mish"}, "error", "hidden_act"),
        ({"rope_scaling": {"rope_type": "spiral"}}, "error", "spiral"),
        ({"rope_scaling": SECTIONS}, "", "mrope_section"),
        ({"eos_token_id": [2, 128256]}, "warning", "eos_token_id 128256 is out of range"),
        ({"pad_token_id": -1}, "warning", "pad_token_id -1"),
        ({"eos_token_id": None}, "warning", "never ends"),
        ({"video_token_id": 7, "eos_token_id": [2, 7]}, "warning", "collide: both are 7"),
    ],
)  # fmt: skip
def test_faults_of_a_config(inspect, changes, severity, words):
    report = inspect(LLAMA | changes)
    assert found(report, severity, words)
    assert report["runnable"] == (not found(report, "error"))


def test_ids_that_may_be_shared(inspect):
    ids = {"bos_token_id": 2, "eos_token_id": 2, "pad_token_id": 2}
    assert inspect(LLAMA | ids | {"image_token_id": 9, "image_token_index": 9})["findings"] == []


def setting(file, **changes):
    return lambda checkpoint: checkpoint.files[file].update(changes)


def extra_tokens(checkpoint):
    checkpoint.files["tokenizer_config.json"]["additional_special_tokens"] = [
        f"<new{i}>" for i in range(100)
    ]


def without_a_tensor(checkpoint):
    del checkpoint.tensors["image_newline"]


@pytest.mark.parametrize(
    ("edit", "severity", "words"),
    [
        (extra_tokens, "warning", f"the tokenizer has {VOCAB_SIZE + 100} tokens"),
        (setting("tokenizer.json", normalizer={"type": "Lowercase"}), "error", "Lowercase"),
        (setting("tokenizer_config.json", eos_token="<|pad|>"), "warning", "eos_token <|pad|>"),
        (setting("config.json", image_token_index=5), "warning", f"<image> is {IMAGE_TOKEN}"),
        (setting("generation_config.json", pad_token_id=IMAGE_TOKEN), "warning", "collide"),
        (setting("chat_template.json", chat_template="{% if"), "warning", "only raw prompts"),
        (setting("preprocessor_config.json", crop_size=99), "error", "crop_size is 99"),
        (setting("processor_config.json", patch_size=99), "warning", "patch_size is 99"),
        (lambda c: c.config["text_config"].update(intermediate_size=8), "error", "has shape"),
        (without_a_tensor, "error", "lack tensor image_newline"),
    ],
)
def test_files_against_the_config(felsic, tmp_path, edit, severity, words):
    report = felsic.json("inspect", write_checkpoint("vision", tmp_path, edit))
    assert len(report["findings"]) == 1 and found(report, severity, words)
    assert str(tmp_path) not in report["findings"][0] and not report["estimated"]
    loads = felsic.call("run", tmp_path, "a", "--raw", "--max-tokens", 0).returncode == 0
    assert report["runnable"] == loads == (severity == "warning")


def test_falcon(inspect):
    report = inspect(FALCON)
    assert (report["runnable"], report["head_dim"], report["kv_heads"]) == (False, 64, 1)
    assert report["parameters"] == pytest.approx(6_921_720_704, rel=1e-4)  # by transformers
    assert found(report, "error", "side by side") and not found(report, "error", "ALiBi")


def test_binned_actions(inspect):
    statistics = {"q01": [-0.5, 0], "q99": [0.25, 1], "mask": [True, False]}
    config = {"model_type": "openvla", "n_action_bins": 256, "pad_to_multiple_of": 64}
    config |= {"text_config": {"model_type": "llama", "vocab_size": 32064}}
    report = inspect(config | {"norm_stats": {"bridge": {"action": statistics}}})
    assert report["actions"] == {
        "statistics": [{"name": "bridge", "dimensions": 2} | statistics],
        "dimensions": 2,
        "bins": 256,
        "first_token": 31744,
        "last_token": 31999,
    }
    assert found(report, "error", "action tokens") and report["layers"] == 32
    uneven = inspect(config | {"norm_stats": {"action": statistics | {"q99": [1]}}})
    assert found(uneven, "warning", "q99 has 1")


def test_trajectories(inspect):
    space = {"n_waypoints": 64, "dt": 0.1, "accel_mean": 0.03, "accel_std": 0.68}
    config = {"model_type": "alpamayo_r1", "vlm_name_or_path": "Qwen/Qwen3-VL-8B-Instruct"}
    report = inspect(config | {"action_space_cfg": space, "diffusion_cfg": {}})
    actions = report["actions"]
    assert (actions["dimensions"], actions["steps"], actions["steps_per_second"]) == (2, 64, 10)
    assert actions["statistics"][0]["std"] == [0.68] and report["parameters"] is None
    assert found(report, "error", "flow matching") and found(report, "error", "Qwen3-VL-8B")


def test_chunked_actions(inspect):
    given = {"action_dim": 7, "action_chunk_size": 16, "control_frequency_hz": 50}
    given |= {"action_vocab_size": 256, "action_token_offset": 128000, "state_token_id": 2}
    text = LLAMA | {"eos_token_id": 2}
    report = inspect({"model_type": "robot", "text_config": text, "action_config": given})
    assert report["actions"]["calls_per_second"] == 3.125
    assert found(report, "warning", "128000 to 129791") and found(report, "warning", "collide")


def test_the_way_a_config_is_saved_does_not_matter(felsic, inspect, tmp_path):
    for config in LLAMA, FALCON:
        text = json.dumps(dict(reversed(config.items())), indent=1).replace("\n", "\r\n")
        (tmp_path / "config.json").write_bytes(b"\xef\xbb\xbf" + text.encode())
        report = felsic.json("inspect", "config.json", cwd=tmp_path)
        assert report["checklist"].pop("chat_template") == "none"
        assert report == inspect(config)


def test_any_values_give_a_report(inspect):
    rng = random.Random(0)
    odd = [
        None,
        -1,
        0,
        3,
        2**24,
        2**63,
        1e300,
        float("nan"),
        True,
        "",
        "\x1b[2J\x9b",
        [],
        [None],
        {},
    ]
    keys = [*FALCON, "head_dim", "layer_types", "sliding_window", "num_experts", "kv_lora_rank"]
    keys += ["rope_scaling", "text_config", "vision_config", "norm_stats", "action_config", "dtype"]
    keys += ["action_space_cfg", "is_encoder_decoder", "eos_token_id", "n_shared_experts"]
    for _ in range(60):
        changes = {key: rng.choice(odd) for key in rng.sample(keys, 5)}
        report = inspect(rng.choice([LLAMA, FALCON]) | changes, "--tp", 2, "-i", "9x9")
        assert report["runnable"] == (not found(report, "error"))


def test_a_file_that_is_no_config_is_an_error(felsic, tmp_path):
    (tmp_path / "notes").write_text("Hello")
    assert "notes: invalid JSON" in felsic.error("inspect", tmp_path / "notes")
    assert "config.json: No such file" in felsic.error("inspect", tmp_path)


def test_the_explanation(felsic, tmp_path):
    model = write_checkpoint("vision", tmp_path, setting("processor_config.json", patch_size=99))
    options = "-i", "300x200", "--context", 500
    report, text = (
        felsic.json("inspect", model, *options),
        felsic.output("inspect", model, *options),
    )
    assert text.startswith("llava_next: felsic runs this model.\n")
    for line in [report["layer_map"], f"({report['parameters']})", f"{report['image_rows']} rows"]:
        assert line in text
    assert "500 tokens" in text and text.endswith(f"Findings\n  {report['findings'][0]}\n")


@pytest.mark.parametrize("takes_ranges", [True, False])
@pytest.mark.parametrize("name", ["llama", "vision"])
def test_a_hub_id_needs_no_weights(felsic, hub, tmp_path, name, takes_ranges):  # noqa: F811
    model = write_checkpoint(name, tmp_path / "model")
    files, hub.takes_ranges = contents(model), takes_ranges
    hub.publish(files)
    (scratch := tmp_path / "scratch").mkdir()
    report = felsic.json("inspect", MODEL, env=os.environ | {"TMPDIR": str(scratch)})
    assert report == felsic.json("inspect", model)
    assert not list(tmp_path.glob("home/**/snapshots/*/*.safetensors")) and not list(
        scratch.iterdir()
    )
    assert hub.large_requests()
    for request in hub.large_requests():
        (header,) = struct.unpack_from("<Q", files[request.name])
        assert request.range in ("bytes=0-7", f"bytes=0-{header + 7}")


def test_a_hub_id_offline(felsic, hub, tmp_path):  # noqa: F811
    hub.publish(contents(write_checkpoint("vision", tmp_path / "model")))
    online, offline = felsic.json("inspect", MODEL), os.environ | {"HF_HUB_OFFLINE": "1"}
    result = felsic.call("inspect", MODEL, "--json", env=offline)
    assert json.loads(result.stdout)["runnable"] and "tensors were not checked" in result.stderr
    felsic.output("pull", MODEL)
    assert felsic.json("inspect", MODEL, env=offline) == online


def test_one_group_of_experts_needs_no_routing_among_groups(inspect):
    reports = [inspect({"model_type": "deepseek_v2", "n_group": count}) for count in (1, 8)]
    assert [found(report, "error", "n_group") for report in reports] == [False, True]
