//! How a circuit's ring and primes are chosen.

use quoth_lattice::{ntt_primes, secure_modulus_bits};

use crate::language::{Circuit, CircuitError};
use crate::settings::{DEGREES, Settings};
use crate::{cost, noise};

/// The largest that the vectorised kernels take.
const MAX_PRIME_BITS: u32 = 45;
/// A smaller prime costs as much time, and buys little.
const MIN_PRIME_BITS: u32 = 30;

impl Settings {
    /// The smallest degree, and then the fewest primes, that are secure and hold the noise.
    pub(crate) fn choose(circuit: &Circuit, degree: Option<usize>) -> Result<Self, CircuitError> {
        let degrees = DEGREES.into_iter().filter(|&it| degree.is_none_or(|degree| it == degree));
        let mut last_refusal = None;
        for settings in degrees.flat_map(|degree| Self::candidates(circuit, degree)) {
            match noise::bounds(circuit, &settings) {
                Ok(_) => return cost::check_sizes(circuit, &settings).map(|()| settings),
                Err(refusal) => last_refusal = Some((refusal, settings)),
            }
        }
        // Each candidate has a larger modulus than those before it, so the last got furthest.
        let (CircuitError { line, cause }, largest) =
            last_refusal.expect("the language admits only moduli and slots that some degree has");
        Err(CircuitError::at(
            line,
            format_args!(
                "{cause}, even with {} primes at degree {}",
                largest.primes.len(),
                largest.degree
            ),
        ))
    }

    /// Ever more primes of one size, for as long as that makes the fresh modulus larger.
    fn candidates(circuit: &Circuit, degree: usize) -> Vec<Self> {
        let limit = secure_modulus_bits(degree).expect("the table has every degree");
        let fewest_bits = MIN_PRIME_BITS.max(circuit.modulus.ilog2() + 2);
        let (mut candidates, mut fresh_bits) = (Vec::new(), 0);
        for count in (2..=limit / fewest_bits).filter(|_| circuit.has_slots_at(degree)) {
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
}
