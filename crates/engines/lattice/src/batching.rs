//! SEAL's batch encoding: a plaintext as `N` slots that add and multiply one by one.

use zeroize::Zeroizing;

use crate::kernels::{Kernels, Ring, bit_reverse};
use crate::parameters::{Parameters, all_below};
use crate::poly::Plaintext;

/// Converts between slots and plaintexts.
pub struct BatchEncoder {
    pub(crate) ring: Ring,
    /// Where in the NTT each slot lies.
    positions: Vec<usize>,
}

impl BatchEncoder {
    /// `None` unless the plaintext modulus is a prime congruent to 1 modulo `2N`.
    pub fn new(parameters: &Parameters) -> Option<Self> {
        let degree = parameters.degree();
        // The first half of the slots follows the powers of 3, and the second their negatives.
        let powers =
            std::iter::successors(Some(1), |power| Some(power * 3 % (2 * degree))).take(degree / 2);
        let exponents = powers.clone().chain(powers.map(|power| 2 * degree - power));
        Some(Self {
            ring: Ring::new(parameters.plain, degree, parameters.backend)?,
            positions: exponents.map(|exponent| bit_reverse(exponent / 2, degree)).collect(),
        })
    }

    /// Encodes public data. `None` unless there are `N` slots, all in the plaintext space.
    pub fn encode_vartime(&self, slots: &[u64]) -> Option<Plaintext> {
        self.encode_with(&*self.ring.fast, slots)
    }

    /// Encodes slots as [`BatchEncoder::encode_vartime`] does, but in constant time.
    pub fn encode(&self, slots: &[u64]) -> Option<Zeroizing<Plaintext>> {
        self.encode_with(&*self.ring.constant_time, slots).map(Zeroizing::new)
    }

    fn encode_with(&self, kernels: &dyn Kernels, slots: &[u64]) -> Option<Plaintext> {
        if slots.len() != self.positions.len() || !all_below(slots, self.ring.modulus.value()) {
            return None;
        }
        let mut values = vec![0; slots.len()];
        for (&slot, &position) in slots.iter().zip(&self.positions) {
            values[position] = slot;
        }
        kernels.inverse(&mut values);
        Some(Plaintext(values))
    }

    /// Raises each slot to a public power, in constant time.
    pub fn power(&self, slots: &[u64], exponent: u64) -> Zeroizing<Vec<u64>> {
        Zeroizing::new(slots.iter().map(|&x| self.ring.modulus.pow_vartime(x, exponent)).collect())
    }

    /// Decodes in constant time.
    pub fn decode(&self, plaintext: &Plaintext) -> Zeroizing<Vec<u64>> {
        let mut values = Zeroizing::new(plaintext.0.clone());
        self.ring.constant_time.forward(&mut values);
        Zeroizing::new(self.positions.iter().map(|&position| values[position]).collect())
    }
}
