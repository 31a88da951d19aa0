//! Polynomials modulo one prime, for schemes other than BFV.

use crate::galois::source_slot;
use crate::kernels::{Backend, Ring};
use crate::modulus::Modulus;

/// `Z_q[x]/(x^N + 1)`, for public data. Nothing is checked about its security.
pub struct PrimeRing {
    ring: Ring,
    degree: usize,
}

impl PrimeRing {
    /// `None` unless the prime has at most 60 bits, and is 1 modulo twice the degree.
    pub fn new(prime: u64, degree: usize) -> Option<Self> {
        Some(Self { ring: Ring::new(Modulus::new(prime)?, degree, Backend::Fastest)?, degree })
    }

    /// From coefficients to slots. Those are the values at the odd powers of the smallest root of
    /// unity, in bit-reversed order.
    pub fn forward(&self, values: &mut [u64]) {
        self.ring.fast.forward(values);
    }

    /// From slots to coefficients.
    pub fn inverse(&self, values: &mut [u64]) {
        self.ring.fast.inverse(values);
    }

    /// `target += a * b`, slot by slot.
    pub fn multiply_add(&self, target: &mut [u64], a: &[u64], b: &[u64]) {
        self.ring.fast.multiply_add(target, a, b);
    }

    /// `a / b`, for a `b` that is not zero.
    pub fn divide_vartime(&self, a: &[u64], b: u64) -> Vec<u64> {
        let inverse = self.ring.modulus.invert_vartime(b);
        a.iter().map(|&a| self.ring.modulus.mul(a, inverse)).collect()
    }

    /// For each slot, the one that `x -> x^element` moves to it.
    pub fn sources(&self, element: usize) -> Vec<usize> {
        (0..self.degree).map(|slot| source_slot(slot, element, self.degree)).collect()
    }
}
