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

use quoth_lattice::{Ciphertext, Coefficients, Lift, Ntt, Plaintext};
use rayon::prelude::*;

use crate::expansion::expand;
use crate::keys::Step;
use crate::{DEGREE, Digits, PLAIN_MODULUS, compact, packing, parameters};

/// Folded digits then stay below `2^24`.
const MAX_LATE_ROUNDS: usize = 3;

/// A key switch takes as long as this many digits take to transform and multiply.
const DIGITS_WORTH_A_SWITCH: usize = 5;

/// The groups of columns whose products are added to the sums in one pass over those.
const GROUPS_PER_PASS: usize = 4;

/// How the second dimension is computed.
pub(crate) struct Selection<'a> {
    pub(crate) digits: Digits,
    /// Cuts a ciphertext at the last prime into plaintexts.
    pub(crate) decompose: fn(&Ciphertext<Coefficients>) -> Vec<Plaintext>,
    /// The steps of expansion that come before the product, and those that come after it.
    early: &'a [Step<'a>],
    late: &'a [Step<'a>],
}

impl<'a> Selection<'a> {
    /// Operation for operation as Microsoft's SealPIR does it.
    pub(crate) fn for_seal(steps: &'a [Step], digits: Digits) -> Self {
        Self { digits, decompose: packing::decompose, early: steps, late: &[] }
    }

    /// Digits are always centred, since the bound for unsigned ones has no room for trimming.
    pub(crate) fn compact(steps: &'a [Step], side: usize, span: usize) -> Self {
        let cost = |&(early, late): &(&[Step], &[Step])| {
            let (selectors, folds) = (side.min(radix(early)), compact::DIGITS * radix(late));
            DIGITS_WORTH_A_SWITCH * (selectors + folds * span) + folds * (selectors + span - 1)
        };
        let cuts = (0..=steps.len()).rev().map(|cut| steps.split_at(cut));
        let allowed = cuts.filter(|(_, late)| radix(late) <= 1 << MAX_LATE_ROUNDS);
        let (early, late) = allowed.min_by_key(cost).expect("no step need be late");
        Self { digits: Digits::Centred, decompose: compact::decompose, early, late }
    }

    /// What the early steps make of a query.
    pub(crate) fn selectors(&self, query: Ciphertext<Ntt>, side: usize) -> Vec<Ciphertext<Ntt>> {
        expand(query, side.min(radix(self.early)), self.early, self.digits)
    }

    /// For each of the `span` columns from the one that the query names, its digits.
    pub(crate) fn select(
        &self,
        selectors: &[Ciphertext<Ntt>],
        columns: &[Ciphertext<Ntt>],
        span: usize,
    ) -> Vec<Ciphertext<Ntt>> {
        let bfv = parameters();
        let accumulate = |mut sums: Vec<Ciphertext<Ntt>>, firsts: &[usize]| {
            let fold = |&first: &usize| self.fold(columns[first..].iter().step_by(selectors.len()));
            let groups: Vec<_> = firsts.iter().map(fold).collect();
            let folds = groups[0].len();
            sums.resize_with(span * folds, || bfv.zero_ciphertext());
            for index in 0..folds {
                let digits: Vec<_> =
                    groups.iter().map(|it| bfv.lift_integers(&it[index])).collect();
                for (offset, sums) in sums.chunks_exact_mut(folds).enumerate() {
                    let selector = |first: &usize| selectors.get(first.checked_sub(offset)?);
                    let terms = firsts.iter().zip(&digits);
                    let terms = terms.filter_map(|(first, digit)| Some((selector(first)?, digit)));
                    bfv.multiply_add(&mut sums[index], terms);
                }
            }
            sums
        };
        let merge = |mut sums: Vec<Ciphertext<Ntt>>, others: Vec<Ciphertext<Ntt>>| {
            sums.iter_mut().zip(&others).for_each(|(sum, other)| bfv.add(sum, other));
            sums
        };
        let firsts = Vec::from_iter(0..selectors.len() + span - 1);
        let shares = firsts.par_chunks(firsts.len().div_ceil(rayon::current_num_threads()));
        let partial_sums = shares.map(|it| it.chunks(GROUPS_PER_PASS).fold(Vec::new(), accumulate));
        let sums = partial_sums.reduce_with(merge).expect("a matrix has a column");
        sums.par_chunks(radix(self.late)).map(|sums| unfold(sums, self.late)).collect()
    }

    /// The columns that share a selector: the folds of their first digits, then of their second.
    fn fold<'c>(&self, columns: impl Iterator<Item = &'c Ciphertext<Ntt>>) -> Vec<Vec<i32>> {
        let size = radix(self.late);
        let columns: Vec<_> =
            columns.take(size).map(|it| (self.decompose)(&shrink(it.clone()))).collect();
        let digits = (0..columns[0].len()).flat_map(|digit| {
            let mut group: Vec<_> = columns.iter().map(|column| centred(&column[digit])).collect();
            group.resize_with(size, || vec![0; DEGREE]);
            let rounds = self.late.iter().flat_map(|it| it.rounds.clone().map(move |r| (it, r)));
            for (depth, (step, round)) in rounds.rev().enumerate() {
                let element = step.element(1 << (step.rounds.end - 1 - round));
                group.chunks_mut(size >> depth).for_each(|it| fold_round(it, 1 << round, element));
            }
            group
        });
        digits.collect()
    }
}

pub(crate) fn shrink(ciphertext: Ciphertext<Ntt>) -> Ciphertext<Coefficients> {
    parameters().switch_to_last_level(parameters().to_coefficients(ciphertext))
}

/// How many ciphertexts these steps make of one.
fn radix(steps: &[Step]) -> usize {
    steps.iter().map(Step::radix).product()
}

fn centred(digit: &Plaintext) -> Vec<i32> {
    const T: i32 = PLAIN_MODULUS as i32;
    let centre = |x: i32| if x > T / 2 { x.wrapping_sub(T) } else { x };
    digit.coefficients().iter().map(|&x| centre(x as i32)).collect()
}

/// Turns each `a` of the first half and `b` of the second into `a + by` and `τ⁻¹(a - by)`.
fn fold_round(digits: &mut [Vec<i32>], shift: usize, element: usize) {
    let (evens, odds) = digits.split_at_mut(digits.len() / 2);
    // Coefficients up to x^(2N - 1), as x^N is -1, so that neither step need look at signs.
    let mut unrolled = vec![0i32; 2 * DEGREE];
    for (a, b) in evens.iter_mut().zip(odds) {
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
}

/// Applies the automorphisms that folding took off. Within a step, that is Horner's rule in its key.
fn unfold(sums: &[Ciphertext<Ntt>], steps: &[Step]) -> Ciphertext<Ntt> {
    let [earlier @ .., step] = steps else { return sums[0].clone() };
    // Folding left the powers of the key in bit-reversed order.
    let reversed = |power: usize| power.reverse_bits() >> (usize::BITS - step.radix().ilog2());
    let term = |power| unfold(&sums[reversed(power) * radix(earlier)..], earlier);
    let terms: Vec<_> = (0..step.radix()).into_par_iter().map(term).collect();
    let horner = |higher: Ciphertext<Ntt>, term| {
        let mut sum = parameters().apply_galois(&higher, step.key, Lift::Centred);
        parameters().add(&mut sum, &term);
        sum
    };
    terms.into_iter().rev().reduce(horner).expect("a step has a round")
}
