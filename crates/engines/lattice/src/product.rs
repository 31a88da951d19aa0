//! Products of ciphertexts, in full RNS after Halevi, Polyakov and Shoup (2019).
//!
//! The factors are extended to more primes, so that their tensor is exact over the integers, and
//! that is then scaled by `t/Q`. A sum of products needs only one such scaling.

use crate::kernels::Ring;
use crate::modulus::Modulus;
use crate::parameters::{Parameters, ntt_primes};
use crate::poly::{Ciphertext, Coefficients, Ntt, Poly};

/// The largest that the vectorised kernels take.
const EXTRA_PRIME_BITS: u32 = 45;

/// Multiplies ciphertexts at one level.
pub struct Multiplier {
    parameters: Parameters,
    limbs: usize,
    extra: Vec<Ring>,
    max_terms: usize,
}

/// A ciphertext extended once, for use in any number of products.
pub struct Factor {
    base: Ciphertext<Ntt>,
    extra: [Poly<Ntt>; 2],
}

/// `(c0, c1, c2)`, where `c0 + c1 s + c2 s^2` is the scaled message plus noise.
#[derive(Clone, PartialEq, Eq)]
pub struct Product(pub(crate) [Poly<Coefficients>; 3]);

impl Multiplier {
    /// For sums of up to `max_terms` products of fresh ciphertexts.
    pub fn new(parameters: &Parameters, max_terms: usize) -> Self {
        Self::at_level(parameters, parameters.fresh_limbs(), max_terms)
    }

    /// A multiplier for ciphertexts that have this many primes.
    pub fn at_level(parameters: &Parameters, limbs: usize, max_terms: usize) -> Self {
        // A scaled coefficient is at most `max_terms t N Q / 2`, and must be below a quarter of the
        // extra primes' product.
        let scale = [2, max_terms as u64, parameters.plain_modulus(), parameters.degree() as u64];
        let factors = parameters.primes().take(limbs).chain(scale);
        let bits: u32 = factors.map(|factor| factor.next_power_of_two().ilog2()).sum();
        let extra = ntt_primes(parameters.degree(), EXTRA_PRIME_BITS)
            .filter(|&prime| parameters.primes().all(|taken| taken != prime))
            .filter_map(|p| Ring::new(Modulus::new(p)?, parameters.degree(), parameters.backend))
            .take((bits / EXTRA_PRIME_BITS + 1) as usize)
            .collect();
        Self { parameters: parameters.clone(), limbs, extra, max_terms }
    }

    /// Prepares a ciphertext to be multiplied.
    pub fn factor(&self, ciphertext: Ciphertext<Ntt>) -> Factor {
        let extend =
            |half: &Poly<Ntt>| self.extend(&self.parameters.poly_to_coefficients(half.clone()));
        Factor { extra: ciphertext.0.each_ref().map(extend), base: ciphertext }
    }

    /// Makes a factor from coefficient form, which saves a transform.
    pub(crate) fn factor_coefficients(&self, ciphertext: Ciphertext<Coefficients>) -> Factor {
        let extra = ciphertext.0.each_ref().map(|half| self.extend(half));
        Factor { base: self.parameters.to_ntt(ciphertext), extra }
    }

    fn extend(&self, poly: &Poly<Coefficients>) -> Poly<Ntt> {
        assert_eq!(poly.limb_count(), self.limbs);
        let mut extended = Digits::new(self.base(), poly, 1).reduce(&self.extra);
        extended.limbs_mut().zip(&self.extra).for_each(|(limb, ring)| ring.fast.forward(limb));
        extended.relabel()
    }

    /// The sum of `a * b` over the pairs.
    pub fn sum_of_products(&self, pairs: &[[&Factor; 2]]) -> Product {
        assert!(pairs.len() <= self.max_terms);
        // Which halves of the two factors meet in each power of the secret.
        let meetings: [&[(usize, usize)]; 3] = [&[(0, 0)], &[(0, 1), (1, 0)], &[(1, 1)]];
        Product(meetings.map(|halves| {
            let tensor = |rings: &[Ring], part: fn(&Factor) -> &[Poly<Ntt>; 2]| {
                let mut sum = Poly::zero(self.parameters.degree(), rings.len());
                for (index, (limb, ring)) in sum.limbs_mut().zip(rings).enumerate() {
                    let terms = pairs.iter().flat_map(|[a, b]| {
                        halves
                            .iter()
                            .map(move |&(i, j)| [part(a)[i].limb(index), part(b)[j].limb(index)])
                    });
                    ring.fast.multiply_add_many(limb, &terms.collect::<Vec<_>>());
                    ring.fast.inverse(limb);
                }
                sum
            };
            self.scale(&tensor(self.base(), |f| &f.base.0), &tensor(&self.extra, |f| &f.extra))
        }))
    }

    /// `round(t x / Q)` is `(t x - r) / Q` for the centred remainder `r`. The extra primes can
    /// divide by `Q`, and hold the whole quotient.
    fn scale(&self, base: &Poly<Coefficients>, extra: &Poly<Coefficients>) -> Poly<Coefficients> {
        let t = self.parameters.plain_modulus();
        let remainder = Digits::new(self.base(), base, t);
        let mut quotient = Poly::zero(self.parameters.degree(), self.extra.len());
        for (index, (limb, ring)) in quotient.limbs_mut().zip(&self.extra).enumerate() {
            let p = ring.modulus;
            let over_q = p.invert_vartime(p.product(primes(self.base())));
            let mut terms = remainder.terms(p, p.sub(0, over_q));
            terms.push((extra.limb(index), p.product([t, over_q])));
            ring.fast.combine(limb, &terms, remainder.bound().max(p.value()));
        }
        Digits::new(&self.extra, &quotient, 1).reduce(self.base())
    }

    fn base(&self) -> &[Ring] {
        &self.parameters.rings[..self.limbs]
    }
}

impl Product {
    /// `c0`, `c1` and `c2`.
    pub fn parts(&self) -> &[Poly<Coefficients>; 3] {
        &self.0
    }
}

/// Centred integers modulo a product `Q` of primes, as `Σ digit_i Q/q_i - overflow Q`.
struct Digits<'a> {
    rings: &'a [Ring],
    digits: Poly<Coefficients>,
    overflows: Vec<u64>,
}

impl<'a> Digits<'a> {
    /// The digits of `scale * poly`.
    fn new(rings: &'a [Ring], poly: &Poly<Coefficients>, scale: u64) -> Self {
        const TWO_TO_52: f64 = (1u64 << 52) as f64;
        let degree = poly.limb(0).len();
        let mut digits = Poly::zero(degree, rings.len());
        let mut fractions = vec![0.0; degree];
        for (index, (limb, ring)) in digits.limbs_mut().zip(rings).enumerate() {
            let q = ring.modulus;
            let factor = q.product([scale, q.invert_vartime(cofactor(rings, index, q))]);
            ring.fast.combine(limb, &[(poly.limb(index), factor)], q.value());
            // Plain IEEE arithmetic, so every CPU rounds alike. A near tie may go either way.
            let shift = q.bits().saturating_sub(52);
            let reciprocal = (1u64 << shift) as f64 / q.value() as f64;
            for (sum, &digit) in fractions.iter_mut().zip(&*limb) {
                *sum +=
                    (f64::from_bits(digit >> shift | TWO_TO_52.to_bits()) - TWO_TO_52) * reciprocal;
            }
        }
        let round = |sum: f64| (sum + TWO_TO_52).to_bits() ^ TWO_TO_52.to_bits();
        Self { rings, digits, overflows: fractions.into_iter().map(round).collect() }
    }

    /// The same integers modulo other primes.
    fn reduce(&self, rings: &[Ring]) -> Poly<Coefficients> {
        let mut poly = Poly::zero(self.overflows.len(), rings.len());
        for (limb, ring) in poly.limbs_mut().zip(rings) {
            ring.fast.combine(limb, &self.terms(ring.modulus, 1), self.bound());
        }
        poly
    }

    /// What sums to `scale` times the integers, modulo `p`.
    fn terms(&self, p: Modulus, scale: u64) -> Vec<(&[u64], u64)> {
        let digits =
            (0..self.rings.len()).map(|i| (self.digits.limb(i), cofactor(self.rings, i, p)));
        let overflow = (&self.overflows[..], p.sub(0, p.product(primes(self.rings))));
        digits.chain([overflow]).map(|(words, factor)| (words, p.mul(factor, scale))).collect()
    }

    fn bound(&self) -> u64 {
        primes(self.rings).max().unwrap_or(0)
    }
}

fn primes(rings: &[Ring]) -> impl Iterator<Item = u64> {
    rings.iter().map(|ring| ring.modulus.value())
}

/// The product of all the primes but one, modulo `p`.
fn cofactor(rings: &[Ring], index: usize, p: Modulus) -> u64 {
    p.product(primes(&rings[..index]).chain(primes(&rings[index + 1..])))
}
