//! Parsers for ciphertexts and keys.

use std::borrow::Cow;

use zeroize::{Zeroize, Zeroizing};

use super::envelope::{Version, finish, take, unwrap_nested, unwrap_outer};
use super::{FormatError, GENERATOR_BLAKE2XB, MAX_GALOIS_KEYS, level_id};
use crate::galois::{Automorphism, GaloisKey};
use crate::key_switching::RelinKey;
use crate::levelled::Levelled;
use crate::parameters::{Parameters, all_below};
use crate::poly::{Ciphertext, Coefficients, Ntt, Poly, SeededCiphertext};
use crate::product::Product;
use crate::secret_key::SecretKey;

/// Keys hardly compress, so none that fit in a request come to more than this.
const MAX_INFLATED_KEYS_BYTES: usize = 128 << 20;

/// Takes one ciphertext with exactly `limbs` primes, seeded or not, off the front of `input`.
pub fn read_ciphertext(
    parameters: &Parameters,
    input: &mut &[u8],
    limbs: usize,
) -> Result<(Ciphertext<Coefficients>, Version), FormatError> {
    let (version, body) = unwrap_outer(input, ciphertext_limit(parameters, limbs))?;
    Ok((ciphertext_body(parameters, &body, limbs, false)?, version))
}

/// Reads exactly `count` such ciphertexts, laid end to end. The version is that of the last.
pub fn read_ciphertexts(
    parameters: &Parameters,
    mut input: &[u8],
    count: usize,
    limbs: usize,
) -> Result<(Vec<Ciphertext<Coefficients>>, Version), FormatError> {
    let read = (0..count).map(|_| read_ciphertext(parameters, &mut input, limbs));
    let (ciphertexts, mut versions): (_, Vec<_>) = read.collect::<Result<_, _>>()?;
    finish(input).map(|()| (ciphertexts, versions.pop().unwrap_or(Version::DEFAULT)))
}

/// Reads a whole ciphertext of three polynomials, at the fresh level.
pub fn read_product(parameters: &Parameters, mut input: &[u8]) -> Result<Product, FormatError> {
    let product = product(parameters, &mut input, parameters.fresh_limbs())?;
    finish(input).map(|()| product)
}

/// Takes one ciphertext with exactly `limbs` primes off the front of `input`. It has three
/// polynomials if it `is_product`, and otherwise two.
pub fn read_levelled(
    parameters: &Parameters,
    input: &mut &[u8],
    limbs: usize,
    is_product: bool,
) -> Result<Levelled, FormatError> {
    match is_product {
        true => product(parameters, input, limbs).map(Levelled::from),
        false => read_ciphertext(parameters, input, limbs).map(|(ciphertext, _)| ciphertext.into()),
    }
}

fn product(
    parameters: &Parameters,
    input: &mut &[u8],
    limbs: usize,
) -> Result<Product, FormatError> {
    let (_, body) = unwrap_outer(input, 2 * ciphertext_limit(parameters, limbs))?;
    let body = &mut &*body;
    let words = ciphertext_words(parameters, body, limbs, false, 3)?;
    finish(body)?;
    let third = words.len() / 3;
    let parts = [&words[..third], &words[third..2 * third], &words[2 * third..]];
    let [c0, c1, c2] = parts.map(|part| poly(parameters, part, limbs));
    Ok(Product([c0?, c1?, c2?]))
}

/// Reads a whole `GaloisKeys` object and returns the keys for `elements`, in that order.
pub fn read_galois_keys(
    parameters: &Parameters,
    input: &[u8],
    elements: &[usize],
) -> Result<Vec<GaloisKey>, FormatError> {
    let slots: Vec<usize> = elements.iter().map(|element| element / 2).collect();
    let key = |(parts, &element): (Option<_>, &usize)| {
        let parts = parts.ok_or(FormatError::MissingGaloisKey(element))?;
        Ok(GaloisKey { automorphism: Automorphism::new(element, parameters.degree()), parts })
    };
    switching_keys(parameters, input, &slots)?.into_iter().zip(elements).map(key).collect()
}

/// Reads a whole `RelinKeys` object.
pub fn read_relin_key(parameters: &Parameters, input: &[u8]) -> Result<RelinKey, FormatError> {
    let parts = switching_keys(parameters, input, &[0])?.pop().flatten();
    parts.map(RelinKey).ok_or(FormatError::Field("number of key parts"))
}

/// The parts of the key in each of the `wanted` slots, if it has one.
fn switching_keys(
    parameters: &Parameters,
    mut input: &[u8],
    wanted: &[usize],
) -> Result<Vec<Option<Vec<Ciphertext<Ntt>>>>, FormatError> {
    let (degree, digits, limbs) =
        (parameters.degree(), parameters.fresh_limbs(), parameters.rings.len());
    let limit = 8 * degree + MAX_GALOIS_KEYS * digits * ciphertext_limit(parameters, limbs);
    let (_, body) = unwrap_outer(&mut input, limit.min(MAX_INFLATED_KEYS_BYTES))?;
    finish(input)?;

    let body = &mut &*body;
    expect_level(parameters, body, limbs)?;
    let slots = u64::from_le_bytes(take(body)?);
    if slots > degree as u64 {
        return Err(FormatError::Field("number of key slots"));
    }
    let mut present = Vec::new();
    for slot in 0..slots as usize {
        match u64::from_le_bytes(take(body)?) {
            0 => {}
            count if count != digits as u64 => {
                return Err(FormatError::Field("number of key parts"));
            }
            _ if present.len() == MAX_GALOIS_KEYS => return Err(FormatError::TooManyKeys),
            _ => {
                let parts: Result<Vec<_>, _> = (0..digits).map(|_| unwrap_nested(body)).collect();
                present.push((slot, parts?));
            }
        }
    }
    finish(body)?;

    let key = |slot: &usize| {
        let (_, parts) = present.iter().find(|key| key.0 == *slot)?;
        Some(parts.iter().map(|part| ciphertext_body(parameters, part, limbs, true)).collect())
    };
    wanted.iter().map(|slot| key(slot).transpose()).collect()
}

/// Reads a whole `SecretKey` object. A decompressor's own buffers are beyond wiping, so keys that
/// matter should be saved uncompressed.
pub fn read_secret_key(
    parameters: &Parameters,
    mut input: &[u8],
) -> Result<SecretKey, FormatError> {
    let limbs = parameters.rings.len();
    let (_, body) = unwrap_outer(&mut input, ciphertext_limit(parameters, limbs))?;
    let poly = finish(input).and_then(|()| secret_key_body(parameters, &body));
    if let Cow::Owned(mut inflated) = body {
        inflated.zeroize();
    }
    Ok(SecretKey { parameters: parameters.clone(), poly: Zeroizing::new(poly?) })
}

fn secret_key_body(parameters: &Parameters, mut body: &[u8]) -> Result<Poly<Ntt>, FormatError> {
    let limbs = parameters.rings.len();
    expect_level(parameters, &mut body, limbs)?;
    expect_word(&mut body, (parameters.degree() * limbs) as u64, "number of coefficients")?;
    expect_word(&mut body, 1f64.to_bits(), "scale")?;
    let words = word_array(&mut body)?;
    finish(body)?;
    poly(parameters, words, limbs)
}

fn ciphertext_body<Form>(
    parameters: &Parameters,
    mut body: &[u8],
    limbs: usize,
    is_ntt: bool,
) -> Result<Ciphertext<Form>, FormatError> {
    let body = &mut body;
    let words = ciphertext_words(parameters, body, limbs, is_ntt, 2)?;
    let (c0, c1) = words.split_at(words.len().min(parameters.degree() * limbs));
    let c0 = poly(parameters, c0, limbs)?;
    let ciphertext = if c1.is_empty() {
        let generator = &mut unwrap_nested(body)?;
        if take(generator)? != [GENERATOR_BLAKE2XB] {
            return Err(FormatError::Field("seed generator; only BLAKE2Xb is supported"));
        }
        let seed = take(generator)?;
        finish(generator)?;
        parameters.expand_seed(SeededCiphertext { c0, seed })
    } else {
        Ciphertext([c0, poly(parameters, c1, limbs)?])
    };
    finish(body).map(|()| ciphertext)
}

/// Checks a ciphertext's fields, and takes the array after them.
fn ciphertext_words<'a>(
    parameters: &Parameters,
    body: &mut &'a [u8],
    limbs: usize,
    is_ntt: bool,
    polynomials: u64,
) -> Result<&'a [[u8; 8]], FormatError> {
    expect_level(parameters, body, limbs)?;
    if take(body)? != [u8::from(is_ntt)] {
        return Err(FormatError::Field("NTT flag"));
    }
    expect_word(body, polynomials, "number of polynomials")?;
    expect_word(body, parameters.degree() as u64, "degree")?;
    expect_word(body, limbs as u64, "number of primes")?;
    expect_word(body, 1f64.to_bits(), "scale")?;
    expect_word(body, 1, "correction factor")?;
    word_array(body)
}

fn word_array<'a>(input: &mut &'a [u8]) -> Result<&'a [[u8; 8]], FormatError> {
    let mut array = unwrap_nested(input)?;
    let count = u64::from_le_bytes(take(&mut array)?);
    match array.as_chunks() {
        (words, []) if words.len() as u64 == count => Ok(words),
        _ => Err(FormatError::Field("array length")),
    }
}

fn poly<Form>(
    parameters: &Parameters,
    words: &[[u8; 8]],
    limbs: usize,
) -> Result<Poly<Form>, FormatError> {
    if words.len() != parameters.degree() * limbs {
        return Err(FormatError::Field("number of coefficients"));
    }
    let poly = Poly::from_words(
        parameters.degree(),
        words.iter().map(|&w| u64::from_le_bytes(w)).collect(),
    );
    let mut primes = parameters.primes().take(limbs).enumerate();
    if primes.all(|(index, prime)| all_below(poly.limb(index), prime)) {
        Ok(poly)
    } else {
        Err(FormatError::Coefficient)
    }
}

fn expect_level(
    parameters: &Parameters,
    input: &mut &[u8],
    limbs: usize,
) -> Result<(), FormatError> {
    if take(input)? == level_id(parameters, limbs) { Ok(()) } else { Err(FormatError::Parameters) }
}

fn expect_word(input: &mut &[u8], expected: u64, field: &'static str) -> Result<(), FormatError> {
    if u64::from_le_bytes(take(input)?) == expected {
        Ok(())
    } else {
        Err(FormatError::Field(field))
    }
}

/// Two polynomials and generous room for the fields around them.
fn ciphertext_limit(parameters: &Parameters, limbs: usize) -> usize {
    2 * 8 * parameters.degree() * limbs + 256
}
