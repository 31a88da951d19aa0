//! Automorphisms `x -> x^element` on ciphertexts, without leaving the NTT domain.

use crate::kernels::{Lift, bit_reverse};
use crate::parameters::Parameters;
use crate::poly::{Ciphertext, Ntt, Poly, SeededCiphertext};

/// A Galois key as its owner sends it.
#[derive(Clone)]
pub struct SeededGaloisKey {
    pub(crate) element: usize,
    pub(crate) parts: Vec<SeededCiphertext<Ntt>>,
}

/// A Galois key ready for use: for each prime of a fresh ciphertext, an encryption of the rotated
/// secret times the special prime in that limb alone.
pub struct GaloisKey {
    pub(crate) automorphism: Automorphism,
    pub(crate) parts: Vec<Ciphertext<Ntt>>,
}

/// In the NTT domain an automorphism only moves slots. Holds each slot's source.
pub(crate) struct Automorphism(Vec<u16>);

impl Automorphism {
    pub(crate) fn new(element: usize, degree: usize) -> Self {
        assert!(element % 2 == 1 && element < 2 * degree, "not a Galois element");
        Self((0..degree).map(|slot| source_slot(slot, element, degree) as u16).collect())
    }

    pub(crate) fn apply(&self, poly: &Poly<Ntt>) -> Poly<Ntt> {
        let mut words = Vec::with_capacity(poly.words().len());
        // The mask changes nothing, but spares a check of each index.
        for limb in poly.words().chunks_exact(self.0.len()) {
            words.extend(self.0.iter().map(|&source| limb[usize::from(source) & (limb.len() - 1)]));
        }
        Poly::from_words(self.0.len(), words)
    }
}

pub(crate) fn source_slot(slot: usize, element: usize, degree: usize) -> usize {
    let exponent = ((2 * bit_reverse(slot, degree) + 1) * element) & (2 * degree - 1);
    bit_reverse(exponent / 2, degree)
}

impl Parameters {
    /// Turns an encryption of `m(x)` into one of `m(x^element)`.
    ///
    /// [`Lift::Unsigned`] digits give SEAL's bytes. [`Lift::Centred`] digits take the same keys and
    /// cost the same, and add far less noise in the worst case because they have mean zero.
    pub fn apply_galois(
        &self,
        ciphertext: &Ciphertext<Ntt>,
        key: &GaloisKey,
        digits: Lift,
    ) -> Ciphertext<Ntt> {
        let [c0, c1] = ciphertext.0.each_ref().map(|half| key.automorphism.apply(half));
        let mut sum = Ciphertext([c0, Poly::zero(self.degree(), c1.limb_count())]);
        let coefficients = self.poly_to_coefficients(c1.clone());
        self.add_switched(&mut sum, &c1, &coefficients, &key.parts, digits);
        sum
    }
}
