//! Ed25519 keys in the encodings of C2SP `signed-note` and `tlog-cosignature`.

use std::error::Error;
use std::fmt;
use std::str::FromStr;

use base64::prelude::*;
use ed25519_dalek::Signer as _;
use serde::{Deserialize, Serialize};
use signed_note::{Note, Signature, VerificationError, Verifier, Verifiers};
use zeroize::Zeroizing;

const PRIVATE_PREFIX: &str = "PRIVATE+KEY+";

/// What a key signs. The value is its signature type in `signed-note`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    /// Entries and checkpoints.
    Note = 1,
    /// Timestamped cosignatures on checkpoints.
    Witness = 4,
}

/// A verifier key, written `name+id+base64`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey {
    name: String,
    id: u32,
    kind: KeyKind,
    key: ed25519_dalek::VerifyingKey,
}

/// A private key, or the means to sign with one that is kept elsewhere.
pub struct SigningKey {
    public: PublicKey,
    secret: Secret,
}

enum Secret {
    /// Written `PRIVATE+KEY+name+id+base64`. Wiped when dropped.
    InMemory(Box<ed25519_dalek::SigningKey>),
    External(Box<dyn ExternalKey>),
}

/// A private key that this process cannot read, such as one in an HSM.
pub trait ExternalKey: Send + Sync {
    /// The Ed25519 signature of the whole message, with no prehash and no context.
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Box<dyn Error + Send + Sync>>;

    /// The text of a key file that says where the key is.
    fn file_text(&self) -> String;
}

/// Why nothing was signed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum SignError {
    #[error("the entry is over 64 KiB, or has a control character in it")]
    Malformed,
    #[error(transparent)]
    External(Box<dyn Error + Send + Sync>),
    #[error("the token's signature is not by {0}; the token is faulty, or holds another key")]
    WrongSignature(String),
}

/// Why a key could not be made or read.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum KeyError {
    #[error("a key's name must be printable ASCII without spaces or '+'")]
    Name,
    #[error("the text is not an Ed25519 key in the signed-note encoding")]
    Encoding,
    #[error("the key's id does not match its name and bytes")]
    Id,
    #[error("the operating system gave no randomness")]
    Randomness,
}

impl PublicKey {
    fn new(name: &str, kind: KeyKind, key: ed25519_dalek::VerifyingKey) -> Result<Self, KeyError> {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_graphic() && c != '+') {
            return Err(KeyError::Name);
        }
        let id = signed_note::key_id(name, &[&[kind as u8], &key.as_bytes()[..]].concat());
        Ok(Self { name: name.to_owned(), id, kind, key })
    }

    /// The key that has this encoding in RFC 8032.
    pub fn from_bytes(name: &str, kind: KeyKind, bytes: &[u8; 32]) -> Result<Self, KeyError> {
        let key = ed25519_dalek::VerifyingKey::from_bytes(bytes);
        Self::new(name, kind, key.map_err(|_| KeyError::Encoding)?)
    }

    /// The name that the key's owner gave it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// `name+id`, by which signatures refer to the key.
    pub fn label(&self) -> String {
        label(&self.name, self.key_id())
    }

    /// What the key signs.
    pub fn kind(&self) -> KeyKind {
        self.kind
    }

    /// Whether this is the key's Ed25519 signature of exactly these bytes.
    pub fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        ed25519_dalek::Signature::from_slice(signature)
            .is_ok_and(|signature| self.key.verify_strict(message, &signature).is_ok())
    }

    /// The key's bytes, which do not depend on its name.
    pub(super) fn material(&self) -> &[u8; 32] {
        self.key.as_bytes()
    }

    /// This key's signature on the note, if it has one and it holds.
    pub(crate) fn signature_on(&self, note: &Note) -> Option<Signature> {
        note.verify(self).ok()?.0.pop()
    }

    /// When this witness cosigned the note.
    pub(super) fn cosigned_at(&self, note: &Note) -> Option<u64> {
        let signature = self.signature_on(note).filter(|_| self.kind == KeyKind::Witness)?;
        signature.signature().first_chunk().copied().map(u64::from_be_bytes)
    }
}

pub(super) fn label(name: &str, id: u32) -> String {
    format!("{name}+{id:08x}")
}

impl Verifier for PublicKey {
    fn name(&self) -> &str {
        &self.name
    }

    fn key_id(&self) -> u32 {
        self.id
    }

    fn verify(&self, text: &[u8], signature: &[u8]) -> bool {
        match self.kind {
            KeyKind::Note => self.has_signed(text, signature),
            KeyKind::Witness => signature.split_first_chunk().is_some_and(|(time, signature)| {
                self.has_signed(&cosigned_message(u64::from_be_bytes(*time), text), signature)
            }),
        }
    }
}

impl Verifiers for PublicKey {
    fn verifier(&self, name: &str, id: u32) -> Result<&dyn Verifier, VerificationError> {
        if name == self.name && id == self.key_id() {
            Ok(self)
        } else {
            Err(VerificationError::UnknownKey { name: name.to_owned(), id })
        }
    }
}

impl SigningKey {
    /// Draws a key from the operating system's randomness.
    pub fn generate(name: &str, kind: KeyKind) -> Result<Self, KeyError> {
        let mut seed = Zeroizing::new([0; 32]);
        getrandom::fill(&mut *seed).map_err(|_| KeyError::Randomness)?;
        Self::from_seed(name, kind, &seed)
    }

    fn from_seed(name: &str, kind: KeyKind, seed: &[u8; 32]) -> Result<Self, KeyError> {
        let key = ed25519_dalek::SigningKey::from_bytes(seed);
        let public = PublicKey::new(name, kind, key.verifying_key())?;
        Ok(Self { public, secret: Secret::InMemory(key.into()) })
    }

    /// Signs through `key`, and checks each of its signatures against `public`.
    pub fn external(public: PublicKey, key: impl ExternalKey + 'static) -> Self {
        Self { public, secret: Secret::External(Box::new(key)) }
    }

    /// The verifier key.
    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    /// The text of a key file.
    pub fn to_secret_text(&self) -> Zeroizing<String> {
        Zeroizing::new(match &self.secret {
            Secret::InMemory(key) => {
                let encoded = encode(self.public.kind, key.as_bytes());
                [PRIVATE_PREFIX, &self.public.label(), "+", &encoded].concat()
            }
            Secret::External(key) => key.file_text(),
        })
    }

    /// A note with this text, which must end in a newline and hold no other control character.
    pub fn sign_note(&self, text: &str) -> Result<Vec<u8>, SignError> {
        let signature = self.line(self.sign(text.as_bytes())?);
        Ok(Note::new(text.as_bytes(), &[signature]).map_err(|_| SignError::Malformed)?.to_bytes())
    }

    /// The signature line that a witness adds to a checkpoint with this text.
    pub fn cosign(&self, text: &[u8], now: u64) -> Result<Vec<u8>, SignError> {
        let signature = self.sign(&cosigned_message(now, text))?;
        Ok(self.line([&now.to_be_bytes()[..], &signature].concat()).to_bytes())
    }

    pub(super) fn sign(&self, message: &[u8]) -> Result<Vec<u8>, SignError> {
        match &self.secret {
            Secret::InMemory(key) => Ok(key.sign(message).to_vec()),
            Secret::External(key) => Some(key.sign(message).map_err(SignError::External)?)
                .filter(|signature| self.public.has_signed(message, signature))
                .ok_or_else(|| SignError::WrongSignature(self.public.label())),
        }
    }

    fn line(&self, signature: Vec<u8>) -> Signature {
        Signature::new(self.public.name.clone(), self.public.key_id(), signature)
            .expect("the name was checked when the key was made")
    }
}

fn cosigned_message(time: u64, text: &[u8]) -> Vec<u8> {
    [format!("cosignature/v1\ntime {time}\n").as_bytes(), text].concat()
}

fn encode(kind: KeyKind, bytes: &[u8; 32]) -> Zeroizing<String> {
    Zeroizing::new(BASE64_STANDARD.encode(Zeroizing::new([&[kind as u8], &bytes[..]].concat())))
}

/// Splits `name+id+base64`, builds a key from the parts, and checks the id.
fn decode<Key>(
    text: &str,
    build: impl FnOnce(&str, KeyKind, &[u8; 32]) -> Result<Key, KeyError>,
    public: impl FnOnce(&Key) -> &PublicKey,
) -> Result<Key, KeyError> {
    let [name, id, encoded] = text.splitn(3, '+').collect::<Vec<_>>()[..] else {
        return Err(KeyError::Encoding);
    };
    let decoded = Zeroizing::new(BASE64_STANDARD.decode(encoded).map_err(|_| KeyError::Encoding)?);
    let (kind, bytes) = match decoded.split_first() {
        Some((1, bytes)) => (KeyKind::Note, bytes),
        Some((4, bytes)) => (KeyKind::Witness, bytes),
        _ => return Err(KeyError::Encoding),
    };
    let key = build(name, kind, bytes.try_into().map_err(|_| KeyError::Encoding)?)?;
    if public(&key).label() == format!("{name}+{id}") { Ok(key) } else { Err(KeyError::Id) }
}

impl FromStr for SigningKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let text = text.trim().strip_prefix(PRIVATE_PREFIX).ok_or(KeyError::Encoding)?;
        decode(text, Self::from_seed, Self::public)
    }
}

impl FromStr for PublicKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        decode(text, Self::from_bytes, |key| key)
    }
}

impl TryFrom<String> for PublicKey {
    type Error = KeyError;

    fn try_from(text: String) -> Result<Self, KeyError> {
        text.parse()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{}", self.label(), *encode(self.kind, self.material()))
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.to_string()
    }
}
