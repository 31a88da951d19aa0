//! `TPM2_MakeCredential` in software, for the standard endorsement keys. It follows "Credential
//! Protection" and the annexes on RSA and ECC in part 1 of the TPM 2.0 Library specification.

use aes::cipher::{BlockCipherEncrypt, KeyIvInit};
use aes::{Aes128, Aes256};
use hmac::{KeyInit, Mac, SimpleHmac};
use p256::elliptic_curve::ecdh::EphemeralSecret;
use p256::elliptic_curve::point::AffineCoordinates;
use p256::elliptic_curve::{CurveArithmetic, Generate, PublicKey};
use quoth_wire::EkTemplate::{HighP384, HighRsa3072};
use rsa::Oaep;
use sha2::digest::FixedOutputReset;
use sha2::digest::common::BlockSizeUser;
use sha2::{Digest, Sha256, Sha384};

use crate::EnrolError;
use crate::key::Key;

const IDENTITY: &[u8] = b"IDENTITY\0";
/// Each key that is derived here fits the first block of its function.
const FIRST_BLOCK: [u8; 4] = 1u32.to_be_bytes();

/// Returns the credential and the encrypted seed that protects it.
pub(crate) fn make(
    endorsement_key: &Key,
    key_name: &[u8],
    secret: &[u8; 32],
) -> Result<(Vec<u8>, Vec<u8>), EnrolError> {
    match endorsement_key.templates() {
        [HighP384 | HighRsa3072] => make_with::<Sha384, Aes256>(endorsement_key, key_name, secret),
        _ => make_with::<Sha256, Aes128>(endorsement_key, key_name, secret),
    }
}

fn make_with<Hash, Cipher>(
    endorsement_key: &Key,
    key_name: &[u8],
    secret: &[u8; 32],
) -> Result<(Vec<u8>, Vec<u8>), EnrolError>
where
    Hash: Digest + FixedOutputReset + BlockSizeUser,
    Cipher: BlockCipherEncrypt + KeyInit,
{
    let shared = match endorsement_key {
        Key::Rsa(key) => encrypt_seed::<Hash>(key),
        Key::P256(key) => agree_on_seed::<Hash, _>(key),
        Key::P384(key) => agree_on_seed::<Hash, _>(key),
        Key::P521(_) => return Err(EnrolError::NotAnEndorsementKey),
    };
    let (seed, encrypted_seed) = shared.ok_or(EnrolError::Randomness)?;

    let mut encrypted = sized(secret);
    let storage_key = kdf_a::<Hash>(&seed, b"STORAGE\0", key_name, Cipher::key_size());
    cfb_mode::Encryptor::<Cipher>::new_from_slices(&storage_key, &[0; 16])
        .expect("the key and the block have the cipher's sizes")
        .encrypt(&mut encrypted);
    let integrity_key = kdf_a::<Hash>(&seed, b"INTEGRITY\0", &[], seed.len());
    let tag = hmac::<Hash>(&integrity_key, &[&encrypted, key_name]);
    Ok(([sized(&tag), encrypted].concat(), encrypted_seed))
}

/// Returns a seed as long as a hash, and what the TPM recovers it from.
fn encrypt_seed<Hash: Digest + FixedOutputReset>(
    key: &rsa::PublicKey,
) -> Option<(Vec<u8>, Vec<u8>)> {
    let mut seed = vec![0; <Hash as Digest>::output_size()];
    getrandom::fill(&mut seed).ok()?;
    let padding = Oaep::<Hash>::new_with_label(IDENTITY);
    let encrypted = key.encrypt(&mut getrandom::SysRng, padding, &seed).ok()?;
    Some((seed, encrypted))
}

/// Returns a seed from Diffie-Hellman and the specification's KDFe, and our `TPMS_ECC_POINT`.
fn agree_on_seed<Hash: Digest, Curve: CurveArithmetic>(
    key: &PublicKey<Curve>,
) -> Option<(Vec<u8>, Vec<u8>)> {
    let secret = EphemeralSecret::<Curve>::try_generate_from_rng(&mut getrandom::SysRng).ok()?;
    let (ours, shared) = (*secret.public_key().as_affine(), secret.diffie_hellman(key));
    let parts: [&[u8]; 5] =
        [&FIRST_BLOCK, shared.raw_secret_bytes(), IDENTITY, &ours.x(), &key.as_affine().x()];
    Some((Hash::digest(parts.concat()).to_vec(), [sized(&ours.x()), sized(&ours.y())].concat()))
}

/// The specification's KDFa.
fn kdf_a<Hash: Digest + BlockSizeUser>(
    seed: &[u8],
    label: &[u8],
    context: &[u8],
    bytes: usize,
) -> Vec<u8> {
    let bits = (8 * bytes as u32).to_be_bytes();
    hmac::<Hash>(seed, &[&FIRST_BLOCK, label, context, &bits])[..bytes].to_vec()
}

fn hmac<Hash: Digest + BlockSizeUser>(key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    let mac = SimpleHmac::<Hash>::new_from_slice(key).expect("HMAC takes keys of any length");
    parts.iter().fold(mac, Mac::chain_update).finalize().into_bytes().to_vec()
}

/// A `TPM2B`: bytes behind their length.
pub(crate) fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes()[..], bytes].concat()
}
