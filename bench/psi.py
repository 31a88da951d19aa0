"""Verified intersections with a set of 2^20 items, through the real stack, against real SEAL.

Exits 1 if a target is missed.
"""

import json
import random
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import relay
import report
from stack import Stack, running
from yardstick import Yardstick

MEMBERS = 1 << 20


@dataclass
class Case:
    items: int
    batch: int
    turns: int
    queries_a_turn: int = 1
    labeled: bool = False
    apsi_in_y: float | None = None
    max_y: float | None = None
    max_megabytes: float | None = None


CASES = [
    Case(3000, 3000, turns=12, apsi_in_y=1.5, max_y=0.3, max_megabytes=7.6),
    Case(30_000, 3000, turns=3),
    Case(1, 1, turns=12, queries_a_turn=10, apsi_in_y=0.1, max_y=0.02),
    Case(3000, 3000, turns=5, labeled=True),
]


def label(number: int) -> str:
    return f"{number * 0x9E3779B97F4A7C15:032x}"


def publish(stack: Stack, scratch: Path, case: Case) -> tuple[float, float]:
    """Returns the seconds that the command took, and how many of them the enclave's load did."""
    file = scratch / "set.txt"
    lines = (f"user{n},{label(n)}\n" if case.labeled else f"user{n}\n" for n in range(MEMBERS))
    file.write_text("".join(lines))
    started, before = time.monotonic(), stack.metric("quoth_load_seconds_sum", "psi")
    options = ["--mode=set", f"--batch={case.batch}", "--overlap=0", "--wait"]
    options += ["--force", "--change-settings"]
    stack.quoth("publish", str(file), "--name=bench", *options)
    return time.monotonic() - started, stack.metric("quoth_load_seconds_sum", "psi") - before


def intersect(stack: Stack, scratch: Path, case: Case, draw: random.Random) -> None:
    """About half of the items are members. Every answer is checked."""
    numbers, file = draw.sample(range(2 * MEMBERS), case.items), scratch / "items.txt"
    file.write_text("".join(f"user{number}\n" for number in numbers))
    lines = stack.quoth("intersect", "bench", str(file), "--json").splitlines()
    for number, answer in zip(numbers, map(json.loads, lines), strict=True):
        found = ("found", label(number) if case.labeled else None)
        if (answer["status"], answer.get("value")) != (
            found if number < MEMBERS else ("absent", None)
        ):
            raise RuntimeError(f"item {number} came back wrong")


def measure(stack: Stack, scratch: Path, case: Case, real_seal: Yardstick) -> bool:
    (publishing, load), draw = publish(stack, scratch, case), random.Random(1)

    def turn() -> None:
        for _ in range(case.queries_a_turn):
            intersect(stack, scratch, case, draw)

    before = stack.cpu_seconds()
    y = real_seal.beside(turn, case.turns)
    query = (stack.cpu_seconds() - before) / (case.turns * case.queries_a_turn)
    with relay.counting(stack.url("psi")) as traffic:
        relayed = stack.config.with_name("relayed.toml")
        relayed.write_text(stack.config.read_text().replace(stack.url("psi"), traffic.url))
        started = time.monotonic()
        intersect(replace(stack, config=relayed), scratch, case, draw)
        latency = time.monotonic() - started

    up, down = traffic.up / 1e6, traffic.down / 1e6
    figures = [
        report.duration("server CPU", query, y, case.max_y),
        report.Figure(
            "traffic", f"{up:.2f} MB up, {down:.2f} down", up + down, case.max_megabytes, "MB"
        ),
        report.duration("load", load, y, 4 if case.max_y else None),
        report.memory(stack.enclave_peak_bytes(), 1024 if case.max_y else None),
        report.Figure("the client waits", f"{latency:.2f} s"),
        report.Figure("publish --wait", f"{publishing:.1f} s"),
    ]
    if case.apsi_in_y:
        figures.append(
            report.Figure(
                "Microsoft's APSI", f"an estimated {case.apsi_in_y * y / query:.1f} times the CPU"
            )
        )
    labels = ", 32-byte labels" if case.labeled else ""
    return report.against_seal(
        f"{case.items} client items, --batch {case.batch}{labels}", y, figures
    )


def main() -> int:
    real_seal = Yardstick()
    with tempfile.TemporaryDirectory() as name, running(Path(name) / "dev", "--threads=1") as stack:
        met = [measure(stack, Path(name), case, real_seal) for case in CASES]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
