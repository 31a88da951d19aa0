"""A hundred million records in partitions, and a set of twenty million items with a day's changes.

Arguments choose parts: `records`, `members`. They need 16 GiB of memory and 25 GB of disk.
Exits 1 if a target is missed.
"""

import random
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import quoth
import report
from keyword_table import Table
from publisher import Run, publish, write
from report import Figure
from stack import Stack, running, stopped

SMALL = Table("small", 10_000_000, value_bytes=8, partitions=16)
LARGE = Table("large", 100_000_000, value_bytes=8, partitions=128)
ONE_PARTITION = Table("one", LARGE.records // LARGE.partitions, value_bytes=8)
TURNS, LOOKUPS_A_TURN = 20, 10
MEMBERS, CHANGES = 20_000_000, 200_000


def show_run(title: str, run: Run, *more: Figure) -> bool:
    return report.show(title, [Figure("time", str(run)), run.memory(), *more])


def records(scratch: Path) -> bool:
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        folder = Path(name)
        small = SMALL.publish(stopped(folder / "small"), folder)
        stack = stopped(folder / "large")
        large = LARGE.publish(stack, folder)
        ONE_PARTITION.publish(stack, folder)
        growth = large.cpu_seconds / small.cpu_seconds
        against = Figure("against 10 million", f"{growth:.2f} times the CPU", growth, 11, "times")
        met = [show_run(str(SMALL), small), show_run(str(LARGE), large, against)]
        with running(folder / "large", "--threads=1") as stack:
            return all([*met, lookups(stack)])


def lookups(stack: Stack) -> bool:
    """A shared machine's speed drifts, so the two datasets take turns."""
    client, draw = LARGE.client(stack), random.Random(0)
    server_seconds = dict.fromkeys([LARGE, ONE_PARTITION], 0.0)
    client_seconds = dict(server_seconds)
    for table in list(server_seconds) * TURNS:
        before = stack.cpu_seconds(), time.process_time()
        table.look_up(client, draw, LOOKUPS_A_TURN)
        server_seconds[table] += stack.cpu_seconds() - before[0]
        client_seconds[table] += time.process_time() - before[1]
    figures = [report.memory(stack.enclave_peak_bytes(), None)]
    for side, seconds in ("server", server_seconds), ("client", client_seconds):
        large, one = (1000 * it / TURNS / LOOKUPS_A_TURN for it in seconds.values())
        text = f"{large:.1f} / {one:.1f} ms = {large / one:.2f}"
        figures.append(Figure(f"{side} CPU", text, large / one, 1.3, "times"))
    title = (
        f"{TURNS * LOOKUPS_A_TURN} lookups, all right, against a dataset the size of a partition"
    )
    return report.show(title, figures)


def members(scratch: Path) -> bool:
    def items(name: str, numbers: range) -> str:
        return write(scratch / name, (f"user{number}\n" for number in numbers))

    stack = stopped(scratch / "members")
    first = publish(stack, items("all.txt", range(MEMBERS)), "--name=set", "--mode=set")
    upsert = items("upsert.txt", range(MEMBERS, MEMBERS + CHANGES))
    delete = items("delete.txt", range(CHANGES))
    delta = publish(stack, "--name=set", "--upsert", upsert, "--delete", delete, "--overlap=0")

    draw, ends = random.Random(0), [0, CHANGES, MEMBERS, MEMBERS + CHANGES, 2 * MEMBERS]
    asked = [n for span in pairwise(ends) for n in draw.sample(range(*span), 250)]
    with running(scratch / "members") as stack:
        client = quoth.Client.from_config(stack.config)
        answers = client.intersect("set", [f"user{n}" for n in asked])
    if [answer.found for answer in answers] != [CHANGES <= n < MEMBERS + CHANGES for n in asked]:
        raise RuntimeError("the set has the wrong members after its changes")

    share = delta.seconds / first.seconds
    of_first = Figure("share of the first", f"{share:.3f}", share, 0.2)
    met = show_run(f"a set of {MEMBERS:,} items", first)
    return show_run(f"{CHANGES:,} added to it, and as many deleted", delta, of_first) and met


if __name__ == "__main__":
    sys.exit(report.run_parts([records, members], lambda scratch: scratch))
