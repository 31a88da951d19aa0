//! How many evaluations share one ciphertext.
//!
//! BFV's slots form two rows, which rotate alike. The evaluations in a row are interleaved, so that
//! rotating the row by a multiple of their number rotates each within itself.

use crate::{Circuit, Plan};

impl Plan {
    /// How many evaluations one query holds.
    pub fn evaluations_per_query(&self) -> usize {
        2 * self.stride()
    }

    /// How far apart an evaluation's slots lie.
    pub fn stride(&self) -> usize {
        self.settings().degree / 2 / self.circuit().slots
    }

    /// The Galois elements that it needs keys for.
    pub fn galois_elements(&self) -> Vec<usize> {
        let order = 2 * self.settings().degree;
        let element =
            |distance| (0..distance * self.stride()).fold(1, |power, _| power * 3 % order);
        self.circuit().rotations().into_iter().map(element).collect()
    }

    /// Where, among BFV's slots, an evaluation has this one.
    pub(crate) fn position(&self, evaluation: usize, slot: usize) -> usize {
        let stride = self.stride();
        (evaluation / stride * self.circuit().slots + slot) * stride + evaluation % stride
    }
}

/// Neither of these branches on the number, which may be a client's.
impl Circuit {
    pub(crate) fn residue(&self, number: i64) -> u64 {
        (number as u64).wrapping_add(self.modulus & (number >> 63) as u64)
    }

    pub(crate) fn centred(&self, residue: u64) -> i64 {
        let is_upper_half = self.largest_number().wrapping_sub(residue as i64) >> 63;
        residue.wrapping_sub(self.modulus & is_upper_half as u64) as i64
    }
}
