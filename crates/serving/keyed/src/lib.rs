//! How a client's secret key reaches a *keyed* enclave, on both sides.
//!
//! The enclave draws an HPKE key pair (RFC 9180) as it starts, and never stores it. A client asks for
//! the public key in an ordinary exchange, checks the receipt, and only then wraps its own key. So only
//! that one process can unwrap it, with its code, its manifest and its boot.

use hpke::aead::AesGcm256 as Aead;
use hpke::kdf::HkdfSha256 as Kdf;
use hpke::kem::X25519HkdfSha256 as X25519;
use hpke::{Deserializable, Kem, OpModeR, OpModeS, Serializable};
use quoth_merkle_commit::Digest;
use quoth_wire::{Message, kind};
use zeroize::Zeroizing;

/// The only query that a keyed enclave takes without a wrapped key. The reply is its public key.
pub const PUBLIC_KEY_QUERY: &[u8] = b"quoth/v1/public-key";

const ENCAPSULATED_BYTES: usize = 32;

/// An enclave's key pair. It cannot be cloned or printed.
pub struct EnclaveKey {
    private: <X25519 as Kem>::PrivateKey,
    public: Vec<u8>,
    manifest: Digest,
}

/// Why a key was not wrapped, or not unwrapped.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum KeyError {
    #[error("the enclave's public key is malformed")]
    PublicKey,
    #[error("a request to this enclave asks for its public key, or else holds a wrapped key")]
    Request,
    #[error("the key was wrapped for another enclave, manifest or boot")]
    NotForThisEnclave,
}

/// Encrypts a client's key to an enclave. The public key must have come under a verified receipt.
pub fn wrap(public_key: &[u8], manifest: Digest, key: &[u8]) -> Result<Vec<u8>, KeyError> {
    let sealed = Deserializable::from_bytes(public_key).and_then(|public_key| {
        hpke::single_shot_seal::<Aead, Kdf, X25519>(
            &OpModeS::Base,
            &public_key,
            &info(manifest),
            key,
            &[],
        )
    });
    let (encapsulated, ciphertext) = sealed.map_err(|_| KeyError::PublicKey)?;
    Ok([&encapsulated.to_bytes()[..], &ciphertext].concat())
}

impl EnclaveKey {
    /// Draws a key pair for the manifest with this digest.
    pub fn generate(manifest: Digest) -> Self {
        let (private, public) = X25519::gen_keypair();
        Self { private, public: public.to_bytes().to_vec(), manifest }
    }

    /// Answers a request for the public key. Any other request's key is unwrapped, lent to `with_key`
    /// with the messages after it, and wiped.
    pub fn answer<E: From<KeyError>>(
        &self,
        request: &[Message],
        with_key: impl FnOnce(&[u8], &[Message]) -> Result<Vec<Vec<u8>>, E>,
    ) -> Result<Vec<Vec<u8>>, E> {
        match request {
            [keys, ..] if keys.parts() != (kind::KEYS, &[]) => Err(KeyError::Request.into()),
            [_, query] if query.parts() == (kind::QUERY, PUBLIC_KEY_QUERY) => {
                Ok(vec![self.public.clone()])
            }
            [_, Message { kind: kind::WRAPPED_KEY, bytes }, rest @ ..] => {
                with_key(&self.unwrap(bytes)?, rest)
            }
            _ => Err(KeyError::Request.into()),
        }
    }

    fn unwrap(&self, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>, KeyError> {
        let (encapsulated, ciphertext) = wrapped.split_at(ENCAPSULATED_BYTES.min(wrapped.len()));
        let key = Deserializable::from_bytes(encapsulated).and_then(|encapsulated| {
            let (mode, info) = (OpModeR::Base, info(self.manifest));
            hpke::single_shot_open::<Aead, Kdf, X25519>(
                &mode,
                &self.private,
                &encapsulated,
                &info,
                ciphertext,
                &[],
            )
        });
        key.map(Zeroizing::new).map_err(|_| KeyError::NotForThisEnclave)
    }
}

fn info(manifest: Digest) -> [u8; 32] {
    Digest::tagged("wrapped-key", &[&manifest.0]).0
}
