"""Verified lookups on 2^20 records of 128 bytes, through the real stack, against real SEAL.

Exits 1 if a target is missed.
"""

import base64
import json
import random
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from stack import Stack, running
from yardstick import Yardstick

RECORDS, RECORD_BYTES = 1 << 20, 128
TURNS, QUERIES_A_TURN = 20, 3
MICROSOFT_QUERY_IN_Y = 1.4
CLIENTS, TPM_DELAY_MS = 16, 200


def look_up(stack: Stack, data: bytes, index: int) -> None:
    """One call with fresh keys and its own receipt, checked against the file."""
    answer = json.loads(stack.quoth("get", "bench", str(index), "--json"))
    if base64.b64decode(answer["value_base64"]) != data[index * RECORD_BYTES :][:RECORD_BYTES]:
        raise RuntimeError(f"record {index} came back wrong")


def publish(stack: Stack, file: Path, *options: str) -> None:
    size = f"--record-size={RECORD_BYTES}"
    stack.quoth("publish", str(file), "--name=bench", size, "--wait", *options)


def reference_workload(scratch: Path, file: Path, layout: str) -> bool:
    data, indices = file.read_bytes(), random.Random(1)
    with running(scratch / layout, "--threads=1") as stack:
        publish(stack, file, *(["--layout=sealpir"] if layout == "sealpir" else []))
        load = stack.metric("quoth_load_seconds_sum")
        # A shared machine's speed drifts, so the two take turns.
        real_seal, ys, before = Yardstick(), [], stack.cpu_seconds()
        for _ in range(TURNS):
            ys.append(real_seal.measure())
            for _ in range(QUERIES_A_TURN):
                look_up(stack, data, indices.randrange(RECORDS))
        y = statistics.mean(ys)
        query = (stack.cpu_seconds() - before) / (TURNS * QUERIES_A_TURN)
        memory = stack.enclave_peak_bytes() / 2**20

    speedup = MICROSOFT_QUERY_IN_Y * y / query
    rows = [
        (
            "server CPU a query",
            f"{query * 1000:.0f} ms = {query / y:.3f} Y",
            "0.14 Y",
            query / y / 0.14,
        ),
        ("load", f"{load * 1000:.0f} ms = {load / y:.2f} Y", "2 Y", load / y / 2),
        ("enclave peak memory", f"{memory:.0f} MiB", "1024 MiB", memory / 1024),
    ]
    print(f"\n{layout} layout, one thread; Y = {y * 1000:.0f} ms of real SEAL's CPU time")
    for name, figure, target, share in rows:
        print(f"  {name:<22}{figure:<22}target {target:<10}{'met' if share <= 1 else 'MISSED'}")
    print(f"  an estimated {speedup:.1f} times less CPU than Microsoft's SealPIR")
    return all(share <= 1 for *_, share in rows)


def shared_quotes(scratch: Path, data: bytes) -> None:
    file = scratch / "small.bin"
    file.write_bytes(data)
    with running(scratch / "slow-tpm", f"--tpm-delay={TPM_DELAY_MS}") as stack:
        publish(stack, file)
        with ThreadPoolExecutor(CLIENTS) as clients:
            list(clients.map(lambda index: look_up(stack, data, index), range(10 * CLIENTS)))
        exchanges = stack.metric("quoth_quote_batch_size_sum")
        quotes = stack.metric("quoth_quote_batch_size_count")
    print(
        f"\n{CLIENTS} clients and a {TPM_DELAY_MS} ms TPM, on {len(data) // RECORD_BYTES} records"
    )
    print(
        f"  {exchanges:.0f} exchanges under {quotes:.0f} quotes: {exchanges / quotes:.1f} a quote"
    )


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        scratch, data = Path(name), random.Random(0).randbytes(RECORDS * RECORD_BYTES)
        file = scratch / "records.bin"
        file.write_bytes(data)
        met = [reference_workload(scratch, file, layout) for layout in ("default", "sealpir")]
        shared_quotes(scratch, data[: 1024 * RECORD_BYTES])
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
