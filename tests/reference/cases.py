"""The inputs of the parity tests, and the form in which their expected values are kept."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from reference.weights import Floats

EXPECTED = Path(__file__).parent / "expected"
ANSWER_TOKENS = 24

TEXT_MODELS = ["granite", "hybrid", "nope", "llama"]
VISION_MODELS = ["vision", "idefics3"]
SAME_WEIGHTS_AS = {"vision_v4_names": "vision", "vision_v5_names": "vision"}

# Width and height. Unpadding crops the columns of the first and the rows of the second.
IMAGES = {"portrait": (181, 303), "landscape": (351, 170), "small": (57, 49)}


@dataclass(frozen=True)
class Prompt:
    text: str
    images: tuple[str, ...] = ()
    chat: bool = False


def _ledger(rows: int) -> str:
    return "".join(f"row {row} of the page: {row * 7919 % 1000}.{row} €\n" for row in range(rows))


TEXT_PROMPTS = {
    "short": Prompt("What is the total?"),
    "long": Prompt(_ledger(29) + "<|end_of_text|>"),
    "chat": Prompt("What is the invoice total, in € or 円?", chat=True),
}
IMAGE_PROMPTS = {
    "portrait": Prompt("<image>What is the total?", ("portrait",)),
    "landscape": Prompt("the page <image>", ("landscape",)),
    "several": Prompt("<image><image> and <image> total", ("small", "landscape", "small")),
    "image_chat": Prompt("What is the invoice total?", ("small", "portrait"), chat=True),
}
PAIR = Prompt("the <image> and <image> total", ("landscape", "small"))
PROMPTS = TEXT_PROMPTS | IMAGE_PROMPTS | {"pair": PAIR}


def prompt_names(model: str) -> list[str]:
    return list(TEXT_PROMPTS | IMAGE_PROMPTS if model in VISION_MODELS else TEXT_PROMPTS)


def variant_prompts(has_vision: bool) -> list[str]:
    return ["portrait", "pair"] if has_vision else ["short", "long"]


def write_images(folder: Path) -> dict[str, Path]:
    """Blocks of colour under fine noise, so that no two patches are alike."""
    paths = {}
    for name, (width, height) in IMAGES.items():
        bits = np.random.PCG64(width).random_raw((height, width, 3))
        blocks = bits[np.arange(height) // 11][:, np.arange(width) // 9] % 192
        paths[name] = folder / f"{name}.png"
        Image.fromarray((blocks + (bits >> 58)).astype(np.uint8)).save(paths[name])
    return paths


def sample(values: Floats) -> Floats:
    """Every 17th value of a large array. 17 divides no width, so every row and column is met."""
    return values.ravel()[:: 17 if values.size > 10_000 else 1]


def thin_sample(logits: Floats) -> Floats:
    """For the variants, which are many. The step is a prime that is shorter than a row."""
    return logits.ravel()[:: 211 if logits.size > 10_000 else 17]
