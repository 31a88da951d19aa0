//! Oblivious expansion: one encryption of `x^i` becomes a vector that encrypts 1 at `i`, else 0.
//!
//! A round splits `u` into twice its even terms, `u + σu`, and twice its odd terms shifted down,
//! `y(u - σu)`. Here `σ` is the round's automorphism and `y = x^(-2^round)`. The client divided by all
//! those twos beforehand.
//!
//! A step of radix `R` applies its key `τ` again and again, for the *images* `u, τu, …, τ^(R-1)u`.
//! Its first round has `σ = τ^(R/2)`, so sums and differences of those are the images of both halves.
//! The step's rounds then need no more key switches, and `R` ciphertexts cost `R - 1` at any radix.

use std::sync::OnceLock;

use quoth_lattice::{Ciphertext, Lift, Ntt, Poly};
use rayon::prelude::*;

use crate::keys::Step;
use crate::plan::Digits;
use crate::{DEGREE, parameters};

type Leaves<'a> = Vec<&'a mut Option<Ciphertext<Ntt>>>;

pub(crate) fn expand(
    query: Ciphertext<Ntt>,
    side: usize,
    steps: &[Step],
    digits: Digits,
) -> Vec<Ciphertext<Ntt>> {
    let lift = match digits {
        Digits::Centred => Lift::Centred,
        Digits::Unsigned => Lift::Unsigned,
    };
    let mut vector = vec![None; side];
    begin_step(query, vector.iter_mut().collect(), steps, lift);
    vector.into_iter().flatten().collect()
}

fn begin_step(mut ciphertext: Ciphertext<Ntt>, leaves: Leaves, steps: &[Step], lift: Lift) {
    let bfv = parameters();
    match <[_; 1]>::try_from(leaves) {
        Ok([leaf]) => {
            // It has no odd terms within the side, so doubling does what a last round would.
            for _ in steps.iter().flat_map(|step| step.rounds.clone()) {
                let copy = ciphertext.clone();
                bfv.add(&mut ciphertext, &copy);
            }
            *leaf = Some(ciphertext);
        }
        Err(leaves) => {
            let mut images = vec![ciphertext];
            for last in 0..steps[0].radix() - 1 {
                images.push(bfv.apply_galois(&images[last], steps[0].key, lift));
            }
            split(images, leaves, steps, lift);
        }
    }
}

/// Depth first, so that a ciphertext is split again while it is still in the cache.
fn split(images: Vec<Ciphertext<Ntt>>, leaves: Leaves, steps: &[Step], lift: Lift) {
    let mut evens = match <[_; 1]>::try_from(images) {
        Ok([ciphertext]) => return begin_step(ciphertext, leaves, &steps[1..], lift),
        Err(images) => images,
    };
    let round = steps[0].rounds.end - evens.len().ilog2() as usize;
    let mut odds = evens.split_off(evens.len() / 2);
    evens.par_iter_mut().zip(&mut odds).enumerate().for_each(|(times, (even, odd))| {
        parameters().butterfly(even, odd, inverse_monomial(steps[0].element(times) << round));
    });
    let mut is_even = false;
    let (even_leaves, odd_leaves) = leaves.into_iter().partition(|_| {
        is_even = !is_even;
        is_even
    });
    rayon::join(|| split(evens, even_leaves, steps, lift), || split(odds, odd_leaves, steps, lift));
}

/// `x^-exponent`. Only a few dozen are ever asked for.
fn inverse_monomial(exponent: usize) -> &'static Poly<Ntt> {
    static KNOWN: [OnceLock<Box<Poly<Ntt>>>; 2 * DEGREE] = [const { OnceLock::new() }; _];
    let exponent = exponent % KNOWN.len();
    KNOWN[exponent].get_or_init(|| parameters().monomial(KNOWN.len() - exponent).into())
}
