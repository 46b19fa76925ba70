"""A schema's grammar allows only what jsonschema accepts, and has no dead ends."""

import datetime
import decimal
import enum
import ipaddress
import itertools
import json
import random
import re
import uuid
from typing import Annotated, Any, Literal

import pydantic
import pytest
from grammars import Refused
from jsonschema import Draft7Validator, Draft202012Validator
from random_schemas import random_schema


def walks(follow, schema, count=20):
    results = follow(schema=schema, walks=count)
    assert all(result["allowed"] for result in results), schema
    texts = [result["text"] for result in results if result["whole"]]
    assert len(texts) > count * 0.7, schema
    return texts


def check(follow, schema, *values, validator=Draft202012Validator, count=20):
    """Its walks are valid, and it agrees with jsonschema on each of `values`."""
    judge = validator(schema)
    for text in walks(follow, schema, count):
        assert judge.is_valid(json.loads(text)), (schema, text)
    for style in {"indent": 2}, {"separators": (",", ":")}, {}:
        texts = [json.dumps(value, ensure_ascii=False, **style) for value in values]
        for value, text, result in zip(values, texts, follow(*texts, schema=schema), strict=True):
            assert result["whole"] == judge.is_valid(value), (schema, text)
            assert not result["whole"] or result["text"] == text


def test_random_schemas(follow):
    for seed in range(400):
        schema, value = random_schema(seed)
        assert Draft202012Validator(schema).is_valid(value)
        check(follow, schema, value, count=8)


def test_numbers_at_random_bounds(follow):
    rng = random.Random(1)
    marks = [0, 1, 9, 10, 99, 100, 255, 0.1, 0.25, 0.999, 1.5, 19.99, 1e-3, 2**31, 2**53 + 1]
    marks += [-mark for mark in marks]
    values = [round(mark + step, 6) or 0 for mark in marks for step in (-1, -0.001, 0, 0.001, 1)]
    for _ in range(80):
        low, high = sorted(rng.sample(marks, 2))
        schema = {"type": rng.choice(["integer", "number"])}
        schema[rng.choice(["minimum", "exclusiveMinimum", "x-low"])] = low
        schema[rng.choice(["maximum", "exclusiveMaximum", "x-high"])] = high
        tried = [value for value in values if abs(value) < 2**53 or schema["type"] == "integer"]
        tried = [int(value) if value == int(value) else value for value in tried]
        try:
            check(follow, schema, *tried)
        except Refused as refusal:
            assert "no value" in str(refusal)
            assert not any(map(Draft202012Validator(schema).is_valid, tried))


def whole(follow, schema, *texts):
    return [bool(result["whole"]) for result in follow(*texts, schema=schema)]


def test_a_numeral_that_would_round_onto_an_exclusive_bound(follow):
    texts = "0.10000000000000000001", "0.99999999999999999999", "0.1001"
    schema = {"exclusiveMinimum": 0.1, "exclusiveMaximum": 1}
    assert whole(follow, schema, *texts) == [False, False, True]
    assert whole(follow, {"exclusiveMinimum": 0}, "6.02e23", "1e-9", "0e5") == [True, True, False]


OBJECT = {"properties": {"a": {"type": "integer"}, "b": {}, "c": {}}, "required": ["b"]}
MANY = {"properties": {f"p{n}": {"type": "null"} for n in range(70)}, "required": ["p68"]}


@pytest.mark.parametrize(
    ("schema", "values"),
    [
        (True, [None, [1, {"a": [True, "x"]}], -2.5]),
        ({"type": "object"}, [{}, {"a": {"b": [1]}}, [], "a"]),
        ({"type": "number", "minimum": 1e-30, "maximum": 1e-25}, [1]),
        ({"type": "integer", "minimum": 1e40, "maximum": 1.8e300}, [10**41, 10**39]),
        ({"type": "integer", "minimum": -(2**63), "maximum": 2**64 - 1}, [2**64 - 1, 2**64]),
        ({"multipleOf": 15, "minimum": -20, "exclusiveMaximum": 60}, [-15, 0, 45, 60, 7]),
        ({"type": "string", "minLength": 2, "maxLength": 3}, ["é", "🙂🙂🙂", "\n\n", "abcd"]),
        ({"pattern": "^[a-z][a-z_]*$", "minLength": 3, "maxLength": 5}, ["ab", "a_b", "abcdef"]),
        ({"pattern": r"^\D[^\W]\S[\d-]{2,}?x{$|^$"}, ["", "a1é-1x{", "11a11x{"]),
        ({"pattern": r"^(a*)*(b?){2,3}[\u00e0-\u4e00]$"}, ["aabÿ", "bbbbÿ", "一", "丁"]),
        ({"type": "string", "enum": ["a", "bcd", 1], "maxLength": 2}, ["a", "bcd", 1]),
        ({"enum": [1, 2.5, 7], "maximum": 3, "allOf": [{"enum": [2.5, 7]}]}, [1, 2.5, 7]),
        ({"type": ["array"], "maxItems": 0}, [[], [1]]),
        ({"prefixItems": [{"const": 1}, {"const": 2}], "items": False}, [[1], [1, 2], [1, 2, 3]]),
        (
            {"items": {"enum": ["a", "b", 1, 1.0]}, "uniqueItems": True, "minItems": 2},
            [["b", "a"], ["a"], ["a", "a"], [1, 1.0], [1, "b", "a"]],
        ),
        (OBJECT, [{"b": 1, "a": 2}, {"c": 1, "b": 1}, {"a": 1}, {"a": "1", "b": 1}]),
        (OBJECT | {"minProperties": 2, "maxProperties": 2}, [{"b": 1}, dict.fromkeys("abc", 1)]),
        (
            OBJECT | {"additionalProperties": {"type": "string"}},
            [{"b": 1, "ab": "x", "": "y"}, {"b": 1, "a": "x"}, {"b": 1, "d": 1}],
        ),
        (MANY, [{"p3": None, "p66": None, "p68": None, "p69": None}, {"p69": None}]),
        ({"required": ["a"], "type": "object"}, [{"a": 1, "b": 2}, {"b": 2}]),
        ({"propertyNames": {"enum": ["a"]}, "minProperties": 1}, [{"a": 1}, {"b": 1}, {}]),
        (
            {"allOf": [OBJECT, {"properties": {"a": {"minimum": 5}}, "required": ["a"]}]},
            [{"a": 5, "b": 0}, {"a": 4, "b": 0}, {"b": 0}],
        ),
        (
            OBJECT | {"anyOf": [{"required": ["a"]}, {"required": ["c"]}]},
            [{"b": 1}, {"b": 1, "c": 1}],
        ),
        ({"oneOf": [{"type": "string"}, {"const": 1}, {"enum": [2, None]}]}, ["", 1, 2, 3]),
        ({"type": "array", "items": {"$ref": "#"}, "maxItems": 2}, [[[], [[]]], [[1]]]),
        ({"$ref": "#/$defs/a~1b%20c/anyOf/0", "$defs": {"a/b c": {"anyOf": [OBJECT]}}}, [{"b": 1}]),
        ({"anyOf": [False, {"type": "string", "minLength": 2, "maxLength": 1}, {"const": 1}]}, [1]),
    ],
    ids=lambda value: json.dumps(value)[:40],
)
def test_keywords(follow, schema, values):
    check(follow, schema, *values, count=60)


def test_older_spellings(follow):
    pair = {"items": [{"const": 1}], "additionalItems": {"$ref": "#/definitions/x"}}
    schema = pair | {"definitions": {"x": {"type": "null"}}}
    check(follow, schema, [1, None], [1, 1], validator=Draft7Validator)
    schema = {"type": "integer", "minimum": 1, "exclusiveMinimum": True}
    assert whole(follow, schema, "1", "2") == [False, True]
    ollama = {"type": "integer, string", "items": None, "enum": None}
    assert whole(follow, ollama, "1", '""', "[]") == [True, True, False]


@pytest.mark.parametrize(
    ("name", "parse", "examples"),
    [
        ("date", datetime.date.fromisoformat, ["2024-02-29", "2000-02-29", "1999-12-31"]),
        ("time", pydantic.TypeAdapter(datetime.time).validate_python, ["23:59:59.5+01:00"]),
        (
            "date-time",
            pydantic.TypeAdapter(datetime.datetime).validate_python,
            ["2025-01-31T08:00:00Z"],
        ),
        ("duration", pydantic.TypeAdapter(datetime.timedelta).validate_python, ["P1DT2H", "PT30M"]),
        ("uuid", uuid.UUID, [str(uuid.UUID(int=2**127 + 10))]),
        ("uuid4", pydantic.TypeAdapter(pydantic.UUID4).validate_python, []),
        ("ipv4", ipaddress.IPv4Address, ["0.10.199.255"]),
        (
            "ipv6",
            ipaddress.IPv6Address,
            ["::", "::1", "2001:db8::8a2e:370:7334", "1:2:3:4:5:6:7:8"],
        ),
        ("hostname", lambda text: text.encode("idna"), ["a-b.example.com"]),
        ("email", re.compile(r"[^@\s]+@[^@\s]+\.\w+").fullmatch, ["j.doe+x@mail.example.org"]),
        ("uri", re.compile(r"[a-z][^:]*:[!-~]+").fullmatch, ["https://a.org:80/b?c=%20#d"]),
    ],
)
def test_formats(follow, name, parse, examples):
    schema = {"type": "string", "format": name, "minLength": 1, "maxLength": 2083}
    assert all(parse(json.loads(text)) is not None for text in walks(follow, schema, 200))
    assert all(whole(follow, schema, *map(json.dumps, examples)))
    assert not any(whole(follow, schema, '"1900-02-29"', '"2023-04-31"') * (name != "hostname"))


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = pydantic.Field(gt=0, le=9, description="How many")


class Dog(pydantic.BaseModel, extra="forbid"):
    kind: Literal["dog", "wolf"] = "dog"
    pups: list["Dog"] = []


class Owner(pydantic.BaseModel):
    name: str = pydantic.Field(pattern=r"^\w+$", max_length=12, examples=["Ann"])
    pet: Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]
    born: datetime.date | None = None
    likes: set[Colour] = set()
    place: tuple[float, float] = (0, 0)
    scores: dict[Colour, Annotated[float, pydantic.Field(ge=0, lt=1)]] = {}
    note: Any = None
    data: bytes = b""


def test_what_pydantic_writes(follow):
    for text in walks(follow, Owner.model_json_schema(), 200):
        Owner.model_validate_json(text)
    owner = Owner(name="Al", pet=Dog(pups=[Dog()]), likes=set(Colour), scores={Colour.RED: 0.5})
    assert whole(follow, Owner.model_json_schema(), owner.model_dump_json(indent=4)) == [True]
    price = {
        "anyOf": [{"type": "number"}, {"type": "string", "pattern": r"^(?!^[-+.]*$)[+-]?\d*$"}]
    }
    assert all(decimal.Decimal(text).is_finite() for text in walks(follow, price))


def test_whitespace_and_digits_run_out(follow):
    texts = "[\n\n", "[  ", "[\n" + " " * 33, " 1", "1 ", "1" * 21, "0." + "3" * 21, "01", "1e999"
    assert not any(result["allowed"] for result in follow(*texts, schema={}))


def test_strings_hold_only_characters(follow):
    bad = b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90", b"\xe0\x9f", b"\x80", b'\xc3"', b"\n", b"\\x"
    bad += b'\\ud800"', b"\\udc00", b"\\ud800\\u0041"
    texts = ['"' + text.decode(errors="surrogateescape") for text in bad]
    assert not any(result["allowed"] for result in follow(*texts, schema={}))
    one = {"minLength": 1, "maxLength": 1}
    assert all(whole(follow, one, '"\\ud83d\\uDE42"', '"\\u00e9"', '"\\/"', '"\U0010ffff"'))


def test_a_long_answer_outlives_what_the_matcher_keeps(follow):
    schema = {"items": {"items": {"maxLength": 20_000}, "minItems": 2}, "maxItems": 2}
    texts = [json.dumps([["é" * n, ""], ["", "a"]], ensure_ascii=False) for n in (20_000, 20_001)]
    assert whole(follow, schema, *texts) == [True, False]


def test_a_recursive_union_whose_branches_begin_alike(follow):
    def node(tag):
        properties = {"next": {"$ref": "#"}, "tag": {"const": tag}, "note": {"maxLength": 9000}}
        return {"properties": properties, "required": ["next", "tag"]}

    schema = {"anyOf": [node(1), node(2), {"type": "null"}]}
    values = [None, {"next": None, "tag": 1, "note": "a" * 9000}, {"next": None, "tag": 3}]
    for depth in range(40):
        values = [{"next": value, "tag": 1 + depth % 3 % 2} for value in values]
    assert whole(follow, schema, *map(json.dumps, values)) == [True, True, False]


def test_every_value_of_a_huge_enum_is_offered(follow):
    values = [f"{n * 7919:x}" for n in range(40_000)] + [1, 12, 1.5, None, [1], "", 'é"']
    values += ["a" * n for n in range(300)]
    check(follow, {"enum": values}, *values[::4000], *values[-307::9], *values[-307:-300], "g", 2)


def test_a_long_enum_with_titles(follow):
    check(follow, {"oneOf": [{"const": n, "title": "a"} for n in range(1000)]}, 0, 999, -1, count=3)


@pytest.mark.parametrize("required", [0, 1, 20_000])
def test_thousands_of_properties(follow, required):
    names = [f"p{n}" for n in range(20_000)]
    schema = {"properties": dict.fromkeys(names, {"const": 1}), "required": names[:required]}
    value = dict.fromkeys([*names[: max(required, 1)], names[-1]], 1)
    texts = [json.dumps(each) for each in (value, value | {"p0": 2}, {})]
    results = follow(*texts[:2] if required < 2 else [texts[0][:300], texts[1]], schema=schema)
    assert [result["allowed"] for result in results] == [True, False]
    assert whole(follow, schema, texts[2]) == [not required]


def test_distinct_items_from_a_long_enum(follow):
    schema = {"items": {"enum": list(range(100))}, "uniqueItems": True}
    check(follow, schema, [], [99], [5, 2, 70, 80], [70, 70], [3, 3])


def test_values_are_compared_as_numbers_at_any_depth(follow):
    check(follow, {"enum": [[{"a": 1}], [{"a": 2}]], "const": [{"a": 1.0}]}, [{"a": 1}], [{"a": 2}])


def test_a_repeat_of_what_may_be_empty(follow):
    assert whole(follow, {"pattern": "^(a?){200000}b$"}, '"b"', '"aab"', '"a"') == [1, 1, 0]
    for pattern in "^(a?b?){2,3}$", "^(|a|ab){3}b?$", "^((a*){2}b?){0,2}$":
        texts = [
            "".join(letters) for n in range(7) for letters in itertools.product("ab", repeat=n)
        ]
        check(follow, {"pattern": pattern}, *texts)


def test_a_repeat_that_can_be_counted_in_several_ways(follow):
    texts = ["".join(letters) for n in range(9) for letters in itertools.product("a ", repeat=n)]
    for pattern in "^(a+ ?){2,3}$", "^(a|aa|a ){3,4}$", "^(a{1,2} *){0,3}a$":
        check(follow, {"pattern": pattern}, *texts)


def test_keys_that_begin_alike_come_once_each(follow):
    names = ["", "a", "ab", "abc", "b", "a" * 70 + "x"]
    schema = {"properties": dict.fromkeys(names, {"const": 1}), "required": ["ab"]}
    orders = list(itertools.product(names, repeat=3))
    texts = ["{" + ",".join(f'"{name}":1' for name in order) + "}" for order in orders]
    assert whole(follow, schema, *texts) == [len(set(o)) == 3 and "ab" in o for o in orders]


def nested(depth):
    definitions = {str(n): {"items": {"$ref": f"#/$defs/{n + 1}"}} for n in range(depth)}
    return {"$ref": "#/$defs/0", "$defs": definitions | {str(depth): {}}}


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        *(
            (
                {"properties": {"x": {key: {}}}},
                f'schema: property "x": "{re.escape(key)}" is not sup',
            )
            for key in ("not", "if", "contains", "patternProperties", "$dynamicRef")
        ),
        ({"uniqueItems": True}, '"uniqueItems" is supported only'),
        ({"multipleOf": 0.1}, '"multipleOf" is supported only'),
        ({"minProperties": 2}, '"minProperties" is not supported'),
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, '"oneOf" is not supported'),
        ({"oneOf": [OBJECT, {"required": ["a"]}]}, '"oneOf" is not supported'),
        ({"enum": ["a"], "pattern": "b"}, '"pattern" is not supported beside'),
        ({"pattern": "(?=a)"}, '"pattern" has a lookahead'),
        ({"pattern": r"\bx"}, r'"pattern" has \\b'),
        *(({"pattern": text}, '"pattern"') for text in ("(a", "a)", "[a", "a\\", "a{3,1}", "+")),
        ({"pattern": "^a+(-a+)*$", "maxLength": 9}, '"maxLength" is not supported'),
        ({"$ref": "other.json"}, r'"\$ref" must be #'),
        ({"$ref": "#/$defs/gone"}, "points to nothing"),
        ({"$ref": "#"}, "leads only to itself"),
        ({"type": "float"}, '"type" cannot be "float"'),
        ({"maxItems": -1}, '"maxItems" cannot be -1'),
        ({"properties": {"a": 3}}, "a schema must be an object"),
        ({"minimum": 10**30}, "more than 64 bits"),
        ({"const": [10**30]}, "more than 64 bits"),
        ({"properties": {"a": {"$ref": "#"}}, "required": ["a"]}, "no value satisfies it"),
        ({"type": "integer", "minimum": 0.2, "maximum": 0.8}, "no value satisfies it"),
        ({"enum": []}, "no value satisfies it"),
        ("{", "schema: the JSON is cut short"),
        ('{"const": "\udcff"}', "not valid UTF-8"),
        ({"description": "a" * 2**20}, "over 1 MiB"),
        (nested(300), "nested over 256 deep"),
        (
            {"allOf": [{"anyOf": [{"minimum": n}, {"maximum": -n}]} for n in range(40)]},
            "to compile",
        ),
        *(
            (
                {"$defs": {"a": costly}, "anyOf": [{"$ref": "#/$defs/a", "minimum": 1}] * 9000},
                "steps",
            )
            for costly in (
                {"allOf": [True] * 90_000},
                {"type": ["null"] * 70_000},
                {"type": "null," * 100_000},
                {"type": "object", "required": ["a"] * 100_000},
                {"const": "a" * 600_000, "maxLength": 1},
                {"const": [[0] * 80_000], "enum": [[[0] * 79_999 + [1]]]},
            )
        ),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_refusals_name_their_cause(follow, schema, cause):
    with pytest.raises(Refused, match=cause):
        follow(schema=schema)
