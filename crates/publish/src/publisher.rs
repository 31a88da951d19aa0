//! Puts a built version in the store and the log.

use quoth_merkle_commit::io::{AppendError, Draft, Log, Store, now};
use quoth_merkle_commit::log::{SigningKey, Statement, Subject};
use quoth_merkle_commit::{Digest, Manifest, Name};

/// What it takes to publish.
pub struct Publisher {
    /// A key with a grant for the dataset.
    pub key: SigningKey,
    /// The log that lists versions.
    pub log: Log,
    /// Where servers fetch the rows.
    pub store: Store,
}

impl Publisher {
    /// The number that the dataset's next version will have, and its latest live manifest.
    pub fn standing(&self, name: &Name) -> Result<(u64, Option<Manifest>), AppendError> {
        let registry = self.log.registry()?;
        let live = registry.live_versions(name, now()).unwrap_or_default();
        Ok((registry.next_version(name), live.first().map(|live| live.manifest.clone())))
    }

    /// Stores the shards, then logs the manifest that `describe` gives for the next version. In
    /// that order, a crash leaves the old version served.
    ///
    /// If another publisher takes that version first, `describe` is asked for the one after.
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
        let mut logged = None;
        self.log.append(|registry, now| -> Result<_, E> {
            let described = describe(registry.next_version(name))?;
            let manifest = Manifest { published_at: now, overlap_seconds, ..described };
            let statement = Statement::Manifest(logged.insert(manifest).to_json());
            Ok(vec![Draft {
                signer: &self.key,
                subject: Subject::Dataset(name.clone()),
                statement,
            }])
        })?;
        Ok(logged.expect("what was appended was composed"))
    }
}
