"""A running `quoth dev`, and what the kernel and its metrics say about it."""

import contextlib
import os
import re
import signal
import subprocess
import time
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

    def process(self, program: str) -> int:
        commands = {pid: Path(f"/proc/{pid}/cmdline").read_text() for pid in children(self.pid)}
        (found,) = (pid for pid, line in commands.items() if line.split("\0")[0].endswith(program))
        return found

    def relay_seconds(self) -> float:
        """The CPU time of the lookup server and the attester, which hash and relay."""
        return cpu_seconds([self.process("pir-server"), self.process("attester")])

    def cpu_seconds(self) -> float:
        """User and system time of the servers, the attester, the enclaves and the TPM."""
        return cpu_seconds(descendants(self.pid))

    def restart_enclave(self, server: str) -> float:
        """Ends the one enclave, and returns the seconds that the server took to load another."""
        loads, seconds = (
            self.metric(f"quoth_load_seconds_{it}", server) for it in ("count", "sum")
        )
        (enclave,), deadline = enclaves(self.pid), time.monotonic() + 300
        os.kill(enclave, signal.SIGKILL)
        while self.metric("quoth_load_seconds_count", server) == loads:
            if time.monotonic() > deadline:
                raise RuntimeError("the enclave was not started again")
            time.sleep(0.2)
        return self.metric("quoth_load_seconds_sum", server) - seconds

    def enclave_peak_bytes(self) -> int:
        return max(map(peak_bytes, enclaves(self.pid)))


def cpu_seconds(pids: list[int]) -> float:
    """Reads each process's clock, as `clock_getcpuclockid` names it. /proc counts in ticks."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def peak_bytes(pid: int) -> int:
    return _memory(pid, "VmHWM:")


def resident_bytes(pid: int) -> int:
    return _memory(pid, "VmRSS:")


def _memory(pid: int, field: str) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split(field)[1].split()[0]) * 1024


def enclaves(dev: int) -> list[int]:
    return [pid for child in children(dev) for pid in children(child)]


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


def stopped(folder: Path) -> Stack:
    """A deployment whose servers have ended, so that they do not load what is published."""
    with running(folder) as stack:
        return stack
