"""Quoth's engines beside their peers, from 2^16 to 2^23 records of 128 bytes.

Rewrites the table and the plot of docs/design/performance.md, unless it is given the exponents
of other sizes to run. Exits 1 if a target is missed.
"""

import contextlib
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import comparison
import contenders
import document
import report
from comparison import FHE, IPIR_SP, REFERENCE, SEALPIR, STATELESS, TOGETHER, Results
from contenders import Result
from pir import RECORD_BYTES, look_up, publish
from stack import Stack, enclaves, peak_bytes, running
from yardstick import Yardstick

EXPONENTS = [16, 18, REFERENCE, 22, 23]
# Beyond this, `fhe` takes 9 GiB and most of a minute.
LARGEST_FOR_FHE = 22
SMALL = 100
CLIENTS, PEER_QUERIES_A_TURN, SEALPIR_QUERIES_A_TURN = 8, 8, 4


@contextlib.contextmanager
def serving(file: Path, engine: str) -> Iterator[tuple[Stack, Result]]:
    with (
        tempfile.TemporaryDirectory() as name,
        running(Path(name) / "dev", "--threads=1") as stack,
    ):
        options = f"--record-size={RECORD_BYTES}", f"--engine={engine}"
        plan = json.loads(stack.quoth("plan", str(file), *options, "--json"))
        sizes = (plan["shards"] * plan[f"{it}_bytes"] for it in ("query", "reply"))
        result, before = Result(plan["shards"], plan["keys_bytes"], *sizes), stack.cpu_seconds()
        publish(stack, file, options[1])
        result.load = stack.cpu_seconds() - before
        yield stack, result
        result.memory = sum(map(peak_bytes, enclaves(stack.pid)))


def sealpir(file: Path, data: bytes, turns: int, real_seal: Yardstick) -> tuple[Result, float]:
    """Also returns Y."""
    indices = random.Random(1)
    with serving(file, "sealpir") as (stack, result):

        def turn() -> None:
            before = stack.cpu_seconds()
            for _ in range(SEALPIR_QUERIES_A_TURN):
                look_up(stack, data, indices.randrange(len(data) // RECORD_BYTES))
            result.queries.append((stack.cpu_seconds() - before) / SEALPIR_QUERIES_A_TURN)

        y = real_seal.beside(turn, turns)
    return result, y


def stateless(file: Path, records: int, turns: int) -> dict[str, Result]:
    """A shared machine's speed drifts, so ours and theirs take turns."""
    together = []
    with contenders.ipir_sp(records) as (peer, theirs), serving(file, "stateless") as (stack, ours):
        for _ in range(turns):
            ours.queries.append(contenders.stateless_query(stack, file, 1))
            theirs.queries += [float(peer.ask()) for _ in range(PEER_QUERIES_A_TURN)]
            together.append(contenders.stateless_query(stack, file, CLIENTS))
    return {IPIR_SP: theirs, STATELESS: ours, TOGETHER: replace(ours, queries=together)}


def show(exponent: int, results: dict[str, Result], y: float, floor: float) -> bool:
    def ratio(name: str, value: float, unit: str, limit: float) -> report.Figure:
        target = limit if exponent == REFERENCE else None
        return report.Figure(name, f"{value:.2f} {unit}", value, target)

    figures = [report.duration(name, result.query, y, None) for name, result in results.items()]
    read, theirs = (RECORD_BYTES << exponent) / floor, results[IPIR_SP]
    for name, share, reads in (STATELESS, 1, 2), (TOGETHER, 0.667, 1.4):
        figures.append(ratio(name, results[name].query / theirs.query, "of ipir-sp's", share))
        figures.append(ratio("", results[name].query / read, "reads of the records", reads))
    figures.append(
        ratio("stateless load", results[STATELESS].load / theirs.load, "of ipir-sp's", 1)
    )
    return report.against_seal(f"2^{exponent} records", y, figures)


def small(file: Path) -> bool:
    data = random.Random(0).randbytes(SMALL * RECORD_BYTES)
    file.write_bytes(data)
    with serving(file, "stateless") as (stack, result):
        look_up(stack, data, SMALL - 1)
    figures = [report.memory(result.memory, 128), report.Figure("load", f"{result.load:.1f} s")]
    return report.show(f"{SMALL} records with the stateless engine, one thread", figures)


def main() -> int:
    chosen = [int(exponent) for exponent in sys.argv[1:]]
    floor, real_seal = contenders.memory_floor(), Yardstick()
    print(f"one thread reads {floor / 1e9:.1f} GB of memory a second")
    results: Results = {}
    met, ys = [], {}
    with tempfile.TemporaryDirectory() as name:
        file = Path(name) / "records.bin"
        met.append(small(file))
        for exponent in chosen or EXPONENTS:
            records, turns = 1 << exponent, 4 if exponent == REFERENCE else 1
            draw = random.Random(0)
            data = b"".join(draw.randbytes(records) for _ in range(RECORD_BYTES))
            file.write_bytes(data)
            found = {FHE: contenders.fhe(records)} if exponent <= LARGEST_FOR_FHE else {}
            found[SEALPIR], ys[exponent] = sealpir(file, data, turns, real_seal)
            results[exponent] = found | stateless(file, records, turns)
            met.append(show(exponent, results[exponent], ys[exponent], floor))
    if not chosen:
        document.rewrite("peers", comparison.table(results, ys[REFERENCE], floor))
        document.PAGE.with_name("peers.svg").write_text(comparison.plot(results, floor))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
