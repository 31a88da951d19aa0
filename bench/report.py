"""Figures beside their targets."""

from dataclasses import dataclass


@dataclass
class Figure:
    name: str
    text: str
    value: float = 0
    limit: float | None = None
    unit: str = ""

    def is_met(self) -> bool:
        return self.limit is None or self.value <= self.limit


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
        target = (
            f"at most {figure.limit} {figure.unit}".rstrip() + f": {verdict}"
            if figure.limit
            else ""
        )
        print(f"  {figure.name:<22}{figure.text:<26}{target}".rstrip(), flush=True)
    return all(figure.is_met() for figure in figures)
