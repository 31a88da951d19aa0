"""Verified intersections through the real stack, against real APSI and real SEAL.

Exits 1 if a target is missed.
"""

import json
import random
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import relay
import report
from real_apsi import RealApsi
from stack import Stack, enclaves, running
from yardstick import Yardstick

MEMBERS = 1 << 20


@dataclass
class Case:
    items: int
    batch: int | None
    turns: int
    queries_a_turn: int = 1
    labeled: bool = False
    members: int = MEMBERS
    max_y: float | None = None
    max_megabytes: float | None = None
    min_times_apsi: float | None = None


# A case without a batch is for the stateless engine. With labels, the targets are twice what
# the first release took without proofs.
CASES = [
    Case(3000, 3000, turns=8, max_megabytes=12, min_times_apsi=8),
    Case(30_000, 3000, turns=3),
    Case(1, 1, turns=12, queries_a_turn=10, max_y=0.02),
    Case(1, None, turns=12, queries_a_turn=10, max_megabytes=0.3),
    Case(3000, 3000, turns=5, labeled=True, max_y=0.79, max_megabytes=42),
    Case(3000, 3000, turns=5, members=1 << 24),
]


def label(number: int) -> str:
    return f"{number * 0x9E3779B97F4A7C15:032x}"


def publish(stack: Stack, scratch: Path, case: Case) -> tuple[float, float]:
    """Returns the seconds that the command took, and how many of them the enclave's load did."""
    file = scratch / "set.txt"
    lines = (f"user{n},{label(n)}\n" if case.labeled else f"user{n}\n" for n in range(case.members))
    with file.open("w") as opened:
        opened.writelines(lines)
    started, before = time.monotonic(), stack.metric("quoth_load_seconds_sum", "psi")
    options = ["--engine=apsi", f"--batch={case.batch}"] if case.batch else ["--engine=stateless"]
    options += ["--mode=set", "--overlap=0", "--wait", "--force", "--change-settings"]
    stack.quoth("publish", str(file), "--name=bench", *options)
    return time.monotonic() - started, stack.metric("quoth_load_seconds_sum", "psi") - before


def intersect(stack: Stack, scratch: Path, case: Case, draw: random.Random) -> list[str]:
    """Returns the items, of which about half are members. Every answer is checked."""
    numbers, file = draw.sample(range(2 * case.members), case.items), scratch / "items.txt"
    items = [f"user{number}" for number in numbers]
    file.write_text("\n".join(items))
    lines = stack.quoth("intersect", "bench", str(file), "--json").splitlines()
    for number, answer in zip(numbers, map(json.loads, lines), strict=True):
        found = ("found", label(number) if case.labeled else None)
        expected = found if number < case.members else ("absent", None)
        if (answer["status"], answer.get("value")) != expected or not answer["proven"]:
            raise RuntimeError(f"item {number} came back wrong")
    return items


def measure(stack: Stack, scratch: Path, case: Case, real_seal: Yardstick) -> bool:
    (publishing, load), draw = publish(stack, scratch, case), random.Random(1)

    members = (f"user{number}" for number in range(case.members))
    apsi = RealApsi(scratch / "apsi", members) if case.min_times_apsi else None
    seconds: list[float] = []
    apsi_seconds: list[float] = []

    def turn() -> None:
        for _ in range(case.queries_a_turn):
            before = stack.cpu_seconds()
            items = intersect(stack, scratch, case, draw)
            seconds.append(stack.cpu_seconds() - before)
            if apsi:
                apsi_seconds.append(apsi.server_seconds(items))

    y = real_seal.beside(turn, case.turns)
    query = statistics.mean(seconds)
    with relay.counting(stack.url("psi")) as traffic:
        relayed = stack.config.with_name("relayed.toml")
        relayed.write_text(stack.config.read_text().replace(stack.url("psi"), traffic.url))
        started = time.monotonic()
        intersect(replace(stack, config=relayed), scratch, case, draw)
        latency = time.monotonic() - started

    up, down = traffic.up / 1e6, traffic.down / 1e6
    has_targets, peak = case.members == MEMBERS, stack.enclave_peak_bytes()
    # A hypervisor may take free pages back, so the target is for pages that were just in use.
    reload = stack.restart_enclave("psi") if len(enclaves(stack.pid)) == 1 else load
    figures = [
        report.duration("server CPU", query, y, case.max_y),
        report.Figure(
            "traffic", f"{up:.2f} MB up, {down:.2f} down", up + down, case.max_megabytes, "MB"
        ),
        report.duration("load", reload, y, 4 if has_targets else None),
        report.duration("  in idle memory", load, y, None),
        report.memory(peak, 1024 if has_targets else None),
        report.Figure("shards", str(len(enclaves(stack.pid)))),
        report.Figure("the client waits", f"{latency:.2f} s"),
        report.Figure("publish --wait", f"{publishing:.1f} s"),
    ]
    if apsi_seconds:
        theirs = statistics.mean(apsi_seconds)
        text = f"{theirs * 1000:.0f} ms = {theirs / query:.1f} times"
        figures.append(
            report.Figure(
                "real APSI", text, theirs / query, case.min_times_apsi, "times", is_floor=True
            )
        )
    engine = f"--batch {case.batch}" if case.batch else "--engine stateless"
    labels = ", 32-byte labels" if case.labeled else ""
    title = f"{case.items} items against 2^{case.members.bit_length() - 1}, {engine}{labels}"
    return report.against_seal(title, y, figures)


def main() -> int:
    real_seal = Yardstick()
    with tempfile.TemporaryDirectory() as name, running(Path(name) / "dev", "--threads=1") as stack:
        met = [measure(stack, Path(name), case, real_seal) for case in CASES]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
