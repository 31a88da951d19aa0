"""Verified lookups on 2^20 records of 128 bytes, through the real stack, against real SEAL.

Arguments choose parts: `reference`, `batch`, `throughput`, `threads`.
Exits 1 if a target is missed.
"""

import base64
import contextlib
import json
import mmap
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import quoth
import relay
import report
from report import Figure
from stack import Stack, running
from yardstick import Yardstick

RECORDS, RECORD_BYTES = 1 << 20, 128
TURNS, QUERIES_A_TURN = 12, 4
MICROSOFT_QUERY_IN_Y = 1.4
TOGETHER, CALLS_EACH = 8, 3
BATCH, CLIENTS, TPM_DELAY_MS = 64, 64, 200
EVALUATING = 'quoth_stage_seconds_sum{stage="evaluate"}'


def look_up(stack: Stack, data: bytes, index: int) -> None:
    """One call with fresh keys and its own receipt, checked against the file."""
    answer = json.loads(stack.quoth("get", "bench", str(index), "--json"))
    if base64.b64decode(answer["value_base64"]) != data[index * RECORD_BYTES :][:RECORD_BYTES]:
        raise RuntimeError(f"record {index} came back wrong")


def publish(stack: Stack, file: Path, *options: str) -> None:
    size = f"--record-size={RECORD_BYTES}"
    stack.quoth("publish", str(file), "--name=bench", size, "--wait", *options)


class Workload:
    def __init__(self, scratch: Path) -> None:
        self.scratch, self.file = scratch, scratch / "records.bin"
        self.data, self.draw = random.Random(0).randbytes(RECORDS * RECORD_BYTES), random.Random(1)
        self.file.write_bytes(self.data)

    @contextlib.contextmanager
    def served(self, *dev: str, options: tuple[str, ...] = ()) -> Iterator[Stack]:
        with running(Path(tempfile.mkdtemp(dir=self.scratch)) / "dev", *dev) as stack:
            publish(stack, self.file, *options)
            yield stack

    def look_up(self, client: quoth.Client, keys: int = 1, calls: int = 1) -> None:
        """Each call has its own receipt, and is checked against the file."""
        for _ in range(calls):
            indices = self.draw.sample(range(RECORDS), keys)
            for index, answer in zip(indices, client.get_many("bench", indices), strict=True):
                if answer.value != self.data[index * RECORD_BYTES : (index + 1) * RECORD_BYTES]:
                    raise RuntimeError(f"record {index} came back wrong")

    def look_up_together(self, client: quoth.Client) -> None:
        with ThreadPoolExecutor(TOGETHER) as pool:
            list(pool.map(lambda _: self.look_up(client, calls=CALLS_EACH), range(TOGETHER)))

    def client(self, config: Path) -> quoth.Client:
        """One whose keys the server already has."""
        client = quoth.Client.from_config(config, reuse_keys=True)
        self.look_up(client)
        return client

    def traffic(self, stack: Stack, keys: int) -> tuple[int, int, int]:
        """Bytes on the socket: of a client's evaluation keys, and of one call up and down."""
        with relay.counting(stack.url("pir")) as traffic:
            relayed = stack.config.with_name("relayed.toml")
            relayed.write_text(stack.config.read_text().replace(stack.url("pir"), traffic.url))
            client = self.client(relayed)
            first = traffic.up
            self.look_up(client)
            up, down = traffic.up, traffic.down
            self.look_up(client, keys)
            return first - (up - first), traffic.up - up, traffic.down - down


def spent(clock: Callable[[], float], work: Callable[[], object]) -> float:
    before = clock()
    work()
    return clock() - before


def idle_rate(clock: Callable[[], float]) -> float:
    """The share of a core that goes on following the log and on probes, with no query."""
    return spent(clock, lambda: time.sleep(5)) / 5


def load_again(stack: Stack, file: Path, options: tuple[str, ...]) -> float:
    """A hypervisor may take free pages back from its guest, and bringing them in again then takes
    half of a load. So this one gets pages that were in use a moment before."""
    before = stack.metric("quoth_load_seconds_sum")
    with mmap.mmap(-1, 1 << 30, flags=mmap.MAP_PRIVATE) as reserve:
        reserve.madvise(mmap.MADV_HUGEPAGE)
        reserve[:: mmap.PAGESIZE] = bytes(len(reserve) // mmap.PAGESIZE)
        size = f"--record-size={RECORD_BYTES}"
        stack.quoth("publish", str(file), "--name=again", size, *options)
    for _ in range(120):
        time.sleep(0.5)
        if load := stack.metric("quoth_load_seconds_sum") - before:
            return load
    raise RuntimeError("the dataset was not loaded")


def reference(workload: Workload) -> bool:
    real_seal = Yardstick()
    return all([one_layout(workload, real_seal, layout) for layout in ("default", "sealpir")])


def one_layout(workload: Workload, real_seal: Yardstick, layout: str) -> bool:
    options = ("--layout=sealpir",) if layout == "sealpir" else ()
    with workload.served("--threads=1", options=options) as stack:
        load, client = stack.metric("quoth_load_seconds_sum"), workload.client(stack.config)
        # The CPU time of every server process, and of those that hash and relay.
        fresh: list[tuple[float, float]] = []
        cached: list[tuple[float, float]] = []

        together: list[float] = []
        crowd = quoth.Client.from_config(stack.config)
        idle = idle_rate(stack.relay_seconds)

        def relay_seconds() -> float:
            return stack.relay_seconds() - idle * time.monotonic()

        def turn() -> None:
            for samples in [fresh, cached] * QUERIES_A_TURN:
                total, relays = stack.cpu_seconds(), relay_seconds()
                if samples is fresh:
                    look_up(stack, workload.data, workload.draw.randrange(RECORDS))
                else:
                    workload.look_up(client)
                samples.append((stack.cpu_seconds() - total, relay_seconds() - relays))
            seconds = spent(stack.cpu_seconds, lambda: workload.look_up_together(crowd))
            together.append(seconds / TOGETHER / CALLS_EACH)

        def relaying(name: str, samples: list[tuple[float, float]], limit: int | None) -> Figure:
            total, relays = map(statistics.mean, zip(*samples, strict=True))
            share = 100 * relays / total
            return Figure(name, f"{relays * 1000:.1f} ms = {share:.1f}%", share, limit, "%")

        def against_microsoft(name: str, seconds: float, least: int) -> Figure:
            times = MICROSOFT_QUERY_IN_Y * y / seconds
            text = f"{seconds * 1000:.0f} ms: {times:.1f} times less"
            return Figure(name, text, times, least, "times less than Microsoft's estimate", True)

        y = real_seal.beside(turn, TURNS)
        keys, up, down = (count / 1000 for count in workload.traffic(stack, 1))
        traffic = f"{keys:.0f} + {up:.0f} + {down:.0f} kB"
        figures = [
            against_microsoft("server CPU per query", statistics.mean(it for it, _ in fresh), 20),
            against_microsoft(f"  each of {TOGETHER}", statistics.mean(together), 25),
            relaying("hashing and relaying", fresh, 2),
            relaying("  with reused keys", cached, None),
            report.duration("load and commit", load_again(stack, workload.file, options), y, 1),
            report.duration("  in idle memory", load, y, None),
            report.memory(stack.enclave_peak_bytes(), 700),
            Figure("keys, query and reply", traffic, keys + up + down, 600, "kB"),
        ]
    return report.against_seal(f"{layout} layout", y, figures)


def batch(workload: Workload) -> bool:
    """A single lookup is one in a dataset that was not published for batches."""
    with (
        workload.served("--threads=1") as plain,
        workload.served("--threads=1", options=(f"--batch={BATCH}",)) as batched,
    ):
        one, many = workload.client(plain.config), workload.client(batched.config)
        single = alone = together = 0.0
        for _ in range(8):
            single += spent(plain.cpu_seconds, lambda: workload.look_up(one, calls=10)) / 80
            alone += spent(batched.cpu_seconds, lambda: workload.look_up(many, calls=2)) / 16
            together += spent(batched.cpu_seconds, lambda: workload.look_up(many, BATCH)) / 8
        _, up, down = (count / 1e6 for count in workload.traffic(batched, BATCH))

        def in_singles(name: str, seconds: float, limit: int | None) -> Figure:
            ratio = seconds / single
            return Figure(name, f"{seconds * 1000:.0f} ms = {ratio:.1f} lookups", ratio, limit)

        figures = [
            in_singles("server CPU", together, 16),
            in_singles("one key there", alone, None),
            Figure("traffic", f"{up:.1f} MB up, {down:.1f} down"),
            Figure("load and commit", f"{batched.metric('quoth_load_seconds_sum'):.1f} s"),
            report.memory(batched.enclave_peak_bytes(), None),
        ]
    return report.show(f"{BATCH} keys in one call, one thread", figures)


def throughput(workload: Workload) -> bool:
    def rate(clients: list[quoth.Client]) -> float:
        """The slope of answers against time, so that neither the start nor the end counts."""

        def ask(client: quoth.Client) -> None:
            while len(answered) < CLIENTS // 2:
                workload.look_up(client)
                answered.append(time.monotonic())

        answered: list[float] = []
        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(ask, clients))
        return statistics.linear_regression(sorted(answered), range(len(answered))).slope

    with (
        workload.served("--threads=1") as quick,
        workload.served("--threads=1", f"--tpm-delay={TPM_DELAY_MS}") as slow,
    ):
        crowds = [[workload.client(it.config) for _ in range(CLIENTS)] for it in (quick, slow)]
        before = [slow.metric(f"quoth_quote_batch_size_{it}") for it in ("sum", "count")]
        rates: list[list[float]] = [[], []]
        evaluating = [-it.metric(EVALUATING) for it in (quick, slow)]
        # In this order a steady drift in the machine's speed cancels out.
        for which in [0, 1, 1, 0] * 2:
            rates[which].append(rate(crowds[which]))
        exchanges = slow.metric("quoth_quote_batch_size_sum") - before[0]
        quotes = slow.metric("quoth_quote_batch_size_count") - before[1]
        speed = (evaluating[0] + quick.metric(EVALUATING)) / (
            evaluating[1] + slow.metric(EVALUATING)
        )
    undelayed, delayed = map(statistics.mean, rates)
    share = 100 * delayed / undelayed
    figures = [
        Figure("with no delay", f"{undelayed:.1f} a second"),
        Figure("with the delay", f"{delayed:.1f} a second = {share:.0f}%", share, 95, "%", True),
        Figure("  the enclave's speed", f"{100 * speed:.0f}% meanwhile"),
        Figure("exchanges a quote", f"{exchanges / quotes:.1f}"),
    ]
    return report.show(f"{CLIENTS} clients and a {TPM_DELAY_MS} ms TPM, one thread", figures)


def threads(workload: Workload) -> bool:
    """The time from the request entering the enclave to the reply leaving it."""

    def evaluating(stack: Stack, client: quoth.Client) -> float:
        return spent(lambda: stack.metric(EVALUATING), lambda: workload.look_up(client))

    def side_by_side(pool: ThreadPoolExecutor, sides: list[tuple[Stack, quoth.Client]]) -> float:
        return statistics.mean(pool.map(lambda side: evaluating(*side), sides))

    with (
        workload.served("--threads=1") as one,
        workload.served("--threads=2") as two,
        workload.served("--threads=1") as another,
        ThreadPoolExecutor(2) as pool,
    ):
        sides = [(stack, workload.client(stack.config)) for stack in (one, two, another)]
        turns = [
            [*(evaluating(*side) for side in sides[:2]), side_by_side(pool, sides[::2])]
            for _ in range(40)
        ]
    slow, quick, crowded = map(statistics.median, zip(*turns, strict=True))
    text = f"{quick * 1000:.0f} ms: {slow / quick:.2f} times"
    figures = [
        Figure("one thread", f"{slow * 1000:.0f} ms"),
        Figure("two threads", text, slow / quick, 1.6, "times", True),
        Figure("two separate enclaves", f"{crowded * 1000:.0f} ms: {2 * slow / crowded:.2f} times"),
    ]
    return report.show("A query's time in the enclave, as the median of 40", figures)


def main() -> int:
    return report.run_parts([reference, batch, throughput, threads], Workload)


if __name__ == "__main__":
    sys.exit(main())
