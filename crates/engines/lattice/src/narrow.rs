//! Plaintexts that take six bytes for each coefficient in place of eight, under a single prime.

use std::io;

use memmap2::MmapMut;
use rayon::prelude::*;

use crate::matrix::huge_pages;
use crate::parameters::Parameters;
use crate::poly::{Ciphertext, Ntt, Poly};

/// How many plaintexts are widened at a time. They stay in the cache for both halves' products.
const WIDENED: usize = 4;

/// A matrix of lifted plaintexts, modulo one prime of at most 48 bits.
pub struct NarrowMatrix {
    degree: usize,
    columns: usize,
    /// For each plaintext, its coefficients' lowest 16 bits, then their next 16, and then their last.
    digits: MmapMut,
}

/// One plaintext of a [`NarrowMatrix`].
#[derive(Clone, Copy)]
pub struct NarrowPoly<'a>(&'a [u16]);

impl NarrowMatrix {
    /// Makes the lines side by side. `line` gives the plaintexts of one. Fails if there is no memory.
    ///
    /// # Panics
    /// If the parameters have more than one prime, or a larger one.
    pub fn new<Line: Iterator<Item = Poly<Ntt>>>(
        parameters: &Parameters,
        [lines, columns]: [usize; 2],
        line: impl Fn(usize) -> Line + Sync,
    ) -> io::Result<Self> {
        assert!(parameters.primes().map(|prime| prime < 1 << 48).eq([true]));
        let degree = parameters.degree();
        let mut digits = huge_pages(lines * columns * 3 * degree * size_of::<u16>())?;
        bytemuck::cast_slice_mut(&mut digits)
            .par_chunks_mut(columns * 3 * degree)
            .enumerate()
            .for_each(|(index, digits)| {
                for (digits, poly) in digits.chunks_mut(3 * degree).zip(line(index)) {
                    for (digits, shift) in digits.chunks_mut(degree).zip([0, 16, 32]) {
                        digits
                            .iter_mut()
                            .zip(poly.limb(0))
                            .for_each(|(it, word)| *it = (word >> shift) as u16);
                    }
                }
            });
        Ok(Self { degree, columns, digits })
    }

    /// The plaintext at this place.
    pub fn get(&self, line: usize, column: usize) -> NarrowPoly<'_> {
        let size = 3 * self.degree;
        NarrowPoly(
            &bytemuck::cast_slice(&self.digits)[(line * self.columns + column) * size..][..size],
        )
    }
}

impl NarrowPoly<'_> {
    fn widen(self, words: &mut [u64]) {
        let [low, middle, high] = [0, 1, 2].map(|it| &self.0[it * words.len()..][..words.len()]);
        for (i, word) in words.iter_mut().enumerate() {
            *word = u64::from(high[i]) << 32 | u64::from(middle[i]) << 16 | u64::from(low[i]);
        }
    }
}

impl Parameters {
    /// As [`Parameters::dot`], for narrow plaintexts.
    pub fn dot_narrow(&self, terms: &[(&Ciphertext<Ntt>, NarrowPoly)]) -> Ciphertext<Ntt> {
        let (degree, mut sum) = (self.degree(), self.zero_ciphertext());
        let mut widened = vec![0; WIDENED * degree];
        for terms in terms.chunks(WIDENED) {
            for ((_, plaintext), words) in terms.iter().zip(widened.chunks_mut(degree)) {
                plaintext.widen(words);
            }
            for (half, target) in sum.0.iter_mut().enumerate() {
                let limbs = terms.iter().map(|(ciphertext, _)| ciphertext.0[half].limb(0));
                let pairs: Vec<_> = limbs.zip(widened.chunks(degree)).map(<[_; 2]>::from).collect();
                self.rings[0].fast.multiply_add_many(target.limb_mut(0), &pairs);
            }
        }
        sum
    }
}
