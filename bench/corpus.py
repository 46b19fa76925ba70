"""Mixed prose, code and numbers for the quality gates, drawn from what is already installed."""

import bisect
import heapq
import inspect
import random
import shlex
import textwrap
from pathlib import Path
from pydoc_data.topics import topics

# Lengths that come to about 1,000 tokens.
PROSE_CHARACTERS = 4600
CODE_CHARACTERS = 4200
TABLE_ROWS = 36

GOODS = ["Copper wire", "Steel bracket", "Printer paper", "Safety gloves", "Hinge", "Floor tile"]
REGIONS = ["North", "South", "East", "West"]


def _prose(text: str) -> str:
    paragraphs = (" ".join(paragraph.split()) for paragraph in text.split("\n\n"))
    return "\n\n".join(paragraphs)[:PROSE_CHARACTERS]


def _invoice(rng: random.Random) -> str:
    lines = ["| Date | Item | Quantity | Unit price | Amount |", "|---|---|---|---|---|"]
    for _ in range(TABLE_ROWS):
        date = f"2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
        quantity, price = rng.randint(1, 40), rng.randint(50, 20000) / 100
        amount = quantity * price
        lines.append(f"| {date} | {rng.choice(GOODS)} | {quantity} | {price:.2f} | {amount:,.2f} |")
    return "\n".join(lines)


def _sales(rng: random.Random) -> str:
    lines = ["year,region,units,revenue,cost,profit,margin"]
    for row in range(TABLE_ROWS):
        year, region = divmod(row, len(REGIONS))
        units = rng.randint(1000, 9000)
        revenue, cost = units * rng.randint(40, 60), units * rng.randint(25, 39)
        profit = revenue - cost
        figures = f"{units},{revenue},{cost},{profit},{profit / revenue:.1%}"
        lines.append(f"{2015 + year},{REGIONS[region]},{figures}")
    return "\n".join(lines)


def passages() -> list[str]:
    """Ten passages of about 1,000 tokens; the first three are prose, code and numbers.

    They are the same on every run of one Python version.
    """
    rng = random.Random(0)
    licence = (Path(__file__).resolve().parent.parent / "LICENSE").read_text(encoding="utf-8")
    prose = [_prose(text) for text in (topics["objects"], topics["execmodel"], licence)]
    code = [
        inspect.getsource(module)[-CODE_CHARACTERS:] for module in (shlex, heapq, textwrap, bisect)
    ]
    tables = [_invoice(rng), _sales(rng)]
    return [prose[0], code[0], tables[0], *prose[1:], _prose(topics["try"]), *code[1:], tables[1]]
