//! What the enclave and the client of the scheme `compare` agree on.
//!
//! The keys are a `CompressedServerKey` in bincode. A query is the 32 bits of one number and then of
//! another, lowest first. Its reply is two bits: whether the first is less, and whether they are equal.

use quoth_enclave::{Error, Manifest};
use tfhe::boolean::prelude::{BooleanParameters, Ciphertext, DEFAULT_PARAMETERS};
use tfhe::core_crypto::prelude::{CiphertextModulus, LweCiphertext};

pub const SCHEME: &str = "compare";
pub const BITS: usize = 32;
pub const PARAMETERS: BooleanParameters = DEFAULT_PARAMETERS;

/// A bit travels as the little-endian words of an LWE ciphertext.
const BIT_BYTES: usize = 4 * (PARAMETERS.lwe_dimension.0 + 1);

/// Quoth does not read an outside scheme's parameters, so both sides do.
pub fn check(manifest: &Manifest) -> Result<(), Error> {
    let ours: serde_json::Value = serde_json::from_str(include_str!("../parameters.json"))?;
    if manifest.scheme.as_str() != SCHEME || manifest.parameters != ours {
        return Err("the dataset is not a comparison with these parameters".into());
    }
    Ok(())
}

pub fn write_bits(bits: impl IntoIterator<Item = Ciphertext>) -> Vec<u8> {
    let words = |bit| match bit {
        Ciphertext::Encrypted(lwe) => lwe.into_container(),
        Ciphertext::Trivial(_) => unreachable!("gates on encrypted bits give encrypted bits"),
    };
    bits.into_iter().flat_map(words).flat_map(u32::to_le_bytes).collect()
}

pub fn read_bits(bytes: &[u8], count: usize) -> Result<Vec<Ciphertext>, Error> {
    if bytes.len() != count * BIT_BYTES {
        return Err(format!("it is not {count} encrypted bits").into());
    }
    let bit = |bytes: &[u8]| {
        let words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        Ciphertext::Encrypted(LweCiphertext::from_container(words, CiphertextModulus::new_native()))
    };
    Ok(bytes.chunks(BIT_BYTES).map(bit).collect())
}
