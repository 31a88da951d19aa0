//! The refresh of TEEFHE (Wang et al., 2019): decrypt a noisy BFV ciphertext, and encrypt it afresh.
//!
//! Whatever it is sent, it gives back only fresh ciphertexts under the same key, in a time that
//! follows from their number and shape. So it needs to know nothing of the circuit: a server that
//! sends it other ciphertexts learns no more than bootstrapping would tell it, and breaks the chain
//! of receipts that the client checks.

use quoth_lattice::seal::{self, FormatError, Version};
use quoth_lattice::{
    Backend, BatchEncoder, Levelled, Parameters, RandomnessUnavailable, SecretKey,
};
use quoth_merkle_commit::Manifest;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// The most ciphertexts in a request. This bounds how long one client can keep another waiting.
pub const MAX_CIPHERTEXTS: usize = 64;

/// What comes before each ciphertext of a query: its primes, its polynomials, and the digits to drop.
pub const HEADER_BYTES: usize = 3;

const MAX_DIGITS: u8 = 18;

/// What a manifest's `parameters.refresh` holds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stored {
    /// The circuit's modulus again, so that its statements need not be read.
    pub plain_modulus: u64,
}

/// Refreshes ciphertexts under one set of parameters.
pub struct Refresher {
    bfv: Parameters,
    encoder: BatchEncoder,
}

/// Ciphertexts, each with the number of decimal digits to drop from its slots.
struct Query(Vec<(Levelled, u8)>);

/// Why nothing was refreshed. None of these depends on what a ciphertext holds.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum RefreshError {
    #[error("the manifest does not have the parameters of a circuit with refreshes")]
    Manifest,
    #[error("a request holds at most {MAX_CIPHERTEXTS} ciphertexts")]
    TooMany,
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error(transparent)]
    Randomness(#[from] RandomnessUnavailable),
}

/// Appends one ciphertext to a query.
pub fn write_noisy(bfv: &Parameters, ciphertext: &Levelled, digits: u8, query: &mut Vec<u8>) {
    let parts = ciphertext.as_ref();
    query.extend([parts[0].limb_count() as u8, parts.len() as u8, digits]);
    seal::write_ciphertext(bfv, ciphertext, Version::DEFAULT, query);
}

impl Refresher {
    /// Reads the ring and the moduli, and checks that they are secure.
    pub fn from_manifest(manifest: &Manifest) -> Result<Self, RefreshError> {
        #[derive(Deserialize)]
        struct Ring {
            degree: usize,
            primes: Vec<u64>,
            refresh: Stored,
        }
        let new = |Ring { degree, primes, refresh }| {
            Self::new(
                Parameters::new(degree, &primes, refresh.plain_modulus, Backend::Fastest).ok()?,
            )
        };
        Ring::deserialize(&manifest.parameters).ok().and_then(new).ok_or(RefreshError::Manifest)
    }

    /// `None` unless the parameters have slots.
    pub fn new(bfv: Parameters) -> Option<Self> {
        Some(Self { encoder: BatchEncoder::new(&bfv)?, bfv })
    }

    /// Reads ciphertexts, each after its header.
    fn parse_query(&self, mut bytes: &[u8]) -> Result<Query, RefreshError> {
        let mut noisy = Vec::new();
        while !bytes.is_empty() {
            let Some((&[limbs, parts @ 2..=3, digits @ ..=MAX_DIGITS], rest)) =
                bytes.split_first_chunk()
            else {
                return Err(FormatError::Field("header").into());
            };
            if noisy.len() == MAX_CIPHERTEXTS {
                return Err(RefreshError::TooMany);
            }
            if !(1..=self.bfv.fresh_limbs()).contains(&limbs.into()) {
                return Err(FormatError::Parameters.into());
            }
            bytes = rest;
            noisy.push((
                seal::read_levelled(&self.bfv, &mut bytes, limbs.into(), parts == 3)?,
                digits,
            ));
        }
        Ok(Query(noisy))
    }

    /// Takes SEAL's `SecretKey`. Each reply is its query's ciphertexts, fresh, seeded and end to end.
    pub fn answer(&self, key: &[u8], queries: &[&[u8]]) -> Result<Vec<Vec<u8>>, RefreshError> {
        let (mut parsed, mut count) = (Vec::new(), 0);
        for query in queries {
            count += parsed.push_mut(self.parse_query(query)?).0.len();
            if count > MAX_CIPHERTEXTS {
                return Err(RefreshError::TooMany);
            }
        }
        let key = seal::read_secret_key(&self.bfv, key)?;
        let reply = |Query(noisy): &Query| {
            let fresh = noisy
                .par_iter()
                .map(|(ciphertext, digits)| self.refresh(&key, ciphertext, *digits));
            Ok(fresh.collect::<Result<Vec<_>, RandomnessUnavailable>>()?.concat())
        };
        parsed.par_iter().map(reply).collect()
    }

    /// One fresh ciphertext, whose slots have lost this many decimal digits.
    pub fn refresh(
        &self,
        key: &SecretKey,
        noisy: &Levelled,
        digits: u8,
    ) -> Result<Vec<u8>, RandomnessUnavailable> {
        let mut message = key.decrypt(noisy);
        if digits > 0 {
            let mut slots = self.encoder.decode(&message);
            round(&mut slots, self.bfv.plain_modulus(), digits);
            message = self.encoder.encode(&slots).expect("rounding keeps a residue in range");
        }
        let mut fresh =
            Vec::with_capacity(seal::seeded_bytes(self.bfv.degree(), self.bfv.fresh_limbs()));
        seal::write_seeded_ciphertext(
            &self.bfv,
            &key.encrypt(&message)?,
            Version::DEFAULT,
            &mut fresh,
        );
        Ok(fresh)
    }
}

/// Divides centred residues by `10^digits`, and rounds halves away from zero. It multiplies by the
/// reciprocal, since a processor's division takes a time that depends on its operands.
pub fn round(residues: &mut [u64], modulus: u64, digits: u8) {
    let divisor = 10u64.pow(digits.into());
    let reciprocal = u128::from(u64::MAX / divisor);
    // Each of these masks is all ones or all zeros.
    let is_below = |a: u64, b: u64| std::hint::black_box((a.wrapping_sub(b) as i64 >> 63) as u64);
    for residue in residues {
        let is_negative = is_below(modulus / 2, *residue);
        let flip = |it: u64| it ^ (is_negative & (it ^ (modulus - it)));
        let dividend = flip(*residue) + divisor / 2;
        // The estimate is short by at most one.
        let estimate = ((u128::from(dividend) * reciprocal) >> 64) as u64;
        let quotient = estimate + (!is_below(dividend - estimate * divisor, divisor) & 1);
        *residue = flip(quotient) & is_below(0, quotient);
    }
}
