"""PEFT folders of seeded adapters for the tiny checkpoints.

write_adapter("patterns", folder, lambda a: a.config.update(use_dora=True))
"""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from reference.checkpoints import CHECKPOINTS, TOKENIZER, VARIANTS
from reference.weights import Config, Floats, Tensor, write_tensors

INVOCATION = "<|end_of_text|>Who pays?"
TEXT = f"row 1 of the page: 7919.1 €{INVOCATION} The total is 12.{INVOCATION} the invoice total"
ATTENTION = ["q_proj", "k_proj", "v_proj", "o_proj"]
DENSE = [*ATTENTION, "gate_proj", "up_proj", "down_proj"]
HYBRID = [*ATTENTION, "in_proj", "out_proj", "shared_mlp.input_linear", "shared_mlp.output_linear"]
ACTIVATED = {"alora_invocation_tokens": TOKENIZER.encode(INVOCATION).ids}


@dataclass(frozen=True)
class Case:
    base: str
    targets: list[str]
    fields: Config = field(default_factory=dict)
    prefixes: tuple[str, str] = ("model.", "model.")  # of the text layers: saved, and in memory
    images: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return "<image>" * len(self.images) + TEXT


# A pattern matches whole parts of a name, so "proj" matches none.
PATTERNS = {
    "rank_pattern": {"^model.layers.0.mlp.up_proj": 3, r"1\.self_attn\.[kv]_proj": 9, "proj": 2},
    "alpha_pattern": {"layers.1.mlp.down_proj": -4, "down_proj": 30.5},
}
LLAVA = "language_model.model.", "model.language_model."
CASES = {
    "patterns": Case("granite", DENSE, PATTERNS),
    "activated": Case("granite", DENSE, ACTIVATED),
    "stabilised": Case("llama", ["v_proj", "up_proj"], {"r": 70, "use_rslora": True}),
    "gate_alone": Case("gemma2", ["k_proj", "o_proj", "gate_proj"]),
    "fused": Case("phi3", ["qkv_proj", "gate_up_proj", "down_proj"]),
    "transposed": Case(
        "gpt2", ["c_attn", "c_fc", "c_proj"], {"fan_in_fan_out": True}, ("", "transformer.")
    ),
    "mamba": Case("mamba", HYBRID),
    "mamba_activated": Case("mamba", HYBRID, ACTIVATED),
    "mamba_experts": Case("mamba_experts", HYBRID),
    "vision": Case("vision", DENSE, {}, LLAVA, ("small",)),
    "idefics3": Case("idefics3", DENSE, {}, ("model.text_model.",) * 2, ("small",)),
}


@dataclass
class Adapter:
    config: Config
    tensors: dict[str, Floats]
    dtype: str = "float32"


def _rank(config: Config, module: str) -> int:
    patterns = config.get("rank_pattern", {}).items()
    ranks = [rank for key, rank in patterns if re.fullmatch(rf"(.*\.)?{key}", module)]
    return int([*ranks, config["r"]][0])


def make_adapter(name: str) -> Adapter:
    """It changes each layer's result by about half."""
    case = CASES[name]
    config: Config = {"peft_type": "LORA", "task_type": "CAUSAL_LM", "r": 5, "lora_alpha": 12}
    config |= case.fields | {"target_modules": []}
    saved, in_memory = case.prefixes
    tensors = []
    for key, weight in (CHECKPOINTS | VARIANTS)[case.base]().tensors.items():
        if not key.startswith(saved) or not any(key.endswith(f".{t}.weight") for t in case.targets):
            continue
        module = in_memory + key.removeprefix(saved).removesuffix(".weight")
        config["target_modules"].append(module)
        outputs, inputs = weight.T.shape if config.get("fan_in_fan_out") else weight.shape
        rank, prefix = _rank(config, module), f"base_model.model.{module}"
        scale = config["lora_alpha"] / (math.sqrt(rank) if config.get("use_rslora") else rank)
        size = round(float(weight.std(dtype=float)), 5) / 2 / scale
        tensors.append(Tensor(f"{prefix}.lora_A.weight", (rank, inputs), rank**-0.5))
        tensors.append(Tensor(f"{prefix}.lora_B.weight", (outputs, rank), size))
    return Adapter(config, {tensor.name: tensor.values() for tensor in tensors})


def write_adapter(name: str, folder: Path, edit: Callable[[Adapter], object] | None = None) -> Path:
    adapter = make_adapter(name)
    if edit:
        edit(adapter)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "adapter_config.json").write_text(json.dumps(adapter.config, indent=2))
    write_tensors(folder, adapter.tensors.items(), len(adapter.tensors), adapter.dtype, 1)
    (folder / "model.safetensors").rename(folder / "adapter_model.safetensors")
    return folder
