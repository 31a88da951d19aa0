//! Kernels for AVX2 with FMA. They compute on integers held in doubles, and every step is exact.

mod field;
mod forward;
mod inverse;
mod narrow;
mod passes;
mod scan;
mod sums;

use std::sync::Arc;

use super::cells::{Cell, CiphertextBlock, Columns, NarrowCell};
use super::ifma::Ifma;
use super::{Backend, Kernels, Lift, Portable, Switch};
use field::{Field, Source, vectors};

/// Exists only on a CPU with AVX2 and FMA, which makes every `unsafe` call below sound.
pub(super) struct Avx2 {
    field: Field,
    forward: forward::Forward,
    inverse: inverse::Inverse,
    /// Where the CPU has them, these take the place of the NTTs and the scan.
    ifma: Option<Ifma>,
    portable: Arc<Portable>,
}

impl Avx2 {
    pub(super) fn detect(portable: &Arc<Portable>, backend: Backend) -> Option<Self> {
        let usable = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && portable.modulus.bits() <= field::MAX_BITS;
        usable.then(|| Self {
            field: Field::new(portable.modulus.value()),
            forward: forward::Forward::new(portable),
            inverse: inverse::Inverse::new(portable),
            ifma: (backend == Backend::Fastest).then(|| Ifma::detect(portable)).flatten(),
            portable: portable.clone(),
        })
    }
}

impl Kernels for Avx2 {
    fn forward(&self, values: &mut [u64]) {
        if let Some(ifma) = &self.ifma {
            return ifma.forward(values);
        }
        // SAFETY: `detect` found the CPU features.
        unsafe { self.forward.run(self.field, values, |_, words| words, Source::UNSIGNED) }
    }

    fn inverse(&self, values: &mut [u64]) {
        if let Some(ifma) = &self.ifma {
            return ifma.inverse(values);
        }
        // SAFETY: `detect` found the CPU features.
        unsafe { self.inverse.run(self.field, values) }
    }

    fn add(&self, target: &mut [u64], other: &[u64]) {
        // SAFETY: `detect` found the CPU features.
        unsafe { self.field.add_all(target, other) }
    }

    fn multiply_add(&self, target: &mut [u64], a: &[u64], b: &[u64]) {
        // SAFETY: `detect` found the CPU features.
        unsafe { self.field.multiply_add_all(target, a, b) }
    }

    fn multiply_add_many(&self, target: &mut [u64], pairs: &[[&[u64]; 2]]) {
        // SAFETY: `detect` found the CPU features.
        unsafe { sums::multiply_add_many(self.field, target, pairs) }
    }

    fn combine(&self, target: &mut [u64], terms: &[(&[u64], u64)], bound: u64) {
        if bound >> field::MAX_BITS != 0 || terms.len() > sums::MAX_TERMS {
            return self.portable.combine(target, terms, bound);
        }
        // SAFETY: `detect` found the CPU features.
        unsafe { sums::combine(self.field, target, terms) }
    }

    fn subtract_scale(&self, target: &mut [u64], other: &[u64], factor: u64) {
        // SAFETY: `detect` found the CPU features.
        unsafe { self.field.subtract_scale_all(target, other, factor) }
    }

    fn add_switch(&self, target: &mut [u64], switch: &Switch) {
        if switch.pairs.len() >= sums::MAX_TERMS {
            return self.portable.add_switch(target, switch);
        }
        // SAFETY: `detect` found the CPU features.
        unsafe { sums::add_switch(self.field, target, switch) }
    }

    fn butterfly(&self, a: &mut [u64], b: &mut [u64], factors: &[u64]) {
        // SAFETY: `detect` found the CPU features.
        unsafe { self.field.butterfly_all(a, b, factors) }
    }

    fn convert(&self, target: &mut [u64], source: &[u64], from: u64, lift: Lift) {
        let Some(from) = Source::new(from, lift) else {
            return self.portable.convert(target, source, from, lift);
        };
        // SAFETY: `detect` found the CPU features.
        unsafe { self.field.convert_all(target, source, from) }
    }

    fn convert_forward(&self, target: &mut [u64], source: &[u64], from: u64, lift: Lift) {
        let Some(lifting) = Source::new(from, lift) else {
            return self.portable.convert_forward(target, source, from, lift);
        };
        if let Some(ifma) = &self.ifma {
            return ifma.convert_forward(target, source, from, lift);
        }
        let source = vectors(source);
        // SAFETY: `detect` found the CPU features.
        unsafe { self.forward.run(self.field, target, |index, _| source[index], lifting) }
    }

    fn pack(&self, cells: &mut [Cell], rows: [&[u64]; 2]) {
        // SAFETY: `detect` found the CPU features.
        unsafe { scan::pack(self.portable.modulus.value(), cells, rows) }
    }

    fn scan(&self, columns: Columns, vector: &[CiphertextBlock], products: &mut [CiphertextBlock]) {
        if let Some(ifma) = &self.ifma {
            return ifma.scan(columns, vector, products);
        }
        // SAFETY: `detect` found the CPU features.
        unsafe { scan::scan(self.field, columns, vector, products) }
    }

    fn scan_narrow(
        &self,
        cells: &[NarrowCell],
        vector: &[CiphertextBlock],
        products: &mut [CiphertextBlock],
    ) {
        // SAFETY: `detect` found the CPU features.
        unsafe { narrow::scan(self.field, self.portable.modulus.bits(), cells, vector, products) }
    }
}

#[test]
fn ifma_is_chosen_exactly_when_it_can_be() {
    let portable =
        Arc::new(Portable::new(crate::modulus::Modulus::new(12_289).unwrap(), 1024).unwrap());
    let has_ifma = |backend| Avx2::detect(&portable, backend).is_some_and(|it| it.ifma.is_some());
    println!("IFMA: {}", has_ifma(Backend::Fastest));
    assert_eq!(has_ifma(Backend::Fastest), is_x86_feature_detected!("avx512ifma"));
    assert!(!has_ifma(Backend::Avx2));
}
