//! `TPM2_MakeCredential` in software, for the standard RSA 2048 endorsement key (SHA-256, AES-128).
//! It follows "Credential Protection" in part 1 of the TPM 2.0 Library specification.

use aes::cipher::KeyIvInit;
use hmac::{Hmac, KeyInit, Mac};
use rsa::Oaep;
use sha2::Sha256;

use crate::{EnrolError, random};

/// Returns the credential and the encrypted seed that protects it.
pub(crate) fn make(
    endorsement_key: &rsa::PublicKey,
    key_name: &[u8],
    secret: &[u8; 32],
) -> Result<(Vec<u8>, Vec<u8>), EnrolError> {
    let seed = random()?;
    let padding = Oaep::<Sha256>::new_with_label(&b"IDENTITY\0"[..]);
    let encrypted_seed = endorsement_key
        .encrypt(&mut getrandom::SysRng, padding, &seed)
        .map_err(|_| EnrolError::Randomness)?;

    let mut encrypted = sized(secret);
    let storage_key: [u8; 16] = kdf_a(&seed, b"STORAGE\0", key_name);
    cfb_mode::Encryptor::<aes::Aes128>::new(&storage_key.into(), &[0; 16].into())
        .encrypt(&mut encrypted);
    let integrity_key: [u8; 32] = kdf_a(&seed, b"INTEGRITY\0", &[]);
    let tag = hmac(&integrity_key, &[&encrypted, key_name]);
    Ok(([sized(&tag), encrypted].concat(), encrypted_seed))
}

/// The specification's KDFa, for keys that one block covers.
fn kdf_a<const BYTES: usize>(seed: &[u8], label: &[u8], context: &[u8]) -> [u8; BYTES] {
    let (counter, bits) = (1u32.to_be_bytes(), (8 * BYTES as u32).to_be_bytes());
    let block = hmac(seed, &[&counter, label, context, &bits]);
    std::array::from_fn(|i| block[i])
}

fn hmac(key: &[u8], parts: &[&[u8]]) -> [u8; 32] {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes keys of any length");
    parts.iter().fold(mac, Mac::chain_update).finalize().into_bytes().into()
}

fn sized(bytes: &[u8; 32]) -> Vec<u8> {
    [&32u16.to_be_bytes()[..], bytes].concat()
}
