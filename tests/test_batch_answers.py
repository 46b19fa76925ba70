"""What a batch asks, and what it makes of an answer: CSV, Markdown, and loops."""

import csv
import io
import json
import random
import subprocess

import pytest
from command_line import Program
from pdf_files import Page, pdf
from PIL import Image
from reference.checkpoints import write_checkpoint
from scripted import saying


@pytest.fixture
def convert(build):
    def call(answer, *form):
        words = [build / "probe_api_answer", *form]
        return subprocess.check_output(words, input=answer.encode()).decode()

    return call


def rows_of(text, **options):
    return list(csv.reader(io.StringIO(text, newline=""), **options))


def as_csv(rows):
    file = io.StringIO()
    csv.writer(file).writerows(rows)
    return file.getvalue()


FORMULAS = [
    "=1+1",
    "+A1",
    "-A1",
    "@SUM(A1)",
    "-1+1",
    "-2-3",
    "-e1",
    "-1e",
    "+cmd|' /C x'!A0",
    "＝1",
]
FORMULAS += ["\u00a0=1", '=HYPERLINK("a","b")', "-5 kg", "--1", "-(1)"]
PLAIN = ["-5", "+5", "-0.25", "-.5", "-1,234.50", "-1 234,5", "-3%", "-$7", "-7 €", "-1e-9", "-"]
PLAIN += ["a=b", "1-2", 'say "so", twice', "two\nlines", "é", "", "(5)"]


def test_cells_cannot_become_formulas_and_numbers_stay_numbers(convert):
    written = convert(as_csv([FORMULAS, PLAIN, [" =1", "\t=1", "\r=1"]]), "csv")
    assert rows_of(written) == [[f"'{cell}" for cell in FORMULAS], PLAIN, ["'=1"] * 3]


def test_nor_where_semicolons_part_the_cells(convert):
    written = convert(as_csv([["x", "a;=1;-5;b", "c\n@d"]]), "csv")
    assert rows_of(written, delimiter=";")[0][1:3] == ["'=1", "-5"]
    assert rows_of(written) == [["x", "a;'=1;-5;b", "c\n'@d"]]
    assert rows_of(convert(as_csv([['a;"=1']]), "csv")) == [["a;'\"=1"]]


TABLE = [["", "Q1", ""], ["a, b", "-5", "x<y & z"], ["", "c|d", ""]]


@pytest.mark.parametrize(
    "answer",
    [
        as_csv(TABLE),
        'Here it is:\n```csv\n, Q1,\n\n"a, b", -5 , x<y & z\n,c|d,\n```\nAnything else?',
        "Sure.\n\n| | Q1 | |\n|:--|--:|---|\n| a, b | -5 | x<y & z |\n| | c\\|d | |\n\nDone.",
        "<otsl><loc_0><loc_9><caption><loc_1>Sales</caption><ecel><ched><b>Q1</b><lcel><nl>"
        "<rhed>a, b<fcel>-5<fcel>x<y & z<nl><ucel><fcel>c|d<ecel><nl></otsl>",
        '<TABLE border="1">\n<tr><td></td><th colspan="2">Q1</th></tr>\n<tr><td rowspan=2>a,<br/>b'
        "<td>-5</td><td rowspan='2'>x&lt;y &amp; z</td></tr><tr><td>c|d</td></tr></table>",
    ],
    ids=["csv", "fenced", "markdown", "otsl", "html"],
)
def test_every_form_of_a_table_gives_the_same_cells(convert, answer):
    assert rows_of(convert(answer, "csv")) == TABLE


def test_a_page_gives_its_tables_and_nothing_else(convert):
    assert convert("<doctag><text>a, b</text></doctag>", "csv") == ""
    two = "<text>a</text><otsl><fcel>1<nl></otsl><text>b</text><otsl><fcel>2<fcel>3"
    assert convert(two, "csv") == "1\n\n2,3\n"
    assert convert("a | b\n--|--\n- | -\n\n|c|\n", "csv") == "a,b\n-,-\n\nc\n"


DOCTAGS = """<doctag><title><loc_1><loc_2><loc_3><loc_4>Report</title>
<section_header_level_1><loc_1>Costs</section_header_level_1>
<text><loc_1># 3 is <script> * 2, H<sub>2</sub>O [a](b)</text>
<ordered_list><list_item><loc_1>one</list_item>
<unordered_list><list_item>inner</list_item></unordered_list>
<list_item>two</list_item></ordered_list>
<otsl><loc_1><ched>a|b<nl><fcel>1<fcel>2<nl><caption><loc_1>Table 1</caption></otsl>
<picture><loc_1><logo></picture><checkbox_selected><loc_1>paid</checkbox_selected>
<code><loc_1><_C_>a < b; ```</code><formula><loc_1>x^2</formula>
<page_footer><loc_1>Page 1</page_footer></doctag>"""
MARKDOWN = r"""# Report

## Costs

\# 3 is \<script> \* 2, H<sub>2</sub>O [a\](b)

1. one
    - inner
2. two

Table 1

| a\|b |  |
|---|---|
| 1 | 2 |

<!-- image -->

- [x] paid

````
a < b; ```
````

$$
x^2
$$

Page 1"""


def test_doctags_become_markdown(convert):
    assert convert(DOCTAGS, "doctags") == MARKDOWN
    assert convert("<doctag><otsl><fcel>cut<fcel>sh", "doctags") == "| cut | sh |\n|---|---|"


def test_a_table_that_the_model_left_empty_is_marked(convert):
    answer = "<text>a</text><otsl><loc_40><loc_131></otsl><text>b</text>"
    assert convert(answer, "doctags") == "a\n\n<!-- table -->\n\nb"


def test_markdown_is_unwrapped(convert):
    for answer in "```markdown\n# A\n```\n", "<doc> # A </doc>", "```md\n# A", " # A\n":
        assert convert(answer, "markdown") == "# A"
    assert convert("```c\nx;\n```", "markdown") == "```c\nx;\n```"


def test_any_jumble_of_markup_converts_safely(convert):
    pieces = [f"<{piece}" for piece in DOCTAGS.split("<")] + list('|-\n",;=\\\0\x1e\x1f&<é')
    html = ["<table>", "<tr>", "<td colspan=99 rowspan=3>", "</td>", "&amp;", "```"]
    chance = random.Random(0)
    for turn in range(30):
        words = [pieces, pieces[-14:], pieces[-14:] + html][turn % 3]
        answer = "".join(chance.choices(words, k=150))
        convert(answer, "doctags")
        cells = [cell for row in rows_of(convert(answer, "csv")) for cell in row]
        assert not any(cell.lstrip().startswith("=") for cell in cells)


@pytest.mark.parametrize("step", ["1", "7", "99999"])
def test_a_loop_is_cut_after_its_first_turn(convert, step):
    assert convert("Start:" + "été " * 300, "loop", step) == "Start:été "
    paragraph = " ".join(map(str, range(300))) + "\n"
    assert convert("#" + paragraph * 5, "loop", step) == "#" + paragraph
    assert convert("x" + "<ecel>" * 700, "loop", step) == "x<ecel>"


def test_what_documents_really_repeat_is_no_loop(convert):
    counted = "".join(f"| {number} | 0 | 0 |\n" for number in range(500))
    for text in counted, "<ecel><ecel><nl>" * 200, "|  |  |\n" * 400, "." * 3000, "row 0\n" * 100:
        assert convert(text, "loop", "5") == text


@pytest.fixture
def record_of(build, tmp_path):
    Image.new("RGB", (40, 10)).save(tmp_path / "a.png")

    def call(edit, *words):
        model = write_checkpoint("vision", tmp_path / "model", edit)
        printed = Program(build).output("batch", model, "a.png", "-o", "-", *words, cwd=tmp_path)
        return json.loads(printed)

    return call


def answering(prompt, *scripts):
    """Only that very prompt leads to the first script."""

    def edit(checkpoint):
        saying(["<known>", *scripts[0]], *scripts[1:])(checkpoint)
        said = "messages[-1].content[-1].text"
        template = f"<image>{{{{ {said} }}}}{{{{ '<known>' if {said} == {prompt!r} else '?' }}}}"
        checkpoint.files["chat_template.json"] = {"chat_template": template}

    return edit


def test_a_chart_becomes_a_csv_file(record_of, tmp_path):
    answer = "```csv\nname,change\n=A1,-2.5\n```"
    edit = answering("<chart2csv>", [answer], ["<chart2csv>"])
    record = record_of(edit, "--task", "chart", "--export", "out")
    assert (record["raw"], record["finish_reason"]) == (answer, "stop")
    expected = "name,change\n'=A1,-2.5\n"
    assert record["text"] == (tmp_path / "out/a.png.csv").read_text() == expected


def test_a_failed_page_is_marked_among_the_tables(build, tmp_path):
    model = write_checkpoint("vision", tmp_path / "model", answering("?", ["a,-1\n"]))
    (tmp_path / "a.pdf").write_bytes(pdf(Page(height=99), Page("/Absent Do"), Page(height=99)))
    words = "a.pdf", "--prompt", "?", "--export", ".", "--format", "csv", "-o", "-"
    assert Program(build).call("batch", model, *words, cwd=tmp_path).returncode == 1
    assert (tmp_path / "a.pdf.csv").read_text() == "a,-1\n\n[page 2 failed]\n\na,-1\n"


def test_a_doctags_model_is_asked_in_its_own_words(record_of, tmp_path):
    edit = answering("Convert this page to docling.", ["<doctag>", "<title>Hi\u2028</title>"])
    record = record_of(edit, "--export", "out")
    assert record["raw"] == "<doctag><title>Hi\u2028</title>"
    assert (tmp_path / "out/a.png.md").read_text() == "# Hi\u2028\n"


def test_a_loop_is_ended_and_marked(record_of):
    def edit(checkpoint):
        answering("?", ["Start:", "and again "])(checkpoint)
        tokens = checkpoint.files["tokenizer.json"]["added_tokens"]
        [again] = [token["id"] for token in tokens if token["content"] == "and again "]
        embeddings = checkpoint.tensors["language_model.model.embed_tokens.weight"]
        checkpoint.tensors["language_model.lm_head.weight"][again] += 2 * embeddings[again]

    record = record_of(edit, "--prompt", "?")
    assert (record["text"], record["finish_reason"]) == ("Start:and again ", "loop")
    record = record_of(edit, "--prompt", "?", "--keep-loops", "--max-tokens", 201)
    assert (record["text"], record["finish_reason"]) == ("Start:" + "and again " * 200, "length")
