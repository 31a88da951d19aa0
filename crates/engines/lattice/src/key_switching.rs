//! Key switching with one special prime, and relinearisation.

use crate::kernels::{Kernels, Lift};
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
        let mut switched = self.switch_key(&self.poly_to_ntt(c2.clone()), &c2, &key.0, digits);
        self.add(&mut switched, &self.to_ntt(Ciphertext([c0, c1])));
        switched
    }

    /// Splits `target` into its limbs, sums limb times key part modulo the special prime too, and
    /// divides by the special prime. `digits` is `target` in its other form.
    pub(crate) fn switch_key(
        &self,
        target: &Poly<Ntt>,
        digits: &Poly<Coefficients>,
        key: &[Ciphertext<Ntt>],
        lift: Lift,
    ) -> Ciphertext<Ntt> {
        let (degree, limbs, special) = (self.degree(), target.limb_count(), self.fresh_limbs());
        let mut sums = [(); 2].map(|()| Poly::<Ntt>::zero(degree, limbs));
        let mut remainders = [(); 2].map(|()| vec![0; degree]);
        let mut scratch = vec![0; degree];
        for prime in (0..limbs).chain([special]) {
            let kernels = &self.rings[prime].fast;
            for (digit, part) in key[..limbs].iter().enumerate() {
                let operand = if digit == prime {
                    target.limb(digit)
                } else {
                    let from = self.rings[digit].modulus.value();
                    kernels.convert_forward(&mut scratch, digits.limb(digit), from, lift);
                    &scratch
                };
                for ((sum, remainder), half) in sums.iter_mut().zip(&mut remainders).zip(&part.0) {
                    let sum = if prime == special { remainder } else { sum.limb_mut(prime) };
                    kernels.multiply_add(sum, operand, half.limb(prime));
                }
            }
        }
        for (sum, remainder) in sums.iter_mut().zip(&mut remainders) {
            self.rings[special].fast.inverse(remainder);
            self.divide(
                sum.limbs_mut(),
                special,
                remainder,
                &mut scratch,
                <dyn Kernels>::convert_forward,
            );
        }
        Ciphertext(sums)
    }
}
