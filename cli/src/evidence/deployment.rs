//! The store and the server that a configuration names, as an auditor uses them.

use std::path::Path;

use anyhow::{Result, bail};
use quoth_client::{Client, Config, Dataset};
use quoth_merkle_commit::Manifest;
use quoth_publish::{Auditor, Deployment, Leeway, Progress};
use quoth_sets::oprf::{Input, Output, PublicKey};
use quoth_store::Store;

use crate::progress::Stderr;
use crate::{block_on, publisher};

const INPUTS_AT_A_TIME: usize = 1 << 15;

pub struct Configured<'a> {
    config: &'a Config,
    dataset: &'a Dataset,
    store: Option<&'a Path>,
}

pub fn auditor<'a>(
    config: &'a Config,
    dataset: &'a Dataset,
    store: Option<&'a Path>,
    leeway: Leeway,
) -> Auditor<'a, Configured<'a>> {
    let (deployment, oprf) =
        (Configured { config, dataset, store }, publisher::oprf_folder(config));
    Auditor { manifest: dataset.manifest(), deployment, oprf, leeway, progress: &Stderr }
}

/// A client that does not wait for audits, since those start here.
pub fn client(config: &Config) -> Result<Client> {
    let mut config = config.clone();
    config.required_auditors.clear();
    Ok(Client::new(config)?)
}

/// The store that was given, or else the publisher's.
pub fn store(config: &Config, given: Option<&Path>) -> Result<Store> {
    match (given, &config.publish) {
        (Some(given), _) => publisher::store(config, given, Path::new("")),
        (None, Some(files)) => publisher::store(config, &files.store, &config.folder),
        (None, None) => bail!("give the published shards with --store"),
    }
}

impl Deployment for Configured<'_> {
    type Error = anyhow::Error;

    fn shards(&self, manifest: &Manifest) -> Result<Vec<Vec<u8>>> {
        Ok(store(self.config, self.store)?.read(manifest)?)
    }

    /// The inputs are blinded, so the server sees none of the items.
    fn oprf(&self, key: PublicKey, inputs: &[Input]) -> Result<Vec<Output>> {
        let client = client(self.config)?;
        let has_the_key = |live: &&Dataset| live.plan().oprf_key() == Some(key);
        let (parts, mut outputs) = (inputs.chunks(INPUTS_AT_A_TIME), Vec::new());
        let done = Stderr.start("applying the server's OPRF", Some(parts.len()));
        block_on(async {
            let live = client.versions(self.dataset.manifest().name.as_str()).await?;
            let served = live.iter().find(has_the_key).unwrap_or(self.dataset);
            for part in parts {
                outputs.extend(client.oprf(served, part.to_vec()).await?);
                done();
            }
            Ok(outputs)
        })
    }
}
