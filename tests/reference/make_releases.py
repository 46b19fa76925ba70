"""Records transformers' parameter count of each release. Needs bench/requirements.txt.

cd tests && python -m reference.make_releases
"""

import copy
import json

import torch

from reference.oracle import transformers
from reference.releases import PARAMETERS, RELEASES
from reference.weights import Config


def count(config: Config) -> int:
    sees = "vision_config" in config
    loader = transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
    with torch.device("meta"):
        model = loader.from_config(transformers.AutoConfig.for_model(**copy.deepcopy(config)))
    return int(model.num_parameters())


if __name__ == "__main__":
    counts = {name: count(config) for name, config in RELEASES.items()}
    PARAMETERS.write_text(json.dumps(counts, indent=2) + "\n")
