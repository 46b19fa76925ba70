"""What each Granite release needs beyond its arithmetic."""

import json

import dialects
import pytest
from command_line import Program
from PIL import Image
from reference.checkpoints import write_checkpoint
from reference.releases import PARAMETERS, RELEASES
from scripted import both, saying
from serving import CHAT, Server, user

# As Granite 4.2's, it thinks unless it is told not to.
THINKS_UNASKED = """\
{% for m in messages %}<|start_of_role|>{{ m.role }}<|end_of_role|>{{ m.content }}{% endfor %}\
{{ '<think></think>' if enable_thinking is defined and not enable_thinking else '<think>\\n' }}"""


@pytest.mark.parametrize("name", RELEASES)
def test_each_shape_is_accepted_and_counted(build, tmp_path, name):
    path = tmp_path / "config.json"
    path.write_text(json.dumps(RELEASES[name]))
    report = Program(build).json("inspect", path)
    assert report["runnable"], report["findings"]
    assert report["parameters"] == json.loads(PARAMETERS.read_text())[name]


def test_thinking_that_nobody_asked_for_comes_apart(build, tmp_path):
    script = saying(["\n", "Twenty, I think.", "</think>", "It is 20."], ["<think>"])
    edit = both(dialects.speaking(THINKS_UNASKED), script)
    model = write_checkpoint("granite", tmp_path / "model", edit)
    expected = "Twenty, I think.", "It is 20."
    with Server(build, model) as server:
        message = server.json(CHAT, {"messages": user("x")})["choices"][0]["message"]
    assert (message["reasoning_content"], message["content"]) == expected

    (tmp_path / "in.jsonl").write_text('{"prompt": "x"}\n')
    record = json.loads(Program(build).output("batch", model, tmp_path / "in.jsonl", "-o", "-"))
    assert (record["thinking"], record["text"]) == expected


def test_docling_keeps_its_special_tags(build, tmp_path):
    tags = ["<doctag>", "<loc_7>", "</doctag>"]

    def edit(checkpoint):
        # `saying` knows the decoder by LLaVA's names.
        checkpoint.tensors = {
            name.replace("model.text_model.", "language_model.model."): values
            for name, values in checkpoint.tensors.items()
        }
        saying(["<|end_of_role|>", *tags])(checkpoint)
        for token in checkpoint.files["tokenizer.json"]["added_tokens"]:
            token["special"] |= token["content"] in tags

    model, page = write_checkpoint("idefics3", tmp_path / "model", edit), tmp_path / "a.png"
    Image.new("RGB", (40, 10)).save(page)
    felsic, expected = Program(build), "".join(tags)
    assert felsic.json("run", model, "x", "-i", page)["text"] == expected
    assert json.loads(felsic.output("batch", model, page, "-o", "-"))["raw"] == expected
    with Server(build, model) as server:
        request = {"messages": user(page.read_bytes(), "x")}
        assert server.json(CHAT, request)["choices"][0]["message"]["content"] == expected
        dropped = server.json(CHAT, request | {"skip_special_tokens": True})
        assert dropped["choices"][0]["message"]["content"] == ""
