//! A circuit's ring and primes, and which of them may be chosen.

use quoth_language::{CircuitError, Program, Setting, require};
use quoth_lattice::{is_prime, ntt_primes, secure_modulus_bits};

/// Above these, keys would outgrow a request.
pub(crate) const DEGREES: [usize; 3] = [4096, 8192, MAX_DEGREE];
const MAX_DEGREE: usize = 16384;

/// The largest that the vectorised kernels take.
const MAX_PRIME_BITS: u32 = 45;
/// A smaller prime costs as much time, and buys little.
const MIN_PRIME_BITS: u32 = 30;

/// Of the plaintext modulus, which is the first suitable prime above such a power of two.
const MIN_BITS: u64 = 16;
const MAX_BITS: u64 = 40;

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
    /// Ever more primes of one size, for as long as that makes the fresh modulus larger.
    pub(crate) fn candidates(degree: usize, modulus: u64) -> Vec<Self> {
        let limit = secure_modulus_bits(degree).expect("the table has every degree");
        let fewest_bits = MIN_PRIME_BITS.max(modulus.ilog2() + 2);
        let (mut candidates, mut fresh_bits) = (Vec::new(), 0);
        for count in 2..=limit / fewest_bits {
            let bits = MAX_PRIME_BITS.min(limit / count);
            if bits * (count - 1) > fresh_bits {
                fresh_bits = bits * (count - 1);
                // The largest goes last, where it divides the noise of key switching.
                let mut primes: Vec<u64> = ntt_primes(degree, bits).take(count as usize).collect();
                primes.reverse();
                candidates.push(Self { degree, primes });
            }
        }
        candidates
    }

    /// The primes of a ciphertext after this many modulus switches.
    pub(crate) fn limbs(&self, switches: usize) -> usize {
        self.primes.len() - 1 - switches
    }
}

/// Whether a ring of this degree has so many slots in a row, under this plaintext modulus.
pub(crate) fn has_slots(degree: usize, slots: usize, modulus: u64) -> bool {
    slots <= degree / 2 && modulus % (2 * degree as u64) == 1
}

/// The degrees that a program with so many slots may have, smallest first. There is at least one.
pub(crate) fn degrees(program: &Program, slots: usize) -> Result<Vec<usize>, CircuitError> {
    let Some(Setting { line, value }) = program.degree else {
        return Ok(DEGREES.into_iter().filter(|degree| slots <= degree / 2).collect());
    };
    require!(DEGREES.contains(&(value as usize)), line, "the degree must be one of {DEGREES:?}");
    require!(
        slots as u64 <= value / 2,
        line,
        "this degree has room for vectors of {} numbers",
        value / 2
    );
    Ok(vec![value as usize])
}

/// The plaintext modulus that a program names, if it does. It must suit `degree`.
pub(crate) fn named_modulus(program: &Program, degree: usize) -> Result<Option<u64>, CircuitError> {
    if let Some(Setting { line, value }) = program.modulus {
        require!(
            is_prime(value) && has_slots(degree, 1, value) && value >> MAX_BITS <= 1,
            line,
            "the modulus must be a prime of up to {} bits that is 1 modulo {}; `bits` chooses one",
            MAX_BITS + 1,
            2 * degree
        );
        return Ok(Some(value));
    }
    let Some(Setting { line, value: bits }) = program.bits else { return Ok(None) };
    require!(bits <= MAX_BITS, line, "bits must be at most {MAX_BITS}");
    Ok(Some(modulus_above(1 << bits)))
}

/// The smallest prime above a number that suits every degree, within the limits on its size.
pub(crate) fn modulus_above(number: u128) -> u64 {
    let step = 2 * MAX_DEGREE as u64;
    let first = (number.clamp(1 << MIN_BITS, 1 << MAX_BITS) as u64).next_multiple_of(step) + 1;
    (first..).step_by(step as usize).find(|&it| is_prime(it)).expect("primes do not run out")
}
