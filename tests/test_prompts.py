"""Tools, documents and calls reach each template in the form that it reads."""

import json
import subprocess

import dialects
import pytest
from command_line import Program
from PIL import Image
from reference.checkpoints import TOKENIZER, write_checkpoint
from reference.tokenizer import CHAT_TEMPLATE
from test_templates import published_templates, reference, text_part, turn
from tokenizers import Tokenizer

TOOLS = [{"type": "function", "function": {"name": "rain", "parameters": {"type": "object"}}}]
ARGUMENTS = {"city": "Zürich", "days": [1, 2.5]}
QUESTION = turn("user", "Rain?")
LISTED_CALLS = json.dumps([{"name": "rain", "arguments": ARGUMENTS}] * 2, ensure_ascii=False)


class Refused(Exception):
    pass


@pytest.fixture
def probe(build, tmp_path):
    def run(edit, name="granite", **request):
        command = [build / "probe_api_prompt", write_checkpoint(name, tmp_path / name, edit)]
        result = subprocess.run(command, input=json.dumps(request), text=True, capture_output=True)
        if result.returncode:
            raise Refused(result.stderr)
        return json.loads(result.stdout)

    return run


@pytest.fixture
def render(probe):
    def run(template, name="granite", **chat):
        result = probe(dialects.speaking(template), name, chat=json.dumps(chat))
        return bytes.fromhex(result["bytes"]).decode()

    return run


def calling(arguments, content=None):
    call = {"id": "c", "type": "function", "function": {"name": "rain", "arguments": arguments}}
    return turn("assistant", content) | {"tool_calls": [call, call]}


def as_the_template_reads(template):
    if "tool_calls" in template:
        return [QUESTION, calling(ARGUMENTS, ""), turn("tool", "No")]
    if "assistant_tool_call" in template:
        return [QUESTION, turn("assistant_tool_call", LISTED_CALLS), turn("tool_response", "No")]
    calls = turn("assistant", "<|tool_call|>" + LISTED_CALLS)
    return [QUESTION, calls, turn("tool_response", "No")]


def check_round_trip(render, template, vision=False):
    meant = as_the_template_reads(template)
    if vision:
        meant = [message | {"content": [text_part(message["content"])]} for message in meant]
    for arguments in ARGUMENTS, json.dumps(ARGUMENTS, ensure_ascii=False):
        messages = [QUESTION, calling(arguments), turn("tool", "No")]
        rendered = render(
            template, "vision" if vision else "granite", messages=messages, tools=TOOLS
        )
        assert rendered == reference(template, meant, tools=TOOLS)


@pytest.mark.parametrize("dialect", ["ROLES", "LISTED", "TAGGED", "ELEMENTS"])
def test_a_round_trip_in_either_shape(render, dialect):
    check_round_trip(render, getattr(dialects, dialect))


def test_a_round_trip_through_published_templates(render, shared):
    templates = published_templates(shared).items()
    calling_ones = [
        each for each in templates if "<|tool_call|>" in each[0] or "</tool_call>" in each[0]
    ]
    assert len(calling_ones) >= 7
    for template, vision in calling_ones:
        check_round_trip(render, template, vision)


def test_text_before_a_call_is_kept(render):
    messages = [calling("", [text_part("Wait.")])]
    calls = json.dumps([{"name": "rain", "arguments": {}}] * 2)
    for template, meant in [
        (dialects.LISTED, [turn("assistant", "Wait.<|tool_call|>" + calls)]),
        (dialects.ROLES, [turn("assistant", "Wait."), turn("assistant_tool_call", calls)]),
    ]:
        assert render(template, messages=messages) == reference(template, meant)


def test_documents_variables_and_other_roles(render):
    given = [turn("developer", "Be exact."), turn("document a7", "B"), turn("document", "C")]
    first = {"title": "A", "text": "a"}
    documents = [first, {"doc_id": "a7", "text": "B"}, {"doc_id": 3, "text": "C"}]
    meant = [turn("system", "Be exact."), QUESTION]
    assert render(
        dialects.LISTED, messages=[*given, QUESTION], documents=[first], thinking=True, tools=[]
    ) == reference(dialects.LISTED, meant, documents=documents, thinking=True)


@pytest.mark.parametrize(
    ("template", "chat", "cause"),
    [
        (CHAT_TEMPLATE, {"tools": TOOLS}, 'does not take "tools"'),
        (CHAT_TEMPLATE, {"documents": [{"text": "a"}]}, 'does not take "documents"'),
        (CHAT_TEMPLATE, {"messages": [calling({})]}, 'does not take "tool_calls"'),
        (dialects.ELEMENTS, {"messages": [QUESTION, calling("{")]}, r"messages\[1\].*arguments"),
        (dialects.TAGGED, {"messages": [calling({}) | {"tool_calls": [3]}]}, 'needs a "name"'),
        (dialects.TAGGED, {"messages": [calling({}) | {"tool_calls": 3}]}, "must be a list"),
        (dialects.TAGGED, {"messages": [turn("document", None)]}, '"content" must be'),
        (dialects.TAGGED, {"messages": None}, "a list of one or more"),
    ],
    ids=range(8),
)
def test_what_would_be_left_out_is_refused(render, template, chat, cause):
    with pytest.raises(Refused, match=cause):
        render(template, **{"messages": [QUESTION]} | chat)


@pytest.mark.parametrize("spelling", ["<|fim_%s|>", "<fim_%s>"])
def test_fill_in_the_middle(probe, spelling):
    markers = [spelling % part for part in ("prefix", "suffix", "middle")]
    tokenizer = Tokenizer.from_str(TOKENIZER.to_str())
    tokenizer.add_tokens(markers)
    before, between, after = map(tokenizer.token_to_id, markers)

    def edit(checkpoint):
        checkpoint.files["tokenizer.json"] = json.loads(tokenizer.to_str())

    prefix, suffix = "the total = ", markers[2] + " page"
    expected = [
        before,
        *TOKENIZER.encode(prefix).ids,
        between,
        *TOKENIZER.encode(suffix).ids,
        after,
    ]
    assert probe(edit, "llama", prefix=prefix, suffix=suffix)["ids"] == expected
    assert probe(edit, "llama", prefix="", suffix="")["ids"] == [before, between, after]
    with pytest.raises(Refused, match="no fill-in-the-middle tokens"):
        probe(None, prefix=prefix, suffix=suffix)


def test_an_image_plan_gives_the_rows_of_its_prompt(probe, build, tmp_path):
    Image.new("RGB", (200, 60)).save(path := tmp_path / "wide.png")
    plan = probe(None, "vision", image=str(path))
    options = "--raw", "-i", path, "--max-tokens", 0
    ran = Program(build).json("run", tmp_path / "vision", "<image>", *options)
    columns, rows = plan["grid"]
    assert columns > rows and plan["tiles"] == columns * rows + 1
    assert (plan["size"], plan["rows"]) == ([200, 60], ran["prompt_tokens"])
    with pytest.raises(Refused, match="text model"):
        probe(None, image=str(path))
