//! A circuit's ring and primes.

use crate::language::Circuit;

/// Above these, keys would outgrow a request.
pub(crate) const DEGREES: [usize; 3] = [4096, 8192, MAX_DEGREE];
pub(crate) const MAX_DEGREE: usize = 16384;

/// BFV's parameters, but for the plaintext modulus, which is the circuit's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// `N`
    pub degree: usize,
    /// SEAL's `coeff_modulus`. The last is for key switching.
    pub primes: Vec<u64>,
}

impl Settings {
    /// The primes of a ciphertext after this many modulus switches.
    pub(crate) fn limbs(&self, switches: usize) -> usize {
        self.primes.len() - 1 - switches
    }
}

impl Circuit {
    pub(crate) fn has_slots_at(&self, degree: usize) -> bool {
        self.slots <= degree / 2 && self.modulus % (2 * degree as u64) == 1
    }
}
