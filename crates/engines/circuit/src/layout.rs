//! How many evaluations share one ciphertext.
//!
//! BFV's slots form two rows, which rotate alike. The evaluations in a row are interleaved, so that
//! rotating the row by a multiple of their number rotates each within itself.

use crate::Plan;

impl Plan {
    /// How many evaluations one query holds.
    pub fn evaluations_per_query(&self) -> usize {
        2 * self.stride()
    }

    /// How far apart an evaluation's slots lie.
    pub fn stride(&self) -> usize {
        self.settings().degree / 2 / self.slots()
    }

    /// The Galois elements that it needs keys for.
    pub fn galois_elements(&self) -> Vec<usize> {
        self.keys().rotations.iter().map(|&distance| self.galois_element(distance)).collect()
    }

    pub(crate) fn galois_element(&self, distance: usize) -> usize {
        (0..distance * self.stride()).fold(1, |power, _| power * 3 % (2 * self.settings().degree))
    }

    /// Where, among BFV's slots, an evaluation has this one.
    pub(crate) fn position(&self, evaluation: usize, slot: usize) -> usize {
        let stride = self.stride();
        (evaluation / stride * self.slots() + slot) * stride + evaluation % stride
    }
}
