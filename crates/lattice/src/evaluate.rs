//! Homomorphic operations that need no key. They see public data only.

use crate::kernels::{Kernels, Lift};
use crate::parameters::Parameters;
use crate::poly::{Ciphertext, Coefficients, Ntt, Plaintext, Poly, SeededCiphertext};
use crate::sampling;

impl Parameters {
    /// Regenerates `c1` from its seed.
    pub fn expand_seed<Form>(&self, seeded: SeededCiphertext<Form>) -> Ciphertext<Form> {
        let rings = &self.rings[..seeded.c0.limb_count()];
        Ciphertext([seeded.c0, sampling::uniform_vartime(&seeded.seed, self.degree(), rings)])
    }

    /// The noiseless encryption of zero, from which sums start.
    pub fn zero_ciphertext<Form>(&self) -> Ciphertext<Form> {
        Ciphertext([(); 2].map(|()| Poly::zero(self.degree(), self.fresh_limbs())))
    }

    /// Moves a ciphertext into the NTT domain.
    pub fn to_ntt(&self, ciphertext: Ciphertext<Coefficients>) -> Ciphertext<Ntt> {
        Ciphertext(ciphertext.0.map(|half| self.poly_to_ntt(half)))
    }

    /// Moves a ciphertext out of the NTT domain.
    pub fn to_coefficients(&self, ciphertext: Ciphertext<Ntt>) -> Ciphertext<Coefficients> {
        Ciphertext(ciphertext.0.map(|half| self.poly_to_coefficients(half)))
    }

    /// Prepares a plaintext to multiply fresh ciphertexts. Centring it halves the noise it causes.
    pub fn lift_plaintext(&self, plaintext: &Plaintext) -> Poly<Ntt> {
        let mut poly = Poly::zero(self.degree(), self.fresh_limbs());
        for (limb, ring) in poly.limbs_mut().zip(&self.rings) {
            ring.fast.convert(limb, &plaintext.0, self.plain_modulus(), Lift::Centred);
            ring.fast.forward(limb);
        }
        poly
    }

    /// `x^exponent`, ready to multiply fresh ciphertexts. As `x^N = -1`, `x^(2N - k)` is `x^-k`.
    pub fn monomial(&self, exponent: usize) -> Poly<Ntt> {
        let mut coefficients = vec![0; self.degree()];
        let negated = exponent / self.degree() % 2 == 1;
        coefficients[exponent % self.degree()] = if negated { self.plain_modulus() - 1 } else { 1 };
        self.lift_plaintext(&Plaintext(coefficients))
    }

    /// `target += other`
    pub fn add<Form>(&self, target: &mut Ciphertext<Form>, other: &Ciphertext<Form>) {
        for (target, other) in target.0.iter_mut().zip(&other.0) {
            self.add_poly(target, other);
        }
    }

    /// `target += ciphertext * plaintext`
    pub fn multiply_add(
        &self,
        target: &mut Ciphertext<Ntt>,
        ciphertext: &Ciphertext<Ntt>,
        plaintext: &Poly<Ntt>,
    ) {
        assert_eq!(target.limb_count(), ciphertext.limb_count());
        for (target, half) in target.0.iter_mut().zip(&ciphertext.0) {
            for (index, (limb, ring)) in target.limbs_mut().zip(&self.rings).enumerate() {
                ring.fast.multiply_add(limb, half.limb(index), plaintext.limb(index));
            }
        }
    }

    /// `(a, b) = (a + b, (a - b) * plaintext)`, in one pass.
    pub fn butterfly(
        &self,
        a: &mut Ciphertext<Ntt>,
        b: &mut Ciphertext<Ntt>,
        plaintext: &Poly<Ntt>,
    ) {
        assert_eq!(a.limb_count(), b.limb_count());
        for (a, b) in a.0.iter_mut().zip(&mut b.0) {
            for (index, (a, b)) in a.limbs_mut().zip(b.limbs_mut()).enumerate() {
                self.rings[index].fast.butterfly(a, b, plaintext.limb(index));
            }
        }
    }

    /// Scales a ciphertext down to a single prime, which shrinks it and keeps its message.
    pub fn switch_to_last_level(
        &self,
        mut ciphertext: Ciphertext<Coefficients>,
    ) -> Ciphertext<Coefficients> {
        let mut scratch = vec![0; self.degree()];
        for half in &mut ciphertext.0 {
            for prime in (1..half.limb_count()).rev() {
                self.divide_by_last_limb(half, prime, &mut scratch, |_, _| {});
            }
        }
        ciphertext
    }

    /// Divides by `prime`, rounding to nearest: subtracts the centred remainder, which the last
    /// limb holds as coefficients, and multiplies by the inverse. `to_form` brings the remainder
    /// into the form of the other limbs.
    pub(crate) fn divide_by_last_limb<Form>(
        &self,
        poly: &mut Poly<Form>,
        prime: usize,
        scratch: &mut [u64],
        to_form: impl Fn(&dyn Kernels, &mut [u64]),
    ) {
        let (remainder, limbs) = poly.split_last_mut();
        for ((limb, ring), &inverse) in limbs.zip(&self.rings).zip(&self.prime_inverses[prime]) {
            ring.fast.convert(scratch, remainder, self.rings[prime].modulus.value(), Lift::Centred);
            to_form(&*ring.fast, scratch);
            ring.fast.subtract_scale(limb, scratch, inverse);
        }
        poly.drop_last_limb();
    }

    pub(crate) fn add_poly<Form>(&self, target: &mut Poly<Form>, other: &Poly<Form>) {
        assert_eq!(target.limb_count(), other.limb_count());
        for (index, (limb, ring)) in target.limbs_mut().zip(&self.rings).enumerate() {
            ring.fast.add(limb, other.limb(index));
        }
    }

    fn poly_to_ntt(&self, mut poly: Poly<Coefficients>) -> Poly<Ntt> {
        poly.limbs_mut().zip(&self.rings).for_each(|(limb, ring)| ring.fast.forward(limb));
        poly.relabel()
    }

    pub(crate) fn poly_to_coefficients(&self, mut poly: Poly<Ntt>) -> Poly<Coefficients> {
        poly.limbs_mut().zip(&self.rings).for_each(|(limb, ring)| ring.fast.inverse(limb));
        poly.relabel()
    }
}
