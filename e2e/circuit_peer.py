"""Real Microsoft SEAL as a circuit's client, and as a second evaluator.

Usage: circuit_peer.py encrypt|decrypt FOLDER…

Each folder has a case.json: the output of `quoth eval --describe`, the inputs and the plains.
"""

import json
import sys
from pathlib import Path
from typing import Any

import tenseal.sealapi as seal

METHODS = {
    "subtract": "sub",
    "subtract_plain": "sub_plain",
    "relinearise": "relinearize",
    "rotate": "rotate_rows",
    "switch_modulus": "mod_switch_to_next",
}


class Peer:
    def __init__(self, folder: Path) -> None:
        self.folder, self.case = folder, json.loads((folder / "case.json").read_text())
        self.circuit = circuit = self.case["description"]
        settings = seal.EncryptionParameters(seal.SCHEME_TYPE.BFV)
        settings.set_poly_modulus_degree(circuit["degree"])
        settings.set_coeff_modulus([seal.Modulus(prime) for prime in circuit["primes"]])
        settings.set_plain_modulus(seal.Modulus(circuit["plain_modulus"]))
        self.context = seal.SEALContext(settings, True, seal.SEC_LEVEL_TYPE.TC128)
        self.encoder, self.evaluator = seal.BatchEncoder(self.context), seal.Evaluator(self.context)

    def encrypt(self) -> None:
        """Writes secret.key, keys and query, and SEAL's own reply as theirs."""
        generator, public = seal.KeyGenerator(self.context), seal.PublicKey()
        generator.create_public_key(public)
        generator.secret_key().save(str(self.folder / "secret.key"))
        keys = {}
        if self.circuit["relinearises"]:
            keys["RelinKeys"] = self.saved(generator.create_relin_keys())
        if elements := self.circuit["galois_elements"]:
            keys["GaloisKeys"] = self.saved(generator.create_galois_keys(elements))
        (self.folder / "keys").write_bytes(b"".join(keys.values()))

        encryptor, query = seal.Encryptor(self.context, public, generator.secret_key()), {}
        for name in (field["name"] for field in self.circuit["inputs"]):
            message = self.encode([values[name] for values in self.case["inputs"]])
            if self.case["public_key"]:
                ciphertext = seal.Ciphertext()
                encryptor.encrypt(message, ciphertext)
            else:
                ciphertext = encryptor.encrypt_symmetric(message)
            query[name] = self.saved(ciphertext)
        (self.folder / "query").write_bytes(b"".join(query.values()))

        wires = {name: self.loaded("Ciphertext", saved) for name, saved in query.items()}
        wires.update({kind: self.loaded(kind, saved) for kind, saved in keys.items()})
        for words in map(str.split, self.circuit["circuit"]):
            if words[1] == "=":
                wires[words[0]] = self.step(wires, words[2], wires[words[3]], words[4:])
        outputs = (self.saved(wires[field["name"]]) for field in self.circuit["outputs"])
        (self.folder / "theirs").write_bytes(b"".join(outputs))

    def step(self, wires: dict[str, Any], operation: str, first: Any, rest: list[str]) -> Any:
        if operation.endswith("_plain"):
            plain = self.case["plains"][rest[0]] if rest[0] in self.case["plains"] else int(rest[0])
            if operation == "multiply_plain" and isinstance(plain, int) and plain < 0:
                # SEAL would multiply by the residue, which is larger and adds more noise.
                first, plain = self.step(wires, "negate", first, []), -plain
            vector = [plain] * self.circuit["slots"] if isinstance(plain, int) else plain
            operands = [self.encode([vector] * self.circuit["evaluations_per_query"])]
        elif operation == "rotate":
            steps = int(rest[0]) % self.circuit["slots"] * self.circuit["stride"]
            operands = [steps, wires["GaloisKeys"]]
        else:
            operands = [
                wires[name] for name in (["RelinKeys"] if operation == "relinearise" else rest)
            ]
        result = seal.Ciphertext()
        getattr(self.evaluator, METHODS.get(operation, operation))(first, *operands, result)
        return result

    def decrypt(self) -> None:
        """Writes what the reply holds to outputs.json."""
        secret = self.loaded("SecretKey", (self.folder / "secret.key").read_bytes())
        decryptor, reply = (
            seal.Decryptor(self.context, secret),
            (self.folder / "reply").read_bytes(),
        )
        outputs: list[dict[str, list[int]]] = [{} for _ in self.case["inputs"]]
        for field in self.circuit["outputs"]:
            size, plaintext = int.from_bytes(reply[8:16], "little"), seal.Plaintext()
            decryptor.decrypt(self.loaded("Ciphertext", reply[:size]), plaintext)
            slots, reply = self.encoder.decode_int64(plaintext), reply[size:]
            for evaluation, values in enumerate(outputs):
                places = (self.position(evaluation, slot) for slot in range(field["length"]))
                values[field["name"]] = [slots[place] for place in places]
        (self.folder / "outputs.json").write_text(json.dumps(outputs))

    def position(self, evaluation: int, slot: int) -> int:
        row, lane = divmod(evaluation, self.circuit["stride"])
        return int(row * self.circuit["degree"] // 2 + slot * self.circuit["stride"] + lane)

    def encode(self, vectors: list[list[int]]) -> Any:
        slots, plaintext = [0] * self.circuit["degree"], seal.Plaintext()
        for evaluation, vector in enumerate(vectors):
            for slot, number in enumerate(vector):
                slots[self.position(evaluation, slot)] = number % self.circuit["plain_modulus"]
        self.encoder.encode(slots, plaintext)
        return plaintext

    def saved(self, value: Any) -> bytes:
        """TenSEAL saves and loads by path only."""
        value.save(str(self.folder / "object"))
        return (self.folder / "object").read_bytes()

    def loaded(self, kind: str, saved: bytes) -> Any:
        (self.folder / "object").write_bytes(saved)
        value = getattr(seal, kind)()
        value.load(self.context, str(self.folder / "object"))
        return value


if __name__ == "__main__":
    for name in sys.argv[2:]:
        getattr(Peer(Path(name)), sys.argv[1])()
