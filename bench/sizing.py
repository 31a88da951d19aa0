"""Projects a billion records of 128 bytes at 1,000 lookups a second, from partitions of real size.

Rewrites the sizing guide of docs/design/performance.md. Exits 1 if the target is missed.
"""

import json
import math
import random
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import document
import report
from keyword_table import Table
from pir import RECORD_BYTES
from stack import running

RECORDS, LOOKUPS_A_SECOND = 10**9, 1000
UTILISATION, REPLICAS, VERSIONS = 0.7, 2, 2
REVEALED_BITS, LOOKUPS, MOST_CORES = (8, 10, 12), 40, 200


@dataclass
class Lookup:
    engine: str
    bits: int
    cpu_seconds: float
    keys: int
    up: int
    down: int
    dataset_bytes: int

    def cores(self) -> int:
        return math.ceil(LOOKUPS_A_SECOND * self.cpu_seconds / UTILISATION)

    def of_every_partition(self) -> "Lookup":
        """Without partitions there would be as many shards, and each would answer."""
        shards = 1 << self.bits
        seconds, up, down = shards * self.cpu_seconds, shards * self.up, shards * self.down
        return replace(self, bits=0, cpu_seconds=seconds, up=up, down=down)

    def row(self) -> list[str]:
        return [
            self.engine,
            f"{1 << self.bits:,}",
            str(self.bits),
            f"{document.milliseconds(self.cpu_seconds)} ms",
            f"{(self.keys + self.up) / 1e6:,.2f}, {self.down / 1e6:,.2f} MB",
            f"{self.cores():,}",
            f"{REPLICAS * VERSIONS * self.dataset_bytes / 2**40:.1f} TiB",
        ]


def measure(engine: str, bits: int) -> Lookup:
    """A lookup meets one partition, so two of them cost what all would."""
    table = Table("bench", 2 * (RECORDS >> bits), RECORD_BYTES, partitions=2, engine=engine)
    with (
        tempfile.TemporaryDirectory() as name,
        running(Path(name) / "dev", "--threads=1") as stack,
    ):
        source = table.write(Path(name))
        cost = json.loads(stack.quoth("plan", *source, "--json"))
        stack.quoth("publish", *source, f"--name={table.name}", "--wait")
        client, before = table.client(stack), stack.cpu_seconds()
        table.look_up(client, random.Random(0), LOOKUPS)
        seconds = (stack.cpu_seconds() - before) / LOOKUPS
    query, reply, held = (cost["shards"] * cost[f"{it}_bytes"] for it in ("query", "reply", "held"))
    return Lookup(engine, bits, seconds, cost["keys_bytes"], query, reply, held << bits)


def main() -> int:
    lookups, figures = [], []
    for engine in "sealpir", "stateless":
        measured = [measure(engine, bits) for bits in REVEALED_BITS]
        lookups += [measured[0].of_every_partition(), *measured]
        best = measured[-1]
        text = f"{best.cores()} cores, {best.bits} bits"
        figures.append(report.Figure(engine, text, best.cores(), MOST_CORES - 1, "cores"))
    header = [
        "Engine",
        "Partitions",
        "Bits revealed",
        "CPU a lookup",
        "Up, down",
        "Cores",
        "Memory",
    ]
    table = document.table(header, [lookup.row() for lookup in lookups])
    document.rewrite("sizing", f"{table}\n\n{document.hardware()}.")
    return 0 if report.show("a billion records at 1,000 lookups a second", figures) else 1


if __name__ == "__main__":
    sys.exit(main())
