"""The enclaves that hold a key: a refresh against real SEAL, and sequestered against native code.

Exits 1 if a refresh takes over twice SEAL's time, or an example over ten times native code's.
"""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import quoth
import report
import tenseal.sealapi as seal
from circuit import CIRCUITS, seal_context
from stack import QUOTH, Stack, cpu_seconds, enclaves, running

ALLOW = "--allow-keyed-enclaves"
# One ciphertext goes through each refresh, so nothing shares the cost of unwrapping the key.
SQUARINGS = "arithmetic modular\ninput x\nfor i from 1 to 33\nx = x * x\nend\noutput x\n"
TURNS, CLIENTS, SECONDS = 20, (1, 2, 4, 8, 16, 32), 10


class Squarings:
    def __init__(self, stack: Stack, folder: Path) -> None:
        (file := folder / "squarings.circuit").write_text(SQUARINGS)
        stack.quoth("publish", str(file), "--name", "squarings", "--refresh", "--wait")
        self.description = json.loads(stack.quoth("eval", "squarings", "--describe"))
        self.refreshes: int = self.description["stages"] - 1
        self.client = quoth.Client.from_config(stack.config)

    def evaluate(self) -> None:
        # The nonzero residues form a group of 2^16 elements.
        if self.client.eval("squarings", {"x": 3}).outputs["x"] != 1:
            raise RuntimeError("the answer is wrong")


def refresh(folder: Path) -> bool:
    """SEAL does its cheapest: it decrypts two polynomials at one prime, and uses the secret key."""
    with running(folder / "refresh", ALLOW, "--threads=1") as stack:
        circuit = Squarings(stack, folder)
        context = seal_context(circuit.description)
        secret, plaintext = seal.KeyGenerator(context).secret_key(), seal.Plaintext("1x^1 + 3")
        encryptor, decryptor = seal.Encryptor(context, secret), seal.Decryptor(context, secret)
        noisy, fresh = seal.Ciphertext(), seal.Ciphertext()
        encryptor.encrypt_symmetric(plaintext, noisy)
        seal.Evaluator(context).mod_switch_to_inplace(noisy, context.last_parms_id())
        # The server launches it second.
        refresher, ours, theirs = [max(enclaves(stack.pid))], 0.0, 0.0
        circuit.evaluate()
        for _ in range(TURNS):
            before = cpu_seconds(refresher)
            circuit.evaluate()
            ours += cpu_seconds(refresher) - before
            before = time.thread_time()
            for _ in range(circuit.refreshes):
                decryptor.decrypt(noisy, plaintext)
                encryptor.encrypt_symmetric(plaintext, fresh)
            theirs += time.thread_time() - before
    each, ratio = 1e3 / (TURNS * circuit.refreshes), ours / theirs
    degree, primes = circuit.description["degree"], len(circuit.description["primes"])
    return report.show(
        f"A refresh at N = {degree} with {primes} primes, CPU time",
        [
            report.Figure("real SEAL", f"{theirs * each:.2f} ms"),
            report.Figure(
                "the whole enclave", f"{ours * each:.2f} ms = {ratio:.2f} of it", ratio, 2
            ),
        ],
    )


def throughput(folder: Path) -> bool:
    with running(folder / "throughput", ALLOW) as stack:
        circuit, figures = Squarings(stack, folder), []

        def evaluations_until(end: float) -> list[float]:
            seconds = []
            while (began := time.monotonic()) < end:
                circuit.evaluate()
                seconds.append(time.monotonic() - began)
            return seconds

        for clients in CLIENTS:
            began = time.monotonic()
            with ThreadPoolExecutor(clients) as pool:
                times = list(pool.map(evaluations_until, [began + SECONDS] * clients))
            rate = sum(map(len, times)) * circuit.refreshes / (time.monotonic() - began)
            means = [sum(own) / len(own) for own in times]
            text = f"{rate:.0f} a second; a client's mean is {min(means):.2f} to {max(means):.2f} s"
            figures.append(report.Figure(f"{clients} at once", text))
    title = f"Refreshes with their stages and quotes, {circuit.refreshes} to an evaluation"
    return report.show(title, figures)


def sequestered(_: Path) -> bool:
    timer = [QUOTH.parent / "support" / "against_native", CIRCUITS]
    figures = []
    for line in subprocess.run(
        timer, capture_output=True, text=True, check=True
    ).stdout.splitlines():
        name, ours, native = line.split()
        ratio = float(ours) / float(native)
        text = f"{float(ours) * 1e9:.0f} ns = {ratio:.1f} x {float(native) * 1e9:.1f} ns"
        figures.append(report.Figure(name, text, ratio, 10))
    return report.show("Sequestered against native code, for an evaluation", figures)


if __name__ == "__main__":
    sys.exit(report.run_parts([refresh, throughput, sequestered], lambda folder: folder))
