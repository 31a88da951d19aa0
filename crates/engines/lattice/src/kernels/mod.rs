//! The inner loops, once in portable integer arithmetic and once for AVX2. The NTTs and the scan
//! also come for AVX-512.
//!
//! Every kernel takes and returns fully reduced residues, so results never depend on the CPU.

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx2;
pub(crate) mod cells;
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod ifma;
mod portable;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use crate::modulus::Modulus;
use cells::{Cell, CiphertextBlock, Columns, NarrowCell};
pub(crate) use portable::Portable;

/// Which kernels evaluate public data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// The first of AVX-512 with IFMA, AVX2 with FMA and the portable kernels that the CPU has and
    /// the primes allow.
    Fastest,
    /// The same, but never AVX-512.
    Avx2,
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
    /// Ends a key switch, and adds it to `target`.
    fn add_switch(&self, target: &mut [u64], switch: &Switch);
    /// `(a, b) = (a + b, (a - b) * factors)`
    fn butterfly(&self, a: &mut [u64], b: &mut [u64], factors: &[u64]);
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
    fn scan(&self, columns: Columns, vector: &[CiphertextBlock], products: &mut [CiphertextBlock]);
    /// The same, for columns that lie end to end and have a cell for each entry of the vector.
    /// The prime must fit [`NarrowCell::BITS`].
    fn scan_narrow(
        &self,
        cells: &[NarrowCell],
        vector: &[CiphertextBlock],
        products: &mut [CiphertextBlock],
    );
}

/// One limb of one half of a key switch: `(the sum of the pairs' products - remainder) * inverse`.
pub(crate) struct Switch<'a> {
    pub(crate) pairs: &'a [[&'a [u64]; 2]],
    pub(crate) remainder: &'a [u64],
    pub(crate) inverse: u64,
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
            Backend::Fastest | Backend::Avx2
                if let Some(avx2) = avx2::Avx2::detect(&portable, backend) =>
            {
                Arc::new(avx2)
            }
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
