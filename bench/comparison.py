"""The table and the plot that `peers.py` makes of its results."""

import math

import document
from contenders import Result
from document import milliseconds
from pir import MICROSOFT_QUERY_IN_Y, RECORD_BYTES

# By the exponent of the number of records, and then by name.
Results = dict[int, dict[str, Result]]

REFERENCE = 20
FHE, SEALPIR, IPIR_SP = "fhe.rs SealPIR", "Quoth SealPIR", "ipir-sp as shipped"
STATELESS, TOGETHER, FLOOR = "Quoth stateless", "the same, each of 8", "reading the data once"
COLOURS = {
    FHE: "#d55e00",
    SEALPIR: "#0072b2",
    IPIR_SP: "#b07800",
    STATELESS: "#007a5a",
    TOGETHER: "#3b93c5",
    FLOOR: "#666666",
}


def query_seconds(results: Results, floor: float) -> dict[str, dict[int, float]]:
    """By name, and then by exponent."""
    series = {
        name: {exponent: found[name].query for exponent, found in results.items() if name in found}
        for name in results[REFERENCE]
    }
    return series | {FLOOR: {exponent: (RECORD_BYTES << exponent) / floor for exponent in results}}


def table(results: Results, y: float, floor: float) -> str:
    series = {
        "Microsoft's SealPIR, estimated": {REFERENCE: MICROSOFT_QUERY_IN_Y * y},
        "real SEAL, the first dimension alone (Y)": {REFERENCE: y},
        **query_seconds(results, floor),
    }
    rows = []
    for name, times in series.items():
        row = [name, *(milliseconds(times[it]) if it in times else "" for it in results)]
        if name != TOGETHER and (found := results[REFERENCE].get(name)):
            sizes = ", ".join(f"{size / 1000:,.0f}" for size in (found.keys, found.up, found.down))
            row += [sizes, f"{found.load:.1f} s", f"{found.memory / 2**20:,.0f} MiB"]
        rows.append(row)
    header = ["ms a query", *(f"2^{exponent}" for exponent in results)]
    header += [f"At 2^{REFERENCE}: keys, up, down in kB", "Load", "Peak memory"]
    machine = f"{document.hardware()}. One thread reads {floor / 1e9:.1f} GB of memory a second."
    return f"{document.table(header, rows)}\n\n{machine}"


def plot(results: Results, floor: float) -> str:
    """An SVG with two logarithmic axes."""
    series = query_seconds(results, floor)
    logs = [math.log10(it) for times in series.values() for it in times.values()]
    decades = range(math.floor(min(logs)), math.ceil(max(logs)) + 1)
    left, right, top, bottom = 70, 560, 50, 370

    def x(exponent: int) -> int:
        return round(left + (right - left) * (exponent - min(results)) / span)

    def y(log: float) -> int:
        return round(bottom - (bottom - top) * (log - decades[0]) / (len(decades) - 1))

    def text(at_x: int, at_y: int, words: str, anchor: str, colour: str = "#222222") -> str:
        return f'<text x="{at_x}" y="{at_y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'

    span = max(results) - min(results)
    shapes = [
        '<rect x="-15" width="100%" height="100%" fill="white"/>',
        text(left, 26, "Server CPU for one query, on one thread", "start"),
        text((left + right) // 2, bottom + 42, f"records of {RECORD_BYTES} bytes", "middle"),
    ]
    for decade in decades:
        shapes.append(f'<path d="M{left} {y(decade)}H{right}" stroke="#dddddd"/>')
        shapes.append(text(left - 8, y(decade) + 4, f"{1000 * 10.0**decade:g} ms", "end"))
    for exponent in results:
        power = f'2<tspan dy="-5" font-size="10">{exponent}</tspan>'
        shapes.append(text(x(exponent), bottom + 22, power, "middle"))
    for place, (name, times) in enumerate(series.items()):
        points = [(x(exponent), y(math.log10(it))) for exponent, it in times.items()]
        line, colour = " ".join(f"{a},{b}" for a, b in points), COLOURS[name]
        dashes = ' stroke-dasharray="5 4"' if name in (TOGETHER, FLOOR) else ""
        stroke, key_y = f'fill="none" stroke="{colour}" stroke-width="2"{dashes}', top + 24 * place
        shapes.append(f'<polyline points="{line}" {stroke}/>')
        shapes += [f'<circle cx="{a}" cy="{b}" r="3" fill="{colour}"/>' for a, b in points]
        shapes.append(f'<path d="M{right + 20} {key_y}h23" {stroke}/>')
        shapes.append(text(right + 50, key_y + 4, name, "start", colour))
    frame = 'viewBox="-15 0 785 425" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *shapes, "</svg>\n"])
