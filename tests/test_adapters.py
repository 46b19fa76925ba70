"""LoRA and activated LoRA: against peft, mixed in one engine, and through each front end."""

# ruff: noqa: F811

import functools
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from command_line import Program, token_ids
from mock_hub import MODEL
from reference import cases
from reference.adapters import CASES, INVOCATION, TEXT, write_adapter
from reference.programs import Felsic
from serving import CHAT, COMPLETIONS, Server, user
from test_engine import PAGE, folders, repeat_itself, run  # noqa: F401
from test_parity import F32_LOGITS, rounding_noise
from test_pull import hub  # noqa: F401

FACTS = json.loads((cases.EXPECTED / "adapters.json").read_text())
GREEDY = "--max-tokens", cases.ANSWER_TOKENS, "--ignore-eos", "--temperature", 0


@pytest.fixture(scope="module")
def adapters(tmp_path_factory):
    @functools.cache
    def folder(name, edit=None):
        return str(write_adapter(name, tmp_path_factory.mktemp("adapter") / name, edit))

    return folder


@pytest.fixture(scope="module")
def errors(build, folders, adapters, tmp_path_factory):
    images = cases.write_images(tmp_path_factory.mktemp("images"))

    def measure(name, precision, edit=None, edit_base=None):
        case, options = CASES[name], ("--adapter", adapters(name, edit))
        program = Felsic(build, folders(case.base, edit_base), precision, options)
        prompt = case.text, [images[image] for image in case.images]
        with np.load(cases.EXPECTED / "adapters.npz") as arrays:
            expected = arrays[name]
        found = cases.thin_sample(program.logits(*prompt))
        return np.abs(found - expected) / expected.std(), program, prompt

    return measure


@pytest.mark.parametrize("name", CASES)
def test_f32_logits_and_greedy_tokens(errors, name):
    error, program, prompt = errors(name, "f32")
    assert error.max() < F32_LOGITS
    answer = program.greedy(*prompt, cases.ANSWER_TOKENS, "--ignore-eos", "--raw")
    assert answer["token_ids"] == FACTS[name]["token_ids"]


@pytest.mark.parametrize("precision", ["bf16", "q8", "q4"])
@pytest.mark.parametrize("name", ["patterns", "stabilised", "fused", "mamba_experts", "vision"])
def test_other_precisions(errors, name, precision):
    error, program, (_, images) = errors(name, precision)
    assert np.median(error) < 0.67 * rounding_noise(program.model, precision, bool(images))


def test_an_mlp_that_is_balanced_before_it_is_quantised(errors):
    """Trained hidden units differ in size. Scaling one up, and its column down, changes nothing."""

    def spread(folder):
        sizes = 2.0 ** (np.arange(301) % 5 - 2)
        for name, values in folder.tensors.items():
            if name.endswith(("up_proj.weight", "up_proj.lora_B.weight")):
                values *= sizes[:, None]
            elif name.endswith(("down_proj.weight", "down_proj.lora_A.weight")):
                values /= sizes

    error, program, _ = errors("patterns", "q8", spread, spread)
    assert np.median(error) < 0.67 * rounding_noise(program.model, "q8", False)


def rename(old, new):
    def edit(adapter):
        adapter.tensors = {name.replace(old, new): each for name, each in adapter.tensors.items()}

    return edit


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("vision", rename("model.language_model.", "language_model.model.")),
        ("vision", rename("model.language_model.", "model.")),
        ("patterns", rename(".weight", ".default.weight")),
        ("patterns", rename("base_model.model.", "")),
    ],
)
def test_other_tensor_names(errors, name, edit):
    assert errors(name, "f32", edit)[0].max() < F32_LOGITS


def test_sixteen_bit_weights(errors):
    error, *_ = errors("patterns", "f32", lambda adapter: setattr(adapter, "dtype", "bfloat16"))
    assert F32_LOGITS < np.median(error) < 2**-7


@pytest.mark.parametrize("precision", ["q8", "q4", "bf16", "f32"])
@pytest.mark.parametrize("names", [("patterns", "activated"), ("mamba", "mamba_activated")])
def test_adapters_and_the_base_model_share_a_batch(run, adapters, names, precision):
    """Each has the bits that it has alone, so none takes another's rows from the cache."""
    choices = [{}, *({"adapter": adapters(name)} for name in names)]
    texts = PAGE[:150] + TEXT, PAGE[:150] + TEXT + " is", TEXT
    requests = [{"text": text} | choice for text in texts for choice in choices]
    results = run(CASES[names[0]].base, [requests, requests[::-1]], precision, threads=3)
    assert len({result["logits"] for result in results}) == len(requests)


def test_speculation(run, adapters):
    request = {"text": PAGE[:300], "max_tokens": 60, "adapter": adapters("patterns")}
    assert run("granite", [[request]], edit=repeat_itself)[0]["kept"] > 0


def test_what_a_plain_adapter_reuses(run, adapters):
    def halve(adapter):
        adapter.config["lora_alpha"] /= 2

    plain, one, other = (
        [{"text": PAGE} | choice]
        for choice in (
            {},
            {"adapter": adapters("patterns")},
            {"adapter": adapters("patterns", halve)},
        )
    )
    results = run("granite", [plain, one, other, one, plain])
    assert [r["reused"] for r in results] == [0, 0, 0, *[results[0]["prompt"] - 1] * 2]


@pytest.mark.parametrize("name", ["activated", "mamba_activated"])
def test_an_activated_adapter_shares_all_before_its_invocation(run, adapters, name):
    plain = [{"text": PAGE, "max_tokens": 1}]
    invoked = [{"text": PAGE + INVOCATION + PAGE[:99], "adapter": adapters(name)}]
    before = len(token_ids(PAGE))
    assert run(CASES[name].base, [plain, invoked])[1]["reused"] == before
    same_text = [{"text": invoked[0]["text"]}]
    assert run(CASES[name].base, [invoked, same_text])[1]["reused"] == before


def test_without_its_invocation_the_base_model_answers(build, folders, adapters):
    words = "run", folders("granite", None), "the total", *GREEDY
    result = Program(build).call(*words, "--adapter", adapters("activated"))
    assert result.stdout == Program(build).output(*words)
    assert "lacks the adapter's invocation" in result.stderr


def refusal(build, folder, adapter):
    return Program(build).error("run", folder, "the total", "--adapter", adapter)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("peft_type", "IA3"),
        ("use_dora", True),
        ("lora_bias", True),
        ("bias", "all"),
        ("modules_to_save", ["lm_head"]),
        ("trainable_token_indices", {"embed_tokens": [1]}),
        ("layer_replication", [[0, 2], [1, 2]]),
        ("target_parameters", ["experts.down_proj"]),
        ("init_lora_weights", "pissa_niter_4"),
        ("invocation_string", "<guardian>"),
        ("alora_invocation_tokens", []),
        ("alora_invocation_tokens", [10**6]),
        ("r", 513),
        ("lora_alpha", "16"),
        ("rank_pattern", {"(": 4}),
        ("rank_pattern", {"q_proj": 0}),
        ("alpha_pattern", [1]),
    ],
)
def test_a_setting_is_refused_by_name(build, folders, adapters, key, value):
    adapter = adapters("patterns", lambda each: each.config.update({key: value}))
    assert f"adapter_config.json: {key} is" in refusal(build, folders("granite", None), adapter)


QUERY = "base_model.model.model.layers.0.self_attn.q_proj"


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda a: a.tensors.pop(f"{QUERY}.lora_B.weight"), "q_proj.lora_A.weight has no lora_B"),
        (lambda a: a.tensors[f"{QUERY}.lora_B.weight"].fill(np.nan), "q_proj holds a NaN"),
        (lambda a: a.config.update(r=6), "q_proj.lora_A.weight has shape [5,280]"),
        (lambda a: a.tensors.clear(), "holds no tensors"),
        (rename("layers.1.", "layers.2."), "layers.2."),
        (rename("model.layers.0.self_attn.q_proj", "lm_head"), "lm_head.lora_"),
        (rename("model.model.layers.0", "model.vision_tower.encoder.layers.0"), "vision_tower"),
    ],
)
def test_a_tensor_is_refused_by_name(build, folders, adapters, edit, words):
    assert words in refusal(build, folders("granite", None), adapters("activated", edit))


def test_wrong_folders_and_calls(build, folders, adapters, tmp_path):
    model = folders("granite", None)
    assert "has shape" in refusal(build, model, adapters("stabilised"))
    assert "adapter_config.json" in refusal(build, model, model)
    (write_adapter("patterns", tmp_path) / "adapter_model.safetensors").unlink()
    assert "no adapter_model.safetensors" in refusal(build, model, tmp_path)
    twice = ["--adapter", adapters("patterns")] * 2
    assert "only serve" in Program(build).error("run", model, "a", *twice, status=2)
    assert "two models" in Program(build).error("serve", model, "--port", 0, *twice)


@pytest.mark.parametrize("subfolder", ["", "checks/lora/"])
def test_a_hub_id(build, folders, hub, tmp_path, monkeypatch, subfolder):
    files = write_adapter("patterns", tmp_path / "files").iterdir()
    hub.publish({subfolder + file.name: file.read_bytes() for file in files})
    source = f"{MODEL}/{subfolder}".rstrip("/")
    words = "run", folders("granite", None), TEXT, "--raw", "--precision", "f32", *GREEDY
    answer = Program(build).json(*words, "--adapter", source)
    assert answer["token_ids"] == FACTS["patterns"]["token_ids"]
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert (
        Program(build)
        .output("pull", "--adapter", source)
        .endswith(f"{hub.main}{source[len(MODEL) :]}\n")
    )


def test_a_batch_is_not_resumed_with_another_adapter(build, folders, adapters, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"prompt": "the total"}\n')
    model, adapter = folders("granite", None), ("--adapter", adapters("patterns"))
    words = "batch", model, tmp_path / "in.jsonl", "-o", tmp_path / "out.jsonl", *GREEDY
    Program(build).output(*words, *adapter, "--keep-loops")
    alone = Program(build).json("run", model, "the total", *GREEDY, *adapter)
    assert json.loads((tmp_path / "out.jsonl").read_text())["text"] == alone["text"]
    assert "other" in Program(build).error(*words, "--keep-loops")


def test_the_server(build, folders, adapters):
    model = folders("granite", None)
    sources = {model.name: None, "sql": adapters("patterns"), "activated": adapters("activated")}

    def alone(name, *flags):
        adapter = ("--adapter", sources[name]) if sources[name] else ()
        return Program(build).json("run", model, TEXT, *GREEDY, *adapter, *flags)["text"]

    asked = {"max_tokens": cases.ANSWER_TOKENS, "ignore_eos": True}
    words = "--adapter", f"sql={sources['sql']}", "--adapter", sources["activated"]
    with Server(build, model, *words) as server, ThreadPoolExecutor(3) as pool:
        listed = {each["id"]: each.get("parent") for each in server.json("/v1/models")["data"]}
        assert listed == {model.name: None, "sql": model.name, "activated": model.name}
        assert [each["name"] for each in server.json("/api/tags")["models"]] == list(sources)

        bodies = [asked | {"model": name, "prompt": TEXT} for name in sources]
        replies = pool.map(functools.partial(server.json, COMPLETIONS), bodies)
        texts = {reply["model"]: reply["choices"][0]["text"] for reply in replies}
        assert texts == {name: alone(name, "--raw") for name in sources}
        assert len(set(texts.values())) == 3

        body = {"model": "sql:latest", "prompt": TEXT, "raw": True, "stream": False}
        reply = server.json("/api/generate", body | {"options": {"num_predict": 6}})
        assert reply["model"] == "sql" and texts["sql"].startswith(
            reply["response"].rstrip("\ufffd")
        )
        assert server.json(CHAT, asked | {"messages": user("Hi")})["model"] == model.name
        assert server.call(CHAT, {"model": "sqll", "messages": user("Hi")}).status == 404
        assert server.metric("generated_tokens_total") == 4 * cases.ANSWER_TOKENS + 6


def test_an_adapter_belongs_to_the_model_before_it(build, folders, adapters):
    first, second = folders("granite", None), folders("mamba", None)
    words = (
        first,
        "--adapter",
        adapters("patterns"),
        second,
        "--adapter",
        adapters("mamba_activated"),
    )
    with Server(build, *words) as server:
        parents = [each.get("parent") for each in server.json("/v1/models")["data"]]
    assert parents == [None, None, first.name, second.name]
