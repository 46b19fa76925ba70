"""Rewrites expected/adapters.* from live peft. Needs bench/requirements.txt.

cd tests && python -m reference.make_adapters
"""

import importlib
import tempfile
from pathlib import Path
from typing import Any

from reference import cases
from reference.adapters import CASES, make_adapter, write_adapter
from reference.checkpoints import write_checkpoint
from reference.make_expected import answer, write
from reference.oracle import Oracle

peft: Any = importlib.import_module("peft")


def main() -> None:
    samples, facts = {}, dict[str, Any](peft=peft.__version__)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        images = cases.write_images(folder)
        for name, case in CASES.items():
            oracle = Oracle(write_checkpoint(case.base, folder / name))
            adapter = write_adapter(name, folder / name / "adapter")
            oracle.model = peft.PeftModel.from_pretrained(oracle.model, adapter)
            if set(peft.get_peft_model_state_dict(oracle.model)) != set(make_adapter(name).tensors):
                raise ValueError(f"{name}: peft names the tensors otherwise")
            inputs = oracle.encode(case.text, [images[image] for image in case.images])
            samples[name] = cases.thin_sample(oracle.logits(inputs))
            facts[name] = answer(oracle, inputs, name)
    write("adapters", samples, facts)


if __name__ == "__main__":
    main()
