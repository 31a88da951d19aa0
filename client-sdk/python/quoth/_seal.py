"""A SealPIR secret key that never leaves Microsoft SEAL.

The Rust core calls these methods, and calls `decrypt` only once every receipt has held.
"""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from tenseal import sealapi

DEGREE = 4096
PLAIN_MODULUS = 2_056_193


class SecretKey:
    def __init__(self) -> None:
        self._generator = sealapi.KeyGenerator(_context())
        self._encryptor = sealapi.Encryptor(_context(), self._generator.secret_key())
        self._decryptor = sealapi.Decryptor(_context(), self._generator.secret_key())

    def galois_keys(self, elements: list[int]) -> bytes:
        return _serialise(self._generator.create_galois_keys(elements))

    def encrypt_monomial(self, coefficient: int, degree: int) -> bytes:
        plaintext = sealapi.Plaintext(f"{coefficient:X}x^{degree}")
        return _serialise(self._encryptor.encrypt_symmetric(plaintext))

    def decrypt(self, serialised: bytes) -> list[int]:
        ciphertext, plaintext = sealapi.Ciphertext(), sealapi.Plaintext()
        with _file_in_memory() as file:
            file.write_bytes(serialised)
            ciphertext.load(_context(), str(file))
        self._decryptor.decrypt(ciphertext, plaintext)
        # SEAL leaves out the highest coefficients if they are zero.
        plaintext.resize(DEGREE)
        return list(map(plaintext.data, range(DEGREE)))


@functools.cache
def _context() -> object:
    """SealPIR's parameters. SEAL checks for itself that they are within its limits for security."""
    secure = sealapi.SEC_LEVEL_TYPE.TC128
    parameters = sealapi.EncryptionParameters(sealapi.SCHEME_TYPE.BFV)
    parameters.set_poly_modulus_degree(DEGREE)
    parameters.set_coeff_modulus(sealapi.CoeffModulus.BFVDefault(DEGREE, secure))
    parameters.set_plain_modulus(sealapi.Modulus(PLAIN_MODULUS))
    return sealapi.SEALContext(parameters, True, secure)


class _Serialisable(Protocol):
    def save(self, path: str, /) -> None: ...


def _serialise(seal_object: _Serialisable) -> bytes:
    with _file_in_memory() as file:
        seal_object.save(str(file))
        return file.read_bytes()


@contextlib.contextmanager
def _file_in_memory() -> Iterator[Path]:
    """TenSEAL takes only paths, and a reply's inner ciphertext would tell a disk what was asked."""
    descriptor = os.memfd_create("quoth-seal")
    try:
        yield Path(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)
