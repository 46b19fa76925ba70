"""Files as people save and name them give the result of clean ones, or a message with the cause."""

import json

import pytest
from command_line import Program
from PIL import Image
from reference.adapters import write_adapter
from reference.checkpoints import write_checkpoint

SCHEMA = {"properties": {"prix é": {"enum": [1.5, 2.5]}}, "required": ["prix é"], "type": "object"}
REQUESTS = {"prompt": "Où?", "temperature": 0.5}, {"prompt": "Qui?", "input": "Reçu 1.JPG"}


def as_on_windows(text):
    return b"\xef\xbb\xbf" + f"\n{text}\n \n\n".replace("\n", "\r\n").encode()


def write_job(folder, save):
    write_checkpoint("vision", folder / "model")
    write_adapter("vision", folder / "adapter")
    (folder / "schema.JSON").write_text(json.dumps(SCHEMA))
    for path in folder.rglob("*.[jJ][sS][oO][nN]"):
        content = json.loads(path.read_bytes())
        path.write_bytes(save(json.dumps(content, indent="\t", ensure_ascii=False)))
    lines = "\n\n".join(json.dumps(request, ensure_ascii=False) for request in REQUESTS)
    (folder / "Ask.JSONL").write_bytes(save(lines))
    Image.new("RGB", (40, 10), "red").save(folder / "Reçu 1.JPG", "PNG")
    return folder


def results(felsic, folder):
    model = folder / "model", "--adapter", folder / "adapter", "--max-tokens", 12
    image, schema = folder / "Reçu 1.JPG", folder / "schema.JSON"
    answer = felsic.json("run", *model, "x", "-i", image, "--schema", schema)
    felsic.output("batch", *model, folder / "Ask.JSONL", "-o", folder / "out")
    records = map(json.loads, (folder / "out").read_bytes().splitlines())
    return [(each["text"], each["prompt_tokens"]) for each in (answer, *records)]


def test_every_file_of_a_job_may_come_from_windows(build, tmp_path):
    clean = results(Program(build), write_job(tmp_path / "clean", str.encode))
    saved = results(Program(build), write_job(tmp_path / "Zoë's 100% (copie)", as_on_windows))
    assert saved == clean and len(clean) == 3


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("ask.json", b'[{"prompt": "x"}]', "named .jsonl"),
        ("ask.jsonl.txt", b'\xef\xbb\xbf{"prompt": "x"}\r\n', "named .jsonl"),
        ("ask.jsonl", '{"prompt": "é"}'.encode("utf-16"), "UTF-16"),
        ("ask.jsonl", '{"prompt": "é"}'.encode("cp1252"), "not valid UTF-8"),
    ],
)
def test_requests_that_were_saved_wrongly(build, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    model = write_checkpoint("llama", tmp_path / "model")
    result = Program(build).call("batch", model, tmp_path / name, "-o", "-")
    assert result.returncode == 1 and cause in json.loads(result.stdout)["error"]


def test_a_config_in_utf16_is_named(build, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "llama"}', "utf-16")
    assert "config.json: this is UTF-16" in Program(build).error("run", tmp_path, "x")


def test_a_decimal_comma_in_an_option_is_refused(build):
    assert "'0,7'" in Program(build).error("run", "model", "--temperature", "0,7", status=2)


def test_once_it_is_saved_rightly_a_rerun_drops_its_failure(build, tmp_path):
    requests, out = tmp_path / "ask.jsonl", tmp_path / "out"
    words = "batch", write_checkpoint("llama", tmp_path / "model"), requests, "-o", out
    for encoding, status in ("utf-16", 1), ("utf-8", 0):
        requests.write_text('{"prompt": "x", "max_tokens": 1}', encoding)
        assert Program(build).call(*words).returncode == status
    [record] = map(json.loads, out.read_bytes().splitlines())
    assert "text" in record
