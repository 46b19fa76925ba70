"""Granite 4 Vision's tags are not tokens: its template replaces their message by a long prompt."""

import json

import dialects
import pytest
from command_line import Program
from PIL import Image
from reference.granite4_vision import write_model

EXPANDING = """\
{%- macro flatten(parts) -%}
  {%- for part in parts %}{{ part.text if part.type == 'text' else '<image>\\n' }}{% endfor -%}
{%- endmacro -%}
{%- macro expand(text, tag, prompt) -%}
  {%- set image_first = text.index('<image>') < text.index(tag) -%}
  {{- '<image>\\n' + prompt if image_first else prompt + '<image>\\n' -}}
{%- endmacro -%}
{%- for message in messages -%}
  {%- set text = flatten(message.content) -%}
  {%- if '<chart2csv>' in text %}{{ expand(text, '<chart2csv>', 'What is') }}
  {%- elif '<tables_otsl>' in text %}{{ expand(text, '<tables_otsl>', 'row of the page') }}
  {%- else %}{{ text }}{% endif -%}
{%- endfor -%}"""


@pytest.mark.parametrize(
    ("task", "tag", "prompt"),
    [("chart", "<chart2csv>", "What is"), ("table", "<tables_otsl>", "row of the page")],
)
def test_a_tag_becomes_its_prompt(build, tmp_path, task, tag, prompt):
    model = write_model("plain", tmp_path / "model", dialects.speaking(EXPANDING))
    felsic, page, limit = Program(build), tmp_path / "a.png", "--max-tokens=8"
    Image.new("RGB", (40, 10)).save(page)
    expected = felsic.json("run", model, f"<image>\n{prompt}", "--raw", "-i", page, limit)
    asked = felsic.json("run", model, tag, "-i", page, limit)
    record = json.loads(felsic.output("batch", model, page, "--task", task, "-o", "-", limit))
    assert asked["prompt_tokens"] == record["prompt_tokens"] == expected["prompt_tokens"]
    assert asked["text"] == record.get("raw", record["text"]) == expected["text"] != ""
