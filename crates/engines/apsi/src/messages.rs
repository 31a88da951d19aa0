//! The limits on messages and settings that both layouts share.

use std::ops::RangeInclusive;

use quoth_lattice::ParameterError;
use quoth_lattice::packed::{self, PackedError};
use quoth_scheme::Sizes;

pub(crate) const MAX_BATCH: usize = 1 << 16;
pub(crate) const MAX_MEMORY_BYTES: u64 = 16 << 30;
const MAX_QUERIES_PER_CALL: usize = 64;

/// Both leave room within the API's own limits.
pub(crate) const MAX_REQUEST_BYTES: u64 = 31 << 20;
pub(crate) const MAX_REPLY_BYTES: u64 = 48 << 20;

/// Why settings were refused.
#[derive(Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum SettingsError {
    #[error(transparent)]
    Encryption(#[from] ParameterError),
    #[error("the plaintext modulus is not a prime below 2^32 that is 1 modulo twice the degree")]
    NoSlots,
    #[error("the parameters' {0} is out of range")]
    OutOfRange(&'static str),
    #[error("the query's powers do not give all those that the polynomials need")]
    Powers,
    #[error(
        "a query of {batch} items has a false positive with probability 2^{log2:.1}, above 2^-40"
    )]
    FalsePositives { batch: usize, log2: f64 },
    #[error("the noise budget could run out: it is an estimated {missing_bits:.1} bits short")]
    Noise { missing_bits: f64 },
    #[error("the noise budget could run out: the bound on that is 2^{log2:.1}, above 2^-40")]
    NoiseBound { log2: f64 },
    #[error("{what} would take {} MiB, and the limit is {} MiB", bytes.div_ceil(1 << 20), limit >> 20)]
    TooLarge { what: &'static str, bytes: u64, limit: u64 },
}

/// Why keys or a query were refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum RequestError {
    #[error("they are in a format that this enclave does not know")]
    Format,
    #[error(transparent)]
    Malformed(#[from] PackedError),
}

/// The widths of a reply's `c0` and `c1`. Rounding `c0` then takes at most a quarter of the room
/// for noise, and `c1` about as much.
pub(crate) fn reply_bits(degree: usize, plain_modulus: u64) -> [u32; 2] {
    let bits = plain_modulus.ilog2() + 3;
    [bits, bits + 1 + degree.ilog2().div_ceil(2)]
}

/// The size of one ciphertext of a reply.
pub(crate) fn rounded_bytes(degree: usize, plain_modulus: u64) -> usize {
    packed::rounded_bytes(degree, reply_bits(degree, plain_modulus))
}

/// The limits on a call, given the sizes of its messages.
pub(crate) fn sizes(keys_bytes: usize, query_bytes: usize, reply_bytes: usize) -> Sizes {
    let by_request = (MAX_REQUEST_BYTES as usize).saturating_sub(keys_bytes) / query_bytes;
    let by_reply = MAX_REPLY_BYTES as usize / reply_bytes;
    let queries_per_call = by_request.min(by_reply).min(MAX_QUERIES_PER_CALL);
    Sizes { query_bytes, reply_bytes, queries_per_call }
}

pub(crate) fn within(
    value: usize,
    range: RangeInclusive<usize>,
    what: &'static str,
) -> Result<(), SettingsError> {
    range.contains(&value).then_some(()).ok_or(SettingsError::OutOfRange(what))
}

/// Whether the product of the factors is within a limit.
pub(crate) fn fits(what: &'static str, factors: &[usize], limit: u64) -> Result<(), SettingsError> {
    let bytes = factors.iter().fold(1u64, |bytes, &n| bytes.saturating_mul(n as u64));
    (bytes <= limit).then_some(()).ok_or(SettingsError::TooLarge { what, bytes, limit })
}

/// A server's time for the OPRF of so many items, roughly.
pub(crate) fn oprf_seconds(items: usize) -> f64 {
    items as f64 * 55e-6
}
