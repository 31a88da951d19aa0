//! The second dimension. Each column's ciphertext is cut into plaintext digits, and the selector
//! picks those of `span` neighbouring columns, so a longer span costs no second scan.
//!
//! There are many columns and few sums, so the last rounds of expansion are cheaper after the
//! product than before it. A round turns `u` into `u + τu` and `y(u - τu)`, with `y = x^(-2^round)`.
//! For two columns' digits `a` and `b`:
//!
//! ```text
//! a(u + τu) + by(u - τu)  =  (a + by)u + τ(τ⁻¹(a - by)u)
//! ```
//!
//! So the digits are *folded* in pairs, which needs no key, and `τ` is applied once to a whole sum.

use quoth_lattice::{Ciphertext, Coefficients, GaloisKey, Lift, Ntt, Plaintext};
use rayon::prelude::*;

use crate::expansion::{expand, galois_element};
use crate::plan::rounds;
use crate::{DEGREE, Digits, PLAIN_MODULUS, compact, packing, parameters};

/// Folded digits then stay below `2^24`.
const MAX_LATE_ROUNDS: usize = 3;

/// A key switch takes as long as this many digits take to transform and multiply.
const DIGITS_WORTH_A_SWITCH: usize = 5;

/// How the second dimension is computed.
#[derive(Clone, Copy)]
pub(crate) struct Selection {
    pub(crate) digits: Digits,
    /// Cuts a ciphertext at the last prime into plaintexts.
    pub(crate) decompose: fn(&Ciphertext<Coefficients>) -> Vec<Plaintext>,
    /// The rounds of expansion that come after the product.
    late_rounds: usize,
}

impl Selection {
    /// Step for step as Microsoft's SealPIR does it.
    pub(crate) fn for_seal(digits: Digits) -> Self {
        Self { digits, decompose: packing::decompose, late_rounds: 0 }
    }

    /// Digits are always centred, since the bound for unsigned ones has no room for trimming.
    pub(crate) fn compact(side: usize, span: usize) -> Self {
        let cost = |&late: &usize| {
            let selectors = selectors(side, late);
            let switches = selectors + ((compact::DIGITS * span) << late);
            DIGITS_WORTH_A_SWITCH * switches + ((compact::DIGITS * (selectors + span - 1)) << late)
        };
        let late_rounds = (0..=MAX_LATE_ROUNDS.min(rounds(side))).min_by_key(cost).unwrap_or(0);
        Self { digits: Digits::Centred, decompose: compact::decompose, late_rounds }
    }

    /// For each of the `span` columns from the one that the query names, its digits.
    pub(crate) fn select(
        self,
        query: Ciphertext<Ntt>,
        keys: &[GaloisKey],
        columns: &[Ciphertext<Ntt>],
        span: usize,
    ) -> Vec<Ciphertext<Ntt>> {
        let (bfv, side) = (parameters(), columns.len() + 1 - span);
        let selector = expand(query, selectors(side, self.late_rounds), keys, self.digits);
        let accumulate = |mut sums: Vec<Ciphertext<Ntt>>, first: usize| {
            let folded =
                self.fold_group(columns[first..].iter().step_by(selector.len()), rounds(side));
            sums.resize_with(span * folded.len(), || bfv.zero_ciphertext());
            for (index, digit) in folded.iter().enumerate() {
                let digit = bfv.lift_integers(digit);
                for (offset, sums) in sums.chunks_exact_mut(folded.len()).enumerate() {
                    if let Some(chosen) = first.checked_sub(offset).and_then(|it| selector.get(it))
                    {
                        bfv.multiply_add(&mut sums[index], chosen, &digit);
                    }
                }
            }
            sums
        };
        let merge = |mut sums: Vec<Ciphertext<Ntt>>, others: Vec<Ciphertext<Ntt>>| {
            sums.iter_mut().zip(&others).for_each(|(sum, other)| bfv.add(sum, other));
            sums
        };
        let groups = selector.len() + span - 1;
        let per_thread = groups.div_ceil(rayon::current_num_threads());
        let partial_sums =
            (0..groups).into_par_iter().fold_chunks(per_thread, Vec::new, accumulate);
        let sums = partial_sums.reduce_with(merge).expect("a matrix has a column");
        sums.par_chunks(1 << self.late_rounds)
            .map(|sums| unfold(sums, &keys[..rounds(side)]))
            .collect()
    }

    /// The columns that share a selector: the folds of their first digits, then of their second.
    fn fold_group<'a>(
        self,
        columns: impl Iterator<Item = &'a Ciphertext<Ntt>>,
        rounds: usize,
    ) -> Vec<Vec<i32>> {
        let size = 1 << self.late_rounds;
        let columns: Vec<_> =
            columns.take(size).map(|it| (self.decompose)(&shrink(it.clone()))).collect();
        let digits = (0..columns[0].len()).flat_map(|digit| {
            let mut group: Vec<_> = columns.iter().map(|column| centred(&column[digit])).collect();
            group.resize_with(size, || vec![0; DEGREE]);
            fold(&mut group, rounds);
            group
        });
        digits.collect()
    }
}

pub(crate) fn shrink(ciphertext: Ciphertext<Ntt>) -> Ciphertext<Coefficients> {
    parameters().switch_to_last_level(parameters().to_coefficients(ciphertext))
}

/// How many ciphertexts the early rounds make.
fn selectors(side: usize, late_rounds: usize) -> usize {
    side.min(1 << (rounds(side) - late_rounds))
}

fn centred(digit: &Plaintext) -> Vec<i32> {
    const T: i32 = PLAIN_MODULUS as i32;
    let centre = |x: i32| if x > T / 2 { x.wrapping_sub(T) } else { x };
    digit.coefficients().iter().map(|&x| centre(x as i32)).collect()
}

/// Turns `a` and `b` into `a + by` and `τ⁻¹(a - by)`, from the last of the rounds back.
fn fold(digits: &mut [Vec<i32>], rounds: usize) {
    let (evens, odds) = digits.split_at_mut(digits.len() / 2);
    if evens.is_empty() {
        return;
    }
    let (shift, element) = (1 << (rounds - 1), galois_element(rounds - 1));
    // Coefficients up to x^(2N - 1), as x^N is -1, so that neither step need look at signs.
    let mut unrolled = vec![0i32; 2 * DEGREE];
    for (a, b) in evens.iter_mut().zip(&mut *odds) {
        b.rotate_left(shift);
        b[DEGREE - shift..].iter_mut().for_each(|x| *x = x.wrapping_neg());
        let (difference, negated) = unrolled.split_at_mut(DEGREE);
        for (((a, &by), difference), negated) in a.iter_mut().zip(&*b).zip(difference).zip(negated)
        {
            (*a, *difference, *negated) =
                (a.wrapping_add(by), a.wrapping_sub(by), by.wrapping_sub(*a));
        }
        let unrolled = &unrolled[..2 * DEGREE];
        for (i, x) in b.iter_mut().enumerate() {
            *x = unrolled[i.wrapping_mul(element) % (2 * DEGREE)];
        }
    }
    fold(evens, rounds - 1);
    fold(odds, rounds - 1);
}

/// Applies the automorphisms that [`fold`] took off.
fn unfold(sums: &[Ciphertext<Ntt>], keys: &[GaloisKey]) -> Ciphertext<Ntt> {
    let ([_, _, ..], [earlier @ .., key]) = (sums, keys) else { return sums[0].clone() };
    let (evens, odds) = sums.split_at(sums.len() / 2);
    let (even, odd) = rayon::join(|| unfold(evens, earlier), || unfold(odds, earlier));
    let mut sum = parameters().apply_galois(&odd, key, Lift::Centred);
    parameters().add(&mut sum, &even);
    sum
}
