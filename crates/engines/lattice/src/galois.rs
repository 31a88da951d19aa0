//! Automorphisms `x -> x^element` on ciphertexts, without leaving the NTT domain.

use crate::kernels::{Lift, Switch, bit_reverse};
use crate::parameters::Parameters;
use crate::poly::{Ciphertext, Coefficients, Ntt, Poly, SeededCiphertext};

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
        // The mask changes nothing, but spares a check of each index.
        for limb in poly.words().chunks_exact(self.0.len()) {
            words.extend(self.0.iter().map(|&source| limb[usize::from(source) & (limb.len() - 1)]));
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

    /// One step of query expansion. With `r` for [`Self::apply_galois`] of the ciphertext `c`,
    /// leaves `c + r` and returns `(c - r) * plaintext`.
    ///
    /// It gives the same bytes as those steps apart, in far fewer passes over memory.
    ///
    /// # Panics
    /// Unless fresh ciphertexts have two primes, and this one is fresh.
    pub fn galois_butterfly(
        &self,
        ciphertext: &mut Ciphertext<Ntt>,
        key: &GaloisKey,
        lift: Lift,
        plaintext: &Poly<Ntt>,
    ) -> Ciphertext<Ntt> {
        const SPECIAL: usize = 2;
        assert!(self.fresh_limbs() == SPECIAL && ciphertext.limb_count() == SPECIAL);
        let (degree, rings) = (self.degree(), &self.rings);
        let c1 = key.automorphism.apply(&ciphertext.0[1]);
        let mut digits = Poly::<Coefficients>::zero(degree, SPECIAL);
        for (index, limb) in digits.limbs_mut().enumerate() {
            rings[index].fast.inverse_from(limb, c1.limb(index));
        }
        let convert = |target: &mut [u64], prime: usize, source: &[u64], from: usize, lift| {
            rings[prime].fast.convert_forward(target, source, rings[from].modulus.value(), lift)
        };
        let key_limb = |digit: usize, half: usize, prime| key.parts[digit].0[half].limb(prime);

        let [mut first, mut second] = [(); 2].map(|()| vec![0; degree]);
        convert(&mut first, SPECIAL, digits.limb(0), 0, lift);
        convert(&mut second, SPECIAL, digits.limb(1), 1, lift);
        let remainders = [0, 1].map(|half| {
            let pairs =
                [[&first, key_limb(0, half, SPECIAL)], [&second, key_limb(1, half, SPECIAL)]];
            let mut sum = vec![0; degree];
            rings[SPECIAL].fast.multiply_add_many(&mut sum, &pairs);
            rings[SPECIAL].fast.inverse(&mut sum);
            sum
        });

        let mut rotated = [key.automorphism.apply(&ciphertext.0[0]), Poly::zero(degree, SPECIAL)];
        for (prime, other) in [(0, 1), (1, 0)] {
            convert(&mut first, prime, digits.limb(other), other, lift);
            for (half, (own, rotated)) in ciphertext.0.iter_mut().zip(&mut rotated).enumerate() {
                convert(&mut second, prime, &remainders[half], SPECIAL, Lift::Centred);
                let switch = Switch {
                    pairs: [
                        [c1.limb(prime), key_limb(prime, half, prime)],
                        [&first, key_limb(other, half, prime)],
                    ],
                    remainder: &second,
                    inverse: self.prime_inverses[SPECIAL][prime],
                };
                let (own, rotated) = (own.limb_mut(prime), rotated.limb_mut(prime));
                rings[prime].fast.switch_butterfly(own, rotated, &switch, plaintext.limb(prime));
            }
        }
        Ciphertext(rotated)
    }
}
