"""The main job, as each way of installing felsic is asked to do it."""

from conftest import ROOT
from pdf_files import Page, pdf
from reference.checkpoints import write_checkpoint

EXAMPLE = ROOT / "examples/answer.c"
QUESTION = "What is the invoice total?"  # the example's


def write_job(folder):
    """Returns a tiny vision model, whose context ends its answers soon, and a PDF."""
    model = write_checkpoint(
        "vision",
        folder / "model",
        lambda checkpoint: checkpoint.config["text_config"].update(max_position_embeddings=420),
    )
    # No text, since systems differ in their fonts.
    (folder / "page.pdf").write_bytes(pdf(Page("20 20 100 40 re f", width=300, height=100)))
    return model, folder / "page.pdf"
