//! Puts a built version in the store and the log.

use quoth_merkle_commit::io::{AppendError, FolderLog, Store, now};
use quoth_merkle_commit::log::{SigningKey, Statement, Subject};
use quoth_merkle_commit::{Digest, Manifest, Name};

/// What it takes to publish.
pub struct Publisher {
    /// A key with a grant for the dataset.
    pub key: SigningKey,
    /// The log that lists versions.
    pub log: FolderLog,
    /// Where servers fetch the rows.
    pub store: Store,
}

impl Publisher {
    /// The number that the dataset's next version will have, and its latest live manifest.
    pub fn standing(&self, name: &Name) -> Result<(u64, Option<Manifest>), AppendError> {
        let log = self.log.open()?;
        let live = log.registry().live_versions(name, now()).unwrap_or_default();
        Ok((log.registry().next_version(name), live.first().map(|live| live.manifest.clone())))
    }

    /// Stores the shards, then logs the manifest that `describe` gives for the next version. In
    /// that order, a crash leaves the old version served.
    pub fn publish<'a, E: From<AppendError>>(
        &self,
        name: &Name,
        shards: impl IntoIterator<Item = (Digest, &'a [u8])>,
        overlap_seconds: u64,
        describe: impl Fn(u64) -> Result<Manifest, E>,
    ) -> Result<Manifest, E> {
        for (root, rows) in shards {
            self.store.put(root, rows).map_err(AppendError::from)?;
        }
        let (log, now) = (self.log.open()?, now());
        let described = describe(log.registry().next_version(name))?;
        let manifest = Manifest { published_at: now, overlap_seconds, ..described };
        let statement = Statement::Manifest(manifest.to_json());
        log.append(&self.key, Subject::Dataset(name.clone()), &statement, now)?;
        Ok(manifest)
    }
}
