//! InspiRING's packing of one block, as a product with a matrix.
//!
//! Packing adds `Σ τ(key) · digits` over 2,046 automorphisms `τ`, where the digits follow from the
//! data and the seed. That is linear in the key's coefficients, and its matrix is the *weights*.
//! They take half the memory of the digits' slots, go through the same kernels as the lines, and
//! are exactly what multiplies the key's errors, so they also bound the noise.

mod collapse;
mod hint;
mod weights;

use std::io;

use ipir_sp::modulus_switch::switch_coeffs_single_crt;
use quoth_lattice::packed;
use rayon::prelude::*;

use crate::lines::Lines;
use crate::scan::{CHUNK, Matrix, Vector};
use crate::{DEGREE, GADGET_DIGITS, MODULUS, MODULUS_BITS, REPLY_MODULUS, arithmetic};
use collapse::{Collapse, Gadget};
use hint::Hint;
use weights::Weights;

/// Each weight is two words.
pub(crate) const WEIGHTS_BYTES: usize = GADGET_DIGITS * DEGREE * DEGREE * 2 * size_of::<i16>();

/// No digit is larger.
const DIGIT_BOUND: u128 = 1 << 18;

const _: () = assert!(CHUNK == DEGREE);

pub(crate) struct Packer {
    /// The half of the ciphertext that is the same for every query, as it is sent.
    pub(crate) c1: Vec<u8>,
    weights: Matrix,
    /// The last step has a key of its own, and is a plain product of polynomials.
    last_digits: Gadget,
    /// The largest sum of the squared weights that the keys' errors have in one coefficient.
    pub(crate) heaviest: u128,
}

/// One selection's packing keys.
pub(crate) struct Keys {
    coefficients: Vector,
    /// The slots of the last step's key.
    last: Vec<u64>,
}

impl Keys {
    /// Takes the slots of both keys.
    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        let slot = |index| packed::word(bytes, MODULUS_BITS as u32, index);
        let mut first: Vec<u64> = (0..2 * GADGET_DIGITS * DEGREE).map(slot).collect();
        if first.iter().any(|&slot| slot >= MODULUS) {
            return None;
        }
        let last = first.split_off(GADGET_DIGITS * DEGREE);
        first.chunks_exact_mut(DEGREE).for_each(|poly| arithmetic().inverse(poly));
        Some(Self { coefficients: Vector::new(&first), last })
    }
}

impl Packer {
    /// `masks` are the selector's. Each stage's table is freed before the next but one is made.
    pub(crate) fn new(lines: &Lines, block: usize, masks: &[Vec<u64>]) -> io::Result<Self> {
        let collapse = Collapse::new(&Hint::new(lines, block, masks));
        let (found, mut c1) = (Weights::new(collapse.digits), Vec::new());
        packed::pack(collapse.c1, MODULUS_BITS as u32, &mut c1);
        let mut weights = Matrix::new(GADGET_DIGITS * DEGREE, 2 * DEGREE)?;
        for digit in 0..GADGET_DIGITS {
            weights.fill(digit, |input, first| {
                let found = &found.of(digit, input)[first / 2..];
                std::array::from_fn(|i| halves(found[i / 2])[i % 2])
            });
        }
        let heaviest = found.heaviest() + (GADGET_DIGITS * DEGREE) as u128 * DIGIT_BOUND.pow(2);
        Ok(Self { c1, weights, last_digits: collapse.last_digits, heaviest })
    }

    /// Each selection's `c2`, as it is sent, given its products with this block's columns.
    pub(crate) fn pack(&self, sums: &[&[i128]], keys: &[&Keys]) -> Vec<Vec<u8>> {
        let coefficients: Vec<_> = keys.iter().map(|keys| &keys.coefficients).collect();
        let finish = |(switched, sums, keys): (Vec<i128>, &&[i128], &&Keys)| {
            let mut c2 = vec![0; DEGREE];
            for (key, digit) in keys.last.chunks_exact(DEGREE).zip(&self.last_digits) {
                arithmetic().multiply_add(&mut c2, key, digit);
            }
            arithmetic().inverse(&mut c2);
            let terms = sums.iter().zip(switched.as_chunks().0);
            for (c2, (sum, [low, high])) in c2.iter_mut().zip(terms) {
                *c2 =
                    (i128::from(*c2) + sum + low + (high << 16)).rem_euclid(MODULUS.into()) as u64;
            }
            switch_coeffs_single_crt(&c2, MODULUS, REPLY_MODULUS)
        };
        (self.weights.multiply(&coefficients), sums, keys).into_par_iter().map(finish).collect()
    }
}

/// `weight = low + 2^16 · high`
fn halves(weight: i32) -> [i16; 2] {
    let low = weight as i16;
    [low, ((weight - i32::from(low)) >> 16) as i16]
}
