//! The messages of Quoth's own clients: no spare bit, and replies rounded to what decryption needs.
//!
//! ```text
//! header = 'Q', version, u16 number
//! keys   = header (the keyed rounds, as bits), then each one's key
//! query  = header (0, or 1 + its bucket), then a seeded ciphertext for each side
//! reply  = header (0), then trimmed ciphertexts
//! ```
//!
//! Keys have version 2. In version 1 the first rounds all have a key, and the header counts them.

use quoth_lattice::packed;
use quoth_lattice::seal::FormatError;
use quoth_lattice::{Ciphertext, Coefficients, Plaintext};
use rayon::prelude::*;

use crate::keys::{EvaluationKeys, KeyedRounds, galois_element};
use crate::packing::{self, BITS, MASK};
use crate::{DEGREE, PRIMES, Plan, parameters};

/// No SEAL object starts with it.
const MARK: u8 = b'Q';
const VERSION: u8 = 1;
const KEYS_VERSION: u8 = 2;
const HEADER_BYTES: usize = 4;

/// What is kept of `c0` and `c1`. The secret multiplies the rounding error of `c1`.
pub(crate) const KEPT_BITS: [u32; 2] = [26, 34];
const WORD_BITS: u32 = KEPT_BITS[0] + KEPT_BITS[1];
const TRIMMED_BYTES: usize = DEGREE * WORD_BITS as usize / 8;

/// A trimmed ciphertext fills three plaintexts, where a whole one takes four.
pub(crate) const DIGITS: usize = WORD_BITS as usize / BITS;
const _: () = assert!(DIGITS * BITS == WORD_BITS as usize);

impl Plan {
    /// The size of compact evaluation keys.
    pub fn compact_keys_bytes(&self) -> usize {
        HEADER_BYTES + self.keyed_rounds().count() * key_bytes()
    }

    /// The size of one compact query.
    pub fn compact_query_bytes(&self) -> usize {
        HEADER_BYTES + self.sides.len() * seeded_bytes()
    }

    /// The size of its reply.
    pub fn compact_reply_bytes(&self) -> usize {
        HEADER_BYTES + self.table.span() * self.trimmed_per_row() * TRIMMED_BYTES
    }

    fn trimmed_per_row(&self) -> usize {
        if self.sides.len() == 1 { 1 } else { DIGITS }
    }
}

fn key_bytes() -> usize {
    packed::relin_key_bytes(DEGREE, &PRIMES)
}

fn seeded_bytes() -> usize {
    packed::seeded_bytes(DEGREE, &PRIMES[..parameters().fresh_limbs()])
}

pub(crate) fn is_compact(message: &[u8]) -> bool {
    message.first() == Some(&MARK)
}

pub(crate) fn is_for_a_bucket(query: &[u8]) -> bool {
    matches!(split(query, VERSION), Ok((_, 1.., _)))
}

pub(crate) fn header(number: usize) -> Vec<u8> {
    [[MARK, VERSION], (number as u16).to_be_bytes()].concat()
}

pub(crate) fn keys_header(rounds: KeyedRounds) -> Vec<u8> {
    [[MARK, KEYS_VERSION], rounds.0.to_be_bytes()].concat()
}

/// The header's version and number, and the body.
fn split(message: &[u8], latest: u8) -> Result<(u8, usize, &[u8]), FormatError> {
    match *message {
        [MARK, version, ..] if !(1..=latest).contains(&version) => {
            Err(malformed(format!("it has version {version}, and this release knows {latest}")))
        }
        [MARK, version, high, low, ref body @ ..] => {
            Ok((version, u16::from_be_bytes([high, low]).into(), body))
        }
        _ => Err(malformed("it has no header")),
    }
}

fn malformed(cause: impl ToString) -> FormatError {
    FormatError::Compact(cause.to_string())
}

fn parts(
    body: &[u8],
    count: usize,
    each: usize,
) -> Result<std::slice::Chunks<'_, u8>, FormatError> {
    packed::expect_length(body, count * each).map_err(malformed)?;
    Ok(body.chunks(each))
}

/// Keys for other rounds, which another dataset may need, are not read.
pub(crate) fn read_keys(plan: &Plan, message: &[u8]) -> Result<EvaluationKeys, FormatError> {
    let (version, number, body) = split(message, KEYS_VERSION)?;
    let (sent, for_side): (Vec<_>, fn(_) -> _) = match version {
        KEYS_VERSION => (KeyedRounds(number as u16).iter().collect(), KeyedRounds::fewest),
        _ => ((0..number).collect(), KeyedRounds::every),
    };
    let keys: Vec<&[u8]> = parts(body, sent.len(), key_bytes())?.collect();
    let read = |round: usize| {
        let element = galois_element(round);
        let place = sent.binary_search(&round).or(Err(FormatError::MissingGaloisKey(element)))?;
        packed::read_galois_key(parameters(), keys[place], element).map_err(malformed)
    };
    let needed = plan.rounds_keyed_by(for_side);
    let read_if_needed = |round| needed.iter().any(|it| it == round).then(|| read(round));
    // Collected first, so that the error is the same on any number of threads.
    let keys: Vec<_> = (0..plan.expansion_rounds()).into_par_iter().map(read_if_needed).collect();
    let by_round = keys.into_iter().map(Option::transpose).collect::<Result<_, _>>()?;
    Ok(EvaluationKeys { by_round, for_side })
}

/// The bucket that a query is for, if any, and its ciphertexts.
pub(crate) fn read_query(
    plan: &Plan,
    message: &[u8],
) -> Result<(Option<usize>, Vec<Ciphertext<Coefficients>>), FormatError> {
    let (_, number, body) = split(message, VERSION)?;
    if number > plan.buckets() {
        return Err(malformed("it names a bucket that the dataset does not have"));
    }
    let read = |bytes| {
        let seeded = packed::read_seeded(parameters(), bytes).map_err(malformed)?;
        Ok(parameters().expand_seed(seeded))
    };
    let ciphertexts = parts(body, plan.sides.len(), seeded_bytes())?.map(read);
    Ok((number.checked_sub(1), ciphertexts.collect::<Result<_, _>>()?))
}

pub(crate) fn write_trimmed(ciphertext: &Ciphertext<Coefficients>, reply: &mut Vec<u8>) {
    packed::pack(trim(ciphertext), WORD_BITS, reply);
}

/// Each row's ciphertexts.
pub(crate) fn read_reply(
    plan: &Plan,
    message: &[u8],
) -> Result<Vec<Ciphertext<Coefficients>>, FormatError> {
    let (_, 0, body) = split(message, VERSION)? else {
        return Err(malformed("its header is not a reply's"));
    };
    let read = |bytes| restore(|i| packed::word(bytes, WORD_BITS, i));
    Ok(parts(body, plan.table.span() * plan.trimmed_per_row(), TRIMMED_BYTES)?.map(read).collect())
}

/// Trims a ciphertext at the last prime, and splits each word, low digit first.
pub(crate) fn decompose(ciphertext: &Ciphertext<Coefficients>) -> Vec<Plaintext> {
    let words: Vec<u64> = trim(ciphertext).collect();
    let digit = |digit| words.iter().map(|word| word >> (digit * BITS) & MASK).collect();
    (0..DIGITS).map(digit).map(packing::plaintext).collect()
}

/// Undoes [`decompose`], but for the rounding.
pub(crate) fn compose(digits: [&Plaintext; DIGITS]) -> Ciphertext<Coefficients> {
    restore(|i| {
        digits.iter().rev().fold(0, |word, digit| word << BITS | digit.coefficients()[i] & MASK)
    })
}

/// For each coefficient, a word with `c0` in its low bits and `c1` above, each switched from the
/// last prime to a power of two. The arithmetic is IEEE 754's, and so the same on every CPU.
fn trim(ciphertext: &Ciphertext<Coefficients>) -> impl Iterator<Item = u64> {
    /// Doubles of this size are the integers, and hold them in their low bits.
    const INTEGERS: f64 = (1u64 << 52) as f64;
    let round = |residue: u64, bits: u32| {
        let exact = f64::from_bits(INTEGERS.to_bits() | residue) - INTEGERS;
        let scaled = exact * ((1u64 << bits) as f64 / PRIMES[0] as f64);
        (scaled + INTEGERS).to_bits() & ((1 << bits) - 1)
    };
    let [c0, c1] = ciphertext.halves().each_ref().map(|half| half.limb(0));
    let [low, high] = KEPT_BITS;
    c0.iter().zip(c1).map(move |(&c0, &c1)| round(c0, low) | round(c1, high) << low)
}

/// Switches each word back to the last prime, in constant time.
fn restore(word: impl Fn(usize) -> u64) -> Ciphertext<Coefficients> {
    let halves = [(0, KEPT_BITS[0]), (KEPT_BITS[0], KEPT_BITS[1])].map(|(shift, bits)| {
        let kept = |i| u128::from(word(i) >> shift & ((1 << bits) - 1));
        let residue = |i| ((kept(i) * u128::from(PRIMES[0]) + (1 << (bits - 1))) >> bits) as u64;
        (0..DEGREE).map(residue).collect()
    });
    parameters().last_level_ciphertext(halves)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trimming_moves_a_coefficient_by_half_a_step_at_most() {
        let q = PRIMES[0];
        let spread = (0..DEGREE as u64 - 3).map(|i| i.wrapping_mul(0x9e37_79b9_7f4a_7c15) % q);
        let residues: Vec<u64> = spread.chain([1, q / 2, q - 1]).collect();
        let digits =
            decompose(&parameters().last_level_ciphertext([(); 2].map(|()| residues.clone())));
        let restored = compose([&digits[0], &digits[1], &digits[2]]);
        for (half, bits) in restored.halves().iter().zip(KEPT_BITS) {
            let moves = half.limb(0).iter().zip(&residues).map(|(&a, &b)| a.abs_diff(b));
            assert_eq!(
                moves.map(|by| by.min(q - by)).max().map(|by| by.div_ceil(2)),
                Some(1 << (34 - bits))
            );
        }
    }
}
