"""Times one answer from the installed Python package and from its command, by turns."""

import argparse
import json
import statistics
import subprocess
import sys
import time

import felsic
from felsic._library import PROGRAM

QUESTION = "Write a long essay on the geology of granite."
ALLOWED = 0.03
# Prints what the command's --json does.
SCRIPT = """
import json, sys, time, felsic
model = felsic.Model(sys.argv[1])
began = time.perf_counter()
stream = model.stream(sys.argv[2], max_tokens=int(sys.argv[3]), ignore_eos=True)
text = "".join(stream)
print(json.dumps({"text": text, "answer_s": time.perf_counter() - began}))
"""


def run(*words: str) -> tuple[str, float, float]:
    """The text, and the seconds of the answer and of the whole process."""
    began = time.perf_counter()
    result = json.loads(subprocess.run(words, capture_output=True, check=True).stdout)
    whole = time.perf_counter() - began
    if timings := result.get("timings"):
        return result["text"], timings["first_token_s"] + timings["decode_s"], whole
    return result["text"], result["answer_s"], whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="ibm-granite/granite-4.0-350m")
    parser.add_argument("--tokens", default="256")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    folder = felsic.pull(args.model, update=False)
    asked = PROGRAM, "run", folder, QUESTION, "--ignore-eos", "--json", "--max-tokens"
    lines = {
        "command": (*asked, args.tokens),
        "python": (sys.executable, "-c", SCRIPT, folder, QUESTION, args.tokens),
    }
    run(*asked, "1")  # packs the weights, and brings them into memory
    rounds = [
        {name: run(*lines[name]) for name in sorted(lines, reverse=turn % 2 == 1)}
        for turn in range(args.rounds)
    ]
    if len({text for each in rounds for text, _, _ in each.values()}) != 1:
        sys.exit("the answers differ")
    for name in lines:
        _, answers, wholes = zip(*(each[name] for each in rounds), strict=True)
        print(
            f"{name:8} answer {statistics.median(answers):.3f} s"
            f" ({min(answers):.3f} to {max(answers):.3f}),"
            f" whole process {statistics.median(wholes):.3f} s"
        )
    extra = statistics.median(each["python"][1] / each["command"][1] for each in rounds) - 1
    print(f"Python's answer takes {extra:+.1%}, at the median of {args.rounds} pairs")
    sys.exit(extra > ALLOWED)


if __name__ == "__main__":
    main()
