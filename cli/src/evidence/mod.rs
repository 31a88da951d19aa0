//! The auditor's commands, and the bundles that they work on.

pub mod audit;
pub mod replay;
pub mod verify;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use quoth_client::{
    Bundle, BundleError, Client, Config, Error, Saved, VerifiedBundle, VerifyError,
};
use quoth_merkle_commit::io::{Store, write_secret};

/// Writes the bundle even if the outcome is a failure, since it is then the evidence.
pub fn save<T>(saved: Saved<T>, path: &Path) -> Result<T> {
    write_secret(path, &saved.bundle.to_bytes())?;
    saved
        .outcome
        .with_context(|| format!("the exchange is saved in {} for `quoth replay`", path.display()))
}

fn open(client: &Client, path: &Path) -> Result<VerifiedBundle> {
    let verified = || -> Result<_> {
        match Bundle::parse(&fs::read(path)?) {
            Err(BundleError::Damaged) => Err(Error::Unverified(VerifyError::DamagedBundle).into()),
            bundle => Ok(client.verify(bundle?)?),
        }
    };
    verified().with_context(|| path.display().to_string())
}

/// The folder of shards that was given, or else the publisher's.
fn store(config: &Config, given: Option<&Path>) -> Option<Store> {
    let configured = config.publish.as_ref().map(|files| config.folder.join(&files.store));
    given.map(Path::to_owned).or(configured).map(Store)
}
