"""A keyword dataset whose records follow from their numbers, so that any answer can be checked."""

import random
from dataclasses import dataclass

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

    def publish(self, stack: Stack, *options: str) -> Run:
        file = stack.config.with_name("records.csv")
        write(file, (f"user{n},{self.value(n)}\n" for n in range(self.records)))
        shape = f"--partitions={self.partitions}", f"--engine={self.engine}"
        run = publish(stack, str(file), f"--name={self.name}", "--no-header", *shape, *options)
        file.unlink()
        return run

    def client(self, stack: Stack) -> quoth.Client:
        bits = self.partitions.bit_length() - 1
        return quoth.Client.from_config(stack.config, max_revealed_bits=bits)

    def look_up(self, client: quoth.Client, draw: random.Random, lookups: int) -> None:
        """Each has fresh keys and its own receipt, and about half are for absent keys."""
        for number in draw.sample(range(2 * self.records), lookups):
            right = self.value(number) if number < self.records else None
            if client.get(self.name, f"user{number}").value != right:
                raise RuntimeError(f"record {number} of {self.name} came back wrong")
