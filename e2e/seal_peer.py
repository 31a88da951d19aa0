"""Real Microsoft SEAL as the other party in the tests. Objects pass through files in one folder.

Usage: seal_peer.py tenseal|seal-python FOLDER keygen|encrypt|evaluate|multiply|decrypt [ARGUMENT]
"""

import json
import os
import sys
from typing import Any

DEGREE = 4096
PLAIN_MODULUS = 2_056_193
# The first two of SealPIR's expansion, which SEAL's default set of keys also holds.
GALOIS_ELEMENTS = [4097, 2049]


class Peer:
    def __init__(self, wheel: str) -> None:
        self.is_tenseal = wheel == "tenseal"
        if self.is_tenseal:
            import tenseal.sealapi as api
        else:
            import seal as api
        self.api: Any = api
        bfv = api.SCHEME_TYPE.BFV if self.is_tenseal else api.scheme_type.bfv
        secure = api.SEC_LEVEL_TYPE.TC128 if self.is_tenseal else api.sec_level_type.tc128
        settings = api.EncryptionParameters(bfv)
        settings.set_poly_modulus_degree(DEGREE)
        settings.set_coeff_modulus(api.CoeffModulus.BFVDefault(DEGREE, secure))
        settings.set_plain_modulus(api.Modulus(PLAIN_MODULUS))
        self.context = api.SEALContext(settings, True, secure)

    def load(self, kind: str, path: str) -> Any:
        loaded = getattr(self.api, kind)()
        loaded.load(self.context, path)
        return loaded

    def keygen(self) -> None:
        """TenSEAL's keys are seeded and compressed; seal-python's are neither."""
        generator = self.api.KeyGenerator(self.context)
        generator.secret_key().save("secret.key")
        wanted = [GALOIS_ELEMENTS] if self.is_tenseal else []
        generator.create_galois_keys(*wanted).save("galois.keys")
        generator.create_relin_keys().save("relin.keys")

    def encrypt(self, polynomial: str) -> None:
        encryptor = self.api.Encryptor(self.context, self.load("SecretKey", "secret.key"))
        encryptor.encrypt_symmetric(self.api.Plaintext(polynomial)).save("input")

    def evaluate(self, polynomial: str) -> None:
        """Applies each automorphism, multiplies by the polynomial, and drops a prime."""
        evaluator = self.api.Evaluator(self.context)
        ciphertext, keys = self.load("Ciphertext", "input"), self.load("GaloisKeys", "galois.keys")
        for element in GALOIS_ELEMENTS:
            evaluator.apply_galois_inplace(ciphertext, element, keys)
        evaluator.multiply_plain_inplace(ciphertext, self.api.Plaintext(polynomial))
        evaluator.mod_switch_to_next_inplace(ciphertext)
        ciphertext.save("output")

    def multiply(self) -> None:
        """Saves the product of two ciphertexts, before and after relinearisation."""
        evaluator, product = self.api.Evaluator(self.context), self.load("Ciphertext", "input")
        evaluator.multiply_inplace(product, self.load("Ciphertext", "other"))
        product.save("product")
        evaluator.relinearize_inplace(product, self.load("RelinKeys", "relin.keys"))
        product.save("output")

    def decrypt(self, path: str) -> None:
        """Prints the slots."""
        plaintext = self.api.Plaintext()
        decryptor = self.api.Decryptor(self.context, self.load("SecretKey", "secret.key"))
        decryptor.decrypt(self.load("Ciphertext", path), plaintext)
        slots = self.api.BatchEncoder(self.context).decode_uint64(plaintext)
        print(json.dumps([int(slot) for slot in slots]))


if __name__ == "__main__":
    wheel_name, folder, command, *arguments = sys.argv[1:]
    os.chdir(folder)
    getattr(Peer(wheel_name), command)(*arguments)
