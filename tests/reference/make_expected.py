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
from reference.checkpoints import CHECKPOINTS, VARIANTS, write_checkpoint
from reference.oracle import Oracle
from reference.weights import Floats

LIBRARIES = ["transformers", "torch", "tokenizers", "pillow", "numpy"]
# A greedy token that leads by less could lose to rounding in a correct implementation.
LEAST_LEAD = 2e-4


def answer(oracle: Oracle, inputs: Any, where: str) -> dict[str, Any]:
    tokens, lead = oracle.greedy(inputs, cases.ANSWER_TOKENS)
    if lead < LEAST_LEAD:
        raise ValueError(f"{where}: a token leads by {lead:.1e}; change the prompt or the model")
    return {"prompt_tokens": inputs["input_ids"].shape[1], "token_ids": tokens}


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
        answers[label] = answer(oracle, inputs, f"{name}, {label}")
    if oracle.has_vision:
        for label, path in images.items():
            arrays[f"{label}_features"], arrays[f"{label}_rows"] = oracle.vision_stages(path)
    return arrays, answers


def save(name: str, arrays: dict[str, Floats], answers: dict[str, Any]) -> None:
    facts = {
        "weights_sha256": CHECKPOINTS[name]().weights_hash(),
        **{f"{key}_shape": array.shape for key, array in arrays.items()},
        **{f"{label}_answer": tokens for label, tokens in answers.items()},
    }
    write(name, {key: cases.sample(array) for key, array in arrays.items()}, facts)


def save_variants(folder: Path) -> None:
    images = cases.write_images(folder)
    samples, facts = {}, {}
    for name, make in VARIANTS.items():
        oracle = Oracle(write_checkpoint(name, folder / name))
        facts[name] = {
            "weights_sha256": make().weights_hash(),
            "parameters": oracle.model.num_parameters(),
        }
        # From short to long, since dynamic RoPE remembers the longest text that it has seen.
        for label in cases.variant_prompts(oracle.has_vision):
            prompt = cases.PROMPTS[label]
            inputs = oracle.encode(prompt.text, [images[image] for image in prompt.images])
            samples[f"{name}_{label}"] = cases.thin_sample(oracle.logits(inputs))
            facts[name][label] = answer(oracle, inputs, f"{name}, {label}")
    write("variants", samples, facts)


def write(name: str, samples: dict[str, Any], facts: dict[str, Any]) -> None:
    np.savez(cases.EXPECTED / f"{name}.npz", **samples)
    facts = {"versions": {library: version(library) for library in LIBRARIES}, **facts}
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(fact)}" for key, fact in facts.items())
    (cases.EXPECTED / f"{name}.json").write_text(f"{{\n{lines}\n}}\n")


def main() -> None:
    cases.EXPECTED.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        save_variants(Path(folder))
        results = {name: compute(name, Path(folder)) for name in CHECKPOINTS}
    for name, original in cases.SAME_WEIGHTS_AS.items():
        np.testing.assert_equal(results.pop(name), results[original])
    for name, (arrays, answers) in results.items():
        save(name, arrays, answers)


if __name__ == "__main__":
    main()
