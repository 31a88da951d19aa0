"""Three circuits at N = 8192, against real SEAL with the same parameters.

Exits 1 if one takes over half of SEAL's time.
"""

import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from math import isqrt
from pathlib import Path
from typing import Any

import report
import tenseal.sealapi as seal
from stack import QUOTH, Stack, cpu_seconds, running

CIRCUITS = Path(__file__).resolve().parent.parent / "examples" / "circuits"
STAGES = QUOTH.parent / "support" / "circuit_stages"
TURNS, RUNS_A_TURN = 20, 20
CALLS, QUERIES_TOGETHER = 5, 16

# One slot of each circuit's output, from that slot of its inputs and of its plains.
IN_THE_CLEAR: dict[str, Callable[..., int]] = {
    "product": lambda x, y: x * y,
    "affine": lambda x, v, w: x * v + w,
    "distance": lambda x, w: (x - w) ** 2,
}


class Circuit:
    def __init__(self, stack: Stack, name: str) -> None:
        self.name, self.file = name, CIRCUITS / f"{name}.circuit"
        stack.quoth("publish", str(self.file), "--name", name, "--wait")
        self.description = json.loads(stack.quoth("eval", name, "--describe"))
        self.modulus, self.slots = self.description["plain_modulus"], self.description["slots"]
        plains = re.findall(r"^plain (\w+)\[\d+\] = (.*)", self.file.read_text(), re.MULTILINE)
        self.plains = {name: json.loads(f"[{numbers}]") for name, numbers in plains}
        # Unless the circuit is modular, a product of two inputs must not wrap around.
        largest = self.modulus // 2 if self.description["modular"] else isqrt(self.modulus // 2)
        numbers = range(-largest, largest)
        self.inputs = {
            field["name"]: random.choices(numbers, k=self.slots)
            for field in self.description["inputs"]
        }

    def check(self, output: list[int]) -> None:
        given = {**self.inputs, **self.plains}
        for slot in range(self.slots):
            expected = IN_THE_CLEAR[self.name](**{name: it[slot] for name, it in given.items()})
            if (output[slot] - expected) % self.modulus != 0:
                raise RuntimeError(f"{self.name} came back wrong")


def seal_context(description: dict[str, Any]) -> Any:
    """For the parameters that `quoth eval --describe` gives."""
    settings = seal.EncryptionParameters(seal.SCHEME_TYPE.BFV)
    settings.set_poly_modulus_degree(description["degree"])
    settings.set_coeff_modulus([seal.Modulus(prime) for prime in description["primes"]])
    settings.set_plain_modulus(seal.Modulus(description["plain_modulus"]))
    return seal.SEALContext(settings, True, seal.SEC_LEVEL_TYPE.TC128)


class RealSeal:
    """Its plaintexts are encoded, and its factor transformed, before the clock starts."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit, context = circuit, seal_context(circuit.description)
        self.bfv, self.encoder = seal.Evaluator(context), seal.BatchEncoder(context)
        secret = seal.KeyGenerator(context).secret_key()
        self.decryptor, self.result = seal.Decryptor(context, secret), seal.Ciphertext()
        self.given = {name: self.encode(it) for name, it in circuit.plains.items()}
        if "v" in self.given:
            self.bfv.transform_to_ntt_inplace(self.given["v"], context.first_parms_id())
        for name, numbers in circuit.inputs.items():
            self.given[name] = seal.Ciphertext()
            seal.Encryptor(context, secret).encrypt_symmetric(
                self.encode(numbers), self.given[name]
            )

    def encode(self, numbers: list[int]) -> Any:
        plaintext, stride = seal.Plaintext(), self.circuit.description["stride"]
        row = [number % self.circuit.modulus for number in numbers for _ in range(stride)]
        self.encoder.encode(row + row, plaintext)
        return plaintext

    def product(self, x: Any, y: Any) -> None:
        self.bfv.multiply(x, y, self.result)

    def affine(self, x: Any, v: Any, w: Any) -> None:
        self.bfv.multiply_plain(x, v, self.result)
        self.bfv.add_plain_inplace(self.result, w)

    def distance(self, x: Any, w: Any) -> None:
        self.bfv.sub_plain(x, w, self.result)
        self.bfv.square_inplace(self.result)
        self.bfv.mod_switch_to_next_inplace(self.result)

    def measure(self) -> float:
        evaluate, started = getattr(self, self.circuit.name), time.process_time()
        for _ in range(RUNS_A_TURN):
            evaluate(**self.given)
        seconds, plaintext = time.process_time() - started, seal.Plaintext()
        self.decryptor.decrypt(self.result, plaintext)
        self.circuit.check(
            self.encoder.decode_int64(plaintext)[:: self.circuit.description["stride"]]
        )
        return seconds


def stages(circuit: Circuit) -> dict[str, float]:
    """CPU seconds for a query. A shared machine's speed drifts, so SEAL takes turns with Quoth."""
    real_seal, totals = (
        RealSeal(circuit),
        dict.fromkeys(["seal", "parse", "evaluate", "write"], 0.0),
    )
    pipe = subprocess.PIPE
    with subprocess.Popen([STAGES, circuit.file], stdin=pipe, stdout=pipe, text=True) as timer:

        def measure(stage: str) -> float:
            if stage == "seal":
                return real_seal.measure()
            before = cpu_seconds([timer.pid])
            print(stage, RUNS_A_TURN, file=timer.stdin, flush=True)
            if not (timer.stdout and timer.stdout.readline()):
                raise RuntimeError(f"{STAGES} failed")
            return cpu_seconds([timer.pid]) - before

        for stage in totals:
            measure(stage)
        for _ in range(TURNS):
            for stage in totals:
                totals[stage] += measure(stage) / (TURNS * RUNS_A_TURN)
    return totals


def attestation(stack: Stack, circuit: Circuit, table: Path, queries: int) -> float:
    """CPU seconds of the attester and the TPM for a query, with this many under each receipt."""
    rows = (queries - 1) * circuit.description["evaluations_per_query"] + 1
    row = ",".join(" ".join(map(str, numbers)) for numbers in circuit.inputs.values())
    table.write_text(",".join(circuit.inputs) + f"\n{row}" * rows)
    attester, tpm = stack.process("attester"), stack.process("swtpm")
    before = cpu_seconds([attester, tpm])
    for _ in range(CALLS):
        ((answer, count),) = Counter(
            stack.quoth("eval", circuit.name, str(table)).splitlines()[1:]
        ).items()
        if count != rows:
            raise RuntimeError(f"{circuit.name} gave {count} of {rows} answers")
        circuit.check([int(number) for number in answer.split()])
    return (cpu_seconds([attester, tpm]) - before) / (CALLS * queries)


def measure(stack: Stack, name: str, table: Path) -> bool:
    circuit = Circuit(stack, name)
    seconds = stages(circuit)
    ours, share = seconds["evaluate"], seconds["evaluate"] / seconds["seal"]

    def added(what: str, more: float) -> report.Figure:
        return report.Figure(what, f"+{more * 1e6:.0f} us = {more / ours:.0%}")

    degree, primes = circuit.description["degree"], len(circuit.description["primes"])
    return report.show(
        f"{name}: N = {degree} with {primes} primes, CPU time for a query",
        [
            report.Figure("real SEAL", f"{seconds['seal'] * 1e6:.0f} us"),
            report.Figure("Quoth", f"{ours * 1e6:.0f} us = {share:.2f} of it", share, 0.5),
            added("parsing the query", seconds["parse"]),
            added("writing the reply", seconds["write"]),
            added("attestation, alone", attestation(stack, circuit, table, 1)),
            added(
                f"attestation, 1 of {QUERIES_TOGETHER}",
                attestation(stack, circuit, table, QUERIES_TOGETHER),
            ),
        ],
    )


def main() -> int:
    with (
        tempfile.TemporaryDirectory() as folder,
        running(Path(folder, "dev"), "--threads=1") as stack,
    ):
        met = [measure(stack, name, Path(folder, "inputs.csv")) for name in IN_THE_CLEAR]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
