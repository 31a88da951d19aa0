//! Ciphertexts as a general circuit holds them: at any level, and relinearised or not.

use crate::galois::GaloisKey;
use crate::kernels::Lift;
use crate::key_switching::RelinKey;
use crate::parameters::Parameters;
use crate::poly::{Ciphertext, Coefficients, Ntt, Plaintext, Poly};
use crate::product::{Multiplier, Product};

/// Two polynomials, or the three of a product. Every operation but the product of ciphertexts gives
/// SEAL's bytes. Each panics on operands at different levels, or with parts that it cannot take.
#[derive(Clone, PartialEq, Eq)]
pub struct Levelled(pub(crate) Vec<Poly<Coefficients>>);

/// A plaintext that is scaled to be added at one level.
pub struct Addend(Poly<Coefficients>);

impl Addend {
    /// For ciphertexts that have this many primes.
    pub fn new(parameters: &Parameters, plaintext: &Plaintext, limbs: usize) -> Self {
        Self(parameters.scale_message(plaintext, limbs))
    }
}

impl Levelled {
    /// `self + other`
    pub fn add(self, parameters: &Parameters, other: &Self) -> Self {
        self.combine(parameters, &other.0, Parameters::add_poly)
    }

    /// `self - other`
    pub fn subtract(self, parameters: &Parameters, other: &Self) -> Self {
        self.combine(parameters, &other.0, Parameters::subtract_poly)
    }

    /// `self + plaintext`
    pub fn add_plain(self, parameters: &Parameters, plaintext: &Addend) -> Self {
        self.combine(parameters, std::slice::from_ref(&plaintext.0), Parameters::add_poly)
    }

    /// `self - plaintext`
    pub fn subtract_plain(self, parameters: &Parameters, plaintext: &Addend) -> Self {
        self.combine(parameters, std::slice::from_ref(&plaintext.0), Parameters::subtract_poly)
    }

    /// `self * plaintext`, for one from [`Parameters::lift_plaintext`].
    pub fn multiply_plain(mut self, parameters: &Parameters, plaintext: &Poly<Ntt>) -> Self {
        let mut scratch = vec![0; parameters.degree()];
        for part in &mut self.0 {
            for (index, (limb, ring)) in part.limbs_mut().zip(&parameters.rings).enumerate() {
                scratch.copy_from_slice(limb);
                ring.fast.forward(&mut scratch);
                limb.fill(0);
                ring.fast.multiply_add(limb, &scratch, plaintext.limb(index));
                ring.fast.inverse(limb);
            }
        }
        self
    }

    /// `self * factor`, in every slot.
    pub fn scale(mut self, parameters: &Parameters, factor: i64) -> Self {
        let zero = vec![0; parameters.degree()];
        for part in &mut self.0 {
            for (limb, ring) in part.limbs_mut().zip(&parameters.rings) {
                let factor = factor.rem_euclid(ring.modulus.value() as i64);
                ring.fast.subtract_scale(limb, &zero, factor as u64);
            }
        }
        self
    }

    /// `self * other`, which has three parts.
    pub fn multiply(self, multiplier: &Multiplier, other: Self) -> Self {
        let [a, b] = [self, other].map(|x| multiplier.factor_coefficients(Ciphertext(x.parts())));
        multiplier.sum_of_products(&[[&a, &b]]).into()
    }

    /// `self * self`, which has three parts.
    pub fn square(self, multiplier: &Multiplier) -> Self {
        let factor = multiplier.factor_coefficients(Ciphertext(self.parts()));
        multiplier.sum_of_products(&[[&factor, &factor]]).into()
    }

    /// From three parts to two.
    pub fn relinearise(self, parameters: &Parameters, key: &RelinKey) -> Self {
        let [c0, c1, c2] = self.parts();
        let mut switched =
            Ciphertext([(); 2].map(|()| Poly::zero(parameters.degree(), c2.limb_count())));
        let transformed = parameters.poly_to_ntt(c2.clone());
        parameters.add_switched(&mut switched, &transformed, &c2, &key.0, Lift::Unsigned);
        Self(vec![c0, c1]).add(parameters, &parameters.to_coefficients(switched).into())
    }

    /// Applies the key's automorphism.
    pub fn rotate(self, parameters: &Parameters, key: &GaloisKey) -> Self {
        let ciphertext = parameters.to_ntt(Ciphertext(self.parts()));
        parameters.to_coefficients(parameters.apply_galois(&ciphertext, key, Lift::Unsigned)).into()
    }

    /// Drops the last prime.
    pub fn switch_modulus(mut self, parameters: &Parameters) -> Self {
        let mut scratch = vec![0; parameters.degree()];
        self.0.iter_mut().for_each(|part| parameters.divide_by_last_prime(part, &mut scratch));
        self
    }

    fn combine(
        mut self,
        parameters: &Parameters,
        other: &[Poly<Coefficients>],
        operation: fn(&Parameters, &mut Poly<Coefficients>, &Poly<Coefficients>),
    ) -> Self {
        if self.0.len() < other.len() {
            self.0.push(Poly::zero(parameters.degree(), self.0[0].limb_count()));
        }
        self.0.iter_mut().zip(other).for_each(|(part, other)| operation(parameters, part, other));
        self
    }

    fn parts<const COUNT: usize>(self) -> [Poly<Coefficients>; COUNT] {
        self.0.try_into().unwrap_or_else(|_| panic!("the operation takes {COUNT} parts"))
    }
}

impl Parameters {
    fn subtract_poly(&self, target: &mut Poly<Coefficients>, other: &Poly<Coefficients>) {
        assert_eq!(target.limb_count(), other.limb_count());
        for (index, (limb, ring)) in target.limbs_mut().zip(&self.rings).enumerate() {
            ring.fast.subtract_scale(limb, other.limb(index), 1);
        }
    }
}

impl AsRef<[Poly<Coefficients>]> for Levelled {
    fn as_ref(&self) -> &[Poly<Coefficients>] {
        &self.0
    }
}

impl From<Ciphertext<Coefficients>> for Levelled {
    fn from(ciphertext: Ciphertext<Coefficients>) -> Self {
        Self(ciphertext.0.into())
    }
}

impl From<Product> for Levelled {
    fn from(product: Product) -> Self {
        Self(product.0.into())
    }
}
