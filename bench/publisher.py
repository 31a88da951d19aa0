"""One run of `quoth publish`, and what it took."""

import os
import subprocess
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from report import Figure
from stack import QUOTH, Stack

MOST_MEBIBYTES = 2048


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    peak_mebibytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} s of CPU"

    def memory(self) -> Figure:
        peak = self.peak_mebibytes
        return Figure("peak memory", f"{peak:.0f} MiB", peak, MOST_MEBIBYTES, "MiB")


def write(file: Path, lines: Iterable[str]) -> str:
    """Returns the file's name."""
    with file.open("w") as output:
        output.writelines(lines)
    return str(file)


def publish(stack: Stack, *arguments: str, threads: int = 0) -> Run:
    """No number of threads means one for each core."""
    command = [str(QUOTH), "--config", str(stack.config), "publish", *arguments]
    settings = {**os.environ, "RAYON_NUM_THREADS": str(threads)}
    started = time.monotonic()
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=settings
    ) as publisher:
        said = publisher.stderr.read() if publisher.stderr else b""
        _, status, usage = os.wait4(publisher.pid, 0)
    if status != 0:
        raise RuntimeError(f"quoth publish failed: {said.decode()}")
    return Run(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
