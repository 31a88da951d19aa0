"""The publisher's time and memory for records of the reference size.

Exits 1 if a target is missed.
"""

import json
import math
import sys
import tempfile
from pathlib import Path

import report
from publisher import publish, write
from report import Figure
from stack import Stack, stopped

SIZES = (1_000_000, 10_000_000)
VALUE_BYTES, RECORD_HEADER_BYTES = 128, 19


def keyword_records(stack: Stack, file: Path) -> bool:
    runs, met = [], []
    for size in SIZES:
        write(file, (f"user{n},{n:0{VALUE_BYTES}}\n" for n in range(size)))
        # Only the larger has shards to write side by side, which would blur the comparison.
        runs.append(run := publish(stack, str(file), f"--name=n{size}", "--no-header", threads=1))
        plan = json.loads(stack.quoth("plan", str(file), "--no-header", "--json"))
        per_record = plan["shards"] * plan["rows"] * plan["row_bytes"] / size
        full = 100 * (VALUE_BYTES + RECORD_HEADER_BYTES) / per_record
        figures = [
            Figure("time", str(run)),
            run.memory(),
            Figure("rows", f"{full:.1f}% full", 100 - full, 20, "% empty"),
            Figure("values alone", f"{100 * VALUE_BYTES / per_record:.1f}% of the rows"),
            Figure("shards", str(plan["shards"])),
        ]
        met.append(
            report.show(f"{size:,} keyword records of {VALUE_BYTES} bytes, one thread", figures)
        )
    small, large = SIZES
    allowed = round(large * math.log(large) / (small * math.log(small)), 2)
    growth = runs[1].cpu_seconds / runs[0].cpu_seconds
    figure = Figure("CPU time", f"{growth:.2f} times", growth, allowed, "times")
    return all([*met, report.show("growth, against n log n", [figure])])


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        stack = stopped(Path(name) / "dev")
        return 0 if keyword_records(stack, Path(name) / "records.txt") else 1


if __name__ == "__main__":
    sys.exit(main())
