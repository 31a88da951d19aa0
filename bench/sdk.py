"""What a verified lookup and intersection cost a client, in each SDK.

A client is a process that prints `ready` and then answers lines: `get INDEX` with the record's
bytes in decimal, and `intersect ITEM...` with the number found. Clients reuse their keys, so
only the first lookup makes any. Exits 1 if a target is missed.
"""

import contextlib
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import relay
import report
from stack import QUOTH, Stack, cpu_seconds, descendants, running

ROOT = QUOTH.parent.parent
RECORDS, RECORD_BYTES, WARM_LOOKUPS = 1 << 20, 128, 20
RUNS = 5
MEMBERS, ITEMS, INTERSECTIONS = 10_000, 100, 3
NATIVE_LIMIT_MS, BROWSER_LIMIT_MS, MODULE_LIMIT_MB, PROXY_ADDS_MS = 20, 100, 1.5, 2
JS = ["node", str(ROOT / "client-sdk/js/build/bench/client.js")]
JAVA = ["java", "--class-path", f"{ROOT}/bin/support/java:{ROOT}/bin/support/java/*", "Bench"]
THROUGH_PROXY = [sys.executable, str(ROOT / "bench/sdk_proxy_client.py")]

Process = subprocess.Popen[str]
# For each figure, its milliseconds and its kB up and down.
Costs = dict[str, list[float]]


@dataclass
class Sdk:
    name: str
    command: list[str]
    limit_ms: int | None = None
    protocol: str = "grpc"
    in_browser: bool = False
    # Its children do the work, and the process that drives them does not count.
    is_driver: bool = False
    # Another SDK, and the milliseconds by which this one may exceed each of its figures.
    rival: tuple[str, int] | None = None


SDKS = [
    Sdk("Rust", [str(ROOT / "bin/support/bench_client")], NATIVE_LIMIT_MS),
    Sdk("The proxy", THROUGH_PROXY, is_driver=True, rival=("Rust", PROXY_ADDS_MS)),
    Sdk("Python", [sys.executable, str(ROOT / "bench/sdk_client.py")], NATIVE_LIMIT_MS),
    Sdk("Node", JS),
    Sdk("Chromium", JS, BROWSER_LIMIT_MS, in_browser=True, is_driver=True),
    Sdk("Chromium, over REST", JS, BROWSER_LIMIT_MS, "rest", in_browser=True, is_driver=True),
    Sdk("Go", [str(ROOT / "bin/support/bench_go")], rival=("Chromium", 0)),
    Sdk("Java", JAVA, rival=("Chromium", 0)),
]


@contextlib.contextmanager
def started(*command: str) -> Iterator[tuple[Process, str]]:
    """Gives the process and its first line."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as it:
        try:
            yield it, read_line(it)
        finally:
            it.terminate()


def read_line(process: Process) -> str:
    if not (line := process.stdout.readline() if process.stdout else ""):
        raise RuntimeError(f"{process.args!r} stopped")
    return line.strip()


def wait_until_idle(cpu_ms: Callable[[], float]) -> None:
    """A browser goes on building its own windows for seconds after a page has loaded."""
    for _ in range(30):
        before = cpu_ms()
        time.sleep(2)
        if cpu_ms() - before < 15:
            return


def measure(sdk: Sdk, stack: Stack, data: bytes) -> Costs:
    indices = random.Random(1).sample(range(RECORDS), 1 + WARM_LOOKUPS)
    lookups = [
        (
            f"get {index}",
            " ".join(map(str, data[index * RECORD_BYTES : (index + 1) * RECORD_BYTES])),
        )
        for index in indices
    ]
    items = (str(item) for item in range(MEMBERS - ITEMS // 2, MEMBERS + ITEMS // 2))
    intersection = (f"intersect {' '.join(items)}", str(ITEMS // 2))

    with contextlib.ExitStack() as held:
        config, text = stack.config.with_name("counted.toml"), stack.config.read_text()
        relays = {it: held.enter_context(relay.counting(stack.url(it))) for it in ("pir", "psi")}
        for server, traffic in relays.items():
            text = text.replace(f'"{stack.url(server)}"', f'"{traffic.url}"')
        config.write_text(f'protocol = "{sdk.protocol}"\nreuse_keys = true\n{text}')
        settings = str(config)
        if sdk.in_browser:
            web = started(str(QUOTH), "--config", settings, "web", "--listen=127.0.0.1:0")
            settings = held.enter_context(web)[1].replace("listening on ", "http://")
        client, _ = held.enter_context(started(*sdk.command, settings, str(config.parent)))

        def totals() -> list[float]:
            pids = descendants(client.pid) if sdk.is_driver else [client.pid]
            up, down = (sum(getattr(it, way) for it in relays.values()) for way in ("up", "down"))
            return [cpu_seconds(pids) * 1000, up / 1000, down / 1000]

        def cost(asked: list[tuple[str, str]]) -> list[float]:
            before = totals()
            for line, expected in asked:
                print(line, file=client.stdin, flush=True)
                if read_line(client) != expected:
                    raise RuntimeError(f"{sdk.name} gave a wrong answer")
            return [(b - a) / len(asked) for a, b in zip(before, totals(), strict=True)]

        wait_until_idle(lambda: totals()[0])
        return {
            "start": totals(),
            "first lookup": cost(lookups[:1]),
            "warm lookup": cost(lookups[1:]),
            f"intersect {ITEMS} items": cost([intersection] * INTERSECTIONS),
        }


def medians(runs: list[Costs]) -> Costs:
    columns = {name: zip(*(run[name] for run in runs), strict=True) for name in runs[0]}
    return {name: list(map(statistics.median, each)) for name, each in columns.items()}


def show(sdk: Sdk, costs: dict[str, Costs]) -> bool:
    figures = []
    for name, (ms, up, down) in costs[sdk.name].items():
        limit: float | None = sdk.limit_ms if name == "warm lookup" else None
        if sdk.rival and name != "start":
            limit = round(costs[sdk.rival[0]][name][0] + sdk.rival[1], 1)
        figures.append(report.Figure(name, f"{ms:.1f} ms, {up:.0f}/{down:.0f} kB", ms, limit, "ms"))
    return report.show(f"{sdk.name}: the client's CPU time, and bytes up/down", figures)


def main() -> int:
    data = random.Random(0).randbytes(RECORDS * RECORD_BYTES)
    with (
        tempfile.TemporaryDirectory() as name,
        running(Path(name) / "dev", "--threads=1", "--allow-origin=*") as stack,
    ):
        records, members = Path(name) / "records.bin", Path(name) / "members.txt"
        records.write_bytes(data)
        members.write_text("".join(f"{member}\n" for member in range(MEMBERS)))
        size = f"--record-size={RECORD_BYTES}"
        stack.quoth("publish", str(records), "--name=records", size, "--wait")
        stack.quoth(
            "publish", str(members), "--name=set", "--mode=set", f"--batch={ITEMS}", "--wait"
        )
        # The SDKs take turns, since the machine's speed drifts.
        runs = [{sdk.name: measure(sdk, stack, data) for sdk in SDKS} for _ in range(RUNS)]
    costs = {sdk.name: medians([run[sdk.name] for run in runs]) for sdk in SDKS}
    met = [show(sdk, costs) for sdk in SDKS]
    megabytes = (ROOT / "bin/web/quoth.wasm.gz").stat().st_size / 1e6
    module = report.Figure("gzipped", f"{megabytes:.2f} MB", megabytes, MODULE_LIMIT_MB, "MB")
    return 0 if report.show("The WebAssembly module", [module]) and all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
