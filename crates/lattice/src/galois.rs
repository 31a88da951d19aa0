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
        let source = |slot| {
            let exponent = ((2 * bit_reverse(slot, degree) + 1) * element) & (2 * degree - 1);
            bit_reverse(exponent / 2, degree) as u16
        };
        Self((0..degree).map(source).collect())
    }

    pub(crate) fn apply(&self, poly: &Poly<Ntt>) -> Poly<Ntt> {
        let mut words = Vec::with_capacity(poly.words().len());
        for limb in poly.words().chunks_exact(self.0.len()) {
            words.extend(self.0.iter().map(|&source| limb[usize::from(source)]));
        }
        Poly::from_words(self.0.len(), words)
    }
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
        let coefficients = self.poly_to_coefficients(c1.clone());
        let mut switched = self.switch_key(&c1, &coefficients, &key.parts, digits);
        self.add_poly(&mut switched.0[0], &c0);
        switched
    }
}
