//! Polynomials over the plaintext field, [`LANES`] of them side by side. They see public data only.
//! Coefficients run from the constant term up.

use crate::BatchEncoder;

/// Few enough that the points of a few hundred polynomials stay in the cache.
pub const LANES: usize = 128;

/// One value for each of the independent polynomials.
pub type Lanes = [u64; LANES];

impl BatchEncoder {
    /// The monic polynomials with these roots.
    pub fn with_roots(&self, roots: &[Lanes]) -> Vec<Lanes> {
        let mut coefficients = vec![[1; LANES]];
        for root in roots {
            let negated = root.map(|x| self.ring.modulus.sub(0, x));
            coefficients.insert(0, [0; LANES]);
            for index in 1..coefficients.len() {
                let (lower, higher) = coefficients.split_at_mut(index);
                self.ring.fast.multiply_add(&mut lower[index - 1], &higher[0], &negated);
            }
        }
        coefficients
    }

    /// For each list of values, the polynomials of least degree that take them at the `points`, by
    /// Lagrange's formula. `vanishing` is [`BatchEncoder::with_roots`] of the points. `None` if
    /// one polynomial's points repeat.
    pub fn interpolate(
        &self,
        points: &[Lanes],
        vanishing: &[Lanes],
        values: &[Vec<Lanes>],
    ) -> Option<Vec<Vec<Lanes>>> {
        let t = self.ring.modulus;
        let horner = |running: &mut Vec<Lanes>, coefficient: &Lanes| {
            for (running, point) in running.iter_mut().zip(points) {
                let previous = std::mem::replace(running, *coefficient);
                self.ring.fast.multiply_add(running, &previous, point);
            }
        };
        let mut slopes = vec![[0; LANES]; points.len()];
        for (degree, coefficient) in vanishing.iter().enumerate().skip(1).rev() {
            horner(&mut slopes, &coefficient.map(|x| t.mul(x, t.reduce(degree as u64))));
        }
        let weights = self.invert(&slopes)?;
        let weighted: Vec<_> =
            values.iter().map(|values| self.multiply(values, &weights)).collect();

        // Horner's running values at a point are the coefficients of `vanishing / (x - point)`.
        let mut quotients = vec![[0; LANES]; points.len()];
        let mut polynomials = vec![vec![[0; LANES]; points.len()]; values.len()];
        for degree in (0..points.len()).rev() {
            horner(&mut quotients, &vanishing[degree + 1]);
            for (polynomial, weighted) in polynomials.iter_mut().zip(&weighted) {
                let pairs: Vec<_> =
                    weighted.iter().zip(&quotients).map(|(y, q)| [&y[..], &q[..]]).collect();
                self.ring.fast.multiply_add_many(&mut polynomial[degree], &pairs);
            }
        }
        Some(polynomials)
    }

    /// By Fermat's little theorem. `None` if any is zero.
    fn invert(&self, values: &[Lanes]) -> Option<Vec<Lanes>> {
        let exponent = self.ring.modulus.value() - 2;
        let step = |power: Vec<Lanes>, bit: u32| {
            let square = self.multiply(&power, &power);
            if (exponent >> bit) & 1 == 1 { self.multiply(&square, values) } else { square }
        };
        let invertible = !values.as_flattened().contains(&0);
        invertible.then(|| (0..exponent.ilog2()).rev().fold(values.to_vec(), step))
    }

    fn multiply(&self, a: &[Lanes], b: &[Lanes]) -> Vec<Lanes> {
        let mut product = vec![[0; LANES]; a.len()];
        self.ring.fast.multiply_add(product.as_flattened_mut(), a.as_flattened(), b.as_flattened());
        product
    }
}
