//! The matrix of the map from a packing key's coefficients to what it adds to the ciphertext.
//!
//! The coefficient of `x^c` is multiplied by `Σ digits_m · x^(c(2m + 1))`. That is `x^c` times a Fourier
//! transform over `m` whose root of unity is `x²`, so it takes only sums and rotations. A weight is a
//! sum of 2,046 digits, so below `2^29`, and working modulo `2^32` gives it exactly.

use rayon::prelude::*;

use super::collapse::Digits;
use crate::DEGREE;

/// For each coefficient of a key, its weights in each coefficient of the ciphertext.
pub(super) struct Weights(Vec<Digits>);

impl Weights {
    pub(super) fn new(mut digits: Vec<Digits>) -> Self {
        transform(&mut digits);
        digits.par_iter_mut().enumerate().for_each(|(place, weights)| {
            weights.iter_mut().for_each(|weights| shift(weights, reversed(place)));
        });
        Self(digits)
    }

    pub(super) fn of(&self, digit: usize, coefficient: usize) -> &[i32; DEGREE] {
        &self.0[reversed(coefficient)][digit]
    }

    /// The largest sum of the squared weights in one coefficient of the ciphertext.
    pub(super) fn heaviest(&self) -> u128 {
        let mut sums = vec![0; DEGREE];
        for weights in self.0.as_flattened() {
            for (sum, weight) in sums.iter_mut().zip(weights) {
                *sum += u128::from(u64::from(weight.unsigned_abs()).pow(2));
            }
        }
        sums.into_iter().max().unwrap_or(0)
    }
}

/// Leaves its output in bit-reversed order.
fn transform(terms: &mut [Digits]) {
    let (root, (low, high)) = (2 * DEGREE / terms.len(), terms.split_at_mut(terms.len() / 2));
    if low.is_empty() {
        return;
    }
    for (power, (a, b)) in low.iter_mut().zip(&mut *high).enumerate() {
        for (a, b) in a.as_flattened_mut().iter_mut().zip(b.as_flattened_mut()) {
            (*a, *b) = (a.wrapping_add(*b), a.wrapping_sub(*b));
        }
        b.iter_mut().for_each(|b| shift(b, root * power));
    }
    rayon::join(|| transform(low), || transform(high));
}

/// Multiplies by `x^exponent`, for an exponent below `N`.
fn shift(poly: &mut [i32; DEGREE], exponent: usize) {
    let copy = *poly;
    let (kept, wrapped) = copy.split_at(DEGREE - exponent);
    poly[exponent..].copy_from_slice(kept);
    poly.iter_mut().zip(wrapped).for_each(|(target, it)| *target = it.wrapping_neg());
}

fn reversed(index: usize) -> usize {
    index.reverse_bits() >> (usize::BITS - DEGREE.ilog2())
}
