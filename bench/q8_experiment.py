"""Why q8 is what it is: simulates candidate formats on real weights and compares them with f32.

A text model is judged by its mean KL on the corpus. An Idefics3 model is judged by the cosine of
each row that its connector makes of a page. The model runs in transformers, with the weights and
inputs of its linear layers rounded as the format would round them.
"""

import argparse
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import corpus
import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from pages import EXAMPLE
from PIL import Image

Floats = NDArray[np.float32]


@cache
def rotation(size: int) -> Floats:
    """An orthonormal Hadamard matrix, after fixed sign flips."""
    matrix = np.ones((1, 1))
    while len(matrix) < size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    signs = np.random.default_rng(0).choice([-1, 1], (size, 1))
    return np.asarray(signs * matrix / math.sqrt(size), dtype=np.float32)


@dataclass(frozen=True)
class Format:
    group: int  # inputs that share a scale
    rotated: bool = False
    int16: bool = False

    def scale(self, groups: Floats) -> Floats:
        if self.int16:
            # Two vectors of this length cannot overflow a 32-bit dot product.
            return np.asarray(np.linalg.norm(groups, axis=1) / 32000)
        return np.asarray(np.abs(groups).max(axis=1) / 127)

    def round(self, rows: Floats) -> Floats:
        """Returns what the codes stand for, rotated back so that the layer runs unchanged."""
        width = rows.shape[1]
        groups = np.pad(rows, ((0, 0), (0, -width % self.group))).reshape(-1, self.group)
        if self.rotated:
            groups = groups @ rotation(self.group)
        scale = np.maximum(self.scale(groups), np.finfo(np.float32).tiny)[:, None]
        groups = np.rint(groups / scale) * scale
        if self.rotated:
            groups = groups @ rotation(self.group).T
        return groups.reshape(len(rows), -1)[:, :width]


Q8_0 = Format(32)
Q8 = Format(256, rotated=True)
INT16 = Format(128, int16=True)

TEXT_VARIANTS = {
    "groups of 32, like Q8_0": Q8_0,
    "groups of 256": Format(256),
    "groups of 256, rotated": Q8,
}

# In its middle layers the tower turns a few patches into high-norm tokens, and slight noise up to
# that point changes which. These are the shares of its layers, from the first, to keep in int16.
INT16_SHARES = {"none": 0, "half": 1 / 2, "two thirds": 2 / 3, "all": 1}


@contextmanager
def quantised(module: Any, format_: Format) -> Iterator[None]:
    """Simulates the format in every linear layer of the module."""

    def rounded(tensor: torch.Tensor) -> torch.Tensor:
        rows = tensor.detach().flatten(0, -2).numpy()
        return torch.from_numpy(format_.round(rows)).reshape(tensor.shape)

    with ExitStack() as undo:
        for layer in module.modules():
            if isinstance(layer, torch.nn.Linear):
                undo.callback(setattr, layer, "weight", layer.weight)
                layer.weight = torch.nn.Parameter(rounded(layer.weight))
                hook = layer.register_forward_pre_hook(lambda _, x: rounded(x[0]))
                undo.callback(hook.remove)
        yield


def compare_text(name: str, passage_count: int) -> None:
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    texts = [torch.tensor([tokenizer.encode(text)]) for text in corpus.passages()[:passage_count]]

    def predictions() -> Iterator[torch.Tensor]:
        return (model(ids).logits[0].log_softmax(-1) for ids in texts)

    exact = list(predictions())
    for label, format_ in TEXT_VARIANTS.items():
        with quantised(model, format_):
            pairs = zip(exact, predictions(), strict=True)
            kl = torch.cat([(p.exp() * (p - q)).sum(-1) for p, q in pairs])
        print(f"{label:36} mean KL {kl.mean():.5f} over {len(kl)} tokens")


def compare_tower(name: str, page: Path) -> None:
    model: Any = transformers.AutoModel.from_pretrained(name, dtype=torch.float32)
    processor: Any = transformers.AutoImageProcessor
    tiles = processor.from_pretrained(name)(Image.open(page), return_tensors="pt").pixel_values[0]
    layers = model.vision_model.encoder.layers

    def rows() -> torch.Tensor:
        features = (model.vision_model(tile).last_hidden_state for tile in tiles.split(1))
        return torch.cat([model.connector(feature)[0] for feature in features])

    exact = rows()
    for label, share in INT16_SHARES.items():
        split = round(share * len(layers))
        with (
            quantised(layers[:split], INT16),
            quantised(layers[split:], Q8),
            quantised(model.connector, Q8),
        ):
            cosines = torch.cosine_similarity(exact, rows())
        print(f"{label:10} in int16: mean cosine {cosines.mean():.5f}, least {cosines.min():.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder or a Hugging Face id")
    parser.add_argument("--passages", type=int, default=3, help="how many of the corpus's ten")
    parser.add_argument("--page", type=Path, default=EXAMPLE)
    arguments = parser.parse_args()
    with torch.no_grad():
        if transformers.AutoConfig.from_pretrained(arguments.model).model_type == "idefics3":
            compare_tower(arguments.model, arguments.page)
        else:
            compare_text(arguments.model, arguments.passages)


if __name__ == "__main__":
    main()
