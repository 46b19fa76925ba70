"""The Python package, over the build folder's library. The command is its yardstick."""

import functools
import gc
import importlib
import itertools
import json
import locale
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Literal

import dialects
import pytest
from command_line import (
    LONG_CONTEXT,
    PATIENCE,
    Program,
    Terminal,
    chat_text,
    lengthen_context,
    token_ids,
)
from conftest import ROOT
from mock_hub import MODEL, Hub
from pdf_files import pdf, text_page
from PIL import Image
from pydantic import BaseModel, Field
from python_package import lay_out_package
from reference import cases
from reference.adapters import TEXT, write_adapter
from reference.checkpoints import write_checkpoint

QUESTION = "What is the total of the invoice?"
SHORT = {"max_tokens": 12, "ignore_eos": True}
SHORT_WORDS = "--max-tokens", 12, "--ignore-eos"
ENDLESS = {"max_tokens": LONG_CONTEXT, "ignore_eos": True}


def test_under_the_sanitizers(sanitized):
    """A sanitized library loads only into a Python that starts with ASan, so start one."""
    if not sanitized or "LD_PRELOAD" in os.environ:
        pytest.skip("this Python loads the library itself")
    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    # The interpreter leaks by design.
    settings = {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0", "PYTHONMALLOC": "malloc"}
    words = sys.executable, "-m", "pytest", "--capture=sys", __file__
    subprocess.run(words, env=os.environ | settings, check=True)


@pytest.fixture
def plain_poppler(felsic, monkeypatch):
    """ASan does not start within the memory that poppler is allowed."""
    monkeypatch.delenv("LD_PRELOAD", raising=False)


@pytest.fixture(scope="module")
def felsic(build, sanitized, tmp_path_factory):
    """The package, laid out as in the wheel. Programs that the tests start find it too."""
    if sanitized and "LD_PRELOAD" not in os.environ:
        pytest.skip("run by test_under_the_sanitizers")
    site = tmp_path_factory.mktemp("site")
    lay_out_package(build, site)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        patch.setenv("PYTHONPATH", str(site))
        yield importlib.import_module("felsic")


@pytest.fixture(scope="module")
def command(build):
    return Program(build)


@pytest.fixture(scope="module")
def load(felsic, tmp_path_factory):
    @functools.cache
    def load(name, edit=None):
        return felsic.Model(write_checkpoint(name, tmp_path_factory.mktemp(name), edit))

    return load


@pytest.fixture
def model(load):
    return load("llama", lengthen_context)


@pytest.fixture
def vision(load):
    return load("vision")


def python(script, *words, **options):
    line = [sys.executable, "-c", f"import sys, felsic\n{script}", *map(str, words)]
    return subprocess.Popen(line, stdout=subprocess.PIPE, text=True, **options)


def assert_same(answer, printed):
    keys = "text", "token_ids", "finish_reason", "prompt_tokens"
    assert {key: getattr(answer, key) for key in keys} == {key: printed[key] for key in keys}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"system": "Be kind. 日本語 <|end_of_text|>"},
        {"temperature": 1.5, "seed": 2**64 - 1, "top_k": 40, "top_p": 0.9, "min_p": 0.001},
        {"repetition_penalty": 3, "presence_penalty": 1, "frequency_penalty": 2},
    ],
)
def test_chat_answers_as_the_command_does(model, command, options):
    words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    printed = command.json("run", model.folder, QUESTION, *SHORT_WORDS, *words)
    assert_same(model.chat(QUESTION, **SHORT, **options), printed)


def test_options_of_the_model_and_raw_text(felsic, model, command):
    with felsic.Model(model.folder, precision="f32", threads=1, context=20, cpu="portable") as own:
        answer = own.chat("the total is", raw=True, ignore_eos=True)
    assert (own.info.threads, own.info.context, own.info.cpu) == (1, 20, "portable")
    assert own.info.weight_bytes > 2 * model.info.weight_bytes and not own.info.has_vision
    words = "--precision=f32", "--context=20", "--cpu=portable", "--raw", "--ignore-eos"
    assert_same(answer, command.json("run", model.folder, "the total is", *words))


def test_a_seed_is_random_and_repeats_its_answer(model):
    first, second = (model.chat(QUESTION, temperature=5, **SHORT) for _ in range(2))
    assert first.token_ids != second.token_ids
    assert model.chat(QUESTION, temperature=5, seed=first.seed, **SHORT) == first


def test_bias_stop_and_logprobs(model):
    (page,) = token_ids(" page")
    answer = model.chat(QUESTION, logit_bias={page: 100}, stop="ge pa", **SHORT)
    assert (str(answer), answer.finish_reason, answer.logprobs) == (" pa", "stop", [])
    answer = model.chat(QUESTION, top_logprobs=3, **SHORT)
    likeliest = [next(iter(top.items())) for top in answer.top_logprobs]
    assert likeliest == list(zip(answer.token_ids, answer.logprobs, strict=True))
    assert [len(top) for top in answer.top_logprobs] == [3] * 12


def test_a_second_turn_reuses_the_first(felsic, model):
    history = [felsic.message("Row 1\0 of the page? " * 9)]
    first = model.chat(history, **SHORT)
    history += [first.message, {"role": "user", "content": "And row 2?"}]
    second = model.chat(history, **SHORT)
    turns = [(turn["role"], turn["content"]) for turn in history]
    assert second.prompt_tokens == len(token_ids(chat_text(*turns)))
    assert second.reused_tokens >= first.prompt_tokens


def test_a_stream_is_the_answer_in_pieces(felsic, model):
    options = {"max_tokens": 60, "ignore_eos": True, "temperature": 3, "seed": 1}
    stream = felsic.Model(model.folder).stream(QUESTION, **options)
    gc.collect()
    pieces = list(stream)
    assert len(pieces) > 5 and all(pieces) and list(stream) == []
    assert stream.answer() == model.chat(QUESTION, **options)
    assert "".join(pieces) == stream.answer().text


def test_paths_bytes_and_pillow_images_are_one(felsic, vision, command, tmp_path):
    path = tmp_path / "sideways \udcff.png"
    exif = Image.Exif()
    exif[0x0112] = 6
    picture = Image.open(ROOT / "examples/page.png").convert("RGBA").resize((200, 90))
    picture.paste((255, 0, 0, 40), (0, 0, 99, 50))
    picture.save(path, exif=exif)
    printed = command.json("run", vision.folder, QUESTION, "-i", path, *SHORT_WORDS)
    options = SHORT | {"logprobs": True}
    expected = vision.chat(QUESTION, images=[path], **options)
    assert_same(expected, printed)
    data = path.read_bytes()
    for image in str(path), data, memoryview(bytearray(data)), Image.open(path):
        assert vision.chat(QUESTION, images=image, **options) == expected
        assert vision.chat(felsic.message(QUESTION, image), **options) == expected


@pytest.mark.parametrize("mode", ["1", "P", "LA", "I;16", "CMYK", "F"])
def test_pillows_modes(vision, mode):
    grey = Image.new("L", (40, 30), 255)
    grey.paste(0, (0, 0, 9, 30))
    other = grey.convert("I").point(lambda value: value * 257) if mode == "I;16" else grey
    ask = functools.partial(vision.chat, QUESTION, max_tokens=2, logprobs=True)
    assert ask(images=other.convert(mode)) == ask(images=grey)


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("is_keyed", [False, True])
def test_pillows_plain_pixels_are_those_of_the_file(vision, tmp_path, mode, is_keyed):
    picture = Image.open(ROOT / "examples/page.png").convert(mode).resize((201, 90))
    picture.paste("red", (0, 0, 99, 50))
    picture.getexif()[0x0112] = 6
    keyed = {"transparency": picture.getpixel((0, 0))} if is_keyed else {}
    picture.save(tmp_path / "page.png", exif=picture.getexif(), **keyed)
    ask = functools.partial(vision.chat, QUESTION, max_tokens=2, logprobs=True)
    assert ask(images=Image.open(tmp_path / "page.png")) == ask(images=tmp_path / "page.png")


@pytest.mark.usefixtures("plain_poppler")
def test_a_pdfs_pages(vision, command, tmp_path):
    path = tmp_path / "three.pdf"
    path.write_bytes(pdf(*(text_page(word, width=300, height=100) for word in "ABC")))
    printed = command.json("run", vision.folder, QUESTION, "-i", path, "--pages=1,3", *SHORT_WORDS)
    assert_same(vision.chat(QUESTION, images=path, pages="1,3", **SHORT), printed)


class Line(BaseModel):
    count: int = Field(ge=1, le=9)
    unit: Literal["kg", "m²"]


class Invoice(BaseModel):
    paid: bool
    lines: list[Line] = Field(min_length=1, max_length=2)


def test_a_schema(felsic, model):
    answer = model.chat(QUESTION, schema=Invoice, max_tokens=2000)
    assert isinstance(answer.parsed, Invoice) and isinstance(answer.parsed.lines[0], Line)
    plain = model.chat(QUESTION, schema=Invoice.model_json_schema(), max_tokens=2000)
    assert plain.parsed == answer.parsed.model_dump()
    cut = model.chat(QUESTION, schema=Invoice, max_tokens=3)
    assert answer.text.startswith(cut.text)
    with pytest.raises(felsic.Error, match="finish reason is length"):
        _ = cut.parsed


def test_a_tool_call_and_its_result(felsic, load):
    model = load("llama", dialects.speaking(dialects.TAGGED))
    tools = [{"name": name, "parameters": Line.model_json_schema()} for name in ("add", "drop")]
    history = [felsic.message(QUESTION)]
    answer = model.chat(history, tools=tools, tool_choice="drop", max_tokens=500)
    (call,) = answer.tool_calls
    assert (answer.finish_reason, answer.text, call.name) == ("tool_calls", "", "drop")
    Line(**call.arguments)
    result = felsic.message("done", role="tool")
    told, untold = (
        model.chat([*history, said, result], tools=tools, max_tokens=0).prompt_tokens
        for said in (answer.message, felsic.message("", role="assistant"))
    )
    assert told - untold == len(
        token_ids(f"<tool_call>drop {json.dumps(call.arguments, ensure_ascii=False)}</tool_call>")
    )


@pytest.fixture
def decimal_comma(tmp_path, monkeypatch):
    """A call that gives this process such a locale, which need not be installed."""
    characters = "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(128))
    (tmp_path / "map").write_text(f"<code_set_name> ASCII\nCHARMAP\n{characters}END CHARMAP\n")
    numbers = 'decimal_point ","\nthousands_sep "."\ngrouping 3'
    (tmp_path / "source").write_text(f"LC_NUMERIC\n{numbers}\nEND LC_NUMERIC\n")
    words = "localedef", "-c", "-f", tmp_path / "map", "-i", tmp_path / "source", tmp_path / "comma"
    subprocess.run(words, capture_output=True, env={"PATH": os.defpath})  # it warns of the rest
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    yield lambda: locale.setlocale(locale.LC_NUMERIC, "comma")
    locale.setlocale(locale.LC_NUMERIC, "C")


def test_the_hosts_decimal_comma_changes_nothing(felsic, tmp_path, decimal_comma):
    template = "{{ 0.25 + '1.5' | float }}" + dialects.TAGGED
    folder = write_checkpoint("llama", tmp_path / "model", dialects.speaking(template))
    price = {"type": "number", "minimum": 1.25, "maximum": 1.75}
    tools = [{"name": "pay", "parameters": {"properties": {"price": price}, "required": ["price"]}}]

    def answer():
        with felsic.Model(folder) as model:
            return model.chat(
                QUESTION, tools=tools, tool_choice="pay", logprobs=True, max_tokens=60
            )

    expected = answer()
    decimal_comma()
    assert answer() == expected
    assert locale.str(0.5) == "0,5"


def test_reasoning_is_kept_apart(load):
    model = load("llama", dialects.speaking(dialects.ELEMENTS))
    (page,) = token_ids(" page")
    ask = functools.partial(model.chat, QUESTION, logit_bias={page: 100}, max_tokens=2)
    assert (ask(thinking=True).thinking.strip(), ask(thinking=True).text) == ("page page", "")
    assert (ask().thinking, ask().text.strip()) == ("", "page page")


def test_many_at_once_answer_as_each_alone(model):
    prompts = [f"Row {row} " * (1 + row % 5) for row in range(20)]
    options = {"temperature": 2, "seed": 3, "max_tokens": 30, "stop": ["e", "a"]}
    alone = [model.chat(prompt, **options) for prompt in prompts]
    assert len({len(answer.token_ids) for answer in alone}) > 1
    for parallel in 1, 6:
        assert list(model.chat_many(prompts, parallel=parallel, **options)) == alone
    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(lambda prompt: model.chat(prompt, **options), prompts)) == alone


def test_chat_many_reads_lazily_and_fails_in_place(felsic, model):
    endless = (f"Row {row}" for row in itertools.count())
    assert len(list(itertools.islice(model.chat_many(endless, **SHORT), 3))) == 3
    answers = model.chat_many(["one", "two", [{"role": "user"}, 7], "four"], **SHORT)
    assert [next(answers), next(answers)] == [model.chat(text, **SHORT) for text in ("one", "two")]
    with pytest.raises(felsic.BadInputError):
        next(answers)


@pytest.mark.parametrize("task", ["describe", None])
@pytest.mark.usefixtures("plain_poppler")
def test_a_batch_gives_the_commands_records(vision, command, task, tmp_path):
    scans, schema = tmp_path / "scans", tmp_path / "schema.json"
    scans.mkdir()
    (scans / "a.pdf").write_bytes(pdf(*(text_page(word, width=300, height=100) for word in "ABCD")))
    (scans / "broken.png").write_bytes(b"\x89PNG")
    schema.write_text(json.dumps(Line.model_json_schema(), indent=2))
    asked = f"--task={task}" if task else f"--schema={schema}"
    words = (
        "--pages=2-",
        "--max-tokens=30",
        "--temperature=1",
        "--system=Hi",
        "--stop=ab" if task else "--keep-loops",
    )
    printed = command.call("batch", vision.folder, scans, "-o", "-", asked, *words).stdout
    options = {"task": task, "stop": "ab"} if task else {"schema": Line, "keep_loops": True}
    records = list(
        vision.batch(
            scans, pages="2-", max_tokens=30, temperature=1, system="Hi", parallel=2, **options
        )
    )
    assert sorted((record["page"], "error" in record) for record in records) == [
        (1, True),
        (2, False),
        (3, False),
        (4, False),
    ]
    assert sorted(records, key=str) == sorted(map(json.loads, printed.split("\n")[:-1]), key=str)


def test_an_answer_does_not_wait_for_an_endless_one(felsic, model):
    with model.stream(QUESTION, **ENDLESS) as endless:
        assert len(model.chat("Row 2", **SHORT).token_ids) == 12 and not endless.done
    with pytest.raises(felsic.Error, match="cancelled"):
        endless.answer()


def test_dropping_a_model_or_a_stream_ends_its_work(felsic, model):
    before = set(threading.enumerate())
    own = felsic.Model(model.folder)
    (thread,) = set(threading.enumerate()) - before
    stream = own.stream(QUESTION, **ENDLESS)
    task = stream._task
    del stream
    own.chat(QUESTION, **SHORT)
    assert task.ended
    del own
    thread.join(PATIENCE)
    assert not thread.is_alive()


def test_closing_a_model_ends_its_answers(felsic, model):
    with felsic.Model(model.folder) as own:
        stream = own.stream(QUESTION, **ENDLESS)
    own.close()
    for use in stream.answer, lambda: own.chat(QUESTION):
        with pytest.raises(felsic.Error, match="closed"):
            use()


def test_ctrl_c_stops_an_answer_and_leaves_the_model_usable(model):
    script = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
model = felsic.Model(sys.argv[1])
stream = model.stream("Hi", **{ENDLESS})
try:
    print("started", flush=True)
    stream.answer()
except KeyboardInterrupt:
    print(model.chat({QUESTION!r}, **{SHORT}).token_ids)
unfinished = model.stream("Hi", **{ENDLESS})
"""
    with python(script, model.folder) as process:
        try:
            assert process.stdout.readline() == "started\n"
            process.send_signal(signal.SIGINT)
            printed = process.communicate(timeout=PATIENCE)[0]
        finally:
            process.kill()
    assert (process.returncode, printed) == (0, f"{model.chat(QUESTION, **SHORT).token_ids}\n")


def test_a_forked_process_is_told_to_load_its_own(model):
    script = """
import os
model = felsic.Model(sys.argv[1])
if os.fork():
    sys.exit(os.wait()[1])
try:
    model.chat("Hi")
except felsic.Error as error:
    print(error, flush=True)
os._exit(0)
"""
    assert (
        "load it in the new process"
        in python(script, model.folder).communicate(timeout=PATIENCE)[0]
    )


@pytest.mark.parametrize(
    ("options", "kind", "cause"),
    [
        ({"images": "missing.png"}, "FileError", "missing.png"),
        ({"images": "a\0.png"}, "BadInputError", "NUL"),
        ({"images": b"no image"}, "BadInputError", "the image"),
        ({"temperature": float("nan")}, "BadInputError", "temperature"),
        ({"max_tokens": 2**40}, "BadInputError", "max_tokens"),
        ({"top_k": "5"}, "BadInputError", "top_k"),
        ({"system": "page " * 9000}, "TooLargeError", "4096"),
        ({"schema": {"not": {}}}, "UnsupportedError", "not"),
        ({"tool_choice": "required"}, "BadInputError", "tool"),
        ({"raw": True, "system": "Hi"}, "BadInputError", "system"),
    ],
)
def test_failures_are_exceptions(felsic, vision, options, kind, cause):
    with pytest.raises(getattr(felsic, kind), match=cause) as caught:
        vision.chat(QUESTION, **options)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_wrong_calls(felsic, model, tmp_path):
    for options in {"max_token": 1}, {"schema": int}, {"images": [5]}:
        with pytest.raises(TypeError):
            model.chat(QUESTION, **options)
    with pytest.raises(felsic.BadInputError, match="tabel"):
        list(model.batch([], task="tabel"))
    with pytest.raises(felsic.BadInputError, match="bf16, f32, q4, q8, not 'q5'"):
        felsic.Model(model.folder, precision="q5")
    with pytest.raises(felsic.Error, match="config.json"):
        felsic.Model(tmp_path)
    with pytest.raises(felsic.FileError, match="^--help: no such folder"):
        felsic.Model("--help")


def test_every_option_reaches_a_member_or_is_handled(felsic):
    """A member that the header renames would otherwise be passed over in silence."""
    ffi = felsic._library.ffi
    structs = "felsic_options", "felsic_request", "felsic_sampling", "felsic_batch_options"
    members = {name for struct in structs for name, _ in ffi.typeof(struct).fields}
    names = {
        name
        for kind in (felsic.ModelOptions, felsic.ChatOptions, felsic.BatchOptions)
        for name in kind.__annotations__
    }
    handled = {"images", "pages", "raw", "tools", "tool_choice", "documents", "thinking"}
    assert names - members == handled


def test_an_id_is_pulled_once_by_the_command(felsic, model, tmp_path, monkeypatch):
    hub = Hub()
    hub.publish({file.name: file.read_bytes() for file in map(Path, os.scandir(model.folder))})
    monkeypatch.setenv("HF_ENDPOINT", hub.endpoint)
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("HF_HUB_OFFLINE")
    try:
        script = f"import felsic; print('in', felsic.pull('{MODEL}'))"
        with Terminal(SimpleNamespace(path=sys.executable), "-c", script) as terminal:
            screen = terminal.finish()
        hub.requests.clear()
        pulled = felsic.Model(MODEL)
        assert hub.requests == [] and f"in {pulled.folder}" in screen and "[....." in screen
        assert pulled.chat(QUESTION, **SHORT) == model.chat(QUESTION, **SHORT)
        with pytest.raises(felsic.FileError, match="makers/other"):
            felsic.Model("makers/other")
    finally:
        hub.close()


def test_the_command_is_included(felsic):
    printed = subprocess.check_output([sys.executable, "-m", "felsic", "--version"], text=True)
    assert printed == f"felsic {felsic.__version__}\n"


def test_adapters(felsic, tmp_path):
    expected = json.loads((cases.EXPECTED / "adapters.json").read_text())
    options = {"raw": True, "ignore_eos": True, "max_tokens": cases.ANSWER_TOKENS}
    (tmp_path / "in.jsonl").write_text('{"prompt": "the total"}\n')
    with felsic.Model(write_checkpoint("granite", tmp_path / "base"), precision="f32") as model:
        streams = {
            name: model.stream(TEXT, adapter=write_adapter(name, tmp_path / name), **options)
            for name in ("patterns", "activated")
        }
        for name, stream in streams.items():
            assert list(stream.answer().token_ids) == expected[name]["token_ids"]
        adapted = SHORT | {"adapter": tmp_path / "patterns"}
        [record] = model.batch(tmp_path / "in.jsonl", keep_loops=True, **adapted)
        assert record["text"] == model.chat("the total", **adapted).text
        assert record["text"] != model.chat("the total", **SHORT).text
        dora = write_adapter(
            "patterns", tmp_path / "dora", lambda a: a.config.update(use_dora=True)
        )
        with pytest.raises(felsic.UnsupportedError, match="use_dora"):
            model.chat(TEXT, adapter=dora)
