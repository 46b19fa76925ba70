"""Records transformers' parameter counts of published configs. Needs torch and transformers.

Run from tests/: python -m reference.make_parameters FOLDER...
"""

import json
import sys
from pathlib import Path

import torch
import transformers

RECORD = Path(__file__).with_name("parameters.json")


def count(folder: Path) -> int | None:
    """None for a class that transformers lacks."""
    (name,) = json.loads((folder / "config.json").read_text())["architectures"]
    kind = getattr(transformers, name, None)
    if kind is None:
        return None
    with torch.device("meta"):
        model = kind(kind.config_class.from_pretrained(folder))
    return sum(parameter.numel() for parameter in model.parameters())


if __name__ == "__main__":
    folders = [Path(name) for name in sys.argv[1:] if Path(name, "config.json").exists()]
    RECORD.write_text(json.dumps({f.name: count(f) for f in folders}, indent=0) + "\n")
