"""Document images for the page gate: the example page, a chart and a poor scan."""

import textwrap
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "page.png"

RAINFALL = {"Jan": 78, "Feb": 61, "Mar": 54, "Apr": 43, "May": 49, "Jun": 22, "Jul": 17, "Aug": 35}
REPORT = [
    "Pump 3 was stopped on 14 March at 06:40, after its bearing reached 91 degrees. The seal had"
    " worn through, and about 2.5 litres of oil were lost. No other unit was affected.",
    "The bearing (part 6309-2RS) and both seals were replaced. On restart, vibration fell from"
    " 7.8 to 1.9 mm/s, and the flow returned to 412 cubic metres an hour.",
    "Parts cost 1,284.50 and labour 960.00, making 2,244.50 in all. The next inspection is due"
    " after 4,000 running hours, or on 30 September if that comes first.",
]


def write(draw: ImageDraw.ImageDraw, x: int, y: int, text: str, size: int, anchor: str) -> None:
    draw.text((x, y), text, "black", ImageFont.load_default(size), anchor)


def draw_chart() -> Image.Image:
    image = Image.new("RGB", (1000, 700), "white")
    draw = ImageDraw.Draw(image)
    floor, pixels_per_mm = 620, 6
    write(draw, 500, 50, "Monthly rainfall (mm)", 34, "mm")
    for level in range(0, 81, 20):
        y = floor - level * pixels_per_mm
        draw.line((90, y, 960, y), "lightgray")
        write(draw, 78, y, str(level), 20, "rm")
    for index, (month, rain) in enumerate(RAINFALL.items()):
        x, top = 155 + 106 * index, floor - rain * pixels_per_mm
        draw.rectangle((x - 36, top, x + 36, floor), "steelblue" if rain > 30 else "darkorange")
        write(draw, x, top - 16, str(rain), 20, "mm")
        write(draw, x, floor + 26, month, 22, "mm")
    return image


def draw_scan() -> Image.Image:
    """Grey, skewed, blurred and speckled."""
    image = Image.new("L", (1100, 1400), 232)
    draw = ImageDraw.Draw(image)
    write(draw, 110, 130, "Maintenance report 2291", 44, "la")
    lines = [line for paragraph in REPORT for line in [*textwrap.wrap(paragraph, 66), ""]]
    for index, line in enumerate(lines):
        write(draw, 110, 250 + 42 * index, line, 27, "la")
    image = image.rotate(1.3, Image.Resampling.BICUBIC, fillcolor=205)
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(0.8)))
    speckle = np.random.default_rng(0).normal(0, 9, pixels.shape)
    return Image.fromarray(np.clip(pixels + speckle, 0, 255).astype(np.uint8))


def draw_thumbnail() -> Image.Image:
    """Fits one tile."""
    return draw_chart().resize((380, 266))


def write_pages(folder: Path, thumbnail_only: bool) -> list[Path]:
    drawn = {"chart": draw_chart, "scan": draw_scan}
    paths = [EXAMPLE]
    if thumbnail_only:
        drawn, paths = {"thumbnail": draw_thumbnail}, []
    for name, draw in drawn.items():
        paths.append(folder / f"{name}.png")
        draw().save(paths[-1])
    return paths
