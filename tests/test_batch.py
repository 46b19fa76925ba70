"""felsic batch: its records, its failures, and resuming."""

import csv
import json
import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest
from command_line import PATIENCE, Program, Terminal, lengthen_context, limit_files_to
from pdf_files import Page, pdf, text_page
from PIL import Image
from reference.checkpoints import write_checkpoint

ASK = "--prompt", "What is it?", "--max-tokens", 6


@pytest.fixture(scope="module")
def felsic(build):
    return Program(build)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_checkpoint("vision", tmp_path_factory.mktemp("vision"))


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def picture(path, seed=0):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    Image.frombytes("RGB", (40, 10), random.Random(seed).randbytes(1200)).save(path, "PNG")


def write(path, content):
    with open(path, "wb") as file:
        file.write(content if isinstance(content, bytes) else content.encode())


def read(path="out.jsonl"):
    with open(path, "rb") as file:
        return file.read()


def records(path="out.jsonl"):
    return [json.loads(line) for line in read(path).decode().splitlines()]


def pages(found):
    return [(record["input"], record["page"]) for record in found]


@pytest.fixture
def batch(felsic, model):
    def call(*words, status=0, **options):
        """The summary."""
        result = felsic.call("batch", model, "-o", "out.jsonl", "--json", *words, **options)
        assert result.returncode == status, result.stderr
        return json.loads(result.stdout)

    return call


@pytest.fixture
def pile(in_a_fresh_folder):
    for number in range(12):
        picture(f"pile/{number}.png", number)
    return "pile"


def test_each_page_gets_the_answer_that_run_gives(felsic, model, batch):
    write("two.pdf", pdf(text_page("one", width=200, height=90), text_page("two", width=99)))
    picture("a.png")
    sampled = "--max-tokens", 6, "--temperature", 2, "--seed", 5, "--system", "Read."
    batch("two.pdf", "a.png", "--prompt", "What is it?", *sampled)
    assert pages(records()) == [("two.pdf", 1), ("two.pdf", 2), ("a.png", 1)]
    for record in records():
        page = "-i", record["input"], "--pages", record["page"]
        alone = felsic.json("run", model, "What is it?", *page, *sampled)
        for key in "text", "finish_reason", "prompt_tokens":
            assert record[key] == alone[key]
        assert record["completion_tokens"] == len(alone["token_ids"])


def test_records_do_not_depend_on_the_pages_in_flight(felsic, model, batch, pile):
    batch(pile, *ASK, "--parallel", 5)
    streamed = felsic.output("batch", model, pile, *ASK, "--parallel", 1, "--threads", 1, "-o", "-")
    assert streamed.encode() == read()


def test_a_folder_gives_its_documents_in_order_and_once(felsic, model):
    names = ["d/2.PNG", "d/10.png", "d/50% \udce9.png", "d/no extension", "d/sub/a.png"]
    for name in [*names, "d/._2.png", "d/.hidden/a.png"]:
        picture(name)
    write("d/notes.txt", "not a page")
    os.symlink(".", "d/sub/loop")
    words = "batch", model, "d/", "./d/10.png", "d/sub", *ASK, "-o", "d/out.jsonl"
    result = felsic.call(*words)
    assert result.returncode == 0 and "passing over 1 file" in result.stderr
    inputs = [name.replace("\udce9", "%E9") for name in names]
    assert [record["input"] for record in records("d/out.jsonl")] == inputs
    assert felsic.json(*words)["resumed"] == len(names)


def test_failed_pages_are_recorded_and_tried_again(felsic, model, batch):
    picture("good.png")
    write("cut.png", read("good.png")[:200])
    write("holed.pdf", pdf(Page(height=99), Page("/Absent Do"), Page(height=99)))
    words = "cut.png", "holed.pdf", "absent.png", "good.png", *ASK
    result = felsic.call("batch", model, *words, "-o", "out.jsonl")
    assert result.returncode == 1 and "3 of 6 pages failed" in result.stderr
    assert "felsic: holed.pdf, page 2: broken PDF" in result.stderr
    failed = {
        page: record["error"]
        for page, record in zip(pages(records()), records(), strict=True)
        if "text" not in record
    }
    assert failed.pop(("absent.png", 1)) == "No such file or directory"
    assert {page: error[:10] for page, error in failed.items()} == {
        ("cut.png", 1): "broken PNG",
        ("holed.pdf", 2): "broken PDF",
    }
    order = pages(records())
    picture("cut.png")
    picture("absent.png")
    summary = batch(*words, status=1)
    assert (summary["resumed"], summary["failed"]) == (3, 1) and pages(records()) == order


def test_a_page_past_the_context_fails_alone(batch):
    picture("small.png")
    Image.new("RGB", (264, 396)).save("large.png")
    batch("large.png", "small.png", *ASK, "--context", 300, status=1)
    assert "context" in records()[0]["error"] and "text" in records()[1]


def test_a_file_cut_anywhere_resumes_to_the_same_bytes(batch, pile):
    batch(pile, *ASK)
    whole = read()
    lines = whole.splitlines(keepends=True)
    random.Random(0).shuffle(lines)
    nine = len(b"".join(lines[:9]))
    for cut in 3, nine - 2, nine - 1, nine, nine + 1, nine + 60, len(whole):
        kept = b"".join(lines)[:cut]
        write("out.jsonl", kept)
        write("out.jsonl.partial", whole[:100])
        assert batch(pile, *ASK)["resumed"] == kept.count(b"\n") + kept.endswith(b"}")
        assert read() == whole and sorted(os.listdir()) == ["out.jsonl", "pile"]


def tree(folder):
    return {name: read(f"{folder}/{name}") for name in os.listdir(folder)}


def test_kills_lose_and_double_nothing(felsic, model, batch, pile):
    words = pile, *ASK, "--parallel", 3, "--export", "md"
    began = time.monotonic()
    batch(*words)
    seconds, whole, exports = time.monotonic() - began, read(), tree("md")
    os.remove("out.jsonl")
    shutil.rmtree("md")
    chance, seen = random.Random(0), set()
    for turn in range(12):
        with felsic.start("batch", model, *words, "-o", "out.jsonl") as process:
            time.sleep(chance.uniform(0, seconds * 0.6))
            process.send_signal([signal.SIGKILL, signal.SIGINT, signal.SIGTERM][turn % 3])
            process.wait(PATIENCE)
        lines = read().split(b"\n")[:-1] if os.path.exists("out.jsonl") else []
        assert len(set(lines)) == len(lines) and seen <= set(lines) <= set(whole.splitlines())
        seen = set(lines)
    assert batch(*words)["resumed"] == len(seen)
    assert read() == whole and tree("md") == exports and len(exports) == 12


def test_a_full_disk_loses_nothing(felsic, model, batch, pile):
    batch(pile, *ASK)
    whole = read()
    os.remove("out.jsonl")
    words = "batch", model, pile, *ASK, "-o", "out.jsonl"
    assert "out.jsonl" in felsic.error(*words, preexec_fn=limit_files_to(len(whole) // 2))
    assert batch(pile, *ASK)["resumed"] >= 4 and read() == whole


def test_a_rerun_redoes_only_what_has_changed(batch):
    for seed, name in enumerate(["a.png", "b.png", "c.png"]):
        picture(name, seed)
    write("p.pdf", pdf(*[Page(height=99)] * 3))
    batch("a.png", "b.png", "p.pdf", *ASK)
    a, b = records()[:2]
    picture("b.png", 9)
    write("p.pdf", pdf(*[Page(height=99)] * 2))
    assert batch("b.png", "c.png", "p.pdf", *ASK)["resumed"] == 0
    assert pages(records()) == [*((f"{n}.png", 1) for n in "abc"), ("p.pdf", 1), ("p.pdf", 2)]
    assert records()[0] == a and records()[1]["source"] != b["source"]
    assert batch(os.path.abspath("a.png"), "p.pdf", "--pages", 2, *ASK)["resumed"] == 2
    assert len(records()) == 5


def test_a_higher_cap_redoes_what_was_cut(batch):
    picture("a.png")
    for cap, resumed, tokens in (4, 0, 4), (2, 1, 4), (9, 0, 9):
        summary = batch("a.png", "--max-tokens", cap, "--ignore-eos")
        assert (summary["resumed"], summary["cut"]) == (resumed, 1)
        assert [(r["finish_reason"], r["completion_tokens"]) for r in records()] == [
            ("length", tokens)
        ]


@pytest.mark.parametrize("other", [("--prompt", "Why?"), ("--precision", "f32"), ("--top-k", 3)])
def test_other_settings_are_not_mixed_in(felsic, model, batch, other):
    picture("a.png")
    batch("a.png", *ASK)
    before = read()
    assert "another model, precision" in felsic.error(
        "batch", model, "a.png", *ASK, *other, "-o", "out.jsonl"
    )
    assert read() == before


def test_a_model_is_known_by_its_content_and_not_its_name(felsic, model, batch):
    def call(folder):
        return "batch", folder, "a.png", *ASK, "-o", "out.jsonl"

    def train(checkpoint):
        checkpoint.tensors["language_model.model.embed_tokens.weight"][7, 5] += 1

    def reword(checkpoint):
        checkpoint.files["chat_template.json"]["chat_template"] += " "

    picture("a.png")
    batch("a.png", *ASK)
    shutil.copytree(model, "copy")
    assert felsic.json(*call("copy"))["resumed"] == 1
    for edit in train, reword:
        other = write_checkpoint("vision", Path(edit.__name__, model.name), edit)
        assert "another model" in felsic.error(*call(other))
    for shard in Path("train", model.name).glob("*.safetensors"):
        Path("copy", shard.name).write_bytes(shard.read_bytes())
    assert "another model" in felsic.error(*call("copy"))


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_an_earlier_versions_output_is_resumed(felsic, model, version):
    """Each sample is what that version wrote for this call, without a.png."""
    sample = read(Path(__file__).with_name("samples") / f"batch-{version}.jsonl")
    write("out.jsonl", sample)
    write("two.pdf", pdf(Page(height=99), Page(height=50)))
    write("r.jsonl", '{"id": 7, "prompt": "Why?"}\n')
    picture("a.png")
    shutil.copytree(model, "final")
    words = "two.pdf", "r.jsonl", "a.png", *ASK, "-o", "out.jsonl"
    assert "another model" in felsic.error("batch", model, *words)
    assert [felsic.json("batch", "final", *words)["resumed"] for _ in range(2)] == [3, 4]
    assert read().startswith(sample) and len(records()) == 4


@pytest.mark.parametrize(
    "content", ["notes", "notes\n", "\nnotes", '{"input":"a.png","prompt":"?"}', "\0\0x"]
)
def test_another_kind_of_file_is_left_alone(felsic, model, content):
    picture("a.png")
    write("out.jsonl", content)
    before = read()
    assert "out.jsonl, line" in felsic.error("batch", model, "a.png", "-o", "out.jsonl")
    assert read() == before


@pytest.fixture(scope="module")
def text_model(tmp_path_factory):
    return write_checkpoint("llama", tmp_path_factory.mktemp("llama"), lengthen_context)


def test_a_second_run_is_kept_out_and_progress_is_shown(felsic, text_model):
    write("r.jsonl", '{"prompt": "a", "max_tokens": 2}\n{"prompt": "b", "max_tokens": 90000}\n')
    words = "batch", text_model, "r.jsonl", "--ignore-eos", "--keep-loops", "-o", "out.jsonl"
    with Terminal(felsic, *words) as terminal:
        terminal.expect("1/2, about ")
        assert "another batch is writing" in felsic.error(*words)
    assert pages(records()) == [("r.jsonl:1", 1)]


def test_lines_of_requests(felsic, model, batch):
    picture("in/a.png")
    write("in/b.pdf", pdf(*[Page(height=99)] * 3))
    turns = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Why?"}]}]
    lines = [
        {"id": "é", "image": "a.png", "prompt": "Why?"},
        {"id": 7, "input": "a.png", "messages": turns, "task": None},
        {"input": "b.pdf", "pages": "2-"},
        {"prompt": "<image> Why?", "max_tokens": 3.0, "temperature": 5, "seed": 2},
    ]
    text = "\r\n\r\n".join(json.dumps(line) for line in lines)
    write("in/r.jsonl", "\ufeff" + text)
    batch("in/r.jsonl", *ASK)
    first, second, third, _, last = records()
    assert pages(records()) == [
        (f"in/r.jsonl:{n}", p) for n, p in [(1, 1), (3, 1), (5, 2), (5, 3), (7, 1)]
    ]
    assert (first["id"], second["id"], third["file"]) == ("é", 7, "b.pdf")

    def run(*words):
        return felsic.json("run", model, "--max-tokens", 6, *words)["text"]

    assert first["text"] == second["text"] == run("Why?", "-i", "in/a.png")
    assert third["text"] == run("What is it?", "-i", "in/b.pdf", "--pages", 2)
    assert last["text"] == run("<image> Why?", "--max-tokens", 3, "--temperature", 5, "--seed", 2)
    write("in/r.jsonl", json.dumps(lines[0]))
    assert batch("in/r.jsonl", *ASK)["resumed"] == 1 and records() == [first]


def test_a_wrong_line_fails_alone(felsic, text_model):
    picture("a.png")
    wrong = {
        b'{"prompt": "a"': "cut short",
        b"[1]": "expected a JSON object",
        b'{"prompt": "\xe9"}': "UTF-8",
        b'{"promt": "a"}': 'no key "promt"',
        b'{"prompt": 1}': '"prompt" must be a string',
        b'{"prompt": "a", "max_tokens": -1}': '"max_tokens" must be',
        b'{"prompt": "a", "temperature": NaN}': '"temperature" must be',
        b'{"id": NaN}': '"id" must be',
        b'{"id": 40702810900000012345}': "fits 64 bits",
        b'{"messages": %s}' % (b"[" * 63 + b"]" * 63): "nested too deeply",
        b"{}": "needs an input, a prompt or messages",
        b'{"messages": []}': "needs an input, a prompt or messages",
        b'{"task": "sing"}': "describe, markdown, table or chart",
        b'{"prompt": "a", "schema": {"not": {}}}': "not",
        b'{"input": "absent.png"}': "No such file",
        b'{"input": "a.png"}': "text model",
    }
    write("r.jsonl", b"\n".join([*wrong, b'{"prompt": "a"}']))
    write("wide.jsonl", '{"prompt": "a"}'.encode("utf-16"))
    words = "batch", text_model, "wide.jsonl", "r.jsonl", "--max-tokens", 2, "-o", "out.jsonl"
    assert felsic.call(*words).returncode == 1
    *failed, last = records()
    for record, cause in zip(failed, ["UTF-16", *wrong.values()], strict=True):
        assert cause in record["error"]
    assert "text" in last


def test_a_schema_gives_data(batch):
    picture("a.png")
    fields = {"paid": {"type": "boolean"}, "kind": {"enum": ["=bill"]}, "total": {"const": -4.5}}
    write("s.json", json.dumps({"properties": fields, "required": list(fields)}))
    write("r.jsonl", json.dumps({"prompt": "?", "schema": {"type": "string", "enum": ["x"]}}))
    batch("a.png", "r.jsonl", "--schema", "s.json", "--export", "out")
    page, line = records()
    paid = page["data"]["paid"]
    assert (
        page["data"] == json.loads(page["text"]) == {"paid": paid, "kind": "=bill", "total": -4.5}
    )
    assert line["data"] == "x" and json.loads(read("out/a.png.json")) == [page]
    batch("a.png", "--schema", "s.json", "--export", "out", "--format", "csv")
    assert (
        read("out/a.png.csv").decode()
        == f"page,paid,kind,total\n1,{json.dumps(paid)},'=bill,-4.5\n"
    )


def test_a_long_number_reaches_the_csv_whole(batch):
    picture("a.png")
    data = {"account": 40702810900000012345, "note": '\\"' + "7" * 20, "rate": -1.25e-300}
    record = {"input": "a.png", "page": 1, "text": "", "data": data, "finish_reason": "stop"}
    write("out.jsonl", json.dumps(record) + "\n")
    assert batch("a.png", "--export", "out", "--format", "csv")["resumed"] == 1
    [row] = csv.DictReader(read("out/a.png.csv").decode().splitlines())
    assert row == {key: str(value) for key, value in ({"page": 1} | data).items()}


def test_deeply_nested_data_is_kept_and_resumed(batch):
    deep = json.loads("[" * 50 + "]" * 50)
    write("r.jsonl", json.dumps({"prompt": "?", "schema": {"const": deep}}))
    assert [batch("r.jsonl", "--export", "out")["resumed"] for _ in range(2)] == [0, 1]
    assert records()[0]["data"] == deep


def test_exports_mirror_the_inputs_and_mark_what_is_missing(batch):
    picture("in/x/a.png")
    picture("in/y/a.png", 1)
    write("in/y/a.pdf", pdf(Page("/Absent Do"), Page(height=99)))
    write("in/y/b.png", "")
    batch("in/x/a.png", "in/y", *ASK, "--ignore-eos", "--export", "out/md", status=1)
    assert os.listdir("out/md/x") == ["a.png.md"]
    assert sorted(os.listdir("out/md/y")) == ["a.pdf.md", "a.png.md"]
    text = records()[2]["text"].strip(" \t\r\n").replace("\0", " ")
    assert (
        read("out/md/y/a.pdf.md").decode()
        == f"[page 1 failed]\n\n{text}\n\n[page 2 was cut short]\n"
    )


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (("-o", "o"), 2, "needs an INPUT"),
        (("a.png",), 2, "-o OUT.jsonl"),
        (("a.png", "-o", "o", "--task", "sing"), 2, "describe, markdown, table or chart"),
        (("a.png", "-o", "o", "--task", "table", "--prompt", "?"), 2, "does not go with"),
        (("a.png", "-o", "o", "--format", "csv"), 2, "--export"),
        (("a.png", "-o", "o", "--schema", "a.png"), 1, "UTF-8"),
        (("a.png", "-o", "o", "--prompt", b"\xe9"), 1, "UTF-8"),
        (("a.png", "-o", "absent/o"), 1, "No such file"),
        (("empty", "-o", "o"), 1, "no PDF, image or request"),
    ],
)
def test_a_wrong_call_writes_nothing(felsic, model, words, status, cause):
    picture("a.png")
    os.mkdir("empty")
    assert cause in felsic.error("batch", model, *words, status=status)
    assert sorted(os.listdir()) == ["a.png", "empty"]


def test_with_closed_streams_no_message_lands_among_the_records(felsic, model):
    picture("a.png")
    words = "batch", model, "a.png", *ASK, "-o"
    felsic.output(*words, "expected.jsonl")
    felsic.output(*words, "out.jsonl", preexec_fn=lambda: os.close(2))
    assert read() == read("expected.jsonl")


def test_a_reader_that_has_gone_ends_it_quietly(felsic, model):
    picture("a.png")
    gone, pipe = os.pipe()
    os.close(gone)
    result = felsic.call("batch", model, "a.png", *ASK, "-o", "-", stdout=pipe)
    os.close(pipe)
    assert (result.returncode, result.stderr) == (0, "")
