//! Bytes as 20-bit plaintext values, and ciphertexts as 20-bit digits.
//!
//! `2^20` is below the plaintext modulus, so whatever is packed here lies in the plaintext space.

use quoth_lattice::{Ciphertext, Coefficients, Plaintext};

use crate::{DEGREE, PLAIN_MODULUS, parameters};

pub(crate) const BITS: usize = 20;
pub(crate) const MASK: u64 = (1 << BITS) - 1;
const _: () = assert!(MASK < PLAIN_MODULUS);

pub(crate) const PLAINTEXT_BYTES: usize = DEGREE * BITS / 8;

/// Two halves of 36 bits, each in a low and a high digit.
pub(crate) const DIGITS_PER_CIPHERTEXT: usize = 4;

/// The values that `bytes` bytes take.
pub(crate) fn values_for(bytes: usize) -> usize {
    bytes.saturating_mul(8).div_ceil(BITS)
}

/// In Microsoft's packing, where each record starts a new value.
pub(crate) fn records_per_plaintext(record_bytes: usize) -> usize {
    DEGREE.checked_div(values_for(record_bytes)).unwrap_or(0)
}

/// Appends the bytes as values, most significant bit first, padding the last value with zeros.
pub(crate) fn pack(bytes: &[u8], values: &mut Vec<u64>) {
    let split = |[a, b, c, d, e]: [u8; 5]| {
        let both = u64::from_be_bytes([0, 0, 0, a, b, c, d, e]);
        [both >> BITS, both & MASK]
    };
    let (groups, rest) = bytes.as_chunks();
    let start = values.len();
    values.resize(start + 2 * groups.len(), 0);
    values[start..]
        .as_chunks_mut()
        .0
        .iter_mut()
        .zip(groups)
        .for_each(|(pair, &group)| *pair = split(group));
    let last = split(std::array::from_fn(|i| rest.get(i).copied().unwrap_or(0)));
    values.extend(&last[..values_for(rest.len())]);
}

/// The first `length` bytes that [`pack`] put in these values.
pub(crate) fn unpack(values: &[u64], length: usize) -> impl Iterator<Item = u8> {
    let join = |pair: &[u64]| (pair[0] & MASK) << BITS | pair.get(1).map_or(0, |low| low & MASK);
    values.chunks(2).flat_map(move |pair| join(pair).to_be_bytes().into_iter().skip(3)).take(length)
}

/// Takes `N` values, each below the plaintext modulus.
pub(crate) fn plaintext(values: Vec<u64>) -> Plaintext {
    parameters().plaintext(values).expect("packed values lie in the plaintext space")
}

/// Splits a ciphertext at the last prime: low digit first, `c0` before `c1`.
pub(crate) fn decompose(ciphertext: &Ciphertext<Coefficients>) -> Vec<Plaintext> {
    [(0, 0), (0, BITS), (1, 0), (1, BITS)]
        .map(|(half, shift)| {
            plaintext(
                ciphertext.halves()[half].limb(0).iter().map(|word| word >> shift & MASK).collect(),
            )
        })
        .into()
}

/// Undoes [`decompose`].
pub(crate) fn compose(digits: [&Plaintext; DIGITS_PER_CIPHERTEXT]) -> Ciphertext<Coefficients> {
    parameters().last_level_ciphertext([0, 2].map(|low| {
        let pairs = digits[low].coefficients().iter().zip(digits[low + 1].coefficients());
        pairs.map(|(low, high)| low + (high << BITS)).collect()
    }))
}
