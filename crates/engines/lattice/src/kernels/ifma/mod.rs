//! Kernels for AVX-512 with IFMA, which multiplies the low 52 bits of eight words at a time.

mod field;
mod ntt;
mod scan;

use super::cells::{CiphertextBlock, Columns};
use super::{Lift, Portable};
use field::Field;

/// Exists only on a CPU with AVX-512 and IFMA, which makes every `unsafe` call below sound.
pub(super) struct Ifma {
    field: Field,
    ntt: ntt::Tables,
}

impl Ifma {
    /// The prime must be below `2^45`, as must any modulus that is converted from.
    pub(super) fn detect(portable: &Portable) -> Option<Self> {
        let usable = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512ifma");
        let field = Field::new(portable.modulus.value());
        usable.then(|| Self { field, ntt: ntt::Tables::new(field, portable) })
    }

    pub(super) fn forward(&self, values: &mut [u64]) {
        // SAFETY: `detect` found the CPU features.
        unsafe { self.ntt.forward(self.field, values) }
    }

    pub(super) fn inverse(&self, values: &mut [u64]) {
        // SAFETY: `detect` found the CPU features.
        unsafe { self.ntt.inverse(self.field, values) }
    }

    pub(super) fn convert_forward(
        &self,
        target: &mut [u64],
        source: &[u64],
        from: u64,
        lift: Lift,
    ) {
        // SAFETY: `detect` found the CPU features.
        unsafe { self.field.lift_all(target, source, from, lift) }
        self.forward(target);
    }

    pub(super) fn scan(
        &self,
        columns: Columns,
        vector: &[CiphertextBlock],
        products: &mut [CiphertextBlock],
    ) {
        // SAFETY: `detect` found the CPU features.
        unsafe { scan::scan(self.field, columns, vector, products) }
    }
}
