//! Sums of products, reduced once at the end. Each product is smaller than the prime in magnitude,
//! so 32 of them stay exact and within what [`Field::reduce`] takes.

use std::arch::x86_64::*;

use super::field::{Field, splat, to_doubles, vectors, vectors_mut};
use crate::kernels::Switch;

pub(super) const MAX_TERMS: usize = 32;

/// More streams than this would defeat the prefetcher, and collide in the cache.
const PAIRS_PER_PASS: usize = 4;

/// Vectors summed side by side, to hide the latency of a product.
const WIDTH: usize = 4;

/// Vectors that go through one product of a long chain before any goes through the next.
const STRETCH: usize = 16;

#[target_feature(enable = "avx2,fma")]
pub(super) fn multiply_add_many(field: Field, target: &mut [u64], pairs: &[[&[u64]; 2]]) {
    for pairs in pairs.chunks(PAIRS_PER_PASS) {
        for (index, target) in vectors_mut(target).as_chunks_mut::<WIDTH>().0.iter_mut().enumerate()
        {
            let mut sums = [_mm256_setzero_pd(); WIDTH];
            for [a, b] in pairs {
                let (a, b) = (
                    &vectors(a).as_chunks::<WIDTH>().0[index],
                    &vectors(b).as_chunks::<WIDTH>().0[index],
                );
                for i in 0..WIDTH {
                    sums[i] = _mm256_add_pd(sums[i], field.mul(to_doubles(a[i]), to_doubles(b[i])));
                }
            }
            for (target, sum) in target.iter_mut().zip(sums) {
                *target = field.to_residues(field.reduce(_mm256_add_pd(sum, to_doubles(*target))));
            }
        }
    }
}

#[target_feature(enable = "avx2,fma")]
pub(super) fn combine(field: Field, target: &mut [u64], terms: &[(&[u64], u64)]) {
    let terms: Vec<_> = terms
        .iter()
        .map(|&(words, factor)| (vectors(words).as_chunks::<WIDTH>().0, splat(factor as f64)))
        .collect();
    for (index, target) in vectors_mut(target).as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
        let mut sums = [_mm256_setzero_pd(); WIDTH];
        for (words, factor) in &terms {
            for (sum, &words) in sums.iter_mut().zip(&words[index]) {
                *sum = _mm256_add_pd(*sum, field.mul(to_doubles(words), *factor));
            }
        }
        for (target, sum) in target.iter_mut().zip(sums) {
            *target = field.to_residues(field.reduce(sum));
        }
    }
}

/// Stays in doubles from the first product to the last, where the steps apart would go through
/// memory three times.
#[target_feature(enable = "avx2,fma")]
pub(super) fn add_switch(field: Field, target: &mut [u64], switch: &Switch) {
    let inverse = splat(switch.inverse as f64);
    for (index, target) in vectors_mut(target).as_chunks_mut::<STRETCH>().0.iter_mut().enumerate() {
        let part = |words| &vectors(words).as_chunks::<STRETCH>().0[index];
        let mut sums = [_mm256_setzero_pd(); STRETCH];
        for [a, b] in switch.pairs {
            for ((sum, &a), &b) in sums.iter_mut().zip(part(a)).zip(part(b)) {
                *sum = _mm256_add_pd(*sum, field.mul(to_doubles(a), to_doubles(b)));
            }
        }
        for ((target, &sum), &remainder) in target.iter_mut().zip(&sums).zip(part(switch.remainder))
        {
            let quotient = field.mul(_mm256_sub_pd(sum, to_doubles(remainder)), inverse);
            *target = field.add_residues(*target, field.to_residues(quotient));
        }
    }
}
