"""A Mamba state cannot be wound back, yet reuse and speculation change no bit.

test_families.py compares these models with transformers.
"""

import pytest
from command_line import Program
from reference.checkpoints import write_checkpoint
from test_engine import PAGE, QUESTIONS, SHORTEST_STEPS, folders, run  # noqa: F401

HYBRIDS = ["mamba", "mamba_experts", "mamba_limited"]
# ruff: noqa: F811


def lengthen(checkpoint):
    checkpoint.config["max_position_embeddings"] = 8192


def repeat_itself(checkpoint):
    """Weakens the layers under a tied head, so that answers mostly repeat and sometimes do not."""
    checkpoint.config["residual_multiplier"] = 0.08
    checkpoint.tensors["model.norm.weight"] = abs(checkpoint.tensors["model.norm.weight"])


def unread(result):
    return result["prompt"] - result["reused"]


@pytest.mark.parametrize("precision", ["q8", "q4", "bf16", "f32"])
def test_batch_mates(run, precision):
    requests = [
        {"text": PAGE[end : 2 * end], "max_tokens": 1 + end % 9} for end in range(1, 600, 47)
    ]
    run("mamba_experts", [requests], precision, threads=3)


@pytest.mark.parametrize("name", [*HYBRIDS, "mamba_only"])
def test_speculation_replays_the_drafts_that_were_kept(run, name):
    requests = [
        {"text": PAGE[:200], "max_tokens": 100, "temperature": temperature, "seed": seed}
        for seed, temperature in enumerate([0, 0.5, 1, 1.5, 2, 2.5])
    ]
    rounds = [[request] for request in requests] + [requests[1:4]]
    results = run(name, rounds, "f32", edit=repeat_itself)
    assert any(0 < result["kept"] < result["drafted"] for result in results[:6])
    assert any(0 < result["kept"] < result["drafted"] for result in results[6:])


def test_questions_that_share_four_thousand_tokens(run):
    asked = [{"text": PAGE * 5 + question * 3} for question in QUESTIONS]
    first, second, third, again = run(
        "mamba", [[each] for each in (*asked, asked[0])], edit=lengthen
    )
    assert first["prompt"] > 4000 and first["reused"] == 0
    assert unread(second) < 100
    assert third["reused"] > second["reused"], "the second left a snapshot where they part"
    assert unread(again) == 1


@pytest.mark.parametrize("name", HYBRIDS)
@pytest.mark.parametrize("limits", [(), SHORTEST_STEPS])
def test_requests_that_start_together_read_their_common_beginning_once(run, name, limits):
    asked = [{"text": PAGE + question, "temperature": 1} for question in QUESTIONS]
    first, twin, *others = run(
        name, [[asked[0], asked[0] | {"seed": 1}, *asked[1:]]], limits=limits
    )
    assert first["reused"] == 0 and unread(twin) == 1
    assert all(unread(other) < 20 for other in others)


def test_an_edit_resumes_from_a_snapshot_before_it(run):
    text = PAGE * 2
    edits = [
        {"text": text[:at] + "!" + text[at:]} for at in (len(text) * 9 // 10, len(text) * 2 // 3)
    ]
    first, late, middle = run(
        "mamba", [[{"text": text}], *([edit] for edit in edits)], edit=lengthen
    )
    assert 0.75 < late["reused"] / first["prompt"] < 0.9
    assert 0.4 < middle["reused"] / first["prompt"] < 0.67


def test_an_abandoned_request_leaves_what_it_read(run):
    _, second = run("mamba", [[{"text": PAGE, "steps": 1}], [{"text": PAGE}]])
    assert second["reused"] == 512


def test_a_small_budget_keeps_snapshots_along_a_whole_chat(run, build, folders):
    state = Program(build).json("inspect", folders("mamba", None))["state_bytes"]
    turns = [{"text": (PAGE * 2)[:end]} for end in range(100, 2600, 100)]
    edited = {"text": turns[-1]["text"][:1800] + "!"}
    *chat, edit = run("mamba", [[each] for each in (*turns, edited)], limits=(-1, 8 * state))
    assert all(unread(turn) < 100 for turn in chat)
    assert edit["reused"] > edit["prompt"] / 3


def test_the_least_budget_serves_the_latest_request_alone(run):
    first, second = [{"text": PAGE}], [{"text": "?" + PAGE}]
    results = run("mamba", [first, first, second, first], limits=(-1, 1))
    assert unread(results[1]) < 100 and results[3]["reused"] == 0


def test_inspect_counts_the_state(build, folders):
    report = Program(build).json("inspect", folders("mamba", None))
    least = 3 * 4 * (144 * 32 + 3 * (144 + 2 * 32))  # layers, f32, the matrix and three inputs
    assert least <= report["state_bytes"] < 1.5 * least
    assert report["kv_bytes_per_token"] == 2 * 2 * 12 * 2
    for row in report["memory"]:
        assert row["total_bytes"] == row["weight_bytes"] + row["kv_bytes"] + report["state_bytes"]
    assert Program(build).json("inspect", folders("hybrid", None))["state_bytes"] is None


def test_inspect_does_not_blame_mamba_for_another_fault(build, folders):
    folder = folders("mamba", lambda checkpoint: checkpoint.config.update(hidden_act="mish"))
    findings = Program(build).json("inspect", folder)["findings"]
    [error] = [line for line in findings if line.startswith("error")]
    assert "hidden_act" in error


def test_a_bare_infinity_in_the_config(build, folders, tmp_path):
    def respell(checkpoint):
        checkpoint.config["time_step_limit"] = [0.0, float("inf")]

    folder = write_checkpoint("mamba", tmp_path, respell)
    assert "Infinity\n" in (folder / "config.json").read_text()
    answers = [
        Program(build).json("run", each, "the total", "--max-tokens", 8)["token_ids"]
        for each in (folder, folders("mamba", None))
    ]
    assert answers[0] == answers[1]
