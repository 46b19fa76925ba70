"""The web page in Chromium: `make test-browser`. Screenshots go to the build's screenshots/."""

import base64
import io
import json
import re
import shutil

import pytest
from command_line import lengthen_context
from conftest import ROOT
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from reference import cases
from reference.checkpoints import write_checkpoint
from scripted import both, saying
from serving import Server

HOSTILE = """<img src=x onerror="document.title='run'"><script>document.title='run'</script>"""
ANSWER = [
    "## Invoice 20\nThe total is **€1,250.00**, by `row 3`:\n\n",
    "| Item | Count | Price |\n|---|:-:|--:|\n| Paper \\| A4 | 10 | 50.00 |\n",
    "| <b>Ink</b> | 4 | 1,200.00 |\n\n1. Check it\n2. Pay it\n\n",
    f"{HOSTILE} [link](javascript:x) ![picture](x.png)",
]
PAGE = ROOT / "examples" / "page.png"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    loops = both(lengthen_context, saying(["<|end_of_role|>", "On and on. ", "And on.\n"]))

    def never_end(checkpoint):
        loops(checkpoint)
        head, embeddings = (
            checkpoint.tensors[f"{n}.weight"] for n in ("lm_head", "model.embed_tokens")
        )
        head[-2] += 2 * embeddings[-1]

    reader = write_checkpoint("vision", root / "reader", saying(["<|end_of_role|>", *ANSWER]))
    return reader, write_checkpoint("llama", root / "endless", never_end)


@pytest.fixture(scope="module")
def server(build, folders):
    with Server(build, *folders, "--threads", 1, "--no-speculation") as started:
        yield started


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    assert path, "Chromium is not installed"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Opens a server's page, and checks afterwards that it threw nothing and went nowhere else."""
    faults = []
    allowed = ["clipboard-read", "clipboard-write"]
    with browser.new_context(viewport={"width": 1100, "height": 860}, permissions=allowed) as tabs:

        def open_page(server):
            own = re.compile(rf"{re.escape(server.url)}/(web/[\w.]+|v1/[\w/]+|tiles)?$")
            page = tabs.new_page()
            page.on("pageerror", faults.append)
            page.on("request", lambda request: own.match(request.url) or faults.append(request))
            page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
            page.goto(server.url)
            return page

        yield open_page
    assert not faults


@pytest.fixture
def page(visit, server):
    page = visit(server)
    expect(page.locator("#ask")).to_be_enabled()
    return page


@pytest.fixture
def shoot(build):
    return lambda page, name: page.screenshot(path=build / "screenshots" / f"{name}.png")


def give(page, how, name, data):
    """Drops or pastes a file."""
    script = """([how, name, data]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name));
      document.body.dispatchEvent(how === "drop"
        ? new DragEvent(how, { dataTransfer: transfer, bubbles: true })
        : new ClipboardEvent(how, { clipboardData: transfer, bubbles: true }));
    }"""
    page.evaluate(script, [how, name, base64.b64encode(data).decode()])


def ask(page, question):
    page.get_by_label("Question").fill(question)
    page.keyboard.press("Enter")


def cells(table):
    return [row.locator("th, td").all_inner_texts() for row in table.locator("tr").all()]


def test_an_image_is_asked_about(page, shoot):
    shoot(page, "empty")
    give(page, "drop", "page.png", PAGE.read_bytes())
    expect(page.locator("figcaption")).to_contain_text("tiles and an overview")
    shoot(page, "attached")
    ask(page, f"What is the total? {HOSTILE}")
    expect(page.locator(".timings")).to_contain_text(
        re.compile("vision .* first token .* 5 tokens at")
    )
    assert cells(page.locator("table")) == [
        ["Item", "Count", "Price"],
        ["Paper | A4", "10", "50.00"],
        ["<b>Ink</b>", "4", "1,200.00"],
    ]
    assert page.locator("ol li").all_inner_texts() == ["Check it", "Pay it"]
    expect(page.locator(".answer")).to_contain_text(ANSWER[-1])
    expect(page.locator("#turns :is(img, script, a, b)")).to_have_count(0)
    assert page.title() == "felsic"
    page.get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == "".join(ANSWER)
    shoot(page, "answered")

    ask(page, "And the tax?")
    expect(page.locator(".timings").last).to_contain_text("cached")
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 390, "height": 800})
    page.locator("figure").scroll_into_view_if_needed()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    shoot(page, "narrow-dark")
    page.get_by_role("button", name="New chat").click()
    expect(page.locator("article")).to_have_count(0)


def test_the_grid_and_the_rows_are_the_models(page, tmp_path):
    portrait = cases.write_images(tmp_path)["portrait"]
    rows = json.loads((cases.EXPECTED / "vision.json").read_text())["portrait_rows_shape"][0]
    tiff = io.BytesIO()
    Image.open(portrait).save(tiff, "TIFF")
    give(page, "paste", HOSTILE, portrait.read_bytes())
    give(page, "drop", "scan.tiff", tiff.getvalue())
    page.locator("#files").set_input_files(portrait)
    facts = f"181 × 303 pixels2 × 3 tiles and an overview{rows} rowsRemove"
    names = HOSTILE, "scan.tiff", "portrait.png"
    expect(page.locator("figcaption")).to_have_text([name + facts for name in names])
    page.get_by_role("button", name="Remove").first.click()
    expect(page.locator("figure")).to_have_count(2)


def test_a_pdf_shows_its_pages(page):
    pdf = io.BytesIO()
    Image.open(PAGE).save(pdf, "PDF", save_all=True, append_images=[Image.open(PAGE)])
    give(page, "drop", "two.pdf", pdf.getvalue())
    expect(page.locator("figcaption")).to_contain_text("the first of 2 pages")
    ask(page, "What is the total?")
    expect(page.locator("table")).to_be_visible()


def test_an_answer_streams_until_it_is_stopped(page, server, shoot):
    page.get_by_label("Model").select_option("endless")
    ask(page, "Go on.")
    expect(page.locator(".answer")).to_contain_text("On and on. And on.")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".timings")).to_contain_text("Stopped")
    expect(page.locator("#ask")).to_be_visible()
    server.wait_for_answers(0)
    shoot(page, "stopped")


def test_a_refusal_is_shown_and_the_question_kept(page, shoot):
    give(page, "drop", "cut.png", PAGE.read_bytes()[:200])
    expect(page.locator("#notice")).to_contain_text("cut.png")
    ask(page, "x " * 3000)
    expect(page.locator("#notice")).to_contain_text("the context holds 4096")
    expect(page.get_by_label("Question")).to_have_value("x " * 3000)
    shoot(page, "refused")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            '```csv\nyear,note\n2020,"a, ""b"""\n2021,\n```',
            [["year", "note"], ["2020", 'a, "b"'], ["2021", ""]],
        ),
        ("```markdown\na | b\n--- | ---\n1 | 2", [["a", "b"], ["1", "2"]]),
        (
            "<otsl><ched>a<lcel><nl><fcel>1<fcel><i>2<nl><ucel><ecel><nl></otsl>",
            [["a"], ["1", "<i>2"], [""]],
        ),
        ("<table><tr><td>1</td></tr></table>", []),
    ],
)
def test_other_forms_of_table(page, text, expected):
    draw = "async (text) => turns.append((await import('./web/markdown.js')).drawAnswer(text))"
    page.evaluate(draw, text)
    assert cells(page.locator("#turns")) == expected


def test_the_page_asks_for_the_key(visit, build, folders, shoot):
    with Server(build, folders[0], "--api-key", "open-sesame") as server:
        page = visit(server)
        page.get_by_label("API key").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.locator("#notice")).to_contain_text("the API key is wrong")
        shoot(page, "locked")
        page.get_by_label("API key").fill("open-sesame")
        page.keyboard.press("Enter")
        expect(page.locator("#ask")).to_be_enabled()
        ask(page, "What is the total?")
        expect(page.locator("table")).to_be_visible()
