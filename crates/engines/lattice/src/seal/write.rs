//! Writers for ciphertexts and keys.

use zeroize::Zeroizing;

use super::envelope::{Version, wrap};
use super::{GENERATOR_BLAKE2XB, level_id};
use crate::galois::SeededGaloisKey;
use crate::key_switching::SeededRelinKey;
use crate::parameters::Parameters;
use crate::poly::{Coefficients, Ntt, Poly, SeededCiphertext};
use crate::secret_key::SecretKey;

/// The size of an uncompressed ciphertext.
pub const fn ciphertext_bytes(degree: usize, limbs: usize, polynomials: usize) -> usize {
    const HEADERS_AND_FIELDS: usize = 113;
    HEADERS_AND_FIELDS + 8 * degree * limbs * polynomials
}

/// The size of one with its seed in place of `c1`.
pub const fn seeded_bytes(degree: usize, limbs: usize) -> usize {
    const GENERATOR: usize = 81;
    ciphertext_bytes(degree, limbs, 1) + GENERATOR
}

/// Appends a ciphertext, which may be a product.
pub fn write_ciphertext(
    parameters: &Parameters,
    ciphertext: &impl AsRef<[Poly<Coefficients>]>,
    version: Version,
    output: &mut Vec<u8>,
) {
    let parts = ciphertext.as_ref();
    wrap(output, version, |output| {
        ciphertext_fields(parameters, parts[0].limb_count(), parts.len(), false, output);
        word_array(parts, version, output);
    });
}

/// Appends a fresh ciphertext with its seed in place of `c1`.
pub fn write_seeded_ciphertext(
    parameters: &Parameters,
    ciphertext: &SeededCiphertext<Coefficients>,
    version: Version,
    output: &mut Vec<u8>,
) {
    seeded(parameters, ciphertext, false, version, output);
}

/// A whole `GaloisKeys` object.
pub fn write_galois_keys(
    parameters: &Parameters,
    keys: &[SeededGaloisKey],
    version: Version,
) -> Vec<u8> {
    let slot = |slot| {
        let key = keys.iter().find(|key| key.element == 2 * slot + 1);
        key.map_or(&[][..], |key| &key.parts)
    };
    switching_keys(parameters, (0..parameters.degree()).map(slot), version)
}

/// A whole `RelinKeys` object.
pub fn write_relin_key(parameters: &Parameters, key: &SeededRelinKey, version: Version) -> Vec<u8> {
    switching_keys(parameters, [&key.0[..]].into_iter(), version)
}

fn switching_keys<'a>(
    parameters: &Parameters,
    slots: impl ExactSizeIterator<Item = &'a [SeededCiphertext<Ntt>]>,
    version: Version,
) -> Vec<u8> {
    let mut output = Vec::new();
    wrap(&mut output, version, |output| {
        output.extend(level_id(parameters, parameters.rings.len()));
        output.extend((slots.len() as u64).to_le_bytes());
        for parts in slots {
            output.extend((parts.len() as u64).to_le_bytes());
            for part in parts {
                seeded(parameters, part, true, version, output);
            }
        }
    });
    output
}

/// A whole `SecretKey` object.
pub fn write_secret_key(key: &SecretKey, version: Version) -> Zeroizing<Vec<u8>> {
    let words = key.poly.words().len();
    // Sized up front, since growing would leave copies behind.
    let mut output = Zeroizing::new(Vec::with_capacity(8 * words + 256));
    wrap(&mut output, version, |output| {
        output.extend(level_id(&key.parameters, key.poly.limb_count()));
        output.extend((words as u64).to_le_bytes());
        output.extend(1f64.to_le_bytes());
        word_array(std::slice::from_ref(&*key.poly), version, output);
    });
    output
}

fn seeded<Form>(
    parameters: &Parameters,
    ciphertext: &SeededCiphertext<Form>,
    is_ntt: bool,
    version: Version,
    output: &mut Vec<u8>,
) {
    wrap(output, version, |output| {
        ciphertext_fields(parameters, ciphertext.c0.limb_count(), 2, is_ntt, output);
        word_array(std::slice::from_ref(&ciphertext.c0), version, output);
        wrap(output, version, |output| {
            output.push(GENERATOR_BLAKE2XB);
            output.extend(ciphertext.seed);
        });
    });
}

fn ciphertext_fields(
    parameters: &Parameters,
    limbs: usize,
    parts: usize,
    is_ntt: bool,
    output: &mut Vec<u8>,
) {
    let (polynomials, scale, correction) = (parts as u64, 1f64.to_bits(), 1);
    output.extend(level_id(parameters, limbs));
    output.push(u8::from(is_ntt));
    for word in [polynomials, parameters.degree() as u64, limbs as u64, scale, correction] {
        output.extend(word.to_le_bytes());
    }
}

fn word_array<Form>(polys: &[Poly<Form>], version: Version, output: &mut Vec<u8>) {
    wrap(output, version, |output| {
        let count: usize = polys.iter().map(|poly| poly.words().len()).sum();
        output.extend((count as u64).to_le_bytes());
        for poly in polys {
            output.extend(poly.words().iter().flat_map(|word| word.to_le_bytes()));
        }
    });
}
