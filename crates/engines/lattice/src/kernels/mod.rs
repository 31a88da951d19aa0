//! The inner loops, once in portable integer arithmetic and once for AVX2.
//!
//! Every kernel takes and returns fully reduced residues, so results never depend on the CPU.

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx2;
mod portable;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::modulus::Modulus;
pub(crate) use portable::Portable;

/// Which kernels evaluate public data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// AVX2 with FMA where the CPU has them and the primes allow it, else the portable kernels.
    Fastest,
    /// Integer arithmetic that runs anywhere.
    Portable,
}

/// Which integer a residue stands for when it moves to another modulus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lift {
    /// The one in `[0, q)`.
    Unsigned,
    /// The one in `(-q/2, q/2)`.
    Centred,
}

/// Arithmetic on the `N` residues of a polynomial modulo one prime.
pub(crate) trait Kernels: Send + Sync {
    /// The negacyclic NTT, with its output in bit-reversed order.
    fn forward(&self, values: &mut [u64]);
    fn inverse(&self, values: &mut [u64]);
    /// The inverse transform, leaving the source as it is.
    fn inverse_from(&self, target: &mut [u64], source: &[u64]) {
        target.copy_from_slice(source);
        self.inverse(target);
    }
    fn add(&self, target: &mut [u64], other: &[u64]);
    /// `target += a * b`
    fn multiply_add(&self, target: &mut [u64], a: &[u64], b: &[u64]);
    /// `target += a * b` for every pair, with one pass over the target for several of them.
    fn multiply_add_many(&self, target: &mut [u64], pairs: &[[&[u64]; 2]]) {
        pairs.iter().for_each(|[a, b]| self.multiply_add(target, a, b));
    }
    /// `target` becomes the sum of `words * factor`. The words need only be below `bound`.
    fn combine(&self, target: &mut [u64], terms: &[(&[u64], u64)], bound: u64);
    /// `target = (target - other) * factor`
    fn subtract_scale(&self, target: &mut [u64], other: &[u64], factor: u64);
    /// Ends a key switch and adds it to `b`. Then `(a, b) = (a + b, (a - b) * factors)`.
    fn switch_butterfly(&self, a: &mut [u64], b: &mut [u64], switch: &Switch, factors: &[u64]);
    /// Moves residues modulo `from` to this prime.
    fn convert(&self, target: &mut [u64], source: &[u64], from: u64, lift: Lift);
    /// [`Kernels::convert`], then [`Kernels::forward`].
    fn convert_forward(&self, target: &mut [u64], source: &[u64], from: u64, lift: Lift) {
        self.convert(target, source, from, lift);
        self.forward(target);
    }
    /// One cell for each block of two neighbouring rows.
    fn pack(&self, cells: &mut [Cell], rows: [&[u64]; 2]);
    /// Multiplies a vector of ciphertexts by each column, in one block of slots.
    ///
    /// `vector` has two entries for each cell that is read of a column.
    /// The prime must fit [`Cell::BITS`].
    fn scan(
        &self,
        cells: &[Cell],
        strides: Strides,
        vector: &[CiphertextBlock],
        products: &mut [CiphertextBlock],
    );
}

/// One limb of one half of a key switch: `(the sum of the pairs' products - remainder) * inverse`.
pub(crate) struct Switch<'a> {
    pub(crate) pairs: [[&'a [u64]; 2]; 2],
    pub(crate) remainder: &'a [u64],
    pub(crate) inverse: u64,
}

/// How many cells after one column the next starts, and the same column in the next block of slots.
#[derive(Clone, Copy)]
pub(crate) struct Strides {
    pub(crate) column: usize,
    /// Only for prefetching.
    pub(crate) block: usize,
}

/// How many consecutive slots [`Kernels::scan`] handles at once.
pub(crate) const BLOCK: usize = 8;

/// One block of slots from both halves of a ciphertext.
pub(crate) type CiphertextBlock = [[u64; BLOCK]; 2];

/// One block of slots from two neighbouring rows, at 36 bits each: the scan is bound by
/// memory, so every bit saved is time saved. A slot holds its centred residue plus `2^35`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Cell {
    low_words: [[u32; BLOCK]; 2],
    high_nibbles: [u8; BLOCK],
}

impl Cell {
    pub(crate) const BITS: u32 = 36;
    const BIAS: u64 = 1 << (Self::BITS - 1);

    #[inline]
    pub(crate) fn pack(residues: [&[u64; BLOCK]; 2], prime: u64) -> Self {
        let mut cell = Self::zeroed();
        for (row, block) in residues.into_iter().enumerate() {
            for (slot, &x) in block.iter().enumerate() {
                let negative = ((prime / 2).wrapping_sub(x) as i64 >> 63) as u64;
                let biased = x + Self::BIAS - (prime & negative);
                cell.low_words[row][slot] = biased as u32;
                cell.high_nibbles[slot] |= ((biased >> 32) as u8) << (4 * row);
            }
        }
        cell
    }

    fn centred(&self, row: usize, slot: usize) -> i64 {
        let high = i64::from(self.high_nibbles[slot] >> (4 * row) & 0xf);
        (high << 32 | i64::from(self.low_words[row][slot])) - Self::BIAS as i64
    }
}

/// `Z_q[x]/(x^N + 1)` for one prime `q`.
#[derive(Clone)]
pub(crate) struct Ring {
    pub(crate) modulus: Modulus,
    /// For secrets.
    pub(crate) constant_time: Arc<Portable>,
    /// For everything else.
    pub(crate) fast: Arc<dyn Kernels>,
}

impl Ring {
    /// `None` unless the modulus is a prime congruent to 1 modulo `2 * degree`.
    pub(crate) fn new(modulus: Modulus, degree: usize, backend: Backend) -> Option<Self> {
        let portable = Arc::new(Portable::new(modulus, degree)?);
        let fast: Arc<dyn Kernels> = match backend {
            #[cfg(target_arch = "x86_64")]
            Backend::Fastest if let Some(avx2) = avx2::Avx2::detect(&portable) => Arc::new(avx2),
            _ => portable.clone(),
        };
        Some(Self { modulus, constant_time: portable, fast })
    }
}

/// The low `log2(degree)` bits of `index`, reversed.
#[inline]
pub(crate) fn bit_reverse(index: usize, degree: usize) -> usize {
    index.reverse_bits() >> (usize::BITS - degree.ilog2())
}
