//! `quoth release`

use std::fs;

use anyhow::{Context, Result};
use quoth_client::Config;
use quoth_merkle_commit::log::{Release, Statement, Subject};
use quoth_merkle_commit::{Digest, Name};

use super::options::{Signer, SignerRole};
use crate::output;
use crate::publisher::append;

#[derive(clap::Args)]
pub struct Arguments {
    /// The enclave's executable, or its SHA-256.
    enclave: String,
    /// The scheme that it may serve, as manifests name it.
    #[arg(long)]
    scheme: Name,
    /// Let clients that allow it give this enclave their secret keys. It then serves no other exchange.
    #[arg(long)]
    keyed: bool,
    #[command(flatten)]
    signer: Signer,
}

pub fn run(config: &Config, Arguments { enclave, scheme, keyed, signer }: Arguments) -> Result<()> {
    let (subject, key) =
        (Subject::Enclave(digest(&enclave)?), signer.key(config, SignerRole::Platform)?);
    let report =
        format!("released {subject} for {scheme}{}", if keyed { ", as keyed" } else { "" });
    append(config, &key, subject, &Statement::Release(Release { scheme, keyed }))?;
    Ok(output::print(&report)?)
}

pub fn digest(enclave: &str) -> Result<Digest> {
    let neither = || format!("{enclave:?} is neither a SHA-256 nor a file that can be read");
    enclave.parse().or_else(|_| Ok(Digest::of(&fs::read(enclave).with_context(neither)?)))
}
