//! Key files. One holds a private key, or says which PKCS#11 token does.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use quoth_merkle_commit::log::{PublicKey, SigningKey};
use quoth_pkcs11::{TokenKey, Uri};
use zeroize::Zeroizing;

pub enum KeyFile {
    Private(SigningKey),
    OnToken(TokenKey),
}

impl KeyFile {
    /// Loads no module, and needs no PIN.
    pub fn read(path: &Path) -> Result<Self> {
        let shown = path.display();
        let bytes = fs::read(path).with_context(|| format!("cannot read the key {shown}"))?;
        let bytes = Zeroizing::new(bytes);
        let text = str::from_utf8(&bytes).unwrap_or_default();
        if TokenKey::is_meant_by(text) {
            let key = text.parse().map(Self::OnToken);
            return key.with_context(|| format!("cannot read the key file {shown}"));
        }
        let key = text.parse().map(Self::Private);
        key.with_context(|| format!("the key file {shown} is damaged, or is not a private key"))
    }

    pub fn public(&self) -> &PublicKey {
        match self {
            Self::Private(key) => key.public(),
            Self::OnToken(key) => &key.public,
        }
    }

    pub fn uri(&self) -> Option<&Uri> {
        match self {
            Self::Private(_) => None,
            Self::OnToken(key) => Some(&key.uri),
        }
    }

    /// Logs in to the token, if the key is on one.
    pub fn open(self) -> Result<SigningKey> {
        match self {
            Self::Private(key) => Ok(key),
            Self::OnToken(key) => key.open().with_context(|| {
                format!("cannot use the key {} at {}", key.public.label(), key.uri)
            }),
        }
    }
}
