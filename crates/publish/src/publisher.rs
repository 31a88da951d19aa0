//! Puts a built version in the store and the log.

use quoth_merkle_commit::io::{AppendError, Draft, Log, now};
use quoth_merkle_commit::log::{SigningKey, Statement, Subject};
use quoth_merkle_commit::{Manifest, Name};
use quoth_store::{Store, StoreError};

use crate::Build;

/// What it takes to publish.
pub struct Publisher {
    /// A key with a grant for the dataset.
    pub key: SigningKey,
    /// The log that lists versions.
    pub log: Log,
    /// Where servers fetch the rows.
    pub store: Store,
}

/// Why a version was not published.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum PublishError {
    #[error("cannot read the rows back from a temporary file")]
    Scratch(#[from] std::io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Append(#[from] AppendError),
}

impl Publisher {
    /// The number that the dataset's next version will have, and its latest live manifest.
    pub fn standing(&self, name: &Name) -> Result<(u64, Option<Manifest>), AppendError> {
        let registry = self.log.registry()?;
        let live = registry.live_versions(name, now()).unwrap_or_default();
        Ok((registry.next_version(name), live.first().map(|live| live.manifest.clone())))
    }

    /// Stores the shards, then logs them as the next version. In that order, a crash leaves the old
    /// version served. Earlier versions stay live for `overlap_seconds`.
    pub fn publish(
        &self,
        name: &Name,
        build: &Build,
        overlap_seconds: u64,
    ) -> Result<Manifest, PublishError> {
        let manifest = build.manifest(name.clone(), 0);
        for (shard, rows) in manifest.shards.iter().zip(&build.shards) {
            self.store.put(shard.root, rows.reader()?)?;
        }
        Ok(self.list(&manifest, overlap_seconds)?)
    }

    /// For a build that the live version already holds: puts back any shard that the store has
    /// lost or damaged, and finishes an append that a crash cut short.
    pub fn confirm(&self, live: &Manifest, build: &Build) -> Result<(), PublishError> {
        for (shard, rows) in live.shards.iter().zip(&build.shards) {
            if self.store.check(live, shard).is_err() {
                self.store.put(shard.root, rows.reader()?)?;
            }
        }
        self.log.append(|_, _| Ok(Vec::new()))
    }

    /// Logs content that the store holds, under the next version, whichever that is by then.
    pub fn list(&self, content: &Manifest, overlap_seconds: u64) -> Result<Manifest, AppendError> {
        let mut manifest = Manifest { overlap_seconds, ..content.clone() };
        self.log.append(|registry, now| -> Result<_, AppendError> {
            (manifest.version, manifest.published_at) = (registry.next_version(&content.name), now);
            let (subject, statement) =
                (Subject::Dataset(content.name.clone()), Statement::Manifest(manifest.to_json()));
            Ok(vec![Draft { signer: &self.key, subject, statement }])
        })?;
        Ok(manifest)
    }
}
