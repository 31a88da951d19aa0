"""The proxy's memory under many callers, and how soon it refuses. Exits 1 if a target is missed."""

import random
import resource
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import report
from proxy import Proxy, proxying
from stack import peak_bytes, running

PASSWORDS, MEMORY_LIMIT_MIB, REFUSAL_LIMIT_MS = 100_000, 512, 1000
BAD_BODIES = [b"{", b"[" * (1 << 20), b" " * (40 << 20)]


def check(proxy: Proxy, call: str, count: int, save: bool) -> int:
    """Asks about passwords, of which half are listed. Gives the HTTP status."""
    numbers = random.sample(range(2 * PASSWORDS), count)
    asked = {"dataset": call, "keys": [f"pw{it}" for it in numbers], "save": save}
    reply = proxy.ask(f"/v1/{call}", asked)
    if reply.status == 200:
        expected = ["found" if number < PASSWORDS else "absent" for number in numbers]
        is_right = [item["status"] for item in reply.json["items"]] == expected
    else:
        is_right = reply.status == 429 and "Retry-After" in reply.headers
    if not is_right:
        raise RuntimeError(f"a wrong answer, with status {reply.status}: {reply.body[:200]!r}")
    return reply.status


def refusal_ms(proxy: Proxy, body: bytes) -> float:
    start = time.monotonic()
    if proxy.ask("/v1/get", body).status not in (400, 413, 429):
        raise RuntimeError("a bad request was not refused")
    return (time.monotonic() - start) * 1000


def load(config: Path, call: str, callers: int, count: int, save: bool = False) -> bool:
    with proxying(config) as proxy, ThreadPoolExecutor(callers) as threads:
        start = time.monotonic()
        checks = [threads.submit(check, proxy, call, count, save) for _ in range(callers)]
        slowest = max(refusal_ms(proxy, body) for body in BAD_BODIES)
        statuses = Counter(it.result() for it in checks)
        seconds, peak = time.monotonic() - start, peak_bytes(proxy.process.pid) / 2**20
    figures = [
        report.Figure("right, and 429", f"{statuses[200]} and {statuses[429]}, in {seconds:.1f} s"),
        report.Figure("peak memory", f"{peak:.0f} MiB", peak, MEMORY_LIMIT_MIB, "MiB"),
        report.Figure("bad request refused", f"{slowest:.0f} ms", slowest, REFUSAL_LIMIT_MS, "ms"),
    ]
    return report.show(
        f"{callers} callers at once, each to {call} {count}{' and save' * save}", figures
    )


def main() -> int:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with tempfile.TemporaryDirectory() as name, running(Path(name) / "dev") as stack:
        passwords = Path(name) / "passwords.txt"
        passwords.write_text("".join(f"pw{number}\n" for number in range(PASSWORDS)))
        common = ["publish", str(passwords), "--lines", "--normalize=exact", "--wait"]
        stack.quoth(*common, "--name=get", "--mode=keyword")
        stack.quoth(*common, "--name=intersect", "--mode=set", "--batch=10")
        loads = [
            ("intersect", 400, 1),
            ("get", 400, 1),
            ("get", 3000, 1),
            ("intersect", 400, 50),
            ("get", 16, 200),
        ]
        met = [load(stack.config, *each) for each in loads]
        met.append(load(stack.config, "get", 16, 30, save=True))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
