"""Tiny Granite 4 Vision checkpoints, and the inputs of their parity tests."""

import copy
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from PIL import Image

from reference import cases
from reference.checkpoints import DECODER, IMAGE_TOKEN, PIXELS, Checkpoint, _checkpoint, _pinpoints
from reference.weights import (
    ACTIVATION_INPUT,
    SCORES,
    STREAM,
    Config,
    Tensor,
    _decoder,
    _layer_norm,
    _linear,
    _pooling_head,
    _tower,
)

FACTS = cases.EXPECTED / "granite4_vision.json"
SAMPLES = cases.EXPECTED / "granite4_vision.npz"

# Unpadding drops part of a window from the first two, whole windows from "strip", and from the
# last two every row and every column of the grid.
IMAGES = cases.IMAGES | {"strip": (400, 37), "thread": (900, 2), "needle": (2, 700)}
PROMPTS = cases.IMAGE_PROMPTS | {
    "slivers": cases.Prompt("<image> of <image><image> is", ("strip", "thread", "needle")),
    "text": cases.TEXT_PROMPTS["short"],
}

TEXT = DECODER | {
    "model_type": "granite",
    "hidden_size": 100,
    "intermediate_size": 139,
    "num_hidden_layers": 8,
    "num_attention_heads": 5,
    "num_key_value_heads": 1,
    "attention_multiplier": 1 / 20,
    "embedding_multiplier": 12.0,
    "residual_multiplier": 0.22,
    "logits_scaling": 10.0,
    "rms_norm_eps": 1e-5,
    "rope_theta": 10000000,
    "tie_word_embeddings": True,
}
SIGLIP = {
    "model_type": "siglip_vision_model",
    "hidden_size": 144,  # the Q-Former then has two heads of 72
    "intermediate_size": 110,
    "num_hidden_layers": 4,
    "num_attention_heads": 3,
    "image_size": 75,
    "patch_size": 6,
}
PUBLISHED_FORM = {
    "architectures": ["Granite4VisionForConditionalGeneration"],
    "model_type": "granite4_vision",
    "dtype": "bfloat16",
    "image_token_index": IMAGE_TOKEN,
    "vision_feature_select_strategy": "full",
    "tie_word_embeddings": True,
    "downsample_rate": "2/4",
    "deepstack_layer_map": [[-4, 3], [-3, 2], [2, 1], [-1, 0]],
    "spatial_target_layers": [4, 5, 6, 7],
    "text_config": TEXT,
    "vision_config": SIGLIP,
}
SHALLOW = TEXT | {"num_hidden_layers": 3}

# What each changes in PUBLISHED_FORM.
MODELS: dict[str, Config] = {
    "plain": {},
    # Pools of unequal size that overlap, a class token, and a tower whose last layers go unused.
    "thirds": {
        "downsample_rate": "3/8",
        "deepstack_layer_map": [[0, 1], [2, 2]],
        "spatial_target_layers": [],
        "vision_feature_select_strategy": "default",
        "tie_word_embeddings": False,
        "text_config": SHALLOW | {"model_type": "granite4_vision_text"},
        "vision_config": SIGLIP
        | {"model_type": "clip_vision_model", "hidden_size": 70, "num_attention_heads": 2}
        | {"image_size": 64, "patch_size": 4},
        "qformer_config": {
            "num_hidden_layers": 3,
            "intermediate_size": 333,
            "hidden_act": "relu",
            "layer_norm_eps": 0.1,
            "use_qformer_text_input": True,
            "num_attention_heads": 7,
        },
    },
    # More windows than are worked on at once. Streams share a depth, or lie outside the decoder.
    "crowded": {
        "downsample_rate": "1/2",
        "deepstack_layer_map": [[1, 0], [-1, 2], [3, 0], [2, 3], [2, -1]],
        "spatial_vision_layer": -3,
        "spatial_target_layers": [9, 2, 1],
        "text_config": SHALLOW,
        "qformer_config": {"num_hidden_layers": 1, "intermediate_size": 50},
    },
    # One window of more patches than a page of the KV cache holds, and the default target layers.
    "wide": {
        "downsample_rate": "6/12",
        "deepstack_layer_map": [[-2, 0]],
        "spatial_target_layers": None,
        "text_config": TEXT | {"num_hidden_layers": 16, "hidden_size": 40},
        "qformer_config": {
            "num_hidden_layers": 2,
            "cross_attention_frequency": 1,
            "intermediate_size": 64,
        },
    },
}


def labels(model: str) -> list[str]:
    return list(PROMPTS) if model == "plain" else ["several"]


def _result(name: str, width: int, inputs: int) -> Iterator[Tensor]:
    yield from _linear(f"{name}.dense", width, inputs, 1.0, True)
    yield from _layer_norm(f"{name}.LayerNorm", width)


def _qformer_layer(name: str, width: int, crosses: bool, config: Config) -> Iterator[Tensor]:
    inner = config.get("intermediate_size", 3072)
    for kind in ["attention", "crossattention"][: 1 + crosses]:
        for part, scale in ("query", SCORES), ("key", 1.0), ("value", 1.0):
            yield from _linear(f"{name}.{kind}.attention.{part}", width, width, scale, True)
        yield from _result(f"{name}.{kind}.output", width, width)
    for suffix in ["_query", ""][: 1 + config.get("use_qformer_text_input", False)]:
        yield from _linear(
            f"{name}.intermediate{suffix}.dense", inner, width, ACTIVATION_INPUT, True
        )
        yield from _result(f"{name}.output{suffix}", width, inner)


def _projector(name: str, config: Config) -> Iterator[Tensor]:
    width = config["vision_config"]["hidden_size"]
    qformer = config.get("qformer_config", {"num_hidden_layers": 1})
    queries, patches = (int(side) ** 2 for side in config["downsample_rate"].split("/"))
    yield from _layer_norm(f"{name}.norm", width)
    yield Tensor(f"{name}.query", (1, queries, width), 0.7)
    yield Tensor(f"{name}.image_positions", (1, patches, width), 0.7)
    yield from _layer_norm(f"{name}.qformer.layernorm", width)
    for index in range(qformer["num_hidden_layers"]):
        crosses = index % qformer.get("cross_attention_frequency", 2) == 0
        yield from _qformer_layer(f"{name}.qformer.encoder.layer.{index}", width, crosses, qformer)
    yield from _linear(
        f"{name}.out_linear", config["text_config"]["hidden_size"], width, STREAM, True
    )


def list_tensors(config: Config) -> Iterator[Tensor]:
    """Under their published names, at any size."""
    tower, vision = "model.vision_tower.vision_model", config["vision_config"]
    text = config["text_config"] | {"tie_word_embeddings": config["tie_word_embeddings"]}
    yield from _tower(tower, vision)
    if vision["model_type"] == "siglip_vision_model":
        yield from _pooling_head(f"{tower}.head", vision)
    for index in range(len(config["deepstack_layer_map"])):
        yield from _projector(f"model.layerwise_projectors.{index}", config)
    for index in range(4):
        yield from _projector(f"model.spatial_projectors.{index}", config)
    yield Tensor("model.image_newline", (text["hidden_size"],), STREAM)
    yield from _decoder("model.language_model", "lm_head", text)


def make_checkpoint(changes: Config) -> Checkpoint:
    config: dict[str, Any] = copy.deepcopy(PUBLISHED_FORM | changes)
    tower, strategy = config["vision_config"], config["vision_feature_select_strategy"]
    tile = tower["image_size"]
    config.setdefault("image_grid_pinpoints", _pinpoints(tile))
    checkpoint = _checkpoint(SHALLOW | {"dtype": config["dtype"]}, shards=2)
    checkpoint.tensors = {tensor.name: tensor.values() for tensor in list_tensors(config)}
    checkpoint.files |= {
        "config.json": config,
        "preprocessor_config.json": PIXELS
        | {
            "image_processor_type": "LlavaNextImageProcessor",
            "image_grid_pinpoints": config["image_grid_pinpoints"],
            "size": {"height": tile, "width": tile},
            "crop_size": {"height": tile, "width": tile},
            "resample": 3,
        },
        "processor_config.json": {
            "processor_class": "Granite4VisionProcessor",
            "downsample_rate": config["downsample_rate"],
            "patch_size": tower["patch_size"],
            "num_additional_image_tokens": int(strategy == "default"),
            "vision_feature_select_strategy": strategy,
        },
    }
    return checkpoint


def write_model(
    name: str, folder: Path, edit: Callable[[Checkpoint], object] | None = None
) -> Path:
    checkpoint = make_checkpoint(MODELS[name])
    if edit:
        edit(checkpoint)
    checkpoint.write(folder)
    return folder


def write_images(folder: Path) -> dict[str, Path]:
    """The usual ones, and the portrait stretched to the other sizes."""
    paths = cases.write_images(folder)
    for name in IMAGES.keys() - paths.keys():
        paths[name] = folder / f"{name}.png"
        with Image.open(paths["portrait"]) as image:
            image.resize(IMAGES[name], Image.Resampling.NEAREST).save(paths[name])
    return paths


# granite-vision-4.1-4b, reconstructed.
FULL_SIZE = PUBLISHED_FORM | {
    "image_token_index": 100352,
    "downsample_rate": "4/8",
    "deepstack_layer_map": [[-19, 9], [-13, 6], [-7, 3], [-1, 0]],
    "spatial_target_layers": [12, 15, 18, 21],
    "image_grid_pinpoints": [
        [384 * rows, 384 * columns] for rows in range(1, 11) for columns in range(1, 10 // rows + 1)
    ],
    "text_config": TEXT
    | {"vocab_size": 100353, "max_position_embeddings": 131072, "attention_multiplier": 1 / 64}
    | {"hidden_size": 2560, "intermediate_size": 8192, "num_hidden_layers": 40}
    | {"num_attention_heads": 40, "num_key_value_heads": 8},
    "vision_config": SIGLIP
    | {"hidden_size": 1152, "intermediate_size": 4304, "num_hidden_layers": 27}
    | {"num_attention_heads": 16, "image_size": 384, "patch_size": 16},
}
SIDES = [1, 31, 383, 384, 385, 640, 769, 1109, 1275, 1650, 2339, 4000, 9001]
SIZES = [(width, height) for width in SIDES for height in SIDES]


def read_facts() -> Any:
    return json.loads(FACTS.read_text())
