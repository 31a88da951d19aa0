//! Options that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use quoth_client::Config;
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::SigningKey;
use quoth_pkcs11::Uri;
use serde::de::{DeserializeOwned, IntoDeserializer, value};

use crate::publisher::read_key;

#[derive(clap::Args)]
pub struct Signer {
    /// The key file to sign with [default: the one that [publish] names for the role]
    #[arg(long, value_name = "KEY")]
    sign: Option<PathBuf>,
}

/// The roles whose key files a configuration can name.
#[derive(Clone, Copy)]
pub enum SignerRole {
    Root,
    Platform,
    Publisher,
}

#[derive(clap::Args)]
pub struct Lifetime {
    /// How long it stays valid, such as 90d or 12h.
    #[arg(long, value_name = "TIME", default_value = "365d", value_parser = parse_duration)]
    valid_for: Duration,
}

#[derive(clap::Args)]
pub struct Token {
    /// Keep new private keys in an HSM or a KMS: pkcs11:token=LABEL?module-path=FILE. The PIN is
    /// in the URI's pin-source=FILE, or in QUOTH_PKCS11_PIN.
    #[arg(long, value_name = "URI")]
    pkcs11: Option<String>,
}

impl Signer {
    pub fn key(&self, config: &Config, role: SignerRole) -> Result<SigningKey> {
        let files = config.publish.as_ref();
        let (setting, configured) = match role {
            SignerRole::Root => ("root_key", files.and_then(|it| it.root_key.as_ref())),
            SignerRole::Platform => ("platform_key", files.and_then(|it| it.platform_key.as_ref())),
            SignerRole::Publisher => ("key", files.map(|it| &it.key)),
        };
        let path = self.sign.clone().or(configured.map(|path| config.folder.join(path)));
        read_key(&path.with_context(|| format!("give --sign KEY, or set publish.{setting}"))?)
    }
}

impl Lifetime {
    pub fn expires_at(&self) -> u64 {
        now().saturating_add(self.valid_for.as_secs())
    }
}

impl Token {
    /// The URI is parsed here because clap's error would repeat it, with any PIN that it holds.
    pub fn uri(&self) -> Result<Option<Uri>> {
        self.pkcs11.as_deref().map(str::parse).transpose().context("--pkcs11 is not usable")
    }
}

pub fn parse_duration(text: &str) -> Result<Duration> {
    let duration = humantime::parse_duration(text)?;
    anyhow::ensure!(!duration.is_zero(), "it must be longer than zero");
    Ok(duration)
}

/// Parses a level or a duty, spelt as the log spells it.
pub fn parse_word<T: DeserializeOwned>(text: &str) -> Result<T, value::Error> {
    T::deserialize(text.into_deserializer())
}
