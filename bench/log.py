"""What a lookup fetches of a long log, over HTTP on loopback, and the size of a folder log.

An argument gives the number of entries, in place of 500,000. Exits 1 if a target is missed.
"""

import contextlib
import functools
import re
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

from stack import QUOTH, Stack, running

ENTRIES, VERSIONS, RUNS = 500_000, 300, 9
COLD_TARGET_BYTES, FOLDER_TARGET_BYTES = 100_000, 3_000_000
SERVER_PATIENCE_SECONDS = 600


class Handler(SimpleHTTPRequestHandler):
    """A static host that remembers the size of each file that it is asked for."""

    sizes: ClassVar[list[int]] = []

    def do_GET(self) -> None:
        file = Path(self.translate_path(self.path))
        self.sizes.append(file.stat().st_size if file.exists() else 0)
        super().do_GET()

    def log_message(self, format: str, *args: object) -> None:
        pass


class Host(ThreadingHTTPServer):
    """With Python's default backlog of five, a parallel fetch can wait a second to connect."""

    request_queue_size = 64


@dataclass
class Cost:
    seconds: float
    requests: int
    size: int

    def __str__(self) -> str:
        return f"{self.seconds * 1000:6.0f} ms{self.requests:4} requests{self.size:10,} bytes"


@contextlib.contextmanager
def hosting(folder: Path) -> Iterator[str]:
    handler = functools.partial(Handler, directory=str(folder))
    with Host(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def run(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.check_output(words, cwd=QUOTH.parent.parent, text=True)


def look_up(config: Path) -> Cost:
    """One `quoth get`, in a new process, with all that it fetched of the log."""
    Handler.sizes.clear()
    started = time.perf_counter()
    answer = run(QUOTH, "--config", config, "get", "people", "7")
    if "Ann" not in answer:
        raise RuntimeError(f"the answer is {answer}")
    return Cost(time.perf_counter() - started, len(Handler.sizes), sum(Handler.sizes))


def median_lookup(config: Path, prepare: Callable[[], object]) -> Cost:
    costs = []
    for _ in range(RUNS):
        prepare()
        costs.append(look_up(config))
    median = statistics.median_low(cost.seconds for cost in costs)
    return next(cost for cost in costs if cost.seconds == median)


def await_server(config: Path) -> None:
    """The server replays the log, and serves the latest version only after that."""
    deadline = time.monotonic() + SERVER_PATIENCE_SECONDS
    command: list[str | Path] = [QUOTH, "--config", config, "get", "people", "7"]
    while (tried := subprocess.run(command, capture_output=True, check=False)).returncode != 0:
        if time.monotonic() > deadline:
            raise RuntimeError(f"the server did not catch up: {tried.stderr!r}")
        time.sleep(2)


def client_of(stack: Stack, log_url: str, auditor: str, folder: Path) -> Path:
    """A configuration that reads the log over HTTP, and requires an audit."""
    settings = stack.config.read_text()
    settings = re.sub(r"^log = .*", f'log = "{log_url}"', settings, flags=re.MULTILINE)
    settings = re.sub(r"^required_auditors = .*\n", "", settings, flags=re.MULTILINE)
    folder.mkdir()
    (folder / "client.toml").write_text(f'required_auditors = ["{auditor}"]\n{settings}')
    return folder / "client.toml"


def measure_clients(scratch: Path, source: Path, entries: int) -> tuple[int, list[Cost]]:
    """The log's size, and the cost to a new client, a warm one, and one that is an entry behind."""
    site, state, earlier = scratch / "dev", scratch / "app/client-state", scratch / "earlier"
    with running(site) as stack, hosting(site / "log") as url:
        stack.quoth("publish", str(source), "--name=people")
        auditor = run(QUOTH, "key", "new", site / "keys/auditor.key", "--name=auditor")
        cargo = ["cargo", "run", "--quiet", "--locked", "--release", "--example=fill_log"]
        size = int(run(*cargo, site, entries))
        config = client_of(stack, url, auditor.strip(), state.parent)
        await_server(config)

        cold = median_lookup(config, lambda: shutil.rmtree(state))
        warm = median_lookup(config, lambda: None)
        shutil.copytree(state, earlier)
        stack.quoth("revoke", "dataset", "dataset-1")
        behind = median_lookup(config, lambda: shutil.copytree(earlier, state, dirs_exist_ok=True))
    return size, [cold, warm, behind]


def measure_folder(site: Path, source: Path) -> tuple[int, int]:
    """A folder log's bytes after each version was published by itself: at the end, and at most."""
    run(QUOTH, "init", "--dir", site, "--origin=log.example/bench")
    sizes = []
    for version in range(VERSIONS):
        source.write_text(f"id,name\n7,Ann {version}\n")
        command: list[str | Path] = [
            QUOTH,
            "--config",
            site / "quoth.toml",
            "publish",
            source,
            "--name=people",
        ]
        subprocess.run(command, capture_output=True, check=True)
        files = (file for file in (site / "log").rglob("*") if file.is_file())
        sizes.append(sum(file.stat().st_size for file in files))
    return sizes[-1], max(sizes)


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        scratch, entries = Path(name), int(sys.argv[1]) if sys.argv[1:] else ENTRIES
        source = scratch / "people.csv"
        source.write_text("id,name\n7,Ann\n")
        size, (cold, warm, behind) = measure_clients(scratch, source, entries)
        folder, peak = measure_folder(scratch / "site", source)

    met = [cold.size <= COLD_TARGET_BYTES, warm.requests == 1, peak <= FOLDER_TARGET_BYTES]
    verdicts = ["met" if holds else "MISSED" for holds in met]
    print(f"\nA lookup under a log of {size:,} entries; the median of {RUNS} runs")
    print(f"  a new client     {cold}   target {COLD_TARGET_BYTES:,} bytes: {verdicts[0]}")
    print(f"  a warm client    {warm}   target 1 request: {verdicts[1]}")
    print(f"  an entry behind  {behind}")
    print(f"A folder log after {VERSIONS} versions: {folder:,} bytes")
    print(f"  at most on the way: {peak:,} bytes   target {FOLDER_TARGET_BYTES:,}: {verdicts[2]}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
