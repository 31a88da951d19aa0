//! Key switching with one special prime, and relinearisation.

use crate::kernels::{Lift, Switch};
use crate::parameters::Parameters;
use crate::poly::{Ciphertext, Coefficients, Ntt, Poly, SeededCiphertext};
use crate::product::Product;

/// A relinearisation key as its owner sends it.
#[derive(Clone)]
pub struct SeededRelinKey(pub(crate) Vec<SeededCiphertext<Ntt>>);

/// Switches from the square of the secret to the secret.
pub struct RelinKey(pub(crate) Vec<Ciphertext<Ntt>>);

impl Parameters {
    /// Regenerates the key's masks from their seeds.
    pub fn expand_relin_key(&self, key: SeededRelinKey) -> RelinKey {
        RelinKey(key.0.into_iter().map(|part| self.expand_seed(part)).collect())
    }

    /// Turns a product back into an ordinary ciphertext. [`Lift::Unsigned`] digits give SEAL's bytes.
    pub fn relinearise(&self, product: Product, key: &RelinKey, digits: Lift) -> Ciphertext<Ntt> {
        let Product([c0, c1, c2]) = product;
        let mut sum = self.to_ntt(Ciphertext([c0, c1]));
        self.add_switched(&mut sum, &self.poly_to_ntt(c2.clone()), &c2, &key.0, digits);
        sum
    }

    /// Splits `poly` into its limbs, sums limb times key part modulo the special prime too, divides
    /// by the special prime, and adds that to `sum`. `digits` is `poly` in its other form.
    pub(crate) fn add_switched(
        &self,
        sum: &mut Ciphertext<Ntt>,
        poly: &Poly<Ntt>,
        digits: &Poly<Coefficients>,
        key: &[Ciphertext<Ntt>],
        lift: Lift,
    ) {
        let (degree, limbs, special) = (self.degree(), poly.limb_count(), self.fresh_limbs());
        let value = |prime: usize| self.rings[prime].modulus.value();
        let mut converted = Poly::<Ntt>::zero(degree, limbs);
        let mut remainders = [(); 2].map(|()| vec![0; degree]);
        let mut remainder = vec![0; degree];
        // The special prime comes first, since the others need its remainders.
        for prime in [special].into_iter().chain(0..limbs) {
            let kernels = &self.rings[prime].fast;
            for (digit, limb) in converted.limbs_mut().enumerate().filter(|it| it.0 != prime) {
                kernels.convert_forward(limb, digits.limb(digit), value(digit), lift);
            }
            let operand = |digit| if digit == prime { poly } else { &converted }.limb(digit);
            for (half, (sum, at_special)) in sum.0.iter_mut().zip(&mut remainders).enumerate() {
                let pair = |digit: usize| [operand(digit), key[digit].0[half].limb(prime)];
                let pairs = &Vec::from_iter((0..limbs).map(pair));
                if prime == special {
                    kernels.multiply_add_many(at_special, pairs);
                    kernels.inverse(at_special);
                } else {
                    kernels.convert_forward(
                        &mut remainder,
                        at_special,
                        value(special),
                        Lift::Centred,
                    );
                    let inverse = self.prime_inverses[special][prime];
                    let switch = Switch { pairs, remainder: &remainder, inverse };
                    kernels.add_switch(sum.limb_mut(prime), &switch);
                }
            }
        }
    }
}
