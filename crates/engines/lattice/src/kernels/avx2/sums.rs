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
/// memory five times.
#[target_feature(enable = "avx2,fma")]
pub(super) fn switch_butterfly(
    field: Field,
    a: &mut [u64],
    b: &mut [u64],
    switch: &Switch,
    factors: &[u64],
) {
    let (a, b, inverse) = (vectors_mut(a), vectors_mut(b), splat(switch.inverse as f64));
    let Switch { pairs: [[d0, k0], [d1, k1]], remainder, .. } = *switch;
    let stretches = a.as_chunks_mut::<STRETCH>().0.iter_mut().zip(b.as_chunks_mut::<STRETCH>().0);
    for (index, (a, b)) in stretches.enumerate() {
        let part = |words| &vectors(words).as_chunks::<STRETCH>().0[index];
        let (d0, k0, d1, k1) = (part(d0), part(k0), part(d1), part(k1));
        let (remainder, factors) = (part(remainder), part(factors));
        let mut sums = [_mm256_setzero_pd(); STRETCH];
        for (i, sum) in sums.iter_mut().enumerate() {
            let first = field.mul(to_doubles(d0[i]), to_doubles(k0[i]));
            let second = field.mul(to_doubles(d1[i]), to_doubles(k1[i]));
            *sum = _mm256_add_pd(_mm256_sub_pd(first, to_doubles(remainder[i])), second);
        }
        for (sum, &b) in sums.iter_mut().zip(&*b) {
            *sum = _mm256_add_pd(field.mul(*sum, inverse), to_doubles(b));
        }
        for (i, sum) in sums.into_iter().enumerate() {
            let own = to_doubles(a[i]);
            a[i] = field.to_residues(field.reduce(_mm256_add_pd(own, sum)));
            b[i] = field.to_residues(field.mul(_mm256_sub_pd(own, sum), to_doubles(factors[i])));
        }
    }
}
