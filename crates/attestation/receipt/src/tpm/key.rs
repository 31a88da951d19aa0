//! `TPMT_PUBLIC` and `TPMT_SIGNATURE`.

use p256::ecdsa::signature::Verifier as _;
use quoth_merkle_commit::Digest;
use rsa::traits::PublicKeyParts;
use rsa::{BoxedUint, Pkcs1v15Sign};

use super::{ALG_ECC, ALG_ECDSA, ALG_NULL, ALG_RSA, ALG_RSASSA, ALG_SHA256, ECC_NIST_P256};
use crate::cursor::{Cursor, Malformed};

/// The bits of `TPMA_OBJECT` that make a signature a statement by the TPM itself.
const REQUIRED_ATTRIBUTES: [(u32, &str); 5] = [
    // The private key can never leave the chip…
    (1 << 1, "fixedTPM"),
    (1 << 4, "fixedParent"),
    // …and was never outside it…
    (1 << 5, "sensitiveDataOrigin"),
    // …and signs nothing that starts like an attestation unless the TPM wrote it.
    (1 << 16, "restricted"),
    (1 << 18, "sign"),
];

const USER_WITH_AUTH: u32 = 1 << 6;

const MIN_RSA_BITS: u32 = 2048;
const DEFAULT_RSA_EXPONENT: u32 = 65_537;

/// A public key whose attributes make it fit to attest.
#[derive(Clone, Debug)]
pub struct AttestationKey {
    name: Vec<u8>,
    key: Key,
    /// The policy that the key signs under. `None` if it also signs with a password.
    pub(super) only_policy: Option<Vec<u8>>,
}

#[derive(Clone, Debug)]
enum Key {
    Ecdsa(p256::ecdsa::VerifyingKey),
    Rsassa(rsa::PublicKey),
}

/// Why a key cannot attest.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum KeyError {
    #[error("the attestation key {0}")]
    Malformed(#[from] Malformed),
    #[error("the attestation key is not ECDSA P-256 or RSASSA of 2048 bits or more, with SHA-256")]
    Algorithm,
    #[error("the attestation key lacks the attribute {0}")]
    MissingAttribute(&'static str),
}

impl AttestationKey {
    /// Reads a `TPMT_PUBLIC` and checks its attributes.
    pub fn parse(public: &[u8]) -> Result<Self, KeyError> {
        let mut input = Cursor(public);
        let (key_type, name_algorithm, attributes) = (input.u16()?, input.u16()?, input.u32()?);
        if let Some((_, name)) = REQUIRED_ATTRIBUTES.iter().find(|(bit, _)| attributes & bit == 0) {
            return Err(KeyError::MissingAttribute(name));
        }
        let only_policy =
            Some(input.sized()?.to_vec()).filter(|_| attributes & USER_WITH_AUTH == 0);
        let (symmetric, scheme, hash) = (input.u16()?, input.u16()?, input.u16()?);
        let key = match (key_type, scheme, [name_algorithm, hash], symmetric) {
            (ALG_ECC, ALG_ECDSA, [ALG_SHA256, ALG_SHA256], ALG_NULL) => ecdsa_key(&mut input)?,
            (ALG_RSA, ALG_RSASSA, [ALG_SHA256, ALG_SHA256], ALG_NULL) => rsassa_key(&mut input)?,
            _ => None,
        };
        let key = key.ok_or(KeyError::Algorithm)?;
        input.finish()?;
        let name = [&ALG_SHA256.to_be_bytes()[..], &Digest::of(public).0].concat();
        Ok(Self { name, key, only_policy })
    }

    /// The TPM's name for the key: a hash over all of it, attributes included.
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    /// Whether it is this RSA key.
    pub fn is_rsa_key(&self, other: &rsa::PublicKey) -> bool {
        matches!(&self.key, Key::Rsassa(key) if key == other)
    }

    pub(super) fn has_signed(&self, message: &[u8], signature: &[u8]) -> Result<bool, Malformed> {
        let mut input = Cursor(signature);
        let holds = match (&self.key, input.u16()?, input.u16()?) {
            (Key::Ecdsa(key), ALG_ECDSA, ALG_SHA256) => two_scalars(&mut input)?
                .and_then(|scalars| p256::ecdsa::Signature::from_slice(&scalars).ok())
                .is_some_and(|signature| key.verify(message, &signature).is_ok()),
            (Key::Rsassa(key), ALG_RSASSA, ALG_SHA256) => key
                .verify(Pkcs1v15Sign::new::<sha2::Sha256>(), &Digest::of(message).0, input.sized()?)
                .is_ok(),
            _ => return Ok(false),
        };
        input.finish().map(|()| holds)
    }
}

fn ecdsa_key(input: &mut Cursor) -> Result<Option<Key>, Malformed> {
    if (input.u16()?, input.u16()?) != (ECC_NIST_P256, ALG_NULL) {
        return Ok(None);
    }
    let uncompressed = two_scalars(input)?.map(|point| [&[4], &point[..]].concat());
    Ok(uncompressed
        .and_then(|point| p256::ecdsa::VerifyingKey::from_sec1_bytes(&point).ok())
        .map(Key::Ecdsa))
}

fn rsassa_key(input: &mut Cursor) -> Result<Option<Key>, Malformed> {
    let (_bits, exponent, modulus) = (input.u16()?, input.u32()?, input.sized()?);
    let exponent = if exponent == 0 { DEFAULT_RSA_EXPONENT } else { exponent };
    let key = rsa::PublicKey::new(BoxedUint::from_be_slice_vartime(modulus), exponent.into());
    Ok(key.ok().filter(|key| key.n().bit_width() >= MIN_RSA_BITS).map(Key::Rsassa))
}

/// Reads two 256-bit numbers, and lays them side by side. Some TPMs drop their leading zeros.
fn two_scalars(input: &mut Cursor) -> Result<Option<[u8; 64]>, Malformed> {
    let mut both = [0; 64];
    for padded in both.chunks_exact_mut(32) {
        let scalar = input.sized()?;
        let Some(zeros) = padded.len().checked_sub(scalar.len()) else { return Ok(None) };
        padded[zeros..].copy_from_slice(scalar);
    }
    Ok(Some(both))
}
