"""Chat templates, against jinja2 set up as transformers sets it up."""

import json
import random
import re
import subprocess
from dataclasses import dataclass
from datetime import datetime
from functools import cache

import jinja2
import jinja2.ext
import jinja2.sandbox
import pytest
import template_cases as cases

TOO_LARGE = 3
IMAGE = {"type": "image"}
HELLO = [{"role": "user", "content": ""}]

TURNS = "{% for m in messages %}<{{ m.role }}>{{ m.content }}</>{% endfor %}"
# Like Granite Vision's: it takes lists, reads every part only of a user's turn, and has few roles.
PART_TURNS = """{% for m in messages %}
  {% if m.role == 'user' %}
    {% for part in m.content | selectattr('type', 'equalto', 'image') %}<image>{% endfor %}
    {% for part in m.content | selectattr('type', 'equalto', 'text') %}[{{ part.text }}]{% endfor %}
  {% elif m.role in ['system', 'assistant'] %}({{ m.content[0].text }}){% endif %}
{% endfor %}"""


class Generation(jinja2.ext.Extension):
    tags = {"generation"}

    def parse(self, parser):
        next(parser.stream)
        return jinja2.nodes.Scope(parser.parse_statements(["name:endgeneration"], drop_needle=True))


@cache
def compiled(source):
    def raise_exception(message):
        raise jinja2.TemplateError(message)

    def tojson(value, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
        style = {"indent": indent, "separators": separators, "sort_keys": sort_keys}
        return json.dumps(value, ensure_ascii=ensure_ascii, **style)

    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[Generation, jinja2.ext.loopcontrols]
    )
    environment.filters["tojson"] = tojson
    environment.globals["raise_exception"] = raise_exception
    environment.globals["strftime_now"] = lambda pattern: datetime.now().strftime(pattern)
    return environment.from_string(source)


def reference(source, messages=HELLO, add_generation_prompt=True, **variables):
    variables = {"tools": None, "documents": None, **variables}
    return compiled(source).render(
        messages=messages, add_generation_prompt=add_generation_prompt, **variables
    )


class Refused(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


@dataclass
class Prompt:
    data: bytes
    untrusted: bytes

    @property
    def text(self):
        return self.data.decode()

    @property
    def marked(self):
        """The text, with each untrusted run «like this»."""
        runs = re.finditer(b"\0+|\1+", self.untrusted)
        return "".join(
            ("«%s»" if run[0][0] else "%s") % self.data[run.start() : run.end()].decode()
            for run in runs
        )


@pytest.fixture(scope="module")
def render_folder(build):
    def run(folder, messages=HELLO, vision=False, add_generation_prompt=True, **variables):
        request = {"folder": str(folder), "vision": vision, "messages": messages}
        request |= {"variables": variables or None, "add_generation_prompt": add_generation_prompt}
        line = json.dumps(request, ensure_ascii=False).encode(errors="surrogateescape")
        probe.stdin.write(line + b"\n")
        probe.stdin.flush()
        status, length = map(int, probe.stdout.readline().split())
        body = probe.stdout.read(length)
        if status:
            raise Refused(status, body.decode())
        return Prompt(body[: length // 2], body[length // 2 :])

    command = [build / "probe_template_render"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as probe:
        yield run
    assert probe.returncode == 0


@pytest.fixture
def render(render_folder, tmp_path):
    def run(source, *arguments, **options):
        (tmp_path / "chat_template.jinja").write_bytes(source.encode())
        return render_folder(tmp_path, *arguments, **options)

    return run


def text_part(text):
    return {"type": "text", "text": text}


def turn(role, content):
    return {"role": role, "content": content}


def random_text(rng):
    pieces = [*" \t\n\r\x00\x1f\x85\xa0\u180e\u2028\u3000\ufeff\"'\\{}", "<think>", "</think>"]
    pieces += ["<|end_of_text|>", "{{ 1 }}", "word", "é", "漢", "🙂"]
    ranges = [(0x20, 0x7F), (0x80, 0xD800), (0xE000, 0x110000)]
    return "".join(
        rng.choice(pieces) if rng.random() < 0.6 else chr(rng.randrange(*rng.choice(ranges)))
        for _ in range(rng.randrange(12))
    )


def random_json(rng, depth=2):
    scalars = [None, True, rng.randrange(-(2**62), 2**62), random_text(rng)]
    scalars.append(rng.uniform(-1, 1) * 10.0 ** rng.randrange(-20, 20))
    if depth == 0 or rng.random() < 0.3:
        return rng.choice(scalars)
    items = [random_json(rng, depth - 1) for _ in range(rng.randrange(4))]
    return items if rng.random() < 0.5 else {f"é{rng.randrange(99)}": item for item in items}


def random_chat(rng, with_calls):
    messages = [turn("system", random_text(rng))] * rng.randrange(2)
    for _ in range(rng.randrange(3)):
        messages.append(turn("user", random_text(rng)))
        if with_calls and rng.random() < 0.5:
            call = {"name": "look_up", "arguments": {"query": random_json(rng)}}
            calls = [{"id": "call_0001", "type": "function", "function": call}] * rng.randint(1, 2)
            messages.append(turn("assistant", random_text(rng)) | {"tool_calls": calls})
            messages += [turn("tool", random_text(rng)) | {"tool_call_id": "call_0001"}] * len(
                calls
            )
        messages.append(turn("assistant", random_text(rng)))
    return [*messages, turn("user", random_text(rng))]


def random_variables(rng):
    function = {"name": "look_up", "description": random_text(rng), "parameters": random_json(rng)}
    choices = {
        "tools": [{"type": "function", "function": function}] * rng.randint(1, 2),
        "documents": [{"doc_id": i, "text": random_text(rng)} for i in range(rng.randint(1, 2))],
        "controls": {"citations": True, "length": "short"},
        "thinking": True,
        "enable_thinking": False,
        "add_generation_prompt": False,
    }
    chosen = {name: value for name, value in choices.items() if rng.random() < 0.4}
    return chosen | {"bos_token": "<s>", "eos_token": "</s>"}


def short_name(value):
    return value[:40]


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
@pytest.mark.parametrize("source", cases.TEMPLATES, ids=short_name)
def test_construct(render, source):
    assert render(source, **cases.VARIABLES).text == reference(source, **cases.VARIABLES)


@pytest.mark.parametrize(("source", "message"), cases.FAULTY, ids=short_name)
def test_faulty_template_is_refused(render, source, message):
    with pytest.raises((jinja2.TemplateError, ArithmeticError, SyntaxError, TypeError, ValueError)):
        reference(source, **cases.VARIABLES)
    with pytest.raises(Refused, match=re.escape(message)):
        render(source, **cases.VARIABLES)


@pytest.mark.parametrize(("source", "message"), cases.RUNAWAY, ids=short_name)
def test_runaway_template_is_stopped(render, source, message):
    with pytest.raises(Refused, match=message) as refusal:
        render(source)
    assert refusal.value.status == TOO_LARGE


def test_every_prefix_of_a_template_renders_as_in_jinja2_or_is_refused(render):
    whole = "{% set a = {'k': [1.5, \"\\u00e9\"]} -%} {# c #}{% raw %}é{% endraw %}{{ a.k[1:] }}"
    for end in range(len(whole) + 1):
        try:
            text = render(whole[:end]).text
        except Refused:
            continue
        assert text == reference(whole[:end])
    assert text == "é['é']"


def test_random_whitespace_control(render):
    rng = random.Random(1)
    for _ in range(200):
        source = ""
        for _ in range(5):
            left, right = rng.choices(["", "", "-", "+"], k=2)
            tags = [f"{{%{left} set a = 1 {right}%}}", f"{{#{left} a {right}#}}"]
            tags.append(f"{{{{{left} 1 {right.strip('+')}}}}}")
            source += "".join(rng.choices([*" \t\n\xa0a", "\r\n"], k=rng.randrange(4)))
            source += rng.choice([*tags, ""])
        assert render(source).text == reference(source), source


def test_random_unicode(render):
    source = """{% for m in messages %}{% set s = m.content %}
    {{ s }}|{{ s | trim }}|{{ s | length }}|{{ s[1:-2] }}|{{ s[::-2] }}|{{ s[-1] }}|{{ s | indent }}
    {{ s.split() | join('/') }}|{{ s.rsplit(none, 1) | join('/') }}|{{ s.splitlines() | tojson }}
    {{ s.replace('', '.', 3) }}|{{ s | tojson(true) }}|{{ s.find('é') }}|{{ s.strip('é\\n') }}
    {% endfor %}{{ data | tojson }}{{ data | tojson(indent=2, sort_keys=true) }}"""
    rng = random.Random(2)
    for _ in range(200):
        messages, data = random_chat(rng, with_calls=False), random_json(rng, 3)
        assert render(source, messages, data=data).text == reference(source, messages, data=data)


def published_templates(shared):
    """Each different template, and whether it takes lists of parts."""
    found = {}
    for folder in sorted([*shared.glob("configs/*/"), *shared.glob("shapes/*/")]):
        for name in ("chat_template.jinja", "chat_template.json", "tokenizer_config.json"):
            if (folder / name).exists():
                text = (folder / name).read_text()
                source = json.loads(text).get("chat_template") if name.endswith("json") else text
                if source:
                    found[source] = "<image>" in source
    return found


def test_published_templates(render, shared):
    templates = published_templates(shared)
    assert len(templates) >= 10
    rng = random.Random(3)
    for source, vision in templates.items():
        compared = 0
        for _ in range(40):
            messages = random_chat(rng, with_calls="tool_calls" in source)
            variables = random_variables(rng)
            if vision:
                messages = [turn(m["role"], [text_part(m["content"])]) for m in messages]
                messages[-1]["content"] += [IMAGE, text_part(random_text(rng)), IMAGE]
            try:
                expected = reference(source, messages, **variables)
            except jinja2.TemplateError as problem:
                with pytest.raises(Refused, match=re.escape(str(problem))):
                    render(source, messages, vision, **variables)
            else:
                assert render(source, messages, vision, **variables).text == expected
                compared += 1
        assert compared >= 10


def test_text_parts_are_joined_as_granite_4_joins_them(render_folder, shared):
    folder = shared / "configs/granite-4.0-1b"
    parts = [text_part(text) for text in ("", "a", "", "b")]
    messages = [turn(role, parts) for role in ("system", "user", "assistant", "tool")]
    source = (folder / "chat_template.jinja").read_text()
    assert render_folder(folder, messages).text == reference(source, messages)


@pytest.mark.parametrize(("count", "size"), [(20_000, 100), (1, 10_000_000)])
def test_long_conversation_built_by_repeated_addition(render, count, size):
    source = """{% set ns = namespace(all='', seen=[]) %}{% for m in messages %}
    {% set ns.all = ns.all + '\\n' + m.content %}{% set ns.seen = ns.seen + [m] %}
    {% endfor %}{{ '<' + ns.all + '>' }}{{ ns.seen | length }}"""
    content = "é" * (size // 2)
    text = render(source, [turn("user", content)] * count).text
    assert text.strip() == f"<{(chr(10) + content) * count}>{count}"


def test_a_text_template_is_given_strings(render):
    messages = [turn("user", [text_part("a"), text_part("b")]), turn("assistant", [])]
    expected = reference(TURNS, [turn("user", "a\nb"), turn("assistant", "")])
    assert render(TURNS, messages).text == expected


def test_a_vision_template_is_given_parts_and_loses_none(render):
    two = [text_part("a"), text_part("b")]
    given = [turn("system", two), turn("user", [*two, IMAGE]), turn("assistant", "c")]
    meant = [turn("system", [text_part("a\nb")]), given[1], turn("assistant", [text_part("c")])]
    assert render(PART_TURNS, given, vision=True).text == reference(PART_TURNS, meant)


def test_a_role_that_the_template_skips_is_refused(render):
    with pytest.raises(Refused, match='leaves out messages with the role "tool"'):
        render(PART_TURNS, [turn("user", "a"), turn("tool", "b")], vision=True)


def test_fields_are_prepared_as_in_transformers(render):
    given = {"role": "assistant", "content": None, "tool_calls": [], "reasoning": "r"}
    meant = {"thinking": "r", "role": "assistant", "tool_calls": [], "reasoning": "r"}
    assert render("{{ messages }}", [given]).text == str([meant | {"reasoning_content": "r"}])


@pytest.mark.parametrize(
    ("messages", "variables", "message"),
    [
        ([], {}, "one or more"),
        ({"role": "user"}, {}, "one or more"),
        (["hi"], {}, 'messages[0] must be an object with a "role"'),
        ([*HELLO, {"role": "user"}], {}, 'messages[1] has no "content"'),
        ([turn("user", 5)], {}, "must be a string or a list of parts"),
        ([turn("user", ["hi"])], {}, 'needs a "type"'),
        ([turn("user", [{"type": "text"}])], {}, 'needs a "text"'),
        ([turn("user", [{"type": "audio"}])], {}, '"audio" are not supported'),
        ([turn("user", [IMAGE])], {}, "this model reads only text"),
        ([turn("user", "a\udcff")], {}, "messages[0]: the text is not valid UTF-8"),
        ([turn(str(i), "a") for i in range(33)], {}, "over 32 different roles"),
        (HELLO, {"tools": ["a"]}, '"tools" must be a list of objects'),
        (HELLO, {"documents": "a"}, '"documents" must be a list of objects'),
        (HELLO, {"limit": 2**63}, "more than 64 bits"),
        (HELLO, {"limit": -(10**20)}, "more than 64 bits"),
    ],
)
def test_bad_messages_are_refused(render, messages, variables, message):
    with pytest.raises(Refused, match=re.escape(message)):
        render(TURNS, messages, **variables)


def test_only_an_assistants_turns_and_the_usual_roles_are_trusted(render):
    messages = [turn(role, "é") for role in ("system", "user", "assistant", "tool", "other")]
    assert render(TURNS, messages).marked == (
        "<system>«é»</><user>«é»</><assistant>é</><tool>«é»</><«other»>«é»</>"
    )
    parts = [turn("user", [text_part("a"), IMAGE, text_part("b")]), turn("assistant", "c")]
    assert render(PART_TURNS, parts, vision=True).marked == "<image>[«a»][«b»](c)"


@pytest.mark.parametrize(
    ("expression", "marked"),
    [
        ("'<' + u + '>' ~ u ~ 1", "<«aé b»>«aé b»1"),
        ("('<' + u + '>')[:3] + ('<' + u)[::-1]", "<«aéb éa»<"),
        ("(' <' + u + ' ') | trim", "<«aé b»"),
        ("u.split() | join('-')", "«aé»-«b»"),
        ("u | replace('é', '-') + 'x-y'.replace('-', u)", "«a»-« b»x«aé b»y"),
        ("('x' + u) | upper", "X«AÉ B»"),
        ("u | list | map('lower') | sort | last", "«é»"),
        ("'%s!' % u + '{}?'.format(u) + u[0] * 2", "«aé b»!«aé b»?«aa»"),
        ("tools | tojson(true)", '[{"«k»": "«\\n\\u00e9»"}]'),
        ("tools", "[{'«k»': '«\\né»'}]"),
        ("wrap(u)", "(«aé b»)"),
        ("strftime_now(u)", "«aé b»"),
    ],
)
def test_provenance_survives(render, expression, marked):
    source = "{% macro wrap(x) %}({{ x }}){% endmacro %}{{ " + expression + " }}"
    assert render(source, u="aé b", tools=[{"k": "\né"}]).marked == marked


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.mark.parametrize(
    ("vision", "order"),
    [
        (False, ["chat_template.jinja", "tokenizer_config.json"]),
        (True, ["processor_config.json", "chat_template.json", "chat_template.jinja"]),
    ],
)
def test_order_of_precedence(render_folder, tmp_path, vision, order):
    names = ["processor_config.json", "chat_template.json", "tokenizer_config.json"]
    write_files(tmp_path, {name: {"chat_template": name} for name in names})
    write_files(tmp_path, {"chat_template.jinja": "chat_template.jinja"})
    for name in dict.fromkeys([*order, "tokenizer_config.json"]):
        assert render_folder(tmp_path, vision=vision).text == name
        (tmp_path / name).unlink()
    with pytest.raises(Refused, match="has no chat template"):
        render_folder(tmp_path, vision=vision)


NAMED = [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "usual"}]


@pytest.mark.parametrize(
    "files",
    [
        {"tokenizer_config.json": {"chat_template": NAMED}},
        {"chat_template.jinja": "usual", "additional_chat_templates/tool_use.jinja": "tools"},
    ],
)
def test_named_templates(render_folder, tmp_path, files):
    write_files(tmp_path, files)
    assert render_folder(tmp_path).text == "usual"
    assert render_folder(tmp_path, tools=[]).text == "tools"


@pytest.mark.parametrize(
    ("extra", "marked"), [({}, "<s><map><i>«?»"), ({"added_tokens_decoder": {}}, "<s></s><i>«?»")]
)
def test_special_tokens(render_folder, tmp_path, extra, marked):
    config = {"bos_token": {"content": "<s>"}, "eos_token": "</s>", "pad_token": None}
    config |= {"unk_token": "<unk>", "extra_special_tokens": {"image_token": "<i>"}}
    files = {
        "chat_template.jinja": "{{ bos_token ~ eos_token ~ pad_token ~ image_token ~ unk_token }}",
        "tokenizer_config.json": config | extra,
        "special_tokens_map.json": {"eos_token": "<map>"},
    }
    write_files(tmp_path, files)
    assert render_folder(tmp_path, unk_token="?").marked == marked


def test_file_is_read_as_python_reads_it(render_folder, tmp_path):
    path = tmp_path / "chat_template.jinja"
    path.write_bytes(b"\xef\xbb\xbf{% if true %}\r\n{{ 'a\r\nb' }}\r\n  {% endif %}\r\nc\r\n")
    assert render_folder(tmp_path).text == reference(path.read_text(encoding="utf-8"))
    path.write_bytes(b"\xff")
    with pytest.raises(Refused, match="chat_template.jinja: .* not valid UTF-8"):
        render_folder(tmp_path)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"chat_template": 5}, "must be a string or a list"),
        ({"chat_template": NAMED[:1]}, 'no chat template is named "default"'),
        ({"chat_template": "{% if %}"}, "line 1: expected an expression"),
        ('{"chat_template": "a', "cut short"),
    ],
)
def test_bad_config_is_refused_by_name(render_folder, tmp_path, config, message):
    write_files(tmp_path, {"tokenizer_config.json": config})
    with pytest.raises(Refused, match=f"tokenizer_config.json: .*{message}"):
        render_folder(tmp_path)
