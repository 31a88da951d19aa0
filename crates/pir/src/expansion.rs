//! Oblivious expansion: one encryption of `x^i` becomes a vector that encrypts 1 at `i`, else 0.

use std::sync::LazyLock;

use quoth_lattice::{Ciphertext, GaloisKey, Lift, Ntt, Poly};
use rayon::prelude::*;

use crate::plan::{Digits, rounds};
use crate::{DEGREE, parameters};

/// `x^(-2^round)`
static SHIFTS: LazyLock<Vec<Poly<Ntt>>> = LazyLock::new(|| {
    let rounds = 0..rounds(Digits::Centred.max_side());
    rounds.map(|round| parameters().monomial(2 * DEGREE - (1 << round))).collect()
});

/// On polynomials in `x^(2^round)`, this automorphism negates the odd terms and keeps the even.
pub(crate) fn galois_element(round: usize) -> usize {
    DEGREE / (1 << round) + 1
}

/// Each round splits every ciphertext into twice its even terms and twice its odd terms, shifted
/// down. The client divided by all those twos beforehand.
pub(crate) fn expand(
    query: Ciphertext<Ntt>,
    side: usize,
    keys: &[GaloisKey],
    digits: Digits,
) -> Vec<Ciphertext<Ntt>> {
    let lift = match digits {
        Digits::Centred => Lift::Centred,
        Digits::Unsigned => Lift::Unsigned,
    };
    let mut vector = vec![query];
    for (key, shift) in keys[..rounds(side)].iter().zip(SHIFTS.iter()) {
        let wanted = vector.len().min(side - vector.len());
        let (split, unsplit) = vector.split_at_mut(wanted);
        let odd_terms: Vec<_> = split
            .par_iter_mut()
            .map(|even| {
                let mut odd = parameters().apply_galois(even, key, lift);
                parameters().butterfly(even, &mut odd, shift);
                odd
            })
            .collect();
        // These have no odd terms within the side, so doubling does what a rotation would.
        for ciphertext in unsplit {
            parameters().add(ciphertext, &ciphertext.clone());
        }
        vector.extend(odd_terms);
    }
    vector
}
