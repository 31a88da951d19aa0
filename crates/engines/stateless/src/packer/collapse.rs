//! InspiRING's *collapse* of the aggregates into one ciphertext, as far as it needs no client.
//!
//! Each aggregate is a mask under an image of the secret. A key switch cuts one into digits, and adds
//! their products with the key's masks to the next. Those masks are fixed, so all the digits are known
//! beforehand. The automorphisms `5^i` form one chain and `-5^i` another, and a last switch joins them.

use std::iter::successors;

use inspiring::preprocess::reference_mask_coeffs;
use inspiring::{REFERENCE_V_SEED, REFERENCE_W_SEED};
use ipir_sp::params::GADGET_BITS_PER;

use super::hint::Hint;
use crate::{DEGREE, GADGET_DIGITS, MODULUS, arithmetic, ring};

/// The digits of one switch, the lowest first.
pub(super) type Digits = [[i32; DEGREE]; GADGET_DIGITS];

/// The slots of a polynomial for each digit.
pub(super) type Gadget = [Vec<u64>; GADGET_DIGITS];

pub(super) struct Collapse {
    /// The coefficients of the packed ciphertext's mask.
    pub(super) c1: Vec<u64>,
    /// Entry `m` multiplies the image of the first key under `x -> x^(2m + 1)`.
    pub(super) digits: Vec<Digits>,
    /// These multiply the second key.
    pub(super) last_digits: Gadget,
}

impl Collapse {
    pub(super) fn new(hint: &Hint) -> Self {
        let [first_key, second_key] = [REFERENCE_W_SEED, REFERENCE_V_SEED].map(negated_masks);
        let mut digits = vec![[[0; DEGREE]; GADGET_DIGITS]; DEGREE];
        // The powers of 5 are the elements that are 1 modulo 4.
        let (evens, odds) = digits.as_chunks_mut().0.iter_mut().map(|[a, b]| (a, b)).unzip();
        let (mut c1, other) = rayon::join(
            || chain(hint, 1, &first_key, evens),
            || chain(hint, 2 * DEGREE - 1, &first_key, odds),
        );
        let last_digits = to_slots(&decompose(other));
        for (digit, mask) in last_digits.iter().zip(&second_key) {
            arithmetic().multiply_add(&mut c1, digit, mask);
        }
        arithmetic().inverse(&mut c1);
        Self { c1, digits, last_digits }
    }
}

/// Switches from the last of the elements `first · 5^i` back to the first, and notes the digits.
fn chain(hint: &Hint, first: usize, masks: &Gadget, mut noted: Vec<&mut Digits>) -> Vec<u64> {
    let mut elements: Vec<_> =
        successors(Some(first), |it| Some(it * 5 % (2 * DEGREE))).take(DEGREE / 2).collect();
    let last = hint.aggregate(elements.pop().expect("a chain has elements"));
    elements.into_iter().rfold(last, |previous, element| {
        let (digits, sources) = (decompose(previous), arithmetic().sources(element));
        let mut sum = hint.aggregate(element);
        for (digit, mask) in to_slots(&digits).iter().zip(masks) {
            let image: Vec<_> = sources.iter().map(|&source| mask[source]).collect();
            arithmetic().multiply_add(&mut sum, digit, &image);
        }
        *noted[element / 4] = digits;
        sum
    })
}

/// Every digit but the highest is balanced.
fn decompose(mut slots: Vec<u64>) -> Digits {
    const HALF: u64 = 1 << (GADGET_BITS_PER - 1);
    arithmetic().inverse(&mut slots);
    std::array::from_fn(|place| {
        let half = if place + 1 < GADGET_DIGITS { HALF } else { 0 };
        std::array::from_fn(|i| {
            let raised = slots[i] + half;
            slots[i] = raised >> GADGET_BITS_PER;
            (raised % (2 * HALF)) as i32 - half as i32
        })
    })
}

fn to_slots(digits: &Digits) -> Gadget {
    digits.each_ref().map(|digit| transformed(digit.iter().map(|&it| it.into())))
}

fn negated_masks(seed: [u8; 32]) -> Gadget {
    let masks = reference_mask_coeffs(ring(), seed);
    std::array::from_fn(|digit| transformed(masks[digit].iter().map(|&it| -it.cast_signed())))
}

/// The coefficients are smaller than the prime in magnitude.
fn transformed(coefficients: impl Iterator<Item = i64>) -> Vec<u64> {
    let residue = |it: i64| (MODULUS & (it >> 63).cast_unsigned()).wrapping_add_signed(it);
    let mut slots: Vec<u64> = coefficients.map(residue).collect();
    arithmetic().forward(&mut slots);
    slots
}
