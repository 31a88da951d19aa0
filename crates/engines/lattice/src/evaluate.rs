//! Homomorphic operations that need no key. They see public data only.

use crate::kernels::Lift;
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

    /// `(round(Q m / t), 0)`, an encryption under any key that hides nothing.
    pub fn trivial_ciphertext(&self, message: &Plaintext) -> Ciphertext<Coefficients> {
        let zero = Poly::zero(self.degree(), self.fresh_limbs());
        Ciphertext([self.scale_message(message, self.fresh_limbs()), zero])
    }

    /// `round(Q m / t)` for the product `Q` of the first primes, in constant time.
    pub(crate) fn scale_message(&self, message: &Plaintext, limbs: usize) -> Poly<Coefficients> {
        self.scale_with_offsets(message, limbs, &vec![self.plain.value() / 2; self.degree()])
    }

    /// `floor((Q m + offset) / t)`, in constant time. Each coefficient has an offset below `t`.
    pub(crate) fn scale_with_offsets(
        &self,
        message: &Plaintext,
        limbs: usize,
        offsets: &[u64],
    ) -> Poly<Coefficients> {
        let (t, rings) = (self.plain, &self.rings[..limbs]);
        let q_mod_t = t.product(rings.iter().map(|ring| ring.modulus.value()));
        let mut scaled = Poly::zero(self.degree(), rings.len());
        for (limb, ring) in scaled.limbs_mut().zip(rings) {
            let q = ring.modulus;
            let t_inverse = q.invert_vartime(t.value());
            for ((word, &m), &offset) in limb.iter_mut().zip(&message.0).zip(offsets) {
                // The floor is (Q m + offset - remainder) / t, and q divides Q.
                let remainder = t.add(t.mul(m, q_mod_t), offset);
                *word = q.mul(q.sub(offset, remainder), t_inverse);
            }
        }
        scaled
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
            ring.fast.convert_forward(limb, &plaintext.0, self.plain_modulus(), Lift::Centred);
        }
        poly
    }

    /// Lifts `N` coefficients that are not reduced modulo `t`.
    pub fn lift_integers(&self, coefficients: &[i32]) -> Poly<Ntt> {
        assert_eq!(coefficients.len(), self.degree());
        let words: Vec<u64> = coefficients.iter().map(|&x| x.cast_unsigned().into()).collect();
        let mut poly = Poly::zero(self.degree(), self.fresh_limbs());
        for (limb, ring) in poly.limbs_mut().zip(&self.rings) {
            ring.fast.convert_forward(limb, &words, 1 << 32, Lift::Centred);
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

    /// `(a, b) = (a + b, (a - b) * plaintext)`
    pub fn butterfly(
        &self,
        a: &mut Ciphertext<Ntt>,
        b: &mut Ciphertext<Ntt>,
        plaintext: &Poly<Ntt>,
    ) {
        assert_eq!(a.limb_count(), b.limb_count());
        for (limb, ring) in self.rings[..a.limb_count()].iter().enumerate() {
            for (a, b) in a.0.iter_mut().zip(&mut b.0) {
                ring.fast.butterfly(a.limb_mut(limb), b.limb_mut(limb), plaintext.limb(limb));
            }
        }
    }

    /// Adds `ciphertext * plaintext` to `sum`, for each term.
    pub fn multiply_add<'a>(
        &self,
        sum: &mut Ciphertext<Ntt>,
        terms: impl IntoIterator<Item = (&'a Ciphertext<Ntt>, &'a Poly<Ntt>)>,
    ) {
        let terms: Vec<_> = terms.into_iter().collect();
        for (limb, ring) in self.rings[..sum.limb_count()].iter().enumerate() {
            // A few plaintexts at a time, so that the second half finds them in the cache.
            for terms in terms.chunks(4) {
                for (half, target) in sum.0.iter_mut().enumerate() {
                    let pairs: Vec<_> =
                        terms.iter().map(|(a, b)| [a.0[half].limb(limb), b.limb(limb)]).collect();
                    ring.fast.multiply_add_many(target.limb_mut(limb), &pairs);
                }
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
            while half.limb_count() > 1 {
                self.divide_by_last_prime(half, &mut scratch);
            }
        }
        ciphertext
    }

    /// Rounds to nearest: subtracts the centred remainder, and multiplies by the prime's inverse.
    pub(crate) fn divide_by_last_prime(&self, poly: &mut Poly<Coefficients>, scratch: &mut [u64]) {
        let last = poly.limb_count() - 1;
        let (remainder, limbs) = poly.split_last_mut();
        for ((limb, ring), &inverse) in limbs.zip(&self.rings).zip(&self.prime_inverses[last]) {
            ring.fast.convert(scratch, remainder, self.rings[last].modulus.value(), Lift::Centred);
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

    pub(crate) fn poly_to_ntt(&self, mut poly: Poly<Coefficients>) -> Poly<Ntt> {
        poly.limbs_mut().zip(&self.rings).for_each(|(limb, ring)| ring.fast.forward(limb));
        poly.relabel()
    }

    pub(crate) fn poly_to_coefficients(&self, mut poly: Poly<Ntt>) -> Poly<Coefficients> {
        poly.limbs_mut().zip(&self.rings).for_each(|(limb, ring)| ring.fast.inverse(limb));
        poly.relabel()
    }
}
