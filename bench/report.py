"""Turns compare.py's records into Markdown tables and a chart."""

import html
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

OURS = "felsic"

Record = dict[str, Any]


def reading_share(record: Record) -> float:
    """Of the time to the first token, what the products would take at the machine's ceilings."""
    ceilings = record["ceilings"]
    least = record["matmul_operations"] / ceilings["int8"]
    least += record["attention_operations"] / ceilings["int16"]
    return float(least / record["first_token_s"])


def bandwidth_share(record: Record) -> float:
    return float(record["decode_bytes_per_second"] / record["ceilings"]["bytes"])


@dataclass(frozen=True)
class Measure:
    title: str
    workload: str
    key: str
    share: Callable[[Record], float] | None


MEASURES = [
    Measure("page: first token, s", "page", "first_token_s", reading_share),
    Measure("page: decode, tok/s", "page", "decode_tps", bandwidth_share),
    Measure("micro: prefill, tok/s", "prompt", "prefill_tps", reading_share),
    Measure("micro: decode, tok/s", "prompt", "decode_tps", bandwidth_share),
    Measure("micro: 16 streams, tok/s", "streams", "decode_tps", None),
]
SECOND_QUESTION = Measure("page: second question, s", "page", "second_question_s", None)
MEMORY = [
    Measure(f"{shape}: peak memory, GB", workload, "peak_rss_bytes", None)
    for shape, workload in (("page", "page"), ("micro", "prompt"))
]
FAMILIES = [
    Measure(f"{name}: {title}, tok/s", name, f"{title}_tps", share)
    for name in ("h-micro", "h-tiny", "vision-4")
    for title, share in (("prefill", None), ("decode", bandwidth_share))
]


def label(record: Record) -> str:
    return f"{record['engine']} {record['format']}"


def runs(records: list[Record], measure: Measure) -> dict[str, list[Record]]:
    by_label: dict[str, list[Record]] = {}
    for record in records:
        if record["workload"] == measure.workload:
            by_label.setdefault(label(record), []).append(record)
    return by_label


def median(rounds: list[Record], measure: Measure) -> float:
    value: float = statistics.median(record[measure.key] for record in rounds)
    return value / 1e9 if measure in MEMORY else value


def speed(rounds: list[Record], measure: Measure) -> float:
    value = median(rounds, measure)
    return 1 / value if measure.key.endswith("_s") else value


def rounded(value: float) -> str:
    """To three figures, with no exponent."""
    return f"{float(f'{value:.3g}'):,g}"


def cell(rounds: list[Record] | None, measure: Measure) -> str:
    if not rounds or measure.key not in rounds[0]:
        return ""
    values, middle = [record[measure.key] for record in rounds], median(rounds, measure)
    if len(values) == 1 or measure in MEMORY:
        return rounded(middle)
    return f"{rounded(middle)} ±{(max(values) - min(values)) / 2 / middle:.0%}"


def table(head: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [head, *rows]]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def lead(ours: list[Record], peers: list[list[Record]], measure: Measure) -> str:
    if not peers:
        return ""
    best = max(peers, key=lambda rounds: speed(rounds, measure))
    return f"{speed(ours, measure) / speed(best, measure):.2f}x {label(best[0])}"


def leads(records: list[Record], measure: Measure) -> list[list[str]]:
    everyone = runs(records, measure).values()
    peers = [rounds for rounds in everyone if rounds[0]["engine"] != OURS]
    rows = []
    for ours in (rounds for rounds in everyone if rounds[0]["engine"] == OURS):
        alike = [rounds for rounds in peers if rounds[0]["bits"] == ours[0]["bits"]]
        share = f"{statistics.median(map(measure.share, ours)):.0%}" if measure.share else ""
        ratios = [lead(ours, group, measure) for group in (alike, peers)]
        rows.append([measure.title.split(",")[0], ours[0]["format"], *ratios, share])
    return rows


def figure_table(records: list[Record], measures: list[Measure]) -> str:
    columns = {measure: taken for measure in measures if (taken := runs(records, measure))}
    rows = [
        [name, *(cell(taken.get(name), measure) for measure, taken in columns.items())]
        for name in dict.fromkeys(map(label, records))
    ]
    rows = [row for row in rows if any(row[1:])]
    return table(["", *(measure.title for measure in columns)], rows) if rows else ""


def notes(records: list[Record]) -> str:
    shallow = {f"{r['workload']} {r['depth']}": None for r in records if r["depth"]}
    lines = [f"Decoder layers, of 40: {', '.join(shallow)}."] if shallow else []
    if ceilings := [record["ceilings"] for record in records if "ceilings" in record]:
        rates = {key: statistics.median(c[key] for c in ceilings) / 1e9 for key in ceilings[0]}
        memory = rates.pop("bytes")
        products = ", ".join(f"{rate:.0f} GOP/s in {kind}" for kind, rate in rates.items())
        lines.append(f"Ceilings: {memory:.1f} GB/s; {products}.")
    return "\n".join(lines)


def tables(records: list[Record]) -> str:
    parts = [
        figure_table(records, [*MEASURES, SECOND_QUESTION, *MEMORY]),
        figure_table(records, FAMILIES),
        table(
            ["", OURS, "over the fastest of its size", "over the fastest", "of the ceiling"],
            [row for measure in MEASURES + FAMILIES for row in leads(records, measure)],
        ),
        notes(records),
    ]
    return "\n\n".join(filter(None, parts))


def chart(records: list[Record]) -> str:
    line, left, longest = 18, 190, 400
    y, parts = 0, []

    def text(x: float, words: str, style: str = "") -> None:
        parts.append(f'<text x="{x:.0f}" y="{y}" {style}>{html.escape(words)}</text>')

    for measure in MEASURES:
        ranked = sorted(runs(records, measure).values(), key=lambda r: -speed(r, measure))
        if not ranked:
            continue
        y += 2 * line
        text(10, measure.title, 'font-weight="bold"')
        scale = longest / max(median(rounds, measure) for rounds in ranked)
        for rounds in ranked:
            y += line
            width = median(rounds, measure) * scale
            colour = "#d9480f" if rounds[0]["engine"] == OURS else "#adb5bd"
            text(left - 8, label(rounds[0]), 'text-anchor="end"')
            parts.append(
                f'<rect x="{left}" y="{y - 11}" width="{width:.0f}" height="13" fill="{colour}"/>'
            )
            text(left + width + 6, rounded(median(rounds, measure)))
    size = f'width="{left + longest + 60}" height="{y + line}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif"'
    opening += f' font-size="12">\n<rect {size} fill="white"/>'
    return "\n".join([opening, *parts, "</svg>\n"])
