"""Rewrites expected/granite4_vision.* from live transformers. Needs bench/requirements.txt.

cd tests && python -m reference.make_granite4_vision
"""

import copy
import tempfile
from pathlib import Path
from typing import Any

import torch

from reference import cases, granite4_vision
from reference.make_expected import answer, write
from reference.oracle import Oracle, transformers
from reference.weights import Floats


def count_full_size(processor: Any) -> dict[str, Any]:
    """Its parameters, and the rows of each size of image, by a tiny model's processor refitted."""
    config = transformers.Granite4VisionConfig(**copy.deepcopy(granite4_vision.FULL_SIZE))
    with torch.device("meta"):
        model = transformers.Granite4VisionForConditionalGeneration(config)
    tile = config.vision_config.image_size
    processor.patch_size = config.vision_config.patch_size
    processor.downsample_rate = config.downsample_rate
    processor.image_processor.image_grid_pinpoints = config.image_grid_pinpoints
    rows = [
        processor._get_number_of_features(height, width, tile, tile)
        for width, height in granite4_vision.SIZES
    ]
    return {"parameters": model.num_parameters(), "image_rows": rows}


def image_streams(oracle: Oracle, image: Path) -> Floats:
    """[rows, streams * width]"""
    body = oracle.model.model(**oracle.encode("<image>", [image]))
    streams: Floats = torch.cat([rows[0] for _, rows in body.deepstack_features], 1).numpy()
    return streams


def main() -> None:
    samples, facts = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        images = granite4_vision.write_images(Path(folder))
        for name, changes in granite4_vision.MODELS.items():
            oracle = Oracle(granite4_vision.write_model(name, Path(folder, name)))
            facts[name] = {
                "weights_sha256": granite4_vision.make_checkpoint(changes).weights_hash(),
                "parameters": oracle.model.num_parameters(),
            }
            if name == "plain":
                samples["streams"] = cases.thin_sample(image_streams(oracle, images["portrait"]))
            for label in granite4_vision.labels(name):
                prompt = granite4_vision.PROMPTS[label]
                text = prompt.text
                if prompt.chat:
                    text = oracle.render_chat(text, len(prompt.images))
                inputs = oracle.encode(text, [images[image] for image in prompt.images])
                if not prompt.chat:
                    samples[f"{name}_{label}"] = cases.thin_sample(oracle.logits(inputs))
                facts[name][label] = answer(oracle, inputs, f"{name}, {label}")
        facts["full_size"] = count_full_size(oracle.processor)
    write("granite4_vision", samples, facts)


if __name__ == "__main__":
    main()
