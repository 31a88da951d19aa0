//! The secret key and all that touches it. Unless it is named `vartime`, everything here runs in
//! constant time with respect to the key, the errors and the message, and wipes its heap buffers.

use zeroize::Zeroizing;

use crate::galois::{Automorphism, SeededGaloisKey};
use crate::kernels::{Kernels, Ring};
use crate::key_switching::SeededRelinKey;
use crate::parameters::Parameters;
use crate::poly::{Coefficients, Ntt, Plaintext, Poly, SeededCiphertext};
use crate::sampling::{self, RandomnessUnavailable};

/// A ternary secret, wiped when dropped. It cannot be cloned or printed.
pub struct SecretKey {
    pub(crate) parameters: Parameters,
    pub(crate) poly: Zeroizing<Poly<Ntt>>,
}

impl SecretKey {
    /// Draws a key from the operating system's randomness.
    pub fn generate(parameters: &Parameters) -> Result<Self, RandomnessUnavailable> {
        let poly = small_to_ntt(&sampling::ternary(parameters.degree())?, &parameters.rings);
        Ok(Self { parameters: parameters.clone(), poly })
    }

    /// Returns `(round(Q m / t) + e - a s, a)` for a fresh mask `a` and error `e`.
    pub fn encrypt(
        &self,
        message: &Plaintext,
    ) -> Result<SeededCiphertext<Coefficients>, RandomnessUnavailable> {
        self.mask(self.parameters.scale_message(message, self.parameters.fresh_limbs()))
    }

    /// As [`SecretKey::encrypt`], but rounds `Q m / t` up or down at random, so that the rounding
    /// has mean zero. The roundings of a dense message then cannot add up in a product.
    pub fn encrypt_unbiased(
        &self,
        message: &Plaintext,
    ) -> Result<SeededCiphertext<Coefficients>, RandomnessUnavailable> {
        let parameters = &self.parameters;
        let offsets = sampling::below(parameters.plain_modulus(), parameters.degree())?;
        let offsets = bytemuck::cast_slice(&offsets);
        self.mask(parameters.scale_with_offsets(message, parameters.fresh_limbs(), offsets))
    }

    fn mask(
        &self,
        scaled: Poly<Coefficients>,
    ) -> Result<SeededCiphertext<Coefficients>, RandomnessUnavailable> {
        let (scaled, degree) = (Zeroizing::new(scaled), self.parameters.degree());
        let rings = &self.parameters.rings[..scaled.limb_count()];
        let (seed, error) = (sampling::seed()?, sampling::error(degree)?);
        let mut c0 = sampling::uniform_vartime::<Coefficients>(&seed, degree, rings);
        for (index, (limb, ring)) in c0.limbs_mut().zip(rings).enumerate() {
            let q = ring.modulus;
            let masked = self.times_secret(limb, index);
            for (i, (word, &scaled)) in limb.iter_mut().zip(scaled.limb(index)).enumerate() {
                *word = q.sub(q.add(scaled, q.reduce_small(error[i])), masked[i]);
            }
        }
        Ok(SeededCiphertext { c0, seed })
    }

    /// Returns `round(t (c0 + c1 s + …) / Q)` modulo `t`, for a ciphertext that may be a product.
    ///
    /// BFV is malleable: whoever learns anything about the decryption of a ciphertext of their
    /// choosing learns about the key. Decrypt only what an honest evaluator is known to have made.
    pub fn decrypt(&self, ciphertext: &impl AsRef<[Poly<Coefficients>]>) -> Zeroizing<Plaintext> {
        let phase = self.scaled_phase(ciphertext.as_ref());
        let round = |x: &u128| self.parameters.plain.reduce(((x + (1 << 63)) >> 64) as u64);
        Zeroizing::new(Plaintext(phase.iter().map(round).collect()))
    }

    /// How many times the noise could double before decryption changes, assuming it is right now.
    /// The answer depends on the key: it is for tests and must never be shown to the evaluator.
    pub fn noise_budget_vartime(&self, ciphertext: &impl AsRef<[Poly<Coefficients>]>) -> f64 {
        let phase = self.scaled_phase(ciphertext.as_ref());
        let worst = phase.iter().map(|&x| (x as i64).unsigned_abs()).max().unwrap_or(0);
        63.0 - (worst.max(1) as f64).log2()
    }

    /// A key with which anyone can apply `x -> x^element` to this key's ciphertexts.
    ///
    /// # Panics
    /// Unless `element` is odd and below `2N`, and there is a special prime.
    pub fn galois_key(&self, element: usize) -> Result<SeededGaloisKey, RandomnessUnavailable> {
        let automorphism = Automorphism::new(element, self.parameters.degree());
        let parts = self.switching_key(&Zeroizing::new(automorphism.apply(&self.poly)))?;
        Ok(SeededGaloisKey { element, parts })
    }

    /// A key with which anyone can relinearise products of this key's ciphertexts.
    ///
    /// # Panics
    /// Unless there is a special prime.
    pub fn relin_key(&self) -> Result<SeededRelinKey, RandomnessUnavailable> {
        let mut square = self.poly.clone();
        for (limb, ring) in square.limbs_mut().zip(&self.parameters.rings) {
            limb.iter_mut().for_each(|word| *word = ring.modulus.mul(*word, *word));
        }
        self.switching_key(&square).map(SeededRelinKey)
    }

    fn switching_key(
        &self,
        from: &Poly<Ntt>,
    ) -> Result<Vec<SeededCiphertext<Ntt>>, RandomnessUnavailable> {
        let (degree, rings) = (self.parameters.degree(), &self.parameters.rings);
        let special = rings[self.parameters.fresh_limbs()].modulus.value();
        let mut parts = Vec::new();
        for digit in 0..self.parameters.fresh_limbs() {
            let seed = sampling::seed()?;
            let error = small_to_ntt(&sampling::error(degree)?, rings);
            let mut c0 = sampling::uniform_vartime::<Ntt>(&seed, degree, rings);
            for (index, (limb, ring)) in c0.limbs_mut().zip(rings).enumerate() {
                let q = ring.modulus;
                let gadget = if index == digit { q.reduce(special) } else { 0 };
                let [secret, from, error] =
                    [&*self.poly, from, &error].map(|poly| poly.limb(index));
                for (i, word) in limb.iter_mut().enumerate() {
                    *word = q.sub(q.add(q.mul(gadget, from[i]), error[i]), q.mul(*word, secret[i]));
                }
            }
            parts.push(SeededCiphertext { c0, seed });
        }
        Ok(parts)
    }

    /// `t (c0 + c1 s + …) / Q` up to a multiple of `t`, with 64 fractional bits and no division:
    /// by the CRT it is the sum over the primes of `[x / (Q/q)]_q * t / q`.
    fn scaled_phase(&self, parts: &[Poly<Coefficients>]) -> Zeroizing<Vec<u128>> {
        let (last, earlier) = parts.split_last().expect("a ciphertext has parts");
        let rings = &self.parameters.rings[..last.limb_count()];
        let mut sums = Zeroizing::new(vec![0u128; self.parameters.degree()]);
        for (index, ring) in rings.iter().enumerate() {
            let q = ring.modulus;
            let others = rings.iter().map(|ring| ring.modulus.value()).filter(|&p| p != q.value());
            let crt_factor = q.invert_vartime(q.product(others));
            let (numerator, divisor) =
                (u128::from(self.parameters.plain_modulus()) << 64, u128::from(q.value()));
            let (high, low) = (numerator / divisor, ((numerator % divisor) << 64) / divisor);
            let mut phase = Zeroizing::new(last.limb(index).to_vec());
            for part in earlier.iter().rev() {
                phase = self.times_secret(&phase, index);
                ring.constant_time.add(&mut phase, part.limb(index));
            }
            for (sum, &phase) in sums.iter_mut().zip(phase.iter()) {
                let digit = u128::from(q.mul(phase, crt_factor));
                *sum += digit * high + ((digit * low) >> 64);
            }
        }
        sums
    }

    /// One limb times the secret, from coefficients to coefficients.
    fn times_secret(&self, limb: &[u64], index: usize) -> Zeroizing<Vec<u64>> {
        let ring = &self.parameters.rings[index];
        let mut product = Zeroizing::new(limb.to_vec());
        ring.constant_time.forward(&mut product);
        for (word, &secret) in product.iter_mut().zip(self.poly.limb(index)) {
            *word = ring.modulus.mul(*word, secret);
        }
        ring.constant_time.inverse(&mut product);
        product
    }
}

fn small_to_ntt(coefficients: &[i64], rings: &[Ring]) -> Zeroizing<Poly<Ntt>> {
    let mut poly = Zeroizing::new(Poly::zero(coefficients.len(), rings.len()));
    for (limb, ring) in poly.limbs_mut().zip(rings) {
        for (word, &small) in limb.iter_mut().zip(coefficients) {
            *word = ring.modulus.reduce_small(small);
        }
        ring.constant_time.forward(limb);
    }
    poly
}
