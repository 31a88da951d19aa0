//! Where a dataset stood in the log when a publication started.

use quoth_merkle_commit::log::{Entry, Lapse, Registry, Statement, Subject};
use quoth_merkle_commit::{Digest, Manifest, Name};

use crate::PublishError;

/// A publication holds only while the dataset still stands here, so a slow one cannot undo a
/// revocation or a rotation that overtook it.
pub(crate) struct Standing {
    pub(crate) name: Name,
    pub(crate) next_version: u64,
    /// The latest version, if that is live.
    pub(crate) live: Option<Manifest>,
    /// Any entry about the dataset changes the sequence number and the predecessor of the next.
    next_entry: Entry,
    /// Revoking a key adds no entry to the histories of its datasets.
    is_signer_revoked: bool,
}

impl Standing {
    pub(crate) fn new(name: &Name, registry: &Registry, now: u64) -> Self {
        let live = registry.live_versions(name, now);
        let subject = Subject::Dataset(name.clone());
        Self {
            name: name.clone(),
            next_version: registry.next_version(name),
            next_entry: registry.draft(subject, &Statement::Manifest(String::new())),
            is_signer_revoked: live == Err(Lapse::SignerRevoked),
            live: live.unwrap_or_default().first().map(|live| live.manifest.clone()),
        }
    }

    /// Differs whenever [`Standing::check`] would fail, so that other machines can compare it.
    pub(crate) fn digest(&self) -> Digest {
        let fields = [self.next_entry.text().into_bytes(), vec![self.is_signer_revoked.into()]];
        Digest::tagged("standing", &[&fields[0], &fields[1]])
    }

    /// Fails unless the dataset stands in the same place in this state of the log.
    pub(crate) fn check(&self, registry: &Registry, now: u64) -> Result<(), PublishError> {
        let present = Self::new(&self.name, registry, now);
        let is_unmoved = present.next_entry == self.next_entry
            && present.is_signer_revoked == self.is_signer_revoked;
        if is_unmoved { Ok(()) } else { Err(PublishError::Overtaken(self.name.clone())) }
    }
}
