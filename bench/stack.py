"""A running `quoth dev`, and what the kernel and its metrics say about it."""

import contextlib
import os
import re
import subprocess
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

QUOTH = Path(__file__).resolve().parent.parent / "bin" / "quoth"


@dataclass
class Stack:
    pid: int
    config: Path

    def url(self, server: str) -> str:
        return str(re.findall(f'^{server} = "(.*)"', self.config.read_text(), re.MULTILINE)[0])

    def quoth(self, *arguments: str) -> str:
        command = [str(QUOTH), "--config", str(self.config), *arguments]
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
        if finished.returncode != 0:
            raise RuntimeError(f"quoth {arguments[0]} failed: {finished.stderr}")
        return finished.stdout

    def metric(self, series: str, server: str = "pir") -> float:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{self.url(server)}/metrics") as response:
            lines: list[str] = response.read().decode().splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"{series} "))

    def cpu_seconds(self) -> float:
        """User and system time of the servers, the attester, the enclaves and the TPM."""
        stats = (Path(f"/proc/{pid}/stat").read_text() for pid in descendants(self.pid))
        fields = (stat.rpartition(")")[2].split() for stat in stats)
        return sum(int(f[11]) + int(f[12]) for f in fields) / os.sysconf("SC_CLK_TCK")

    def enclave_peak_bytes(self) -> int:
        enclaves = (pid for child in children(self.pid) for pid in children(child))
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in enclaves)
        return max(int(status.split("VmHWM:")[1].split()[0]) for status in statuses) * 1024


def children(pid: int) -> list[int]:
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
    return found


def descendants(pid: int) -> list[int]:
    return [found for child in children(pid) for found in (child, *descendants(child))]


@contextlib.contextmanager
def running(folder: Path, *options: str) -> Iterator[Stack]:
    command = [str(QUOTH), "dev", "--dir", str(folder), *options]
    log = folder.with_suffix(".log")
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as dev,
    ):
        try:
            ready = dev.stdout.readline() if dev.stdout else ""
            if not ready.startswith("ready"):
                raise RuntimeError(f"quoth dev did not start: {log.read_text()}")
            yield Stack(dev.pid, folder / "quoth.toml")
        finally:
            dev.terminate()
