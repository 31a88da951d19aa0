//! The store and the server that a configuration names, as an auditor uses them.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use quoth_client::{Client, Config, Error, VerifyError};
use quoth_merkle_commit::Manifest;
use quoth_publish::{Auditor, Deployment, Leeway, Progress};
use quoth_sets::oprf::{Input, Output, PublicKey};
use quoth_store::{Store, StoreError};

use crate::progress::Stderr;
use crate::{block_on, publisher};

const INPUTS_AT_A_TIME: usize = 1 << 15;

pub struct Configured<'a> {
    config: &'a Config,
    manifest: &'a Manifest,
    store: Option<&'a Path>,
}

/// One version's shards in a store.
pub struct Shards<'a> {
    store: Store,
    manifest: &'a Manifest,
}

pub fn auditor<'a>(
    config: &'a Config,
    manifest: &'a Manifest,
    store: Option<&'a Path>,
    leeway: Leeway,
) -> Auditor<'a, Configured<'a>> {
    let deployment = Configured { config, manifest, store };
    Auditor {
        manifest,
        deployment,
        oprf: publisher::oprf_folder(config),
        leeway,
        progress: &Stderr,
    }
}

impl<'a> Shards<'a> {
    /// Uses the store that was given, or else the publisher's, or else the one for clients.
    pub fn new(config: &Config, manifest: &'a Manifest, given: Option<&Path>) -> Result<Self> {
        let own = config.publish.as_ref().map(|files| &files.store);
        let store = match (given, own.or(config.store.as_ref())) {
            (Some(given), _) => publisher::store(config, given, Path::new(""))?,
            (None, Some(configured)) => publisher::store(config, configured, &config.folder)?,
            (None, None) => bail!("give the published shards with --store, or the setting `store`"),
        };
        Ok(Self { store, manifest })
    }

    pub fn open(&self, shard: u32) -> Result<impl Read> {
        let root = self.manifest.shards[shard as usize].root;
        self.store.open(root).map_err(|error| explain(self.manifest, error))
    }
}

/// A shard that is gone becomes text, so that it does not exit as a fault that may pass.
fn explain(manifest: &Manifest, error: StoreError) -> anyhow::Error {
    let Manifest { name, version, .. } = manifest;
    match error.is_not_found() {
        true => anyhow!(
            "the store lacks the shards of {name} version {version}, which `quoth prune` may have deleted ({error}); give a copy with --store"
        ),
        false => error.into(),
    }
}

impl Deployment for Configured<'_> {
    type Error = anyhow::Error;

    fn explain(&self, error: StoreError) -> anyhow::Error {
        explain(self.manifest, error)
    }

    fn store(&self) -> Result<Store> {
        Ok(Shards::new(self.config, self.manifest, self.store)?.store)
    }

    /// The inputs are blinded, so the server sees none of the items.
    fn oprf(&self, key: PublicKey, inputs: &[Input]) -> Result<Vec<Output>> {
        let Manifest { name, version, .. } = self.manifest;
        // This client does not wait for audits, since those start here.
        let mut config = self.config.clone();
        config.required_auditors.clear();
        let client = Client::new(config)?;
        let live = block_on(async {
            match client.versions(name.as_str()).await {
                Err(Error::Unverified(VerifyError::Dataset(..))) => Ok(Vec::new()),
                live => live,
            }
        })?;
        let served = live.iter().find(|it| it.plan().oprf_key() == Some(key)).with_context(|| {
            let file = publisher::oprf_folder(self.config).keys().join(key.file_name());
            format!(
                "rebuilding {name} version {version} takes its OPRF key, which is no longer served; unless the publisher has pruned that key, ask for it and save it as {}",
                file.display()
            )
        })?;
        let (parts, mut outputs) = (inputs.chunks(INPUTS_AT_A_TIME), Vec::new());
        let done = Stderr.start("applying the server's OPRF", Some(parts.len()));
        block_on(async {
            for part in parts {
                outputs.extend(client.oprf(served, part.to_vec()).await?);
                done();
            }
            Ok(outputs)
        })
    }
}
