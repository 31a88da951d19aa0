//! The auditor's commands, and the bundles that they work on.

pub mod audit;
mod deployment;
pub mod replay;
pub mod verify;
mod versions;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use quoth_client::{Bundle, Client, Config, Error, Saved, VerifiedBundle};
use quoth_merkle_commit::io::{ensure_replaceable, write_secret};

use crate::block_on;
use crate::report::{About, Format};

/// Writes the bundle even if the outcome is a failure, since it is then the evidence.
pub fn save<T>(path: &Path, ask: impl Future<Output = Result<Saved<T>, Error>>) -> Result<T> {
    ensure_replaceable(path, &Bundle::STARTS)?;
    let saved = block_on(ask)?;
    write_secret(path, &saved.bundle.to_bytes())?;
    saved
        .outcome
        .with_context(|| format!("the exchange is saved in {} for `quoth replay`", path.display()))
}

/// A bundle that fails its checks is reported with none of what it claims.
fn open(config: &Config, path: &Path, format: Format) -> Result<VerifiedBundle> {
    let verified = || -> Result<_> {
        let bundle = Bundle::parse(&fs::read(path)?).map_err(Error::from)?;
        Ok(Client::new(config.clone())?.verify(bundle)?)
    };
    format.or_failure(&About::default(), verified().with_context(|| path.display().to_string()))
}
