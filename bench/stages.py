"""The Argos paper's Tables 5 and 6, stage by stage, beside Quoth's own stages.

Rewrites that table of docs/design/performance.md.
"""

import json
import os
import random
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import document
import pir
import psi
from stack import QUOTH, Stack, cpu_seconds, enclaves, running

STAGES = ["Set-up", "Preprocess", "Hash the data", "Evaluate", "Hash the query", "Attest"]

# In milliseconds: the paper's unverified baseline, and Argos with its own runtime.
TABLE_5 = [3, 2835, None, 1593, None, None], [158, 2821, 465, 1610, 1, 196]
TABLE_6 = {
    3000: ([4, 40348, None, 3276, None, None], [175, 36933, 104, 3403, 148, 196]),
    1: ([4, 40351, None, 3231, None, None], [179, 37054, 105, 3354, 148, 196]),
}
QUERIES = 10


def hashing_seconds(stack: Stack, server: str) -> float:
    """An enclave that is given a wrong root reads and hashes its shard, and then stops."""
    bundles = (stack.config.parent / "log/tile/entries").rglob("*")
    logged = b"".join(bundle.read_bytes() for bundle in bundles if bundle.is_file())
    manifests = map(json.loads, re.findall(rb'\{"format":1,"name":"bench".*', logged))
    manifest = max(manifests, key=lambda manifest: manifest["version"])
    (shard,) = manifest["shards"]
    rows = (stack.config.parent / f"store/{shard['root']}.shard").read_bytes().partition(b"\n")[2]
    shard["root"] = "0" * 64

    control, data = 0, 1
    frames = [
        (control, b'{"launch":{"shard":0,"threads":1}}'),
        (data, json.dumps(manifest).encode()),
        *((data, rows[start : start + 2**20]) for start in range(0, len(rows), 2**20)),
        (control, b'"end"'),
    ]
    stream = b"".join(struct.pack(">BBBI", 1, kind, 0, len(body)) + body for kind, body in frames)
    before, enclave = os.times(), QUOTH.with_name(f"quoth-{server}-enclave")
    said = subprocess.run([enclave], input=stream, capture_output=True, check=False).stdout
    if b"does not hash to the root" not in said:
        raise RuntimeError(f"the enclave stopped elsewhere: {said!r}")
    return sum(os.times()[2:4]) - sum(before[2:4])


def measure(stack: Stack, server: str, query: Callable[[], object]) -> list[float]:
    """The CPU seconds of each stage. The last is the TPM's time."""
    attester, host = stack.process("attester"), stack.process(f"{server}-server")
    set_up = pir.spent(lambda: cpu_seconds([attester]), lambda: stack.restart_enclave(server))
    enclave = enclaves(stack.pid)
    load = cpu_seconds(enclave)

    def totals() -> list[float]:
        quoting = stack.metric("quoth_quote_seconds_sum", server)
        return [cpu_seconds([*enclave, host]), cpu_seconds([attester]), quoting]

    query()
    start = totals()
    for _ in range(QUERIES):
        query()
    per_query = [(end - it) / QUERIES for it, end in zip(start, totals(), strict=True)]
    hashing = hashing_seconds(stack, server)
    return [set_up, load - hashing, hashing, *per_query]


def beside(
    title: str, paper: tuple[list[int | None], list[int]], ours: list[float]
) -> list[list[str]]:
    baseline, argos = ([f"{it:,}" if it else "" for it in row] for row in paper)
    return [
        [title, "the paper's baseline", *baseline],
        ["", "Argos", *argos],
        ["", "Quoth", *map(document.milliseconds, ours)],
    ]


def intersections(stack: Stack, scratch: Path, items: int) -> list[list[str]]:
    case, draw = psi.Case(items, items, turns=1), random.Random(1)
    psi.publish(stack, scratch, case)
    ours = measure(stack, "psi", lambda: psi.intersect(stack, scratch, case, draw))
    return beside(f"Table 6: {items:,} against 2^20 items", TABLE_6[items], ours)


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        workload = pir.Workload(scratch)
        with workload.served("--threads=1") as stack:
            ours = measure(stack, "pir", lambda: pir.look_up(stack, workload.data, 1))
        rows = beside("Table 5: SealPIR", TABLE_5, ours)
        with running(scratch / "sets", "--threads=1") as stack:
            rows += [row for items in TABLE_6 for row in intersections(stack, scratch, items)]
    document.rewrite("stages", document.table(["ms", "", *STAGES], rows))
    return 0


if __name__ == "__main__":
    sys.exit(main())
