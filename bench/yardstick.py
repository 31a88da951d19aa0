"""Y: the CPU time that real SEAL takes for SealPIR's first dimension on the reference workload.

Microsoft's SealPIR is in no package registry, so this stands in for it. Timed beside it on one
machine, a whole query of Microsoft's took 1.4 Y.
"""

import statistics
import time

import numpy
import seal

DEGREE = 4096
SIDE = 116
# A quarter of the matrix is already far larger than any cache.
COLUMNS_TIMED = SIDE // 4
PASSES = 5


def measure() -> float:
    """Returns Y in seconds: 116 x 116 plaintext multiplications and additions."""
    settings = seal.EncryptionParameters(seal.scheme_type.bfv)
    settings.set_poly_modulus_degree(DEGREE)
    settings.set_coeff_modulus(seal.CoeffModulus.BFVDefault(DEGREE))
    settings.set_plain_modulus(seal.PlainModulus.Batching(DEGREE, 21))
    context = seal.SEALContext(settings)
    bfv = seal.Evaluator(context)
    slots = seal.BatchEncoder(context)
    client = seal.Encryptor(context, seal.KeyGenerator(context).secret_key())
    random = numpy.random.default_rng(0)

    def row() -> seal.Plaintext:
        return slots.encode(random.integers(0, 1 << 19, DEGREE))

    selector = [bfv.transform_to_ntt(client.encrypt_symmetric(row())) for _ in range(SIDE)]
    level = context.first_parms_id()
    matrix = [[bfv.transform_to_ntt(row(), level) for _ in selector] for _ in range(COLUMNS_TIMED)]

    seconds = []
    for _ in range(PASSES):
        started = time.process_time()
        for column in matrix:
            products = map(bfv.multiply_plain, selector, column)
            total = next(products)
            for product in products:
                bfv.add_inplace(total, product)
        seconds.append(time.process_time() - started)
    return statistics.median(seconds) * SIDE / COLUMNS_TIMED
