//! Oblivious expansion: one encryption of `x^i` becomes a vector that encrypts 1 at `i`, else 0.

use std::sync::LazyLock;

use quoth_lattice::{Ciphertext, GaloisKey, Lift, Ntt, Poly};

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
    let mut vector = vec![None; side];
    let leaves = vector.iter_mut().collect();
    split(query, leaves, &keys[..rounds(side)], &SHIFTS, lift);
    vector.into_iter().flatten().collect()
}

/// Depth first, so that a ciphertext is split again while it is still in the cache.
fn split(
    mut even: Ciphertext<Ntt>,
    leaves: Vec<&mut Option<Ciphertext<Ntt>>>,
    keys: &[GaloisKey],
    shifts: &[Poly<Ntt>],
    lift: Lift,
) {
    let bfv = parameters();
    match <[_; 1]>::try_from(leaves) {
        Ok([leaf]) => {
            // It has no odd terms within the side, so doubling does what a last round would.
            for _ in keys {
                let copy = even.clone();
                bfv.add(&mut even, &copy);
            }
            *leaf = Some(even);
        }
        Err(leaves) => {
            let odd = bfv.galois_butterfly(&mut even, &keys[0], lift, &shifts[0]);
            let mut is_even = false;
            let (even_leaves, odd_leaves) = leaves.into_iter().partition(|_| {
                is_even = !is_even;
                is_even
            });
            let descend =
                |ciphertext, leaves| split(ciphertext, leaves, &keys[1..], &shifts[1..], lift);
            rayon::join(|| descend(even, even_leaves), || descend(odd, odd_leaves));
        }
    }
}
