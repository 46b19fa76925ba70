"""Folders as people have them: damaged, mismatched, unsupported, or merely saved another way."""

import json
import resource

import numpy as np
import pytest
from command_line import Program
from reference.checkpoints import write_checkpoint
from reference.programs import Felsic
from reference.weights import list_tensors

TEXT = "The total is 42, due on receipt."
Q_PROJ = "model.layers.1.self_attn.q_proj.weight"


@pytest.fixture
def refusal(build, tmp_path):
    """The one line that a model gets, after an edit before writing and another after."""

    def run(name, edit=None, damage=None, options=(), **call):
        folder = write_checkpoint(name, tmp_path / "model", edit)
        if damage:
            damage(folder)
        return Program(build).error("run", folder, TEXT, "--max-tokens", 2, *options, **call)

    return run


@pytest.fixture
def logits(build, tmp_path_factory):
    def run(name, edit=None, resave=None):
        folder = write_checkpoint(name, tmp_path_factory.mktemp("model"), edit)
        if resave:
            resave(folder)
        return Felsic(build, folder, "f32").logits(TEXT)

    return run


def setter(path, value):
    """Sets "key", "part/key" or "file.json/key"."""

    def edit(checkpoint):
        *parents, key = path.split("/")
        node = checkpoint.files if ".json" in path else checkpoint.config
        for parent in parents:
            node = node[parent]
        node[key] = value

    return edit


def rewrite(name, change):
    return lambda folder: (folder / name).write_bytes(change((folder / name).read_bytes()))


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("granite", "model_type", "falcon"),
        ("granite", "hidden_act", "mish"),
        ("granite", "rope_scaling", {"type": "ntk_yarn", "factor": 4}),
        ("granite", "rope_scaling", "yarn"),
        ("gemma2", "rope_parameters", {"sliding_attention": {}, "full_attention": {}}),
        ("linear", "rope_scaling/factor", None),
        ("yarn", "rope_scaling/factor", -2),
        ("llama3", "rope_scaling/high_freq_factor", 0.5),
        ("longrope", "rope_parameters/long_factor", [1, 2]),
        ("longrope", "rope_parameters/short_factor", [0] * 16),
        ("phi3", "partial_rotary_factor", 0.6),
        ("llama", "sliding_window", 100),
        ("mistral", "sliding_window", 0),
        ("mixtral", "layer_types", ["full_attention", "sliding_attention"]),
        ("qwen2_full", "layer_types", ["full_attention", "sliding_attention"]),
        ("qwen2", "layer_types", ["chunked_attention"] * 4),
        ("llama", "num_local_experts", 8),
        ("llama", "final_logit_softcapping", 30),
        ("llama", "is_causal", False),
        ("llama", "per_layer_config", {"1": {"intermediate_size": 8}}),
        ("mixtral", "num_local_experts", 0),
        ("mixtral", "num_experts_per_tok", 6),
        ("mixtral", "num_shared_experts", 2),
        ("qwen3_moe", "first_k_dense_replace", 1),
        ("qwen3_moe", "decoder_sparse_step", 0),
        ("qwen2_moe", "mlp_only_layers", ["first"]),
        ("granitemoeshared", "shared_intermediate_size", -1),
        ("gemma2", "hidden_activation", "mish"),
        ("gemma2", "use_bidirectional_attention", True),
        ("gemma2", "attn_logit_softcapping", 0),
        ("gpt2", "n_head", 4),
        ("gpt2", "activation_function", "mish"),
        ("gpt2", "add_cross_attention", True),
        ("hybrid", "rope_parameters", {"rope_type": "llama3", "rope_theta": 1e4}),
        ("granite", "partial_rotary_factor", 0.5),
        ("granite", "quantization_config", {"quant_method": "fp8"}),
        ("granite", "num_key_value_heads", 5),
        ("granite", "hidden_size", -1),
        ("granite", "hidden_size", 2**70),
        ("granite", "vocab_size", "many"),
        ("granite", "num_hidden_layers", 1.5),
        ("granite", "num_hidden_layers", 1),
        ("granite", "logits_scaling", 0),
        ("granite", "rms_norm_eps", float("nan")),
        ("granite", "tie_word_embeddings", "yes"),
        ("llama", "head_dim", 512),
        ("llama", "head_dim", 71),
        ("hybrid", "layer_types", ["attention", "conv", "attention"]),
        ("granite", "layer_types", ["attention", "mamba"]),
        ("hybrid", "layer_types", ["attention"] * 2),
        ("mamba", "mamba_n_heads", 7),
        ("mamba", "mamba_n_groups", 2),
        ("mamba", "mamba_d_head", 15),
        ("mamba", "mamba_d_state", 0),
        ("mamba", "mamba_d_conv", 65),
        ("mamba", "mamba_expand", 1.5),
        ("mamba", "time_step_limit", [0.2, 0.1]),
        ("mamba", "time_step_limit", 0.1),
        ("hybrid", "position_embedding_type", "alibi"),
        ("vision", "vision_config/model_type", "pixtral"),
        ("llava", "vision_config/model_type", "qwen3_vl_vision"),
        ("llava", "vision_feature_select_strategy", "cls"),
        ("llava", "mm_vision_tower", "openai/clip-vit-large-patch14-336"),
        ("llava", "preprocessor_config.json/crop_size", 50),
        ("llava", "preprocessor_config.json/size", {"shortest_edge": 50}),
        ("llava", "preprocessor_config.json/do_resize", False),
        ("llava_next", "vision_feature_select_strategy", "full"),
        ("qwen3_vl", "vision_config/deepstack_visual_indexes", [2, 0]),
        ("qwen3_vl", "vision_config/deepstack_visual_indexes", [0, 3]),
        ("qwen3_vl", "vision_config/fullatt_block_indexes", [1]),
        ("qwen3_vl", "vision_config/out_hidden_size", 80),
        ("qwen3_vl", "vision_config/num_position_embeddings", 50),
        ("qwen3_vl", "vision_config/num_heads", 4),
        ("qwen3_vl", "text_config/rope_scaling/mrope_section", [6, 6]),
        ("qwen3_vl", "text_config/rope_scaling/mrope_interleaved", False),
        ("qwen3_vl", "preprocessor_config.json/merge_size", 3),
        ("qwen3_vl", "preprocessor_config.json/max_pixels", 0),
        ("vision", "text_config/model_type", "falcon"),
        ("vision", "vision_config/num_channels", 1),
        ("vision", "vision_feature_layer", [-1, -9]),
        ("vision", "vision_feature_select_strategy", "default"),
        ("vision", "image_token_index", 10**6),
        ("vision", "image_grid_pinpoints", [[132, 132]]),
        ("vision", "preprocessor_config.json/size", {"shortest_edge": 100}),
        ("vision", "preprocessor_config.json/resample", 0),
        ("vision", "preprocessor_config.json/image_std", [0.5, 0, 0.5]),
        ("idefics3", "scale_factor", 3),
        ("idefics3", "processor_config.json/image_seq_len", 64),
        ("granite", "generation_config.json/eos_token_id", ["end"]),
    ],
)
def test_a_value_that_cannot_be_computed_is_refused_by_name(refusal, name, path, value):
    assert path.split("/")[-1] in refusal(name, setter(path, value))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:100], "cut short"),
        (lambda data: b"", "cut short"),
        (lambda data: data + bytes(8), "does not match its header"),
        (lambda data: b"<!DOCTYPE html><title>Sign in</title>", "not a safetensors file"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
        (lambda data: data.replace(b'"F32"', b'"I32"'), "I32"),
        (lambda data: data.replace(b'"F32"', b'"F16"'), "its shape needs"),
        (lambda data: data.replace(b"data_offsets", b"data_0ffsets"), "data_offsets"),
    ],
)
def test_a_damaged_tensor_file_is_named(refusal, change, cause):
    line = refusal("llama", damage=rewrite("model.safetensors", change))
    assert "model.safetensors" in line and cause in line


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("granite", "model-00002-of-00003.safetensors"),
        ("granite", "config.json"),
        ("granite", "tokenizer.json"),
        ("llama", "model.safetensors"),
        ("vision", "preprocessor_config.json"),
    ],
)
def test_a_missing_file_is_named(refusal, name, file):
    assert file in refusal(name, damage=lambda folder: (folder / file).unlink())


def test_a_config_that_is_cut_short_is_named(refusal):
    line = refusal("granite", damage=rewrite("config.json", lambda data: data[:200]))
    assert "config.json" in line and "cut short" in line


def test_tensors_must_match_the_config(refusal):
    assert Q_PROJ in refusal("llama", lambda c: c.tensors.pop(Q_PROJ))
    assert "lm_head.weight" in refusal("llama", lambda c: c.tensors.pop("lm_head.weight"))
    assert "q_proj.bias" in refusal("llama", setter("attention_bias", False))
    assert "gate.weight" in refusal("mixtral", setter("num_local_experts", 4))
    assert "layers.1.mlp.shared_expert" in refusal("qwen2_moe", setter("mlp_only_layers", []))
    line = refusal("llama", setter("intermediate_size", 532))
    assert "gate_proj.weight" in line and "[531,100]" in line and "[532,100]" in line


@pytest.mark.parametrize("precision", ["f32", "bf16", "q8"])
@pytest.mark.parametrize(
    ("tensor", "value", "cause"),
    [
        (Q_PROJ, np.nan, Q_PROJ),
        ("model.norm.weight", np.inf, "model.norm.weight"),
        ("model.embed_tokens.weight", np.nan, "non-finite logits at position"),
        ("model.layers.0.mlp.down_proj.weight", 1e38, "non-finite logits at position"),
    ],
)
def test_non_finite_numbers_are_an_error(refusal, precision, tensor, value, cause):
    def edit(checkpoint):
        checkpoint.tensors[tensor][..., 3] = value

    assert cause in refusal("llama", edit, options=("--precision", precision))


def test_a_model_larger_than_memory_is_refused_before_it_is_read(refusal):
    rows, width, layers = 2**18, 2**18, 1

    def edit(checkpoint):
        checkpoint.config.update(vocab_size=rows, hidden_size=width, num_hidden_layers=layers)

    def write_sparse_weights(folder):
        header, end = {}, 0
        for tensor in list_tensors(json.loads((folder / "config.json").read_text())):
            start, end = end, end + 4 * int(np.prod(tensor.shape))
            header[tensor.name] = dict(dtype="F32", shape=tensor.shape, data_offsets=[start, end])
        text = json.dumps(header).encode()
        with open(folder / "model.safetensors", "wb") as file:
            file.write(len(text).to_bytes(8, "little") + text)
            file.truncate(8 + len(text) + end)

    line = refusal("llama", edit, write_sparse_weights, ("--precision", "f32"))
    assert "not enough memory for the weights" in line and "MB free" in line


def test_a_limit_on_memory_gives_an_error(build, refusal):
    if "FELSIC_SANITIZE:BOOL=ON" in (build / "CMakeCache.txt").read_text():
        pytest.skip("AddressSanitizer cannot start under a limit on address space")
    line = refusal(
        "granite",
        options=("--batch-rows", 16384, "--threads", 1),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (48 << 20, 48 << 20)),
    )
    assert "not enough memory" in line


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n") + b"\r\n\r\n",
        lambda data: json.dumps(
            json.loads(data, object_pairs_hook=lambda p: dict(p[::-1]))
        ).encode(),
        lambda data: json.dumps(json.loads(data) | {"limit": [0, float("inf")]}).encode(),
    ],
)
@pytest.mark.parametrize("name", ["granite", "gpt2", "phi3_longrope", "qwen2_moe"])
def test_a_config_saved_another_way_reads_the_same(logits, name, resave):
    assert np.array_equal(logits(name, resave=rewrite("config.json", resave)), logits(name))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("mixtral", "num_local_experts", "num_experts"),
        ("qwen2_moe", "num_experts", "n_routed_experts"),
        ("gpt2", "n_embd", "hidden_size"),
        ("llama3", "rope_scaling", "rope_parameters"),
    ],
)
def test_a_field_may_have_its_other_name(logits, name, old, new):
    renamed = logits(name, lambda c: c.config.update({new: c.config.pop(old)}))
    assert np.array_equal(renamed, logits(name))


def test_fields_of_other_families_may_be_there_if_they_ask_for_nothing(logits):
    idle = {
        "sliding_window": 100,
        "use_sliding_window": False,
        "layer_types": ["full_attention"] * 2,
        "num_local_experts": 0,
        "final_logit_softcapping": None,
        "partial_rotary_factor": 1.0,
        "rope_scaling": {},
    }
    assert np.array_equal(logits("llama", lambda c: c.config.update(idle)), logits("llama"))


def test_absent_keys_take_the_class_defaults(logits):
    defaults = {"rms_norm_eps": 1e-6, "rope_theta": 10000.0, "residual_multiplier": 1.0}
    explicit = logits("granite", lambda c: c.config.update(defaults))
    assert np.array_equal(logits("granite", lambda c: [*map(c.config.pop, defaults)]), explicit)
    assert not np.array_equal(logits("granite"), explicit)


def test_llama_has_no_multipliers(logits):
    assert np.array_equal(logits("llama", setter("residual_multiplier", 0.5)), logits("llama"))


def test_tied_weights_may_be_saved_as_the_head(logits):
    def edit(checkpoint):
        checkpoint.tensors["lm_head.weight"] = checkpoint.tensors.pop("model.embed_tokens.weight")

    assert np.array_equal(logits("granite", edit), logits("granite"))


@pytest.mark.parametrize("where", ["generation_config.json/eos_token_id", "eos_token_id"])
def test_any_end_token_in_a_list_stops_the_answer(build, tmp_path, where):
    def answer(edit):
        folder = write_checkpoint("llama", tmp_path, edit)
        return Program(build).json("run", folder, TEXT, "--max-tokens", 12)

    def edit(checkpoint):
        del checkpoint.files["generation_config.json"]["eos_token_id"]
        setter(where, [0, tokens[5]])(checkpoint)

    tokens = answer(None)["token_ids"]
    stopped = answer(edit)
    assert stopped["token_ids"] == tokens[: tokens.index(tokens[5]) + 1]
    assert stopped["finish_reason"] == "stop"
