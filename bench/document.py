"""The parts of docs/design/performance.md that benchmarks write."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

PAGE = Path(__file__).resolve().parent.parent / "docs/design/performance.md"


def rewrite(part: str, text: str) -> None:
    """Prints the text, and puts it between the part's two comments."""
    print(f"\n{text}")
    start, end = f"<!-- {part}: written by make bench -->\n", f"\n<!-- end of {part} -->"
    before, _, rest = PAGE.read_text().partition(start)
    if end not in rest:
        raise RuntimeError(f"{PAGE} has no place for {part}")
    PAGE.write_text(before + start + text + rest[rest.index(end) :])


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Short rows end in empty cells."""
    padded = ([*row, *[""] * (len(header) - len(row))] for row in (header, *rows))
    first, *others = (f"| {' | '.join(row)} |" for row in padded)
    return "\n".join([first, "|---" * len(header) + "|", *others])


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if seconds < 0.1 else 0}f}"


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name, load = model[1] if model else "An unnamed CPU", os.getloadavg()[2]
    return f"{name}, {os.cpu_count()} cores, with a load average of {load:.0f}"
