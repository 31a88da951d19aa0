"""Each system that `peers.py` compares, on one thread and one number of records."""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from pir import RECORD_BYTES
from stack import QUOTH, Stack, cpu_seconds, peak_bytes

PEERS = QUOTH.parent.parent / ".tools/peers/bin"
BUSY_CLIENTS = QUOTH.parent / "support/bench_stateless"
FHE_RESPONSES = 5
UNITS = {"B": 1, "KiB": 2**10, "MiB": 2**20}


@dataclass
class Result:
    """Sizes are in bytes and times in CPU seconds, for all shards together."""

    shards: int = 1
    keys: float = 0
    up: float = 0
    down: float = 0
    load: float = 0
    memory: int = 0
    queries: list[float] = field(default_factory=list)

    @property
    def query(self) -> float:
        return sum(self.queries) / len(self.queries)


@dataclass
class Program:
    pid: int
    input: IO[str]
    output: IO[str]

    def read(self) -> str:
        if line := self.output.readline():
            return line
        raise RuntimeError("a program ended before it had answered")

    def ask(self) -> str:
        print(file=self.input, flush=True)
        return self.read()


@contextlib.contextmanager
def started(*command: object) -> Iterator[Program]:
    """It must end well once its input does, since that is how it reports a wrong answer."""
    pipe, environment = subprocess.PIPE, {**os.environ, "RAYON_NUM_THREADS": "1"}
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True, env=environment) as process:
        assert process.stdin and process.stdout
        yield Program(process.pid, process.stdin, process.stdout)
        process.stdin.close()
        process.stdout.read()
    if process.returncode != 0:
        raise RuntimeError(f"{words[0]} failed")


def memory_floor() -> float:
    """In bytes a second."""
    with started(PEERS / "memory-floor") as program:
        return float(program.read())


def fhe(records: int) -> Result:
    """The crate's own example. It prints wall time, so its CPU time is read between its lines."""
    options = f"--database-size={records}", f"--element-size={RECORD_BYTES}"
    at: dict[str, float] = {}
    sizes: dict[str, float] = {}
    with started(PEERS / "sealpir", *options) as program:
        while "Response" not in sizes:
            line = program.read()
            if step := re.search(r"(\w[\w ]*): ([\d.]+) (\w+)$", line):
                at[step[1]] = cpu_seconds([program.pid])
                sizes[step[1]] = float(step[2]) * UNITS.get(step[3], 0)
                if step[1] == "Query":
                    memory = peak_bytes(program.pid)
    return Result(
        keys=sizes["Evaluation key"],
        up=sizes["Query"],
        down=sizes["Response"],
        load=at["Database preprocessing"] - at["Parameters generation"],
        memory=memory,
        queries=[(at["Server response"] - at["Query"]) / FHE_RESPONSES],
    )


@contextlib.contextmanager
def ipir_sp(records: int) -> Iterator[tuple[Program, Result]]:
    """Each time that the program is asked, it gives the seconds of one more query."""
    with started(PEERS / "ipir-sp-as-shipped", records * RECORD_BYTES) as program:
        load, up, down = map(float, program.read().split())
        yield program, Result(up=up, down=down, load=load, memory=peak_bytes(program.pid))


def stateless_query(stack: Stack, file: Path, clients: int) -> float:
    """The server's CPU seconds for each query, while so many clients ask without a pause."""
    with started(BUSY_CLIENTS, stack.config, "bench", file, clients) as program:
        program.read()
        before = stack.cpu_seconds()
        queries = int(program.ask())
        return (stack.cpu_seconds() - before) / queries
