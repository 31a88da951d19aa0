//! Arithmetic modulo one word-sized odd number. Constant time unless the name says `vartime`.

use cmov::Cmov;

/// SEAL's limit. Four times a modulus then fits a word with room to spare.
pub(crate) const MAX_BITS: u32 = 60;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Modulus {
    value: u64,
    bits: u32,
    /// `2^(2 bits) / value`, for reducing products.
    barrett: u64,
    one: Multiplier,
}

/// A fixed factor with its quotient `value * 2^64 / modulus`, after Shoup.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Multiplier {
    pub(crate) value: u64,
    quotient: u64,
}

impl Modulus {
    pub(crate) fn new(value: u64) -> Option<Self> {
        let bits = u64::BITS - value.leading_zeros();
        ((2..=MAX_BITS).contains(&bits) && value % 2 == 1).then(|| Self {
            value,
            bits,
            barrett: ((1u128 << (2 * bits)) / u128::from(value)) as u64,
            one: Multiplier { value: 1, quotient: u64::MAX / value },
        })
    }

    pub(crate) fn value(&self) -> u64 {
        self.value
    }

    pub(crate) fn bits(&self) -> u32 {
        self.bits
    }

    #[inline]
    pub(crate) fn add(&self, a: u64, b: u64) -> u64 {
        subtract_if_possible(a + b, self.value)
    }

    #[inline]
    pub(crate) fn sub(&self, a: u64, b: u64) -> u64 {
        subtract_if_possible(a + self.value - b, self.value)
    }

    /// Barrett's estimate of the quotient is short by at most two.
    #[inline]
    pub(crate) fn mul(&self, a: u64, b: u64) -> u64 {
        let product = u128::from(a) * u128::from(b);
        let top = (product >> (self.bits - 1)) as u64;
        let quotient = ((u128::from(top) * u128::from(self.barrett)) >> (self.bits + 1)) as u64;
        let rest = (product as u64).wrapping_sub(quotient.wrapping_mul(self.value));
        subtract_if_possible(subtract_if_possible(rest, self.value), self.value)
    }

    /// `a` may be any word.
    #[inline]
    pub(crate) fn mul_by(&self, a: u64, factor: Multiplier) -> u64 {
        subtract_if_possible(self.mul_lazily(a, factor), self.value)
    }

    /// Below twice the modulus, since Shoup's estimate of the quotient is short by at most one.
    #[inline]
    pub(crate) fn mul_lazily(&self, a: u64, factor: Multiplier) -> u64 {
        let quotient = ((u128::from(a) * u128::from(factor.quotient)) >> 64) as u64;
        a.wrapping_mul(factor.value).wrapping_sub(quotient.wrapping_mul(self.value))
    }

    #[inline]
    pub(crate) fn reduce(&self, a: u64) -> u64 {
        self.mul_by(a, self.one)
    }

    /// `a` must be smaller than the modulus in magnitude.
    #[inline]
    pub(crate) fn reduce_small(&self, a: i64) -> u64 {
        subtract_if_possible(self.value.wrapping_add_signed(a), self.value)
    }

    /// The factors may be any words.
    pub(crate) fn product(&self, factors: impl IntoIterator<Item = u64>) -> u64 {
        factors.into_iter().fold(1, |product, factor| self.mul(product, self.reduce(factor)))
    }

    pub(crate) fn multiplier_vartime(&self, value: u64) -> Multiplier {
        Multiplier { value, quotient: ((u128::from(value) << 64) / u128::from(self.value)) as u64 }
    }

    /// Only the exponent shows in the time.
    pub(crate) fn pow_vartime(&self, base: u64, exponent: u64) -> u64 {
        let base = self.reduce(base);
        (0..u64::BITS - exponent.leading_zeros()).rev().fold(1, |power, bit| {
            let square = self.mul(power, power);
            if (exponent >> bit) & 1 == 1 { self.mul(square, base) } else { square }
        })
    }

    /// The modulus must be prime.
    pub(crate) fn invert_vartime(&self, a: u64) -> u64 {
        self.pow_vartime(a, self.value - 2)
    }

    /// Miller-Rabin; these twelve bases decide every 64-bit number.
    pub(crate) fn is_prime_vartime(&self) -> bool {
        let minus_one = self.value - 1;
        let twos = minus_one.trailing_zeros();
        [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37].into_iter().all(|base| {
            let start = self.pow_vartime(base, minus_one >> twos);
            let squares = std::iter::successors(Some(start), |&x| Some(self.mul(x, x)));
            base == self.value || start == 1 || squares.take(twos as usize).any(|x| x == minus_one)
        })
    }

    /// The smallest root of unity of exactly this order, a power of two, which is SEAL's choice.
    pub(crate) fn smallest_root_vartime(&self, order: u64) -> Option<u64> {
        if self.value % order != 1 || !self.is_prime_vartime() {
            return None;
        }
        let root = (2..self.value)
            .map(|base| self.pow_vartime(base, (self.value - 1) / order))
            .find(|&root| self.pow_vartime(root, order / 2) == self.value - 1)?;
        let square = self.mul(root, root);
        std::iter::successors(Some(root), |&x| Some(self.mul(x, square)))
            .take(order as usize / 2)
            .min()
    }
}

/// A conditional move, since compilers turn masks back into branches.
#[inline]
pub(crate) fn subtract_if_possible(a: u64, b: u64) -> u64 {
    let (mut difference, borrowed) = a.overflowing_sub(b);
    difference.cmovnz(&a, u8::from(borrowed));
    difference
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn modulus() -> impl Strategy<Value = Modulus> {
        (2..=MAX_BITS, any::<u64>()).prop_map(|(bits, random)| {
            Modulus::new(random >> (64 - bits) | 1 << (bits - 1) | 1).unwrap()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(20_000))]

        #[test]
        fn agrees_with_wide_arithmetic(modulus in modulus(), word: u64, other: u64) {
            let q = modulus.value();
            let wide = |x: u128| (x % u128::from(q)) as u64;
            prop_assert_eq!(modulus.reduce(word), word % q);
            for (a, b) in [(word % q, other % q), (q - 1, q - 1), (0, other % q)] {
                prop_assert_eq!(modulus.add(a, b), (a + b) % q);
                prop_assert_eq!(modulus.sub(a, b), (a + q - b) % q);
                prop_assert_eq!(modulus.mul(a, b), wide(u128::from(a) * u128::from(b)));
                prop_assert_eq!(modulus.reduce_small(-(a as i64)), (q - a) % q);
                prop_assert_eq!(
                    modulus.mul_by(word, modulus.multiplier_vartime(b)),
                    wide(u128::from(word) * u128::from(b))
                );
            }
        }
    }

    #[test]
    fn tells_primes_from_composites() {
        let is_prime = |n| Modulus::new(n).unwrap().is_prime_vartime();
        for n in (3..5000u64).step_by(2) {
            assert_eq!(is_prime(n), (2..n).all(|d| n % d != 0), "{n}");
        }
        assert!(is_prime(0xf_fffe_e001));
        assert!(!is_prime(3_215_031_751), "a strong pseudoprime to bases 2, 3, 5 and 7");
    }
}
