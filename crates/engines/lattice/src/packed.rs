//! Quoth's own serialisation, with no header and no spare bit. Both ends know the parameters.

use crate::galois::{Automorphism, GaloisKey, SeededGaloisKey};
use crate::key_switching::SeededRelinKey;
use crate::parameters::{Parameters, all_below};
use crate::poly::Seed;
use crate::poly::{Ciphertext, Coefficients, Poly, SeededCiphertext};

/// Why bytes are not the object that was expected.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum PackedError {
    #[error("there are {found} bytes in place of {expected}")]
    Length { found: usize, expected: usize },
    #[error("a coefficient is not below its prime")]
    Coefficient,
}

/// Appends the low `bits` of each word, least significant first, and fills the last byte with zeros.
pub fn pack(words: impl IntoIterator<Item = u64>, bits: u32, output: &mut Vec<u8>) {
    let (mut pending, mut count) = (0u128, 0);
    for word in words {
        pending |= u128::from(word & mask(bits)) << count;
        count += bits;
        if count >= 64 {
            output.extend((pending as u64).to_le_bytes());
            (pending, count) = (pending >> 64, count - 64);
        }
    }
    output.extend(&pending.to_le_bytes()[..count.div_ceil(8) as usize]);
}

/// The word at this index among those that [`pack`] wrote. Bits past the end are zero.
#[inline]
pub fn word(bytes: &[u8], bits: u32, index: usize) -> u64 {
    let start = index * bits as usize;
    let rest = bytes.get(start / 8..).unwrap_or_default();
    let window = rest.first_chunk().copied().unwrap_or_else(|| {
        let mut window = [0; 16];
        window[..rest.len()].copy_from_slice(rest);
        window
    });
    (u128::from_le_bytes(window) >> (start % 8)) as u64 & mask(bits)
}

/// The size of a seeded ciphertext modulo these primes.
pub fn seeded_bytes(degree: usize, primes: &[u64]) -> usize {
    size_of::<Seed>() + primes.iter().map(|&prime| limb_bytes(degree, width(prime))).sum::<usize>()
}

/// The size of a relinearisation key or a Galois key, given all the primes.
pub fn relin_key_bytes(degree: usize, primes: &[u64]) -> usize {
    primes.len().saturating_sub(1) * seeded_bytes(degree, primes)
}

/// The size of a ciphertext whose halves are rounded to these numbers of bits.
pub fn rounded_bytes(degree: usize, bits: [u32; 2]) -> usize {
    limb_bytes(degree, bits[0] + bits[1])
}

/// Appends the seed, then each limb of `c0` at the width of its prime.
pub fn write_seeded<Form>(
    parameters: &Parameters,
    ciphertext: &SeededCiphertext<Form>,
    output: &mut Vec<u8>,
) {
    output.extend(ciphertext.seed);
    for (index, prime) in parameters.primes().take(ciphertext.c0.limb_count()).enumerate() {
        pack(ciphertext.c0.limb(index).iter().copied(), width(prime), output);
    }
}

/// Reads a fresh ciphertext.
pub fn read_seeded(
    parameters: &Parameters,
    bytes: &[u8],
) -> Result<SeededCiphertext<Coefficients>, PackedError> {
    seeded(parameters, bytes, parameters.fresh_limbs())
}

/// Appends the key's parts, each as a seeded ciphertext.
pub fn write_relin_key(parameters: &Parameters, key: &SeededRelinKey, output: &mut Vec<u8>) {
    key.0.iter().for_each(|part| write_seeded(parameters, part, output));
}

/// Reads a relinearisation key.
pub fn read_relin_key(
    parameters: &Parameters,
    bytes: &[u8],
) -> Result<SeededRelinKey, PackedError> {
    let primes: Vec<u64> = parameters.primes().collect();
    expect_length(bytes, relin_key_bytes(parameters.degree(), &primes))?;
    let parts = bytes.chunks(seeded_bytes(parameters.degree(), &primes));
    parts
        .map(|part| seeded(parameters, part, primes.len()))
        .collect::<Result<_, _>>()
        .map(SeededRelinKey)
}

/// Appends the key's parts. Its element is for the reader to know.
pub fn write_galois_key(parameters: &Parameters, key: &SeededGaloisKey, output: &mut Vec<u8>) {
    key.parts.iter().for_each(|part| write_seeded(parameters, part, output));
}

/// Reads the Galois key for this element.
pub fn read_galois_key(
    parameters: &Parameters,
    bytes: &[u8],
    element: usize,
) -> Result<GaloisKey, PackedError> {
    let parts = parameters.expand_relin_key(read_relin_key(parameters, bytes)?).0;
    Ok(GaloisKey { automorphism: Automorphism::new(element, parameters.degree()), parts })
}

/// Switches each half of a ciphertext to the modulus `2^bits`, and appends it. `c1` needs more bits
/// than `c0`, since the secret multiplies its rounding error.
pub fn write_rounded(
    parameters: &Parameters,
    ciphertext: Ciphertext<Coefficients>,
    bits: [u32; 2],
    output: &mut Vec<u8>,
) {
    const PRECISION: u32 = 126;
    let reciprocal = (1 << PRECISION) / u128::from(parameters.rings[0].modulus.value());
    for (half, bits) in parameters.switch_to_last_level(ciphertext).0.iter().zip(bits) {
        let shift = PRECISION - bits;
        let round = |&x: &u64| ((u128::from(x) * reciprocal + (1 << (shift - 1))) >> shift) as u64;
        pack(half.limb(0).iter().map(round), bits, output);
    }
}

/// Reads a rounded ciphertext, and switches it back to the last prime.
pub fn read_rounded(
    parameters: &Parameters,
    mut bytes: &[u8],
    bits: [u32; 2],
) -> Result<Ciphertext<Coefficients>, PackedError> {
    let (degree, prime) = (parameters.degree(), u128::from(parameters.rings[0].modulus.value()));
    expect_length(bytes, rounded_bytes(degree, bits))?;
    Ok(parameters.last_level_ciphertext(bits.map(|bits| {
        let half;
        (half, bytes) = bytes.split_at(limb_bytes(degree, bits));
        let restore =
            |i| ((u128::from(word(half, bits, i)) * prime + (1 << (bits - 1))) >> bits) as u64;
        (0..degree).map(restore).collect()
    })))
}

fn seeded<Form>(
    parameters: &Parameters,
    bytes: &[u8],
    limbs: usize,
) -> Result<SeededCiphertext<Form>, PackedError> {
    let (degree, primes) =
        (parameters.degree(), parameters.primes().take(limbs).collect::<Vec<_>>());
    expect_length(bytes, seeded_bytes(degree, &primes))?;
    let (&seed, mut rest) = bytes.split_first_chunk().expect("the length was checked");
    let mut c0 = Poly::zero(degree, limbs);
    for (limb, prime) in c0.limbs_mut().zip(primes) {
        let bits = width(prime);
        limb.iter_mut().enumerate().for_each(|(i, x)| *x = word(rest, bits, i));
        if !all_below(limb, prime) {
            return Err(PackedError::Coefficient);
        }
        rest = &rest[limb_bytes(degree, bits)..];
    }
    Ok(SeededCiphertext { c0, seed })
}

/// Refuses bytes of any other length.
pub fn expect_length(bytes: &[u8], expected: usize) -> Result<(), PackedError> {
    let found = bytes.len();
    (found == expected).then_some(()).ok_or(PackedError::Length { found, expected })
}

fn width(prime: u64) -> u32 {
    u64::BITS - prime.leading_zeros()
}

fn limb_bytes(degree: usize, bits: u32) -> usize {
    degree / 8 * bits as usize
}

#[inline]
fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}
