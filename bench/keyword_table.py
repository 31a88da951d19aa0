"""A keyword dataset whose records follow from their numbers, so that any answer can be checked."""

import random
from dataclasses import dataclass
from pathlib import Path

import quoth
from publisher import Run, publish, write
from stack import Stack


@dataclass(frozen=True)
class Table:
    name: str
    records: int
    value_bytes: int
    partitions: int = 1
    engine: str = "sealpir"

    def __str__(self) -> str:
        shape = f"of {self.value_bytes} bytes in {self.partitions} partitions"
        return f"{self.records:,} keyword records {shape}"

    def value(self, number: int) -> str:
        return str(number).zfill(self.value_bytes)

    def write(self, folder: Path) -> list[str]:
        """Returns the file's name, and the options that go with it."""
        lines = (f"user{n},{self.value(n)}\n" for n in range(self.records))
        file = write(folder / "records.csv", lines)
        shape = [f"--partitions={self.partitions}", f"--engine={self.engine}"]
        return [file, "--no-header", "--value=2", *shape]

    def publish(self, stack: Stack, folder: Path) -> Run:
        return publish(stack, *self.write(folder), f"--name={self.name}")

    def client(self, stack: Stack) -> quoth.Client:
        bits = self.partitions.bit_length() - 1
        return quoth.Client.from_config(stack.config, max_revealed_bits=bits)

    def look_up(self, client: quoth.Client, draw: random.Random, lookups: int) -> None:
        """Each has fresh keys and its own receipt, and about half are for absent keys."""
        for number in draw.sample(range(2 * self.records), lookups):
            right = self.value(number) if number < self.records else None
            if client.get(self.name, f"user{number}").value != right:
                raise RuntimeError(f"record {number} of {self.name} came back wrong")
