"""PDFs and TIFFs as pages. Expected pixels are those that were put in."""

import io
import os
import subprocess

import numpy as np
import pytest
from command_line import Program
from pdf_files import Page, pdf, text_page
from PIL import Image
from reference.checkpoints import write_checkpoint

WITHOUT_PROC = "unshare -rm sh -c 'mount -t tmpfs none /proc && exec \"$@\"' -"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    names = "vision", "idefics3"
    return {name: write_checkpoint(name, tmp_path_factory.mktemp(name)) for name in names}


@pytest.fixture
def render(build, tmp_path):
    def pages_of(content, pages="1-", model=None, **options):
        """A (number, pixels) or a message for each page."""
        path = tmp_path / "-a file's $name;.pdf"
        path.write_bytes(content)
        words = [build / "probe_api_document", path.name, pages, *([model] if model else [])]
        stream = io.BytesIO(subprocess.check_output(words, cwd=tmp_path, **options))
        found = []
        while line := stream.readline().decode():
            if line.startswith("error"):
                found.append(line.removeprefix(f"error {path.name}: ").strip())
                continue
            number, width, height = map(int, line.split())
            pixels = np.frombuffer(stream.read(width * height * 3), np.uint8)
            found.append((number, pixels.reshape(height, width, 3)))
        return found

    return pages_of


def noise(seed, width=90, height=70):
    return Image.fromarray(np.random.default_rng(seed).random((height, width)) < 0.5)


def saved(pages, kind, **options):
    file = io.BytesIO()
    pages[0].save(file, kind, save_all=True, append_images=pages[1:], **options)
    return file.getvalue()


def holds(found, pages):
    assert len(found) == len(pages)
    for (_, pixels), page in zip(found, pages, strict=True):
        assert np.array_equal(pixels, np.asarray(page.convert("RGB")))


@pytest.mark.parametrize("dpi", [72, 150, 204, 300])
def test_a_scanned_page_equals_its_image(render, models, dpi):
    pages = [noise(1, 333, 217), noise(2, 425, 550), noise(3, 64, 64)]
    holds(render(saved(pages, "PDF", resolution=dpi), model=models["vision"]), pages)


@pytest.mark.parametrize(
    ("model", "page", "shape"),
    [
        (None, Page(), (1650, 1275)),
        ("idefics3", Page(), (256, 198)),
        ("idefics3", Page(width=14400, height=7200), (128, 256)),
        ("idefics3", Page(width=7.5, height=3.75), (128, 256)),
        ("vision", Page(width=400, height=600), (396, 264)),  # 3 rows of 2 tiles
        ("vision", Page(width=400, height=600, extra="/Rotate 270"), (264, 396)),
        ("vision", Page(extra="/CropBox [100 100 300 300]"), (264, 264)),
        ("vision", Page(width=900, height=100), (44, 396)),
        ("vision", text_page("over a backdrop", width=4, height=4), (264, 264)),
        ("vision", Page("9 0 0 9 0 0 cm /Dot Do", 400, 400), (264, 264)),
        ("vision", Page("4 0 0 4 0 0 cm /Dot Do", 4, 4), (4, 4)),
        (
            "vision",
            Page("q 4 0 0 4 0 0 cm /Dot Do Q BT /F 2 Tf 1 1 Td (x) Tj ET", 4, 4),
            (264, 264),
        ),
    ],
)
def test_a_page_is_drawn_as_large_as_the_model_can_use(render, models, model, page, shape):
    [(_, pixels)] = render(pdf(page), model=models.get(model))
    assert pixels.shape[:2] == shape


def test_a_page_is_upright_and_on_white(render):
    corner = Page("1 0 0 rg 0 0 24 24 re f", 48, 96, "/Rotate 90")
    [(_, pixels)] = render(b"Content-Type: application/pdf\r\n\r\n" + pdf(corner))
    assert pixels.shape[:2] == (100, 200)
    assert (pixels[:48, :48] == (255, 0, 0)).all()
    assert (pixels[52:] == 255).all() and (pixels[:, 52:] == 255).all()


def test_a_title_cannot_pass_for_a_count_or_a_size(render):
    title = r"/Title (x\nPages: 9\nPage    1 size:  9 x 9 pts\nPage    1 rot: 90)"
    [(_, pixels)] = render(pdf(Page(width=48, height=96), info=title))
    assert pixels.shape[:2] == (200, 100)


@pytest.mark.parametrize(
    ("pages", "numbers"),
    [("2", [2]), ("4-", [4, 5]), ("5, 1 - 2,2", [1, 2, 5]), ("3-99999999999999999999", [3, 4, 5])],
)
def test_pages_of_a_tiff_are_chosen(render, reads_tiff, pages, numbers):
    if not reads_tiff:
        pytest.skip("built without TIFF")
    scans = [noise(seed, 30 + seed) for seed in range(5)]
    found = render(saved(scans, "TIFF", compression="group4"), pages)
    assert [number for number, _ in found] == numbers
    holds(found, [scans[number - 1] for number in numbers])


def test_a_tiff_that_is_cut_short_keeps_its_first_pages(render, reads_tiff):
    if not reads_tiff:
        pytest.skip("built without TIFF")
    scans = [noise(seed) for seed in range(3)]
    *whole, last = render(saved(scans, "TIFF", compression="group4")[:-400])
    holds(whole, scans[:2])
    assert last.startswith("page 3: broken TIFF")


LOCKED = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ({'o' * 32}) /U ({'u' * 32}) >>"


@pytest.mark.parametrize(
    ("content", "pages", "message"),
    [
        (b"%PDF-1.7\n", "1", "broken PDF"),
        (pdf(), "1", "broken PDF"),
        (pdf(Page(), trailer=LOCKED + " /ID [(a) (a)]"), "1", "the PDF needs a password"),
        (pdf(Page("/Absent Do")), "1", "broken PDF"),
        (pdf(Page(), Page()), "3-", "it has 2 pages, so no page 3-"),
    ],
    ids=["header", "empty", "locked", "undrawn", "past"],
)
def test_a_pdf_that_cannot_be_read_says_why(render, content, pages, message):
    [found] = render(content, pages)
    assert found.startswith(message)


def test_without_poppler_it_names_the_package(render, tmp_path):
    [found] = render(pdf(Page()), env=os.environ | {"PATH": str(tmp_path)})
    assert "poppler-utils" in found


def test_without_proc_it_says_so(build, sanitized, tmp_path):
    if sanitized or subprocess.run(["sh", "-c", f"{WITHOUT_PROC} true"]).returncode:
        pytest.skip("/proc cannot be hidden here")
    (tmp_path / "a.pdf").write_bytes(pdf(Page()))
    words = "sh", "-c", f'{WITHOUT_PROC} "$0" a.pdf 1', build / "probe_api_document"
    assert b"needs /proc" in subprocess.check_output(words, cwd=tmp_path)


@pytest.fixture
def scans(tmp_path):
    """A PDF, and each of its pages as a PNG."""
    pages = [noise(seed) for seed in range(3)]
    (tmp_path / "scan.pdf").write_bytes(saved(pages, "PDF"))
    for number, page in enumerate(pages, 1):
        page.save(tmp_path / f"{number}.png")
    (tmp_path / "text").write_text("<image> and <image> are pages")
    return tmp_path


def test_the_commands_take_pages_as_they_take_images(build, models, scans):
    def call(command, *words, **options):
        return Program(build).json(command, models["vision"], *words, cwd=scans, **options)

    as_pages, as_images = ("-i", "scan.pdf", "--pages", "1,3"), ("-i", "1.png", "-i", "3.png")
    question = "What is it?", "--max-tokens", 8
    answer = call("run", *question, *as_images)["token_ids"]
    assert call("run", *question, *as_pages)["token_ids"] == answer
    piped = {"stdin": (scans / "scan.pdf").read_bytes()}
    mixed = "-i", "1.png", "-i", "-", "--pages", 3
    assert call("run", *question, *mixed, **piped)["token_ids"] == answer
    assert call("score", "text", *as_pages) == call("score", "text", *as_images)
    timed = [call("bench", "--decode-tokens", 0, *words) for words in (as_pages, as_images)]
    assert timed[0]["prompt_tokens"] == timed[1]["prompt_tokens"]


def test_pages_past_the_context_are_refused_before_all_are_drawn(build, models, scans):
    words = "run", models["vision"], "?", "-i", "scan.pdf", "--context", 200
    assert "only 1 of its 3 pages fit in the context" in Program(build).error(*words, cwd=scans)


@pytest.mark.parametrize("pages", ["", "0", "3-2", "1,", "-2", "a", "1;2", "1-2-3"])
def test_misspelt_pages_are_a_wrong_call(build, pages):
    assert "1-3,7,10-" in Program(build).error("run", "model", f"--pages={pages}", status=2)
