"""Draws page.png, an invoice from a made-up firm. Needs Pillow and the DejaVu fonts."""

from decimal import Decimal
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

LEFT, RIGHT = 100, 1124
INK, MUTED, RULE, BAND, PAPER = 0, 85, 170, 238, 255
ITEMS = [
    ("Steel shelving unit, 5 tiers", 4, Decimal("189.00")),
    ("Packing table, 180 cm", 2, Decimal("342.50")),
    ("Platform trolley, 300 kg", 3, Decimal("96.75")),
    ("Stacking crate, 60 litres", 24, Decimal("11.40")),
    ("Floor marking tape, yellow", 10, Decimal("8.95")),
    ("Delivery and assembly", 1, Decimal("160.00")),
]
TAX_PERCENT = 8

page = Image.new("L", (1224, 1584), PAPER)
pen = ImageDraw.Draw(page)


def write(x: int, y: int, text: str, size: int = 22, bold: bool = False, ink: int = INK) -> None:
    """Text starts at x on the left half of the page, and ends at x on the right half."""
    font = ImageFont.truetype("DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf", size)
    pen.text((x, y), text, fill=ink, font=font, anchor="lm" if x < page.width / 2 else "rm")


def write_row(y: int, cells: list[str], bold: bool = False) -> None:
    for x, cell in zip((LEFT + 16, 730, 920, RIGHT - 16), cells, strict=True):
        write(x, y, cell, bold=bold)


def draw_heading() -> None:
    write(LEFT, 130, "Quillbrook Supply Co.", 38, bold=True)
    write(LEFT, 180, "48 Foundry Lane, Eastmere", ink=MUTED)
    write(LEFT, 212, "accounts@quillbrook.example", ink=MUTED)
    write(RIGHT, 130, "INVOICE", 52, bold=True)
    pen.line((LEFT, 270, RIGHT, 270), fill=INK, width=3)
    write(LEFT, 330, "Bill to", bold=True)
    for row, line in enumerate(["Larkfield Bindery Ltd.", "7 Canal Wharf", "Westhollow"]):
        write(LEFT, 366 + 36 * row, line)
    details = {
        "Invoice number": "QS-20418",
        "Invoice date": "12 March 2025",
        "Due date": "11 April 2025",
        "Purchase order": "PO-7731",
    }
    for row, (label, value) in enumerate(details.items()):
        write(900, 330 + 36 * row, label, ink=MUTED)
        write(RIGHT, 330 + 36 * row, value)


def draw_table() -> None:
    pen.rectangle((LEFT, 530, RIGHT, 590), fill=BAND)
    write_row(560, ["Description", "Qty", "Unit price", "Amount"], bold=True)
    for row, (name, count, price) in enumerate(ITEMS):
        y = 622 + 64 * row
        write_row(y, [name, str(count), f"${price:,}", f"${count * price:,}"])
        pen.line((LEFT, y + 32, RIGHT, y + 32), fill=RULE)
    subtotal = sum((count * price for _, count, price in ITEMS), Decimal(0))
    tax = round(subtotal * TAX_PERCENT / 100, 2)
    write_row(1030, ["", "", "Subtotal", f"${subtotal:,}"])
    write_row(1078, ["", "", f"Sales tax ({TAX_PERCENT}%)", f"${tax:,}"])
    pen.rectangle((700, 1115, RIGHT, 1175), fill=BAND)
    write_row(1145, ["", "", "Total", f"${subtotal + tax:,}"], bold=True)


def draw_footer() -> None:
    write(LEFT, 1320, "Payment terms", bold=True)
    write(LEFT, 1356, "Payment is due within 30 days. Please quote the invoice number.")
    pen.line((LEFT, 1450, RIGHT, 1450), fill=RULE)
    write(LEFT, 1484, "Thank you for your order.", 18, ink=MUTED)
    write(RIGHT, 1484, "Page 1 of 1", 18, ink=MUTED)


draw_heading()
draw_table()
draw_footer()
# Sixteen greys keep the file small.
page.point(lambda grey: round(grey / 17) * 17).save(
    Path(__file__).with_name("page.png"), optimize=True
)
