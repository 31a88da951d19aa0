//! A checked parameter set and its tables.

use crate::kernels::{Backend, Ring};
use crate::modulus::{MAX_BITS, Modulus};
use crate::poly::{Ciphertext, Coefficients, Plaintext, Poly};

/// The most modulus bits at each degree, from the Homomorphic Encryption Standard's table of 2018
/// for 128 bits. SEAL enforces the same. `docs/design/security.md` gives today's estimates.
const SECURE_MODULUS_BITS: [(usize, u32); 6] =
    [(1024, 27), (2048, 54), (4096, 109), (8192, 218), (16384, 438), (32768, 881)];

/// BFV parameters that are valid and within those limits.
///
/// Keys use all the primes. Fresh ciphertexts leave out the last, the special prime, and each
/// modulus switch drops one more. As in SEAL, a single prime leaves no special one, and so no key
/// switching. Methods panic on operands made under other parameters.
#[derive(Clone)]
pub struct Parameters {
    degree: usize,
    pub(crate) rings: Vec<Ring>,
    pub(crate) plain: Modulus,
    pub(crate) backend: Backend,
    /// Entry `[i][j]` is the inverse of prime `i` modulo prime `j`, for `j < i`.
    pub(crate) prime_inverses: Vec<Vec<u64>>,
}

/// Why a parameter set was refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum ParameterError {
    #[error("the degree {0} is not a power of two from 1024 to 32768")]
    Degree(usize),
    #[error("a parameter set needs a prime")]
    NoPrimes,
    #[error("{0} is not a prime of at most {MAX_BITS} bits that is 1 modulo twice the degree")]
    Prime(u64),
    #[error("the prime {0} is repeated")]
    RepeatedPrime(u64),
    #[error("the plaintext modulus {0} is not an odd number from 3 to below every prime")]
    PlainModulus(u64),
    #[error("a modulus of {bits} bits is not secure at this degree, which allows {limit}")]
    Insecure { bits: u32, limit: u32 },
}

impl Parameters {
    /// Checks a parameter set and builds its tables.
    pub fn new(
        degree: usize,
        primes: &[u64],
        plain_modulus: u64,
        backend: Backend,
    ) -> Result<Self, ParameterError> {
        let limit = secure_modulus_bits(degree).ok_or(ParameterError::Degree(degree))?;
        if primes.is_empty() {
            return Err(ParameterError::NoPrimes);
        }
        // Even a 0 adds to the sum, so the limit bounds the number of tables too.
        let bits =
            primes.iter().map(|&prime| (prime.max(2) as f64).log2()).sum::<f64>().ceil() as u32;
        if bits > limit {
            return Err(ParameterError::Insecure { bits, limit });
        }
        let mut rings: Vec<Ring> = Vec::new();
        let mut prime_inverses = Vec::new();
        for (index, &prime) in primes.iter().enumerate() {
            if primes[..index].contains(&prime) {
                return Err(ParameterError::RepeatedPrime(prime));
            }
            let ring = Modulus::new(prime).and_then(|modulus| Ring::new(modulus, degree, backend));
            prime_inverses
                .push(rings.iter().map(|ring| ring.modulus.invert_vartime(prime)).collect());
            rings.push(ring.ok_or(ParameterError::Prime(prime))?);
        }
        let plain = Modulus::new(plain_modulus)
            .filter(|_| primes.iter().all(|&prime| plain_modulus < prime))
            .ok_or(ParameterError::PlainModulus(plain_modulus))?;
        Ok(Self { degree, rings, plain, backend, prime_inverses })
    }

    /// `N`, the number of coefficients.
    pub fn degree(&self) -> usize {
        self.degree
    }

    /// All the primes, the special one last.
    pub fn primes(&self) -> impl Iterator<Item = u64> {
        self.rings.iter().map(|ring| ring.modulus.value())
    }

    /// `t`, the modulus of messages.
    pub fn plain_modulus(&self) -> u64 {
        self.plain.value()
    }

    /// The number of primes in a fresh ciphertext.
    pub fn fresh_limbs(&self) -> usize {
        (self.rings.len() - 1).max(1)
    }

    /// `None` unless there are exactly `N` coefficients, all in the plaintext space.
    pub fn plaintext(&self, coefficients: Vec<u64>) -> Option<Plaintext> {
        (coefficients.len() == self.degree && all_below(&coefficients, self.plain.value()))
            .then_some(Plaintext(coefficients))
    }

    /// A ciphertext at the last prime from its coefficients, each reduced modulo that prime.
    pub fn last_level_ciphertext(&self, halves: [Vec<u64>; 2]) -> Ciphertext<Coefficients> {
        Ciphertext(halves.map(|mut words| {
            assert_eq!(words.len(), self.degree);
            words.iter_mut().for_each(|word| *word = self.rings[0].modulus.reduce(*word));
            Poly::from_words(self.degree, words)
        }))
    }
}

/// The most bits that all the primes together may have, or `None` if this is no degree.
pub fn secure_modulus_bits(degree: usize) -> Option<u32> {
    SECURE_MODULUS_BITS.iter().find(|entry| entry.0 == degree).map(|entry| entry.1)
}

/// Whether this is an odd prime that is small enough to be a modulus.
pub fn is_prime(candidate: u64) -> bool {
    Modulus::new(candidate).is_some_and(|q| q.is_prime_vartime())
}

/// The primes of this many bits that have an NTT of this degree, largest first.
pub fn ntt_primes(degree: usize, bits: u32) -> impl Iterator<Item = u64> {
    let (top, step) = (1u64 << bits.min(MAX_BITS), 2 * (degree as u64).clamp(1, 1 << 32));
    let count = if bits <= MAX_BITS { top / 2 / step } else { 0 };
    (1..=count).map(move |k| top - k * step + 1).filter(|&candidate| is_prime(candidate))
}

/// Looks at every word the same way, whatever it finds. `bound` must be below `2^63`.
pub(crate) fn all_below(words: &[u64], bound: u64) -> bool {
    words.iter().fold(u64::MAX, |below, &word| below & word.wrapping_sub(bound) & !word) >> 63 == 1
}
