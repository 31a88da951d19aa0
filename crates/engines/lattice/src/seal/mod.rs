//! Microsoft SEAL 4.x's serialisation. All integers are little-endian.
//!
//! Readers are told what to expect and refuse anything else, so no length in the input sizes an
//! allocation. Writers never compress: the bytes are then the same on every machine.

mod envelope;
mod read;
mod write;

pub use envelope::{Version, split_object};
pub use read::{
    read_ciphertext, read_ciphertexts, read_galois_keys, read_levelled, read_product,
    read_relin_key, read_secret_key,
};
pub use write::{
    ciphertext_bytes, seeded_bytes, write_ciphertext, write_galois_keys, write_relin_key,
    write_secret_key, write_seeded_ciphertext,
};

use crate::parameters::Parameters;

/// The most Galois keys in one object. SEAL's default set has `2 log2(N) - 1` of them.
pub const MAX_GALOIS_KEYS: usize = 32;

const SCHEME_BFV: u64 = 1;
const GENERATOR_BLAKE2XB: u8 = 1;

/// Why bytes are not the SEAL object that was expected.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum FormatError {
    #[error("the SEAL object is truncated")]
    Truncated,
    #[error("the SEAL object has trailing bytes")]
    TrailingBytes,
    #[error("the bytes do not start with a SEAL header")]
    NotSeal,
    #[error("SEAL version {major}.{minor} is not supported; 4.x is")]
    Version { major: u8, minor: u8 },
    #[error("SEAL compression mode {0} is not supported here")]
    Compression(u8),
    #[error("the SEAL object does not decompress")]
    Corrupt,
    #[error("the SEAL object decompresses to more than {0} bytes")]
    TooLarge(usize),
    #[error("the SEAL object was made for other parameters, or is at another level")]
    Parameters,
    #[error("the SEAL object has an unexpected {0}")]
    Field(&'static str),
    #[error("the SEAL object has a coefficient that is not below its prime")]
    Coefficient,
    #[error("the keys hold more than {MAX_GALOIS_KEYS} Galois elements")]
    TooManyKeys,
    #[error("the keys lack the Galois element {0}")]
    MissingGaloisKey(usize),
    #[error("the compact message is malformed: {0}")]
    Compact(String),
}

/// SEAL's `parms_id` for the level that has the first `limbs` primes.
fn level_id(parameters: &Parameters, limbs: usize) -> [u8; 32] {
    let mut state = blake2b_simd::Params::new().hash_length(32).to_state();
    let head = [SCHEME_BFV, parameters.degree() as u64];
    for word in
        head.into_iter().chain(parameters.primes().take(limbs)).chain([parameters.plain_modulus()])
    {
        state.update(&word.to_le_bytes());
    }
    state.finalize().as_bytes().try_into().expect("the hash length was set to 32")
}
