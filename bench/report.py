"""Figures beside their targets."""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Shared = TypeVar("Shared")


@dataclass
class Figure:
    name: str
    text: str
    value: float = 0
    limit: float | None = None
    unit: str = ""
    is_floor: bool = False

    def is_met(self) -> bool:
        if self.limit is None:
            return True
        return self.value >= self.limit if self.is_floor else self.value <= self.limit


def duration(name: str, seconds: float, y: float, limit: float | None) -> Figure:
    return Figure(name, f"{seconds * 1000:.0f} ms = {seconds / y:.3f} Y", seconds / y, limit, "Y")


def memory(peak_bytes: int, limit: float | None) -> Figure:
    mebibytes = peak_bytes / 2**20
    return Figure("enclave peak memory", f"{mebibytes:.0f} MiB", mebibytes, limit, "MiB")


def against_seal(title: str, y: float, figures: list[Figure]) -> bool:
    return show(f"{title}, one thread; Y = {y * 1000:.0f} ms of real SEAL's CPU time", figures)


def show(title: str, figures: list[Figure]) -> bool:
    """Returns whether every target is met."""
    print(f"\n{title}")
    for figure in figures:
        verdict = "met" if figure.is_met() else "MISSED"
        bound = "at least" if figure.is_floor else "at most"
        target = (
            f"{bound} {figure.limit} {figure.unit}".rstrip() + f": {verdict}"
            if figure.limit is not None
            else ""
        )
        print(f"  {figure.name:<22}{figure.text:<26}{target}".rstrip(), flush=True)
    return all(figure.is_met() for figure in figures)


def run_parts(parts: list[Callable[[Shared], bool]], prepare: Callable[[Path], Shared]) -> int:
    """Runs those that the command line names, or all, and returns the exit code."""
    named = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - set(named):
        sys.exit(f"there is no part {unknown.pop()}; there are {', '.join(named)}")
    with tempfile.TemporaryDirectory() as scratch:
        shared = prepare(Path(scratch))
        met = [named[name](shared) for name in sys.argv[1:] or named]
    return 0 if all(met) else 1
