#!/usr/bin/env python3
"""Publishes the examples that need a keyed enclave, and checks their answers in plain Python.

It needs `quoth` on the PATH, and a `quoth dev --allow-keyed-enclaves` in QUOTH_CONFIG.
"""

import csv
import json
import random
import subprocess
import sys
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent

Row = dict[str, str]
Outputs = dict[str, Decimal | int | list[int]]


def loan(row: Row) -> Outputs:
    weights = {
        "income": "0.35",
        "debt_ratio": "-42.5",
        "years_employed": "1.2",
        "late_payments": "-7.75",
    }
    score = sum(Decimal(row[name]) * Decimal(weight) for name, weight in weights.items())
    approved = score >= Decimal("12.5") and int(row["late_payments"]) < 5
    limit = min(Decimal("0.3") * Decimal(row["income"]), Decimal(50)) if approved else 0
    return {"approved": int(approved), "score": score, "limit": limit}


def logistic(row: Row) -> Outputs:
    def rounded(number: Decimal) -> Decimal:
        return number.quantize(Decimal("0.01"), ROUND_HALF_UP)

    x1, x2, labels = ([Decimal(it) for it in row[name].split()] for name in ("x1", "x2", "label"))
    samples, weights = [(Decimal(1), *x) for x in zip(x1, x2, strict=True)], [Decimal(0)] * 3
    for _ in range(5):
        steps = [Decimal(0)] * 3
        for sample, label in zip(samples, labels, strict=True):
            z = rounded(sum((w * x for w, x in zip(weights, sample, strict=True)), Decimal(0)))
            error = rounded(
                label - (Decimal("0.5") + Decimal("0.197") * z - Decimal("0.004") * z**3)
            )
            steps = [step + error * x / 16 for step, x in zip(steps, sample, strict=True)]
        weights = [rounded(w + step) for w, step in zip(weights, steps, strict=True)]
    return dict(zip(("bias", "w1", "w2"), weights, strict=True))


def edit_distance(row: Row) -> Outputs:
    a, b = row["a"].split(), row["b"].split()

    @cache
    def between(i: int, j: int) -> int:
        if i == 0 or j == 0:
            return i + j
        changed = between(i - 1, j - 1) + (a[i - 1] != b[j - 1])
        return min(changed, between(i - 1, j) + 1, between(i, j - 1) + 1)

    return {"distance": between(len(a), len(b))}


def sort(row: Row) -> Outputs:
    return {"numbers": sorted(map(int, row["numbers"].split()))}


def table(file: str) -> list[Row]:
    return list(csv.DictReader((HERE / file).read_text().splitlines()))


def drawn(numbers: range, count: int, *names: str) -> list[Row]:
    def vector() -> str:
        return " ".join(map(str, random.choices(numbers, k=count)))

    return [{name: vector() for name in names} for _ in range(100)]


def check(name: str, option: str, rows: list[Row], in_the_clear: Callable[[Row], Outputs]) -> bool:
    print(f"== {name}, with {option}", flush=True)
    publish = ["quoth", "publish", str(HERE / f"{name}.circuit"), "--name", name, "--wait", option]
    subprocess.run(publish, check=True)
    given = "\n".join(map(json.dumps, rows))
    evaluate = ["quoth", "eval", name, "-", "--json"]
    printed = subprocess.run(evaluate, input=given, text=True, stdout=subprocess.PIPE, check=True)
    lines = printed.stdout.splitlines()
    found = [json.loads(line, parse_float=Decimal)["outputs"] for line in lines]
    agrees = found == list(map(in_the_clear, rows))
    print(
        f"{lines[0]:.150}\n{len(found)} evaluations {'agree' if agrees else 'DISAGREE'} with Python"
    )
    return agrees


def main() -> int:
    random.seed(1)
    sequestered = "--engine=sequestered"
    verdicts = [
        check("loan", sequestered, table("loans.csv"), loan),
        check("logistic", "--refresh", table("samples.csv"), logistic),
        check("edit-distance", sequestered, drawn(range(4), 16, "a", "b"), edit_distance),
        check("sort", sequestered, drawn(range(-(10**9), 10**9), 64, "numbers"), sort),
    ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
