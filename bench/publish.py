"""The publisher's time and memory, as datasets grow and as a set is published again.

Exits 1 if a target is missed.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import report
from report import Figure
from stack import QUOTH, Stack, running

SIZES = (1_000_000, 10_000_000)
VALUE_BYTES, RECORD_HEADER_BYTES = 128, 19
MEMBERS = 1 << 20


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    peak_mebibytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} s of CPU"


def publish(stack: Stack, file: Path, lines: Iterable[str], *options: str, threads: int = 0) -> Run:
    """No number of threads means one for each core."""
    with file.open("w") as output:
        output.writelines(lines)
    command = [str(QUOTH), "--config", str(stack.config), "publish", str(file), *options]
    settings = {**os.environ, "RAYON_NUM_THREADS": str(threads)}
    started = time.monotonic()
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=settings
    ) as publisher:
        said = publisher.stderr.read() if publisher.stderr else b""
        _, status, usage = os.wait4(publisher.pid, 0)
    if status != 0:
        raise RuntimeError(f"quoth publish failed: {said.decode()}")
    return Run(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def keyword_records(stack: Stack, file: Path) -> bool:
    runs, met = [], []
    for size in SIZES:
        lines = (f"user{n},{n:0{VALUE_BYTES}}\n" for n in range(size))
        # Only the larger has shards to write side by side, which would blur the comparison.
        runs.append(run := publish(stack, file, lines, f"--name=n{size}", "--no-header", threads=1))
        plan = json.loads(stack.quoth("plan", str(file), "--no-header", "--json"))
        per_record = plan["shards"] * plan["rows"] * plan["row_bytes"] / size
        full = 100 * (VALUE_BYTES + RECORD_HEADER_BYTES) / per_record
        figures = [
            Figure("time", str(run)),
            Figure("peak memory", f"{run.peak_mebibytes:.0f} MiB", run.peak_mebibytes, 2048, "MiB"),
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


def set_again(stack: Stack, file: Path) -> bool:
    def publish_from(first: int) -> Run:
        lines = (f"user{n}\n" for n in range(first, first + MEMBERS))
        return publish(stack, file, lines, "--name=set", "--mode=set", "--batch=3000")

    first, again = publish_from(0), publish_from(MEMBERS // 100)
    share = again.seconds / first.seconds
    figures = [
        Figure("first build", str(first)),
        Figure("with 1% changed", str(again)),
        Figure("peak memory", f"{again.peak_mebibytes:.0f} MiB"),
        Figure("share of the time", f"{share:.3f}", share, 0.2),
    ]
    return report.show("a set of 2^20 items", figures)


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        # Its servers are stopped, so that they do not load what is published.
        with running(Path(name) / "dev") as stack:
            file = Path(name) / "records.txt"
        met = [keyword_records(stack, file), set_again(stack, file)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
