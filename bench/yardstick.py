"""Y: the CPU time that real SEAL takes for SealPIR's first dimension on the reference workload.

Microsoft's SealPIR is in no package registry, so this stands in for it. Timed beside it on one
machine, a whole query of Microsoft's took 1.4 Y.
"""

import statistics
import time
from collections.abc import Callable

import numpy
import seal

DEGREE = 4096
SIDE = 116
# A quarter of the matrix is already far larger than any cache.
COLUMNS_TIMED = SIDE // 4


class Yardstick:
    def __init__(self) -> None:
        settings = seal.EncryptionParameters(seal.scheme_type.bfv)
        settings.set_poly_modulus_degree(DEGREE)
        settings.set_coeff_modulus(seal.CoeffModulus.BFVDefault(DEGREE))
        settings.set_plain_modulus(seal.PlainModulus.Batching(DEGREE, 21))
        context = seal.SEALContext(settings)
        self.bfv = seal.Evaluator(context)
        slots = seal.BatchEncoder(context)
        client = seal.Encryptor(context, seal.KeyGenerator(context).secret_key())
        random = numpy.random.default_rng(0)

        def row() -> seal.Plaintext:
            return slots.encode(random.integers(0, 1 << 19, DEGREE))

        to_ntt, level = self.bfv.transform_to_ntt, context.first_parms_id()
        self.selector = [to_ntt(client.encrypt_symmetric(row())) for _ in range(SIDE)]
        self.matrix = [[to_ntt(row(), level) for _ in range(SIDE)] for _ in range(COLUMNS_TIMED)]

    def measure(self) -> float:
        """Returns Y in seconds: 116 x 116 plaintext multiplications and additions."""
        started = time.process_time()
        for column in self.matrix:
            products = map(self.bfv.multiply_plain, self.selector, column)
            total = next(products)
            for product in products:
                self.bfv.add_inplace(total, product)
        return (time.process_time() - started) * SIDE / COLUMNS_TIMED

    def beside(self, work: Callable[[], None], turns: int) -> float:
        """Returns the mean Y. A shared machine's speed drifts, so it takes turns with the work."""
        ys = []
        for _ in range(turns):
            ys.append(self.measure())
            work()
        return statistics.mean(ys)
