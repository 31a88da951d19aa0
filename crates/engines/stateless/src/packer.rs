//! InspiRING's packing of one block, as a product with a matrix.
//!
//! Packing adds `Σ τ(key) · digits` over 2,046 automorphisms `τ`, where the digits follow from the
//! data and the seed. That is linear in the key's coefficients, and `reinspiring` gives its matrix:
//! the *weights*. They take half the memory of the digits, go through the same kernels as the
//! lines, and are exactly what multiplies the key's errors, so they also bound the noise.

use inspiring::{QueryPackPreprocessed, TopKeyImages};
use ipir_sp::modulus_switch::switch_coeffs_single_crt;
use ipir_sp::serialize::deserialize_packing_keys;
use ipir_sp::server::{CrsBlock, published_c1_rows};
use rayon::prelude::*;
use reinspiring::compile::{collapse_kg_exponents, compile_fast};
use spiral_rs::poly::{PolyMatrix, PolyMatrixNTT, from_ntt_alloc, multiply};

use crate::scan::{CHUNK, Matrix, Vector, centred};
use crate::{DEGREE, GADGET_DIGITS, LoadError, MODULUS, REPLY_MODULUS, ring};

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
    last_digits: PolyMatrixNTT<'static>,
    /// The largest sum of the squared weights that the keys' errors have in one coefficient.
    pub(crate) heaviest: u128,
}

/// One selection's packing keys.
pub(crate) struct Keys {
    coefficients: Vector,
    last: PolyMatrixNTT<'static>,
}

impl Keys {
    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        let keys = deserialize_packing_keys(ring(), bytes).ok()?;
        let coefficients = Vector::new(from_ntt_alloc(&keys.kg_body).as_slice());
        Some(Self { coefficients, last: keys.kh_body })
    }
}

impl Packer {
    pub(crate) fn new(
        hint: CrsBlock,
        key_masks: &TopKeyImages<'static>,
    ) -> Result<Self, LoadError> {
        let mut steps = {
            let transformed = hint.to_ntt(ring());
            drop(hint);
            QueryPackPreprocessed::build_with_top(ring(), &transformed, key_masks)?
        };
        let c1 = published_c1_rows(std::slice::from_ref(&steps), MODULUS);
        let last_digits = steps.digits_ntt.pop().expect("packing has steps");
        let mut weights = Matrix::new(GADGET_DIGITS * DEGREE, 2 * DEGREE)?;
        let mut squares = vec![(GADGET_DIGITS * DEGREE) as u128 * DIGIT_BOUND.pow(2); DEGREE];
        for digit in 0..GADGET_DIGITS {
            let compiled = compile(&steps.digits_ntt, digit);
            for (sum, row) in squares.iter_mut().zip(compiled.chunks_exact(DEGREE)) {
                *sum += row.iter().map(|it| u128::from(it.unsigned_abs()).pow(2)).sum::<u128>();
            }
            weights.fill(digit, |input, first| {
                std::array::from_fn(|i| halves(compiled[(first + i) / 2 * DEGREE + input])[i % 2])
            });
        }
        Ok(Self { c1, weights, last_digits, heaviest: squares.into_iter().max().unwrap_or(0) })
    }

    /// Each selection's `c2`, as it is sent, given its products with this block's columns.
    pub(crate) fn pack(&self, sums: &[&[i128]], keys: &[&Keys]) -> Vec<Vec<u8>> {
        let coefficients: Vec<_> = keys.iter().map(|keys| &keys.coefficients).collect();
        let finish = |(switched, sums, keys): (Vec<i128>, &&[i128], &&Keys)| {
            let mut last = PolyMatrixNTT::zero(&ring().spiral, 1, 1);
            multiply(&mut last, &keys.last, &self.last_digits);
            let mut c2 = from_ntt_alloc(&last);
            let terms = sums.iter().zip(switched.as_chunks().0);
            for (c2, (sum, [low, high])) in c2.as_mut_slice().iter_mut().zip(terms) {
                *c2 =
                    (i128::from(*c2) + sum + low + (high << 16)).rem_euclid(MODULUS.into()) as u64;
            }
            switch_coeffs_single_crt(c2.as_slice(), MODULUS, REPLY_MODULUS)
        };
        (self.weights.multiply(&coefficients), sums, keys).into_par_iter().map(finish).collect()
    }
}

/// The weights of one of the key's polynomials, output by output. Each is a sum of 2,046 digits,
/// so below `2^29`, and working modulo `2^32` gives it exactly.
fn compile(steps: &[PolyMatrixNTT], digit: usize) -> Vec<i32> {
    let digits = |step: &PolyMatrixNTT| {
        let digits = from_ntt_alloc(&step.submatrix(digit, 0, 1, 1));
        digits.as_slice().iter().map(|&it| u64::from(centred(it) as u32)).collect()
    };
    let steps: Vec<Vec<u64>> = steps.par_iter().map(digits).collect();
    let weights = compile_fast(&steps, &collapse_kg_exponents(DEGREE), 1 << 32);
    weights.expect("there are digits for every step").data.iter().map(|&it| it as i32).collect()
}

/// `weight = low + 2^16 · high`
fn halves(weight: i32) -> [i16; 2] {
    let low = weight as i16;
    [low, ((weight - i32::from(low)) >> 16) as i16]
}
