"""Batch mates, threads, reuse and speculation change the time taken, and not one bit of a logit."""

import functools
import json
import subprocess

import numpy as np
import pytest
from command_line import Program
from PIL import Image
from reference import cases
from reference.checkpoints import write_checkpoint
from reference.programs import Felsic
from reference.weights import list_tensors

PAGE = "".join(f"Row {n} of the table holds {n * 37 % 101} items. " for n in range(40))
QUESTIONS = "What is the total?", "Who pays, and when?", "List the rows."
PRECISIONS = "q8", "f32"
SHORTEST_STEPS = 1e-9, 0


def repeat_itself(checkpoint):
    """Weakens the layers under a tied head, so that answers mostly repeat and sometimes do not."""
    checkpoint.config["residual_multiplier"] = 0.15


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return functools.cache(
        lambda name, edit: write_checkpoint(name, tmp_path_factory.mktemp(name), edit)
    )


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return [str(path) for path in cases.write_images(tmp_path_factory.mktemp("images")).values()]


@pytest.fixture
def run(build, folders):
    """Runs rounds of requests, and checks each against the same request alone and unassisted."""

    def probe(folder, precision, threads, rounds, *limits):
        command = [build / "probe_api_engine", folder, precision, *map(str, (threads, *limits))]
        lines = subprocess.check_output(command, input=json.dumps(rounds).encode()).splitlines()
        return [json.loads(line) for line in lines]

    def checked(name, rounds, precision="q8", threads=2, edit=None, limits=()):
        rounds = [[{"max_tokens": 12} | request for request in each] for each in rounds]
        requests = [request for each in rounds for request in each]
        alone = [[request | {"plain": 1, "fresh": 1, "steps": 0}] for request in requests]
        expected = probe(folders(name, edit), precision, 1, alone)
        results = probe(folders(name, edit), precision, threads, rounds, *limits)
        for request, result, lone in zip(requests, results, expected, strict=True):
            assert (lone["reused"], lone["drafted"]) == (0, 0)
            assert len(lone["tokens"]) == request["max_tokens"]
            if "steps" not in request:
                for key in "logits", "tokens", "logprobs":
                    assert result[key] == lone[key]
        return results

    return checked


@pytest.mark.parametrize("precision", ["q8", "q4", "bf16", "f32"])
def test_batch_mates(run, images, precision):
    texts = [{"text": PAGE[:end], "max_tokens": 3 + end % 17} for end in range(1, 1300, 67)]
    pictures = [{"text": "See <image> and <image>.", "images": images[:2]}]
    run("vision", [texts[:3] + pictures + texts[3:]], precision)


@pytest.mark.parametrize("threads", [3, 5, 16, 64])
@pytest.mark.parametrize("precision", PRECISIONS)
def test_threads_that_share_a_long_context(run, precision, threads):
    [result] = run("llama", [[{"text": PAGE * 2, "max_tokens": 4}]], precision, threads)
    assert result["prompt"] > 4 * 256


@pytest.mark.parametrize("precision", PRECISIONS)
def test_later_requests_reuse_a_shared_beginning(run, precision):
    first, second, third = ({"text": PAGE + question} for question in QUESTIONS)
    edited = {"text": PAGE[:500] + "!" + PAGE[500:]}
    results = run("granite", [[first], [second, third], [edited], [first]], precision)
    assert results[0]["reused"] == 0
    assert all(0 < result["prompt"] - result["reused"] < 20 for result in results[1:3])
    assert 100 < results[3]["reused"] < results[3]["prompt"] / 2
    assert results[4]["reused"] == results[4]["prompt"] - 1


def test_an_abandoned_request_leaves_what_it_read(run):
    results = run("granite", [[{"text": PAGE * 2, "steps": 1}], [{"text": PAGE * 2}]])
    assert results[1]["reused"] == 512


def test_more_prompts_than_the_cache_holds(run):
    prompts = [[{"text": f"{n} is the number", "max_tokens": 1}] for n in range(100, 170)]
    results = run("granite", prompts + [prompts[-1], prompts[0]])
    assert results[-2]["reused"] == results[-2]["prompt"] - 1
    assert results[-1]["reused"] < results[-1]["prompt"] - 1


@pytest.mark.parametrize("name", ["vision", "idefics3"])
def test_an_image_is_encoded_once_and_known_by_its_content(run, images, tmp_path, name):
    with Image.open(images[0]) as image:
        image.save(copy := tmp_path / "copy.webp", lossless=True)
        image.paste((255, 0, 255), (20, 20, 26, 26))
        image.save(marked := tmp_path / "marked.png")

    def ask(text, *files):
        return [{"text": text, "images": [str(file) for file in files]}]

    first, again, moved, changed, both = run(
        name,
        [
            ask("<image> What?", images[0]),
            ask("<image> Who?", copy),
            ask("Now see <image> What?", images[0]),
            ask("<image> What?", marked),
            ask("<image> and <image><image>", marked, images[0], images[0]),
        ],
    )
    assert first["tiles"] > 1 and changed["tiles"] == first["tiles"]
    assert again["tiles"] == moved["tiles"] == both["tiles"] == 0
    assert again["prompt"] - again["reused"] < 5 and moved["reused"] == 0
    assert changed["logits"] != first["logits"]


@pytest.mark.parametrize("precision", PRECISIONS)
def test_speculation_when_greedy_and_when_sampling(run, precision):
    requests = [
        {"text": PAGE[:300], "max_tokens": 150, "temperature": temperature, "seed": seed, "top": 3}
        for seed, temperature in enumerate([0, 0.02, 0.05, 0.1, 0.2, 0.4])
    ]
    rounds = [[request] for request in requests] + [requests[:3]]
    results = run("granite", rounds, precision, edit=repeat_itself)
    assert any(0 < result["kept"] < result["drafted"] for result in results[1:6])
    assert results[0]["kept"] > 75


def test_drafting_backs_off_when_it_does_not_pay(run):
    [result] = run("llama", [[{"text": PAGE, "max_tokens": 400, "temperature": 100}]])
    assert result["drafted"] < 20


@pytest.mark.parametrize("name", ["vision", "idefics3"])
def test_short_steps_let_an_answer_pass_images_and_long_prompts(run, images, name):
    pages = [{"text": f"{n}: <image>", "images": [images[n]]} for n in range(2)]
    requests = [*pages, {"text": PAGE}, {"text": "Hi", "max_tokens": 3}]
    [lone] = run(name, [pages[:1]])
    first, _, long, short = run(name, [requests], limits=SHORTEST_STEPS)
    assert short["steps"] < 8 and short["steps"] < lone["steps"] < first["steps"] / 3
    assert long["first_token_step"] >= long["prompt"] / 16


def test_a_request_abandoned_inside_a_tile_leaves_the_tower_to_others(run, images):
    first, second = ({"text": f"{n}: <image>", "images": [images[n]]} for n in range(2))
    run("vision", [[first | {"steps": 2}, second], [first]], limits=SHORTEST_STEPS)


def test_an_image_outlasts_a_request_abandoned_in_its_prompt(run, images):
    page = {"text": PAGE * 2 + "<image>", "images": images[:1]}
    [whole] = run("vision", [[page]])
    _, again = run("vision", [[page | {"steps": whole["tiles"] + 1}], [page]])
    assert whole["tiles"] > 0 == again["tiles"]


def test_requests_that_start_together_read_their_common_beginning_once(run, images):
    page = {"text": PAGE + "<image> What?", "images": images[:1], "temperature": 1}
    others = [page | {"text": PAGE + "<image> Who?"}, {"text": PAGE[:400] + "?"}]
    first, *twins, asked, brief = run("vision", [[page | {"seed": n} for n in range(3)] + others])
    assert first["reused"] == 0 and first["tiles"] > 0
    assert all((twin["reused"], twin["tiles"]) == (first["prompt"] - 1, 0) for twin in twins)
    assert len({tuple(result["tokens"]) for result in (first, *twins)}) == 3
    assert asked["prompt"] - asked["reused"] < 5 and brief["prompt"] - brief["reused"] < 3
    assert brief["first_token_step"] < first["first_token_step"]


def test_a_request_goes_on_when_the_one_that_it_waits_for_is_abandoned(run):
    _, second = run("granite", [[{"text": PAGE * 2, "steps": 1}, {"text": PAGE * 2}]])
    assert second["reused"] == 512


@pytest.mark.parametrize(("budget", "kept"), [(1, False), (1 << 26, True)])
def test_the_prefix_budget(run, budget, kept):
    first, second = [{"text": PAGE}], [{"text": "?" + PAGE}]
    results = run("granite", [first, second, first], limits=(-1, budget))
    assert (results[2]["reused"] > 0) == kept


def test_logit_bias_and_log_probabilities(run, build, folders):
    text = PAGE[:60]
    logits = Felsic(build, folders("granite", None), "f32").logits(text, last_rows=1)[0]
    expected = logits - np.log(np.exp(logits.astype(float)).sum())
    best = np.argsort(-logits, kind="stable")[:20].tolist()
    request = {"text": text, "max_tokens": 1, "top": 20}
    gap = float(logits[best[0]] - logits[best[9]])
    biases = [], [[best[0], -100]], [[best[9], gap * 0.99]], [[best[9], gap * 1.01]]
    results = run("granite", [[request | {"bias": bias} for bias in biases]], "f32")
    for result, rank in zip(results, (0, 1, 0, 9), strict=True):
        [[chosen, *top]] = result["logprobs"]
        assert result["tokens"] == [best[rank]]
        assert chosen == pytest.approx(expected[best[rank]], abs=1e-5)
        assert top == [[token, pytest.approx(expected[token], abs=1e-5)] for token in best]


@pytest.mark.parametrize("name", ["qwen2_moe", "granitemoe", "gpt2"])
def test_batch_mates_with_experts_or_learned_positions(run, name):
    run(name, [[{"text": PAGE[end : 2 * end]} for end in range(1, 600, 67)]], threads=3)


@pytest.mark.parametrize("name", ["mistral", "gemma2"])
def test_a_prefix_is_reused_as_far_back_as_its_window_was_kept(run, name):
    first, second = ({"text": PAGE + question, "max_tokens": 300} for question in QUESTIONS[:2])
    edited = {"text": PAGE[:200] + "!" + PAGE[200:]}
    results = run(name, [[first], [second], [edited], [first]], threads=5, limits=(1e-9, 0))
    assert results[1]["prompt"] - results[1]["reused"] < 20 + 64
    assert results[2]["reused"] == 0
    assert results[3]["prompt"] - results[3]["reused"] < 20 + 64


def test_memory_is_bounded_by_the_window(build, tmp_path):
    def widen(checkpoint):
        checkpoint.config.update(head_dim=256, num_key_value_heads=6, max_position_embeddings=9000)
        checkpoint.tensors = {t.name: t.values() for t in list_tensors(checkpoint.config)}

    def peak(tokens):
        options = "--prompt-tokens", tokens, "--decode-tokens", 1, "--precision", "f32"
        return Program(build).json("bench", folder, *options)["peak_rss_bytes"]

    folder = write_checkpoint("mistral", tmp_path, widen)
    unbounded = (8000 - 2000) * 2 * 6 * 256 * 2 * 4  # layers, heads, size, key and value, f32
    assert peak(8000) - peak(2000) < unbounded / 10


def echo(checkpoint):
    """Ties the head, and weakens the layers, so that answers mostly repeat."""
    checkpoint.config["tie_word_embeddings"] = True
    checkpoint.tensors.pop("lm_head.weight")
    for name, values in checkpoint.tensors.items():
        if name == "model.norm.weight":
            np.abs(values, out=values)
        elif "o_proj" in name or "down_proj" in name:
            values *= 0.5


@pytest.mark.parametrize("name", ["mistral", "dynamic", "longrope", "phi3_longrope"])
def test_speculation_across_a_window_or_a_change_of_frequencies(run, name):
    requests = [{"text": "row " * n, "max_tokens": 280 if n == 2 else 40} for n in range(2, 8)]
    results = run(name, [[request] for request in requests], edit=echo)
    assert all(result["kept"] > 10 for result in results)


@pytest.mark.parametrize("name", ["dynamic", "longrope", "phi3_longrope"])
def test_reuse_stops_where_the_frequencies_change(run, name):
    texts = (
        "the total is",
        "the total is of",
        "the total is" + PAGE[:99],
        "the total is" + PAGE[:120],
    )
    rounds = [[{"text": text, "max_tokens": 30}] for text in (*texts, texts[3])]
    _, short, long, longer, again = run(name, rounds)
    assert short["reused"] > 0 and again["reused"] == again["prompt"] - 1
    # Phi-3 read the short texts again once their answers passed the threshold.
    assert (long["reused"] > 0) == (name == "phi3_longrope")
    assert (longer["reused"] > 0) == (name != "dynamic")


def test_whole_images_of_different_sizes_take_turns_in_the_tower(run, images):
    pages = [
        {"text": f"{n}: <image> and <image>?", "images": [images[n], images[n - 1]]}
        for n in range(3)
    ]
    later = pages[1] | {"text": pages[1]["text"] + " Why?"}
    rounds = [[pages[0] | {"steps": 2}, *pages[1:], {"text": PAGE}], [later, pages[0]]]
    *_, later, _ = run("qwen3_vl", rounds, limits=SHORTEST_STEPS)
    assert later["prompt"] - later["reused"] < 6
