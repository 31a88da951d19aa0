//! The VOPRF of RFC 9497 with ristretto255-SHA512.
//!
//! A request is blinded elements laid end to end. Its response is the evaluated elements and then
//! one proof for them all, whose [`Weights`] are stronger than the RFC's.

mod client;
mod proof;

use std::fmt;

use curve25519_dalek::ristretto::CompressedRistretto;
use curve25519_dalek::traits::IsIdentity;
use curve25519_dalek::{RistrettoPoint, Scalar};
use quoth_merkle_commit::Digest;
use rand_core::OsRng;
use serde::{Deserialize, Serialize};
use voprf::{Ristretto255, VoprfServer};
use zeroize::Zeroizing;

pub use client::{Blinded, Evidence};
pub use proof::Weights;

/// The most elements that a server takes in one request.
pub const MAX_ELEMENTS: usize = 16_384;

const ELEMENT_BYTES: usize = 32;
const KEY_FILE_HEADER: &str = "quoth/v1/oprf-key\n";

/// Whoever has it can test guesses against the set, but learns nothing of a query. Wiped when dropped.
#[derive(Clone)]
pub struct Key {
    secret: Zeroizing<Scalar>,
    server: VoprfServer<Ristretto255>,
}

/// What proofs are checked against. It is written as hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicKey(#[serde(with = "hex")] [u8; ELEMENT_BYTES]);

/// What the OPRF is applied to. Items and the reserved input are hashed apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Input(pub [u8; 32]);

/// The first half of the RFC's output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Output(pub [u8; 32]);

/// Why a key, a request or a response was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum OprfError {
    #[error("the OPRF key is damaged, or from a later release")]
    Key,
    #[error("an OPRF request is 1 to {MAX_ELEMENTS} elements of {ELEMENT_BYTES} bytes")]
    RequestSize,
    #[error("the OPRF's response is not one element for each input and a proof")]
    ResponseSize,
    #[error("an OPRF element is the identity, or is not in the group")]
    Element,
    #[error("the OPRF's proof does not hold for the key in the manifest")]
    Proof,
}

impl Key {
    /// Draws a key from the operating system's randomness.
    pub fn generate() -> Self {
        Self::from_bytes(Zeroizing::new(Scalar::random(&mut OsRng)).as_bytes())
            .expect("a random scalar is not zero")
    }

    /// Reads the RFC's encoding of a secret key.
    pub fn from_bytes(bytes: &[u8; 32]) -> Result<Self, OprfError> {
        let server = VoprfServer::new_with_key(bytes).map_err(|_| OprfError::Key)?;
        Ok(Self { secret: Zeroizing::new(Scalar::from_bytes_mod_order(*bytes)), server })
    }

    /// Reads a key file.
    pub fn from_secret_text(text: &str) -> Result<Self, OprfError> {
        let digits = text.strip_prefix(KEY_FILE_HEADER).ok_or(OprfError::Key)?;
        let mut bytes = Zeroizing::new([0; 32]);
        hex::decode_to_slice(digits.trim(), &mut *bytes).map_err(|_| OprfError::Key)?;
        Self::from_bytes(&bytes)
    }

    /// The text of a key file.
    pub fn to_secret_text(&self) -> Zeroizing<String> {
        let digits = Zeroizing::new(hex::encode(self.secret.as_bytes()));
        Zeroizing::new([KEY_FILE_HEADER, &digits, "\n"].concat())
    }

    /// What goes in the manifest.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.server.get_public_key().compress().0)
    }

    /// The output that a client would get for this input.
    pub fn evaluate(&self, input: &Input) -> Output {
        Output::from_rfc(
            &self.server.evaluate(&input.0).expect("no hash is known to be the identity"),
        )
    }

    /// Answers a client's request.
    pub fn answer(&self, request: &[u8], weights: Weights) -> Result<Vec<u8>, OprfError> {
        proof::evaluate(self, request, weights, &Zeroizing::new(Scalar::random(&mut OsRng)))
    }

    /// A hash that only the key's holder can compute. No request to the OPRF gives it.
    pub(crate) fn secret_hash(&self, purpose: &str, input: &[u8]) -> Digest {
        Digest::tagged(purpose, &[self.secret.as_bytes(), input])
    }
}

impl PublicKey {
    /// The name of the secret key's file in a folder of keys.
    pub fn file_name(&self) -> String {
        format!("{self}.key")
    }

    /// Reads that file.
    pub fn secret_from_text(&self, text: &str) -> Result<Key, OprfError> {
        Some(Key::from_secret_text(text)?).filter(|key| key.public() == *self).ok_or(OprfError::Key)
    }

    /// Fails unless it is an element of the group, other than the identity.
    pub fn check(&self) -> Result<(), OprfError> {
        self.point().map(drop)
    }

    fn point(&self) -> Result<RistrettoPoint, OprfError> {
        element(&self.0)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl Input {
    /// For an item, after its normalisation.
    pub fn item(item: &[u8]) -> Self {
        Self::hashed_item(Digest::of(item))
    }

    /// An item's input, given the item's SHA-256.
    pub fn hashed_item(hash: Digest) -> Self {
        Self(Digest::tagged("item", &[&hash.0]).0)
    }

    /// Its output seeds the entries that fill a table up, in APSI's own layout.
    pub fn padding() -> Self {
        Self(Digest::tagged("padding", &[]).0)
    }
}

impl Output {
    fn from_rfc(output: &[u8]) -> Self {
        Self(*output.first_chunk().expect("SHA-512 is longer"))
    }
}

fn element(bytes: &[u8; ELEMENT_BYTES]) -> Result<RistrettoPoint, OprfError> {
    let point = CompressedRistretto(*bytes).decompress();
    point.filter(|point| !point.is_identity()).ok_or(OprfError::Element)
}

#[cfg(test)]
mod tests;
