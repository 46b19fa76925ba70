"""Rewrites expected/ from live transformers. Needs bench/requirements.txt.

cd tests && python -m reference.make_expected
"""

import json
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from reference import cases
from reference.checkpoints import CHECKPOINTS, write_checkpoint
from reference.oracle import Oracle
from reference.weights import Floats

LIBRARIES = ["transformers", "torch", "tokenizers", "pillow", "numpy"]
# A greedy token that leads by less could lose to rounding in a correct implementation.
LEAST_LEAD = 2e-4


def compute(name: str, folder: Path) -> tuple[dict[str, Floats], dict[str, Any]]:
    """The arrays and the greedy answers of one checkpoint."""
    oracle = Oracle(write_checkpoint(name, folder / name))
    images = cases.write_images(folder)
    arrays, answers = {}, {}
    for label in cases.prompt_names(cases.SAME_WEIGHTS_AS.get(name, name)):
        prompt = cases.PROMPTS[label]
        text = oracle.render_chat(prompt.text, len(prompt.images)) if prompt.chat else prompt.text
        inputs = oracle.encode(text, [images[image] for image in prompt.images])
        if not prompt.chat:
            arrays[f"{label}_logits"] = oracle.logits(inputs)
        tokens, lead = oracle.greedy(inputs, cases.ANSWER_TOKENS)
        if lead < LEAST_LEAD:
            raise ValueError(f"{name}, {label}: a token leads by {lead:.1e}; change the prompt")
        answers[label] = {"prompt_tokens": inputs["input_ids"].shape[1], "token_ids": tokens}
    if oracle.has_vision:
        for label, path in images.items():
            arrays[f"{label}_features"], arrays[f"{label}_rows"] = oracle.vision_stages(path)
    return arrays, answers


def save(name: str, arrays: dict[str, Floats], answers: dict[str, Any]) -> None:
    samples: dict[str, Any] = {key: cases.sample(array) for key, array in arrays.items()}
    np.savez(cases.EXPECTED / f"{name}.npz", **samples)
    facts = {
        "versions": {library: version(library) for library in LIBRARIES},
        "weights_sha256": CHECKPOINTS[name]().weights_hash(),
        **{f"{key}_shape": array.shape for key, array in arrays.items()},
        **{f"{label}_answer": answer for label, answer in answers.items()},
    }
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(fact)}" for key, fact in facts.items())
    (cases.EXPECTED / f"{name}.json").write_text(f"{{\n{lines}\n}}\n")


def main() -> None:
    cases.EXPECTED.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        results = {name: compute(name, Path(folder)) for name in CHECKPOINTS}
    for name, original in cases.SAME_WEIGHTS_AS.items():
        np.testing.assert_equal(results.pop(name), results[original])
    for name, (arrays, answers) in results.items():
        save(name, arrays, answers)


if __name__ == "__main__":
    main()
