"""Whatever a model prefers, here one of random weights, its answer keeps to the grammar."""

import json
import subprocess

import dialects
import pytest
from command_line import Program
from grammars import NONE, REQUIRED, rules, tool
from jsonschema import Draft202012Validator, validate
from random_schemas import random_schema
from reference.checkpoints import TOKENIZER, write_checkpoint
from reference.tokenizer import END

QUESTION = [{"role": "user", "content": "What is the total?"}]
INVOICE = {
    "type": "object",
    "properties": {"the total of the invoice": {"enum": ["the page is of row 20", "What"]}},
    "required": ["the total of the invoice"],
}


def favour(amount, *texts):
    return [[token, amount] for text in texts for token in TOKENIZER.encode(text).ids]


EAGER_TO_END = favour(9, '"') + favour(3, "}", "]", END)


@pytest.fixture
def answer(build, tmp_path):
    def run(requests, template=dialects.TAGGED, edit=None, **variables):
        def edit_both(checkpoint):
            dialects.speaking(template)(checkpoint)
            if edit:
                edit(checkpoint)

        usual = {"chat": json.dumps({"messages": QUESTION} | variables), "eos": 1}
        usual |= {"max_tokens": 1500, "temperature": 3}
        requests = [usual | {"seed": seed} | each for seed, each in enumerate(requests)]
        rounds = [requests[first : first + 8] for first in range(0, len(requests), 8)]
        command = [
            build / "probe_api_engine",
            write_checkpoint("llama", tmp_path, edit_both),
            "q8",
            "1",
        ]
        lines = subprocess.check_output(command, input=json.dumps(rounds).encode()).splitlines()
        return [json.loads(line.decode()) for line in lines]

    return run


def test_200_random_schemas(answer):
    schemas = [random_schema(seed)[0] for seed in range(1000, 1200)]
    results = answer([{"rules": rules(schema), "bias": EAGER_TO_END} for schema in schemas])
    for schema, result in zip(schemas, results, strict=True):
        assert result["stopped"], result["text"]
        Draft202012Validator(schema).validate(json.loads(result["text"]))


def test_forced_text_is_drafted_and_changes_nothing(answer):
    request = {"rules": rules(INVOICE), "seed": 1, "top": 2}
    request["bias"] = favour(50, " the total invoice page is of")
    for temperature in 0, 1:
        [drafted], [plain] = (
            answer([request | {"temperature": temperature, "plain": plain}]) for plain in (0, 1)
        )
        validate(json.loads(drafted["text"]), INVOICE)
        assert all(drafted[key] == plain[key] for key in ("tokens", "logits", "logprobs"))
        assert drafted["kept"] >= 6 and drafted["steps"] <= plain["steps"] - 6


def test_a_taste_for_whitespace_or_special_tokens_does_not_keep_it_from_closing(answer):
    biases = favour(100, "\n", " ", "\t"), favour(100, END, "<image>", "<|start_of_role|>")
    for result in answer([{"rules": rules(INVOICE), "bias": bias} for bias in biases]):
        assert result["stopped"], result["text"]
        validate(json.loads(result["text"]), INVOICE)


def test_a_grammar_that_rules_nothing_out_leaves_a_greedy_answer_as_it_is(answer):
    request = {"temperature": 0, "max_tokens": 40, "bias": favour(-100, "<tool_call>")}
    free, *others = answer([request, request | {"split": 1}, request | {"rules": {}}])
    assert free["text"] and all(other["text"] == free["text"] for other in others)


def special_call_token(checkpoint):
    checkpoint.files["tokenizer.json"] = json.loads(
        TOKENIZER.to_str().replace("<end_of_utterance>", "<|tool_call|>")
    )


@pytest.mark.parametrize(
    ("template", "marker"),
    [("LISTED", "<end_of_utterance>"), ("TAGGED", "<tool_call>"), ("ELEMENTS", "<tool_call>")],
)
def test_tool_calls(answer, template, marker):
    tools = [tool("pay", INVOICE), tool("wait", {})]
    bias = favour(100, marker) + EAGER_TO_END
    choices = (
        {"choice": REQUIRED, "single": True},
        {"name": "pay"},
        {"single": True},
        {"choice": NONE},
    )
    requests = [{"rules": rules(tools=tools, **choice)} for choice in choices]
    requests[2:] = [request | {"bias": bias} for request in requests[2:]]
    *called, declined = answer(
        requests, getattr(dialects, template), special_call_token, tools=tools
    )
    for result in called:
        [call] = result["calls"]
        assert (result["stopped"], result["text"], call["complete"]) == (1, "", 1)
        assert result["tokens"][0] == TOKENIZER.token_to_id(marker)
        validate(json.loads(call["arguments"]), INVOICE if call["name"] == "pay" else {"const": {}})
    assert called[1]["calls"][0]["name"] == "pay"
    assert declined["calls"] == [] and TOKENIZER.token_to_id(marker) not in declined["tokens"]


def test_a_prompt_that_opens_the_reasoning(answer):
    request = {"max_tokens": 9, "seed": 1}
    requests = [request, request | {"split": 1}]
    whole, split = answer(requests, dialects.ELEMENTS, enable_thinking=True)
    assert (whole["thinking"], split["text"], split["thinking"]) == ("", "", whole["text"].lstrip())
    _, unasked = answer(requests, dialects.ELEMENTS)
    assert unasked["text"] and not unasked["thinking"]


def test_run_with_a_schema(build, tmp_path):
    felsic, folder = Program(build), write_checkpoint("granite", tmp_path / "model")
    (path := tmp_path / "schema.json").write_text(json.dumps(INVOICE, indent=2), "utf-8-sig")
    call = "run", folder, "Total?", "--schema", path
    validate(json.loads(felsic.output(*call)), INVOICE)
    assert felsic.json(*call)["finish_reason"] == "stop"
    assert felsic.json(*call, "--max-tokens", 3)["finish_reason"] == "length"
    cut = felsic.call(*call, "--max-tokens", 3)
    assert cut.returncode == 1 and "the JSON is unfinished" in cut.stderr
    path.write_text('{"not": {}}')
    assert 'schema: "not" is not supported' in felsic.error(*call)
    path.unlink()
    assert str(path) in felsic.error(*call)
