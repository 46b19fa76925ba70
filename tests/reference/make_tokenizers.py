"""Records what transformers makes of tests/tokenizer_cases.py's folders. Needs transformers.

Run from tests/: python -m reference.make_tokenizers
"""

import json
import tempfile
from pathlib import Path
from typing import Any

from tokenizer_cases import FOLDERS, RECORD, TEXTS, write_folder
from transformers import AutoTokenizer


def record(name: str) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        tokenizer = AutoTokenizer.from_pretrained(write_folder(name, Path(folder)))
    encoded = [tokenizer.encode(text) for text in TEXTS]
    return [{"ids": i, "text": tokenizer.decode(i, skip_special_tokens=True)} for i in encoded]


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(record(name))}" for name in FOLDERS]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
