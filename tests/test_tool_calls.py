"""Text, reasoning and calls come apart in each dialect. The probe reads a byte at a time."""

import json

import dialects
import pytest
from grammars import ASKED, BEGUN, NONE, REQUIRED, Refused, tool
from jsonschema import Draft202012Validator
from random_schemas import random_schema

FIELDS = {"city": {"type": "string"}, "days": {"type": ["integer", "string"]}, "all": {}}
TOOLS = [
    tool("rain", {"type": "object", "properties": FIELDS, "required": ["city"]}),
    {"name": "rain_now"},
]
RAIN = "rain", {"city": 'Zürich\n"</tool_call>" 🙂', "days": 3, "all": [True, {"a": None}]}
NOW = "rain_now", {}


def as_object(call):
    return json.dumps({"name": call[0], "arguments": call[1]}, ensure_ascii=False)


def listed(*calls):
    return f"<|tool_call|>[{', '.join(map(as_object, calls))}]"


def tagged(*calls):
    return "\n".join(f"<tool_call>\n{as_object(call)}\n</tool_call>" for call in calls)


def elements(*calls):
    def parameter(key, value):
        text = json.dumps(value) if isinstance(value, list | dict) else value
        return f"<parameter={key}>\n{text}\n</parameter>\n"

    return "".join(
        f"<tool_call>\n<function={name}>\n{''.join(parameter(*pair) for pair in given.items())}"
        "</function>\n</tool_call>\n"
        for name, given in calls
    ).removesuffix("\n")


each_dialect = pytest.mark.parametrize(
    ("template", "write"),
    [(dialects.LISTED, listed), (dialects.TAGGED, tagged), (dialects.ELEMENTS, elements)],
    ids=["listed", "tagged", "elements"],
)


def calls_of(result):
    assert result["whole"] and all(call["complete"] for call in result["calls"])
    return [(call["name"], json.loads(call["arguments"])) for call in result["calls"]]


@each_dialect
def test_text_and_parallel_calls(follow, template, write):
    talk = "1 < 2, <tool_cal and <<|tool.\n"
    texts = write(RAIN), f"{talk}a\n{write(NOW, RAIN, RAIN)}", talk, "<tool_"
    results = follow(*texts, template=template, tools=TOOLS)
    assert [result["text"] for result in results] == ["", talk + "a", talk, "<tool_"]
    assert list(map(calls_of, results)) == [[RAIN], [NOW, RAIN, RAIN], [], []]


@each_dialect
def test_a_cut_call_is_incomplete_and_only_ever_grew(follow, template, write):
    data = write(RAIN).encode()
    cuts = [data[:end].decode(errors="surrogateescape") for end in range(14, len(data) + 1)]
    *cut, final = follow(*cuts, template=template, tools=TOOLS)
    arguments = final["calls"][0]["arguments"]
    assert not any(result["whole"] or result["text"] for result in cut)
    seen = [call for result in cut for call in result["calls"]]
    assert len({call["arguments"] for call in seen}) > 5
    for call in seen:
        assert call["name"] == "rain" and arguments.startswith(call["arguments"])
        assert not call["complete"] or call["arguments"] == arguments


@each_dialect
@pytest.mark.parametrize(
    ("given", "allowed"),
    [
        ({}, "text json rain now both"),
        ({"choice": NONE}, "text json"),
        ({"choice": REQUIRED}, "rain now both"),
        ({"single": True}, "text json rain now"),
        ({"name": "rain"}, "rain"),
        ({"schema": {"type": "array"}}, "json rain now both"),
        ({"schema": {"type": "array"}, "choice": NONE}, "json"),
    ],
)
def test_tool_choice(follow, template, write, given, allowed):
    texts = {"text": "No.", "json": "[1]", "rain": write(RAIN), "now": write(NOW)}
    texts |= {"both": write(RAIN, NOW), "unknown": write(("snow", {})), "bare": write(("rain", {}))}
    results = follow(*texts.values(), template=template, tools=TOOLS, **given)
    assert [
        key for key, result in zip(texts, results, strict=True) if result["whole"]
    ] == allowed.split()


@each_dialect
def test_random_parameters(follow, template, write):
    for seed in range(60):
        schema, value = random_schema(seed, root_object=True)
        results = follow(template=template, tools=[tool("f", schema)], name="f", walks=6)
        assert all(result["allowed"] for result in results)
        finished = [result for result in results if result["whole"]]
        assert finished
        for result in finished:
            [(_, arguments)] = calls_of(result)
            Draft202012Validator(schema).validate(arguments)
        if write is not elements:
            [result] = follow(write(("f", value)), template=template, tools=[tool("f", schema)])
            assert calls_of(result) == [("f", value)]


def test_an_element_is_a_string_unless_its_schema_takes_it_as_something_else(follow):
    written = [{"city": 12, "days": 12, "all": True}, {"city": "", "days": "1.5", "all": "null"}]
    read = [{"city": "12", "days": 12, "all": True}, {"city": "", "days": "1.5", "all": None}]
    text = elements(*(("rain", each) for each in written))
    [result] = follow(text, template=dialects.ELEMENTS, tools=TOOLS)
    assert calls_of(result) == [("rain", each) for each in read]


def test_granite_3_may_open_its_list_with_the_plain_tag(follow):
    text = listed(NOW).replace("<|tool_call|>", "<tool_call>")
    assert calls_of(follow(text, template=dialects.LISTED, tools=TOOLS)[0]) == [NOW]


def test_stop_strings_end_only_free_text(follow):
    given = {"template": dialects.ELEMENTS, "stop": "ü"}
    texts = f"<think>ü</think>{elements(RAIN)}", f"aüb{elements(RAIN)}"
    called, stopped = follow(*texts, tools=TOOLS, **given)
    assert (called["thinking"], calls_of(called)) == ("ü", [RAIN])
    assert (stopped["text"], stopped["calls"]) == ("a", [])
    assert follow('"ü"', schema={}, **given)[0]["text"] == '"ü"'


@pytest.mark.parametrize(
    ("template", "given", "written", "thinking", "text"),
    [
        ("LISTED", {}, "<think>a</think><response>b</response>", "a", "b"),
        ("LISTED", {}, "<think> a < b\n</think>\n\nc <think>", "a < b", "c <think>"),
        ("LISTED", {}, "\n<thin k\n", "", "\n<thin k\n"),
        ("LISTED", {}, "<think>cut</thi", "cut</thi", ""),
        ("PROSE", {}, "Here is my thought process:\na\n\nHere is my response:\nb", "a", "b"),
        ("PROSE", {}, "Here is my", "", "Here is my"),
        ("TAGGED", {}, "<think>a</think>", "", "<think>a</think>"),
        ("ELEMENTS", {"start": BEGUN}, "a\n</think>\nb", "a", "b"),
        (
            "ELEMENTS",
            {"start": BEGUN, "schema": {}},
            '{\n</think>\n\n"</think>"',
            "{",
            '"</think>"',
        ),
        (
            "LISTED",
            {"start": ASKED, "schema": {}},
            '<think>a</think><response> "</response>"</response>',
            "a",
            '"</response>"',
        ),
    ],
)
def test_reasoning(follow, template, given, written, thinking, text):
    [result] = follow(written, template=getattr(dialects, template), **given)
    assert (result["whole"], result["thinking"], result["text"]) == (True, thinking, text)


def test_reasoning_cannot_take_the_place_of_json(follow):
    given = {"template": dialects.LISTED, "schema": {}}
    assert not follow("<", **given)[0]["allowed"]
    assert not any(
        each["whole"] for each in follow("<think>a", "<think></think>", start=ASKED, **given)
    )


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"tools": TOOLS, "template": "{{ tools }}"}, "no known format for tool calls"),
        ({"tools": TOOLS, "name": "snow"}, 'names "snow", which is not among'),
        ({"choice": REQUIRED}, "there are no tools"),
        ({"tools": [tool('a"b', {})]}, r'tools\[0\] needs a "name"'),
        ({"tools": [3]}, r'tools\[0\] needs a "name"'),
        ({"tools": {}}, "tools: expected a JSON array"),
        ({"tools": [tool("f", {"type": "string"})]}, 'tool "f": no object satisfies'),
        (
            {"tools": [tool("f", {"properties": {"x": {"not": {}}}})]},
            'tool "f": property "x": "not"',
        ),
    ],
)
def test_refusals(follow, given, cause):
    with pytest.raises(Refused, match=cause):
        follow(**{"template": dialects.TAGGED} | given)
