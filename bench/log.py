"""A client's cost of a log of 10,000 entries, served over HTTP on loopback.

Exits 1 if a target is missed.
"""

import contextlib
import functools
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import ClassVar

from stack import QUOTH

ENTRIES, MISSED_ENTRIES, RUNS = 10_000, 100, 9
COLD_TARGET_SECONDS = 2


class Handler(SimpleHTTPRequestHandler):
    """A static host that remembers the size of each file that it is asked for."""

    sizes: ClassVar[list[int]] = []

    def do_GET(self) -> None:
        file = Path(self.translate_path(self.path))
        self.sizes.append(file.stat().st_size if file.exists() else 0)
        super().do_GET()

    def log_message(self, format: str, *args: object) -> None:
        pass


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    requests: int
    size: int

    def __str__(self) -> str:
        times = f"{self.seconds * 1000:5.0f} ms ({self.cpu_seconds * 1000:4.0f} ms of CPU)"
        return f"{times}{self.requests:4} requests{self.size:10,} bytes"


@contextlib.contextmanager
def hosting(folder: Path) -> Iterator[str]:
    handler = functools.partial(Handler, directory=str(folder))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def run(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.check_output(words, cwd=QUOTH.parent.parent, text=True)


def fill(site: Path, size: int) -> None:
    run("cargo", "run", "--quiet", "--locked", "--release", "--example=fill_log", site, size)


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def catch_up(site: Path, prepare: Callable[[], object]) -> Cost:
    """The run of median length. Each is a new process, which reads, verifies and replays."""
    costs = []
    for _ in range(RUNS):
        prepare()
        Handler.sizes.clear()
        started, cpu_before = time.perf_counter(), cpu_seconds()
        last = run(QUOTH, "--config", site / "client.toml", "log", "show", "--last=1")
        seconds, cpu = time.perf_counter() - started, cpu_seconds() - cpu_before
        if not last.startswith(f"{ENTRIES - 1}\tmanifest") or "NOT HONOURED" in last:
            raise RuntimeError(f"the log ends with {last}")
        costs.append(Cost(seconds, cpu, len(Handler.sizes), sum(Handler.sizes)))
    median = statistics.median_low(cost.seconds for cost in costs)
    return next(cost for cost in costs if cost.seconds == median)


def main() -> int:
    with tempfile.TemporaryDirectory() as name, hosting(Path(name) / "site/log") as url:
        site, source, earlier = (Path(name) / part for part in ("site", "people.csv", "earlier"))
        state = site / "client-state"
        source.write_text("id,name\n7,Ann\n")
        run(QUOTH, "init", "--dir", site, "--origin=log.example/bench", "--log-url", url)
        run(QUOTH, "--config", site / "quoth.toml", "publish", source, "--name=people")
        fill(site, ENTRIES - MISSED_ENTRIES)
        run(QUOTH, "--config", site / "client.toml", "log", "show", "--last=0")
        state.rename(earlier)
        fill(site, ENTRIES)

        cold = catch_up(site, lambda: shutil.rmtree(state, ignore_errors=True))
        warm = catch_up(site, lambda: None)
        away = catch_up(site, lambda: shutil.copytree(earlier, state, dirs_exist_ok=True))

    met = [cold.seconds < COLD_TARGET_SECONDS, warm.requests == 1]
    cold_verdict, warm_verdict = ("met" if holds else "MISSED" for holds in met)
    print(f"\n{ENTRIES:,} entries; the median of {RUNS} runs")
    print(f"  a new client       {cold}   target {COLD_TARGET_SECONDS} s: {cold_verdict}")
    print(f"  a warm client      {warm}   target 1 request: {warm_verdict}")
    print(f"  {MISSED_ENTRIES} entries behind {away}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
