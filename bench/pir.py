"""Verified lookups on 2^20 records of 128 bytes, through the real stack, against real SEAL.

Exits 1 if a target is missed.
"""

import base64
import json
import random
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import report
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

        def turn() -> None:
            for _ in range(QUERIES_A_TURN):
                look_up(stack, data, indices.randrange(RECORDS))

        real_seal, before = Yardstick(), stack.cpu_seconds()
        y = real_seal.beside(turn, TURNS)
        query = (stack.cpu_seconds() - before) / (TURNS * QUERIES_A_TURN)
        figures = [
            report.duration("server CPU per query", query, y, 0.14),
            report.duration("load", load, y, 2),
            report.memory(stack.enclave_peak_bytes(), 1024),
            report.Figure(
                "Microsoft's SealPIR",
                f"an estimated {MICROSOFT_QUERY_IN_Y * y / query:.1f} times the CPU",
            ),
        ]
    return report.against_seal(f"{layout} layout", y, figures)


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
