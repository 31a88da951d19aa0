"""A server at five times its capacity, and one that runs for long.

Arguments choose parts: `overload`, `soak`. Exits 1 if a target is missed.
"""

import asyncio
import itertools
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import quoth
import report
from pir import EVALUATING, RECORD_BYTES, RECORDS, Workload
from report import Figure
from stack import Stack, descendants, resident_bytes, running

OVERLOAD = 5
# Many short turns, because a virtual machine's speed changes by a third from one to the next.
COUNTED_SECONDS, TURNS = 5, 16
# Their timeout, and the seconds until the queue is as full as they can make it.
CALLERS = {"callers who wait 2 s": (2, 3), "patient callers": (None, 8)}
EXCHANGES, WARM_UP, CLIENTS = 100_000, 10_000, 4
MEBIBYTE = 2**20

Ask = Callable[[], Awaitable[None]]


@dataclass
class Turn:
    """Good answers a second, the exchanges in the enclave at once, and the most memory held."""

    rate: float
    evaluating: float
    mebibytes: float


class Crowd:
    """Lookups through the SDK, with its retries. An answer is good if it is right and in time."""

    def __init__(self, workload: Workload, stack: Stack) -> None:
        self.workload, self.stack = workload, stack
        # One connection carries too few calls to fill the server's queue.
        self.clients = itertools.cycle(
            [quoth.AsyncClient.from_config(stack.config, reuse_keys=True) for _ in range(CLIENTS)]
        )
        self.answered = 0

    async def ask(self, timeout: float | None) -> None:
        index = self.workload.draw.randrange(RECORDS)
        try:
            answer = await next(self.clients).get("bench", index, timeout=timeout)
        except quoth.UnavailableError:
            return
        if answer.value != self.workload.data[index * RECORD_BYTES : (index + 1) * RECORD_BYTES]:
            raise RuntimeError(f"record {index} came back wrong")
        self.answered += 1

    async def without_a_pause(self) -> None:
        async def one() -> None:
            while True:
                await self.ask(None)

        await asyncio.gather(*(one() for _ in range(CLIENTS)))

    async def at_a_rate(self, rate: float, timeout: float | None) -> None:
        """Calls arrive whether or not earlier ones were answered."""
        start = time.monotonic()
        async with asyncio.TaskGroup() as calls:
            for count in range(1_000_000):
                await asyncio.sleep(start + count / rate - time.monotonic())
                calls.create_task(self.ask(timeout))

    async def measure(self, load: Ask, settling: float) -> Turn:
        task, memory = asyncio.ensure_future(load()), 0
        await asyncio.sleep(settling)
        self.answered = 0
        start, evaluating = time.monotonic(), self.stack.metric(EVALUATING)
        for _ in range(COUNTED_SECONDS):
            await asyncio.sleep(1)
            memory = max(memory, sum(map(resident_bytes, descendants(self.stack.pid))))
        evaluating = self.stack.metric(EVALUATING) - evaluating
        seconds = time.monotonic() - start
        turn = Turn(self.answered / seconds, evaluating / seconds, memory / MEBIBYTE)
        if not task.cancel():
            task.result()
        await asyncio.sleep(1)
        return turn


async def overload_in_turns(crowd: Crowd, timeout: float | None, settling: float) -> list[Figure]:
    calm, crowded = [await crowd.measure(crowd.without_a_pause, 2)], []
    for _ in range(TURNS):
        load = partial(crowd.at_a_rate, OVERLOAD * max(turn.rate for turn in calm), timeout)
        crowded.append(await crowd.measure(load, settling))
        calm.append(await crowd.measure(crowd.without_a_pause, 1))
    peaks, rates = ([turn.rate for turn in turns] for turns in (calm, crowded))
    peak, rate = statistics.mean(peaks), statistics.mean(rates)
    share = 100 * rate / peak
    error = 100 * math.sqrt(sum(statistics.variance(it) / len(it) for it in (peaks, rates))) / peak
    evaluating = statistics.mean(turn.evaluating for turn in crowded)
    memories = [turn.mebibytes for turn in crowded]
    quarters = [max(memories[at : at + TURNS // 4]) for at in range(0, TURNS, TURNS // 4)]
    growth = 100 * (quarters[-1] / quarters[0] - 1)
    return [
        Figure("at its peak", f"{peak:.1f} a second"),
        Figure("overloaded", f"{rate:.1f} a second = {share:.0f}%", share, 90, "%", True),
        Figure("  its standard error", f"{error:.0f} points"),
        Figure("  in the enclave", f"{evaluating:.2f} exchanges at once"),
        Figure("memory, by quarters", ", ".join(f"{it:.0f}" for it in quarters) + " MiB"),
        Figure("  its growth", f"{growth:.1f}%", growth, 5, "%"),
    ]


def overload(scratch: Path) -> bool:
    workload, met = Workload(scratch), []
    with workload.served("--threads=1") as stack:
        for callers, habits in CALLERS.items():
            figures = asyncio.run(overload_in_turns(Crowd(workload, stack), *habits))
            met.append(report.show(f"{OVERLOAD} times the capacity, from {callers}", figures))
    return all(met)


def held(stack: Stack) -> tuple[int, ...]:
    """Bytes, descriptors and TPM handles, once idle threads have ended."""
    time.sleep(12)
    pids = descendants(stack.pid)
    # Following the log opens a file now and then.
    descriptors = min(
        sum(len(list(Path(f"/proc/{pid}/fd").iterdir())) for pid in pids) for _ in range(20)
    )
    tcti = {**os.environ, "TPM2TOOLS_TCTI": (stack.config.parent / "tpm/tcti").read_text()}
    listings = [
        subprocess.check_output(["tpm2", "getcap", f"handles-{kind}"], env=tcti)
        for kind in ("transient", "loaded-session", "saved-session", "persistent")
    ]
    return sum(map(resident_bytes, pids)), descriptors, b"".join(listings).count(b"0x")


def soak(scratch: Path) -> bool:
    def ask(client: quoth.Client, count: int) -> None:
        for _ in range(count):
            if client.get("small", "a").value != "1":
                raise RuntimeError("an answer was wrong")

    file = scratch / "small.csv"
    file.write_text("key,value\na,1\nb,2\n")
    with running(scratch / "soak", "--threads=1") as stack, ThreadPoolExecutor(CLIENTS) as pool:
        stack.quoth("publish", str(file), "--name=small", "--value=value", "--wait")
        clients = [quoth.Client.from_config(stack.config, reuse_keys=True) for _ in range(CLIENTS)]
        counts = []
        for exchanges in (WARM_UP, EXCHANGES):
            list(pool.map(ask, clients, [exchanges // CLIENTS] * CLIENTS))
            counts.append(held(stack))
        answered = stack.metric('quoth_exchanges_total{code="Ok"}') - WARM_UP

    def change(name: str, index: int, unit: int, limit: float) -> Figure:
        before, after = (count[index] / unit for count in counts)
        return Figure(name, f"{before:.4g}, then {after:.4g}", after - before, limit, "more")

    figures = [
        change("memory in MiB", 0, MEBIBYTE, 3),
        change("file descriptors", 1, 1, 0),
        change("TPM handles", 2, 1, 0),
    ]
    return report.show(f"{answered:,.0f} exchanges, after {WARM_UP:,} to warm up", figures)


def main() -> int:
    return report.run_parts([overload, soak], lambda scratch: scratch)


if __name__ == "__main__":
    sys.exit(main())
