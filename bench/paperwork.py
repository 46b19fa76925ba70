"""Seeded invoices, tables and bar charts with known values, and how answers are marked."""

import csv
import io
import random
import re
from collections import Counter
from dataclasses import dataclass

from pages import write
from PIL import Image, ImageDraw

WIDTH, HEIGHT = 2048, 1024  # eight of Granite Docling's tiles
LETTER = 1224, 1584
MARGIN = 150
GOODS = ["Bolts", "Cable", "Filters", "Gaskets", "Hinges", "Lamps", "Paint", "Rivets", "Valves"]
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
GREETING = [
    "Thank you for your order. The goods below left our warehouse this morning, and should",
    "reach you by the end of the week. Please check them on arrival, and tell us at once if",
    "anything is missing or damaged. All prices include tax.",
]
PLACES = ["Accra", "Bergen", "Cork", "Dakar", "Kyoto", "Lima", "Oslo", "Perth", "Quito", "Turin"]


@dataclass(frozen=True)
class Sheet:
    kind: str
    task: str
    image: Image.Image
    truth: dict[str, list[str]]  # the values that go with each label


def _blank(width: int = WIDTH, height: int = HEIGHT) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGB", (width, height), "white")
    return image, ImageDraw.Draw(image)


def _draw_rows(
    draw: ImageDraw.ImageDraw, rows: list[list[str]], box: tuple[int, int, int, int], size: int
) -> None:
    across, down = (box[2] - box[0]) // len(rows[0]), (box[3] - box[1]) // len(rows)
    for y, row in enumerate(rows):
        for x, cell in enumerate(row):
            left, top = box[0] + x * across, box[1] + y * down
            fill = "white" if y else "gainsboro"
            draw.rectangle((left, top, left + across, top + down), fill, "black", 2)
            write(draw, left + size // 2, top + down // 2, cell, size, "lm")


def invoice(chance: random.Random) -> Sheet:
    image, draw = _blank(*LETTER)
    number, days = str(chance.randrange(10000, 99999)), str(chance.choice([14, 30, 45, 60]))
    truth, total = {}, 0
    for name in chance.sample(GOODS, 5):
        count, cents = chance.randrange(2, 40), chance.randrange(100, 9999)
        truth[name] = [str(count), f"{cents / 100:.2f}", f"{count * cents / 100:.2f}"]
        total += count * cents
    rows = [["Item", "Quantity", "Price", "Amount"], *([name, *row] for name, row in truth.items())]
    rows.append(["Total", "", "", f"{total / 100:.2f}"])
    write(draw, 100, 130, f"Invoice {number}", 44, "lm")
    for index, line in enumerate(GREETING):
        write(draw, 100, 220 + 34 * index, line, 24, "lm")
    _draw_rows(draw, rows, (100, 420, LETTER[0] - 100, 780), 24)
    write(draw, 100, 860, "Terms", 30, "lm")
    write(draw, 100, 915, f"Payment is due within {days} days of delivery.", 24, "lm")
    truth |= {"Invoice": [number], "within": [days], "Total": rows[-1][-1:]}
    return Sheet("invoice", "markdown", image, truth)


def table(chance: random.Random) -> Sheet:
    image, draw = _blank()
    truth = {
        place: [f"{chance.uniform(-90, 400):.1f}" for _ in range(4)]
        for place in chance.sample(PLACES, 6)
    }
    rows = [["Site", "2021", "2022", "2023", "2024"], *([name, *r] for name, r in truth.items())]
    _draw_rows(draw, rows, (10, 10, WIDTH - 10, HEIGHT - 10), chance.choice([48, 56, 64]))
    return Sheet("table", "table", image, truth)


def chart(chance: random.Random) -> Sheet:
    image, draw = _blank()
    write(draw, WIDTH // 2, 70, "Orders by month", 60, "mm")
    floor, pixels_per_order = 900, 7
    for level in range(0, 101, 20):
        y = floor - level * pixels_per_order
        draw.line((MARGIN, y, WIDTH - 60, y), "lightgray", 2)
        write(draw, MARGIN - 20, y, str(level), 42, "rm")
    first = chance.randrange(len(MONTHS) - 5)
    truth = {month: [str(chance.randrange(8, 96))] for month in MONTHS[first : first + 6]}
    for index, (month, [orders]) in enumerate(truth.items()):
        x, top = 320 + 300 * index, floor - int(orders) * pixels_per_order
        draw.rectangle((x - 100, top, x + 100, floor), "steelblue")
        write(draw, x, top - 32, orders, 52, "mm")
        write(draw, x, floor + 50, month, 52, "mm")
    return Sheet("chart", "chart", image, truth)


def make_sheets(count: int) -> list[Sheet]:
    return [(invoice, table, chart)[seed % 3](random.Random(seed)) for seed in range(count)]


def count_right(sheet: Sheet, text: str) -> int:
    """The values that follow their label, on the first line that has it."""
    lines = text.splitlines()
    if sheet.task != "markdown":
        lines = [" ".join(row) for row in csv.reader(io.StringIO(text))]
    right = 0
    for label, values in sheet.truth.items():
        line = next((line for line in lines if label in line), "")
        numbers = re.findall(r"-?\d+(?:\.\d+)?", line.partition(label)[2])
        right += (Counter(map(float, values)) & Counter(map(float, numbers))).total()
    return right
