//! Polynomials, plaintexts and ciphertexts. They are plain data; [`Parameters`] does the arithmetic.
//!
//! [`Parameters`]: crate::Parameters

use std::marker::PhantomData;

use zeroize::Zeroize;

/// Marks a polynomial stored as its coefficients.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coefficients {}

/// Marks a polynomial stored as its NTT, where products are slot by slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ntt {}

/// A polynomial modulo a product of primes: one limb of `N` residues for each of the first primes.
#[derive(Clone, PartialEq, Eq)]
pub struct Poly<Form> {
    words: Vec<u64>,
    degree: usize,
    form: PhantomData<Form>,
}

impl<Form> Poly<Form> {
    pub(crate) fn zero(degree: usize, limbs: usize) -> Self {
        Self::from_words(degree, vec![0; degree * limbs])
    }

    pub(crate) fn from_words(degree: usize, words: Vec<u64>) -> Self {
        Self { words, degree, form: PhantomData }
    }

    /// The number of primes.
    pub fn limb_count(&self) -> usize {
        self.words.len() / self.degree
    }

    /// The residues modulo one prime.
    pub fn limb(&self, index: usize) -> &[u64] {
        &self.words[index * self.degree..][..self.degree]
    }

    pub(crate) fn words(&self) -> &[u64] {
        &self.words
    }

    pub(crate) fn limb_mut(&mut self, index: usize) -> &mut [u64] {
        &mut self.words[index * self.degree..][..self.degree]
    }

    pub(crate) fn limbs_mut(&mut self) -> std::slice::ChunksExactMut<'_, u64> {
        self.words.chunks_exact_mut(self.degree)
    }

    /// The last limb, and those before it.
    pub(crate) fn split_last_mut(&mut self) -> (&mut [u64], std::slice::ChunksExactMut<'_, u64>) {
        let start = self.words.len() - self.degree;
        let (rest, last) = self.words.split_at_mut(start);
        (last, rest.chunks_exact_mut(self.degree))
    }

    pub(crate) fn drop_last_limb(&mut self) {
        self.words.truncate(self.words.len() - self.degree);
    }

    /// For use after the limbs were transformed in place.
    pub(crate) fn relabel<Other>(self) -> Poly<Other> {
        Poly::from_words(self.degree, self.words)
    }
}

impl<Form> Zeroize for Poly<Form> {
    fn zeroize(&mut self) {
        self.words.zeroize();
    }
}

/// The `N` coefficients of a message, each below the plaintext modulus. Wiped on request only:
/// a server's plaintexts are public, so wrap a client's in [`zeroize::Zeroizing`].
#[derive(Clone, PartialEq, Eq)]
pub struct Plaintext(pub(crate) Vec<u64>);

impl Plaintext {
    /// From the constant term up.
    pub fn coefficients(&self) -> &[u64] {
        &self.0
    }
}

impl Zeroize for Plaintext {
    fn zeroize(&mut self) {
        self.0.zeroize();
    }
}

/// `(c0, c1)`, where `c0 + c1 * s` is the scaled message plus noise.
#[derive(Clone, PartialEq, Eq)]
pub struct Ciphertext<Form>(pub(crate) [Poly<Form>; 2]);

impl<Form> Ciphertext<Form> {
    /// `c0` and `c1`.
    pub fn halves(&self) -> &[Poly<Form>; 2] {
        &self.0
    }

    /// The number of primes.
    pub fn limb_count(&self) -> usize {
        self.0[0].limb_count()
    }
}

impl<Form> AsRef<[Poly<Form>]> for Ciphertext<Form> {
    fn as_ref(&self) -> &[Poly<Form>] {
        &self.0
    }
}

impl<Form> Zeroize for Ciphertext<Form> {
    fn zeroize(&mut self) {
        self.0.zeroize();
    }
}

/// What SEAL's generator expands into a uniform polynomial.
pub(crate) type Seed = [u8; 64];

/// A fresh ciphertext whose `c1` is named by the seed that generates it, which halves its size.
#[derive(Clone)]
pub struct SeededCiphertext<Form> {
    pub(crate) c0: Poly<Form>,
    pub(crate) seed: Seed,
}
