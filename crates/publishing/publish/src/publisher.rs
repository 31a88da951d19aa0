//! Puts a built version in the store and the log.

use quoth_merkle_commit::io::{AppendError, Draft, Log, now};
use quoth_merkle_commit::log::{Entry, Lapse, Registry, SigningKey, Statement, Subject};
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

/// Where a dataset stood in the log when a publication started. The publication holds only while
/// it still stands there, so a slow one cannot undo a revocation or a rotation that overtook it.
pub struct Standing {
    /// The number that its next version will have.
    pub next_version: u64,
    /// Its latest version, if that is live.
    pub live: Option<Manifest>,
    name: Name,
    /// Any entry about the dataset changes the sequence number and the predecessor of the next.
    next_entry: Entry,
    /// Revoking a key adds no entry to the histories of its datasets.
    is_signer_revoked: bool,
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
    #[error(
        "{0} was published or revoked since this command started, so nothing was logged; see `quoth list {0}`"
    )]
    Overtaken(Name),
}

impl Publisher {
    /// Starts a publication.
    pub fn standing(&self, name: &Name) -> Result<Standing, AppendError> {
        Ok(Standing::new(name, &self.log.registry()?, now()))
    }

    /// Fails if the dataset has moved on. Call it before keeping anything that was built for it.
    pub fn check(&self, standing: &Standing) -> Result<(), PublishError> {
        standing.check(&self.log.registry()?, now())
    }

    /// Stores the shards, then logs them as the next version. In that order, a crash leaves the old
    /// version served. Earlier versions stay live for `overlap_seconds`.
    pub fn publish(
        &self,
        standing: &Standing,
        build: &Build,
        overlap_seconds: u64,
    ) -> Result<Manifest, PublishError> {
        let manifest = build.manifest(standing.name.clone(), standing.next_version);
        for (shard, rows) in manifest.shards.iter().zip(&build.shards) {
            self.store.put(shard.root, rows.reader()?)?;
        }
        self.list(standing, &manifest, overlap_seconds)
    }

    /// For a build that the live version already holds: puts back any shard that the store has
    /// lost or damaged, and has a folder log cosigned again.
    pub fn confirm(&self, live: &Manifest, build: &Build) -> Result<(), PublishError> {
        for (shard, rows) in live.shards.iter().zip(&build.shards) {
            if self.store.check(live, shard).is_err() {
                self.store.put(shard.root, rows.reader()?)?;
            }
        }
        self.log.append(|_, _| Ok(Vec::new()))
    }

    /// Logs content that the store holds as the next version.
    pub fn list(
        &self,
        standing: &Standing,
        content: &Manifest,
        overlap_seconds: u64,
    ) -> Result<Manifest, PublishError> {
        let (name, version) = (standing.name.clone(), standing.next_version);
        let mut manifest = Manifest { name, version, overlap_seconds, ..content.clone() };
        // The entry names its predecessor, so no other can get in between this check and the append.
        self.log.append(|registry, now| -> Result<_, PublishError> {
            standing.check(registry, now)?;
            manifest.published_at = now;
            let (subject, statement) =
                (standing.next_entry.subject.clone(), Statement::Manifest(manifest.to_json()));
            Ok(vec![Draft { signer: &self.key, subject, statement }])
        })?;
        Ok(manifest)
    }
}

impl Standing {
    fn new(name: &Name, registry: &Registry, now: u64) -> Self {
        let live = registry.live_versions(name, now);
        let subject = Subject::Dataset(name.clone());
        Self {
            next_version: registry.next_version(name),
            name: name.clone(),
            next_entry: registry.draft(subject, &Statement::Manifest(String::new())),
            is_signer_revoked: live == Err(Lapse::SignerRevoked),
            live: live.unwrap_or_default().first().map(|live| live.manifest.clone()),
        }
    }

    /// Fails unless the dataset stands in the same place in this state of the log.
    pub fn check(&self, registry: &Registry, now: u64) -> Result<(), PublishError> {
        let present = Self::new(&self.name, registry, now);
        let is_unmoved = present.next_entry == self.next_entry
            && present.is_signer_revoked == self.is_signer_revoked;
        if is_unmoved { Ok(()) } else { Err(PublishError::Overtaken(self.name.clone())) }
    }
}
