//! Follows a log from checkpoint to checkpoint.

use std::sync::Arc;

use super::tiles::{self, Tile};
use super::{Checkpoint, Refusal, Registry, Trust};
use crate::Digest;
use crate::tree::{Tree, leaf_hash};

/// Entries are versions and enrolments, not queries, so a real log is far smaller.
const MAX_ENTRIES: u64 = 1 << 22;

const STATE_HEADER: &[u8] = b"quoth/v1/log-state\n";

/// Holds every entry seen so far. A new checkpoint is consistent with the last exactly if those
/// entries and the new ones hash to its root, so no proof and no tile of hashes is needed.
pub struct Reader {
    trust: Trust,
    entries: Vec<Vec<u8>>,
    leaves: Vec<Digest>,
    root: Digest,
    registry: Arc<Registry>,
}

/// A checkpoint that is signed, witnessed and fresh, but not yet tied to entries.
pub struct Update {
    checkpoint: Checkpoint,
    fresh_until: u64,
    known: u64,
}

/// The first of the client's checks has passed: this is the whole log, as witnesses saw it lately.
/// Only a [`Reader`] can make one.
#[derive(Clone)]
pub struct VerifiedLog {
    checkpoint: Checkpoint,
    fresh_until: u64,
    registry: Arc<Registry>,
}

/// Why a log cannot be believed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum LogError {
    #[error("the log's checkpoint is malformed")]
    MalformedCheckpoint,
    #[error("the log's checkpoint is not signed by the log's key")]
    UnsignedCheckpoint,
    #[error("the checkpoint is that of another log")]
    OtherLog,
    #[error("the log's checkpoint has {found} of the {needed} witness signatures that it needs")]
    TooFewWitnesses { found: usize, needed: usize },
    #[error("the log's checkpoint is dated in the future; check this machine's clock")]
    FutureDated,
    #[error("the log's checkpoint went stale {overdue_seconds} s ago")]
    Stale { overdue_seconds: u64 },
    #[error("the log was rolled back from {seen} entries to {offered}")]
    RolledBack { seen: u64, offered: u64 },
    #[error("the log has forked: it no longer holds the entries seen before")]
    Forked,
    #[error("the log claims {0} entries, more than a client replays")]
    TooLarge(u64),
    #[error("the log's entry bundle {0} is damaged or too large")]
    DamagedBundle(String),
    #[error("the log's entries do not hash to its checkpoint")]
    ForgedEntries,
    #[error("root signed log entry {0}, which this release does not understand; upgrade Quoth")]
    NotUnderstood(u64),
    #[error("the saved state of the log is damaged, or from a later release")]
    DamagedState,
}

impl Reader {
    /// A reader that has seen nothing.
    pub fn new(trust: Trust) -> Self {
        let registry = Arc::new(Registry::new(trust.origin.clone(), trust.root_key.clone()));
        Self { trust, entries: Vec::new(), leaves: Vec::new(), root: Digest::of(&[]), registry }
    }

    /// The number of entries seen.
    pub fn size(&self) -> u64 {
        self.entries.len() as u64
    }

    /// The keys and limits that it reads under.
    pub fn trust(&self) -> &Trust {
        &self.trust
    }

    /// Checks a checkpoint. Fetch [`Update::bundles`] and pass them to [`Reader::finish`].
    pub fn begin(&self, signed_checkpoint: &[u8], now: u64) -> Result<Update, LogError> {
        let (checkpoint, fresh_until) = self.trust.verify(signed_checkpoint, now)?;
        match checkpoint.size {
            offered if offered < self.size() => {
                Err(LogError::RolledBack { seen: self.size(), offered })
            }
            size if size > MAX_ENTRIES => Err(LogError::TooLarge(size)),
            _ => Ok(Update { checkpoint, fresh_until, known: self.size() }),
        }
    }

    /// Ties the bundles to the checkpoint and replays what is new. On failure nothing changes.
    pub fn finish(&mut self, update: Update, bundles: &[Vec<u8>]) -> Result<VerifiedLog, LogError> {
        let mut new_entries = Vec::new();
        for (position, tile) in update.bundles().enumerate() {
            let entries = bundles
                .get(position)
                .and_then(|bundle| tiles::decode_bundle(bundle, tiles::WIDTH))
                .filter(|entries| entries.len() as u64 >= tile.width)
                .ok_or_else(|| LogError::DamagedBundle(tile.bundle_path()))?;
            for (index, entry) in tile.range().zip(entries) {
                match self.entries.get(index) {
                    Some(seen) if seen != entry => return Err(LogError::Forked),
                    Some(_) => {}
                    None => new_entries.push(entry),
                }
            }
        }
        let Update { checkpoint, fresh_until, .. } = update;
        if !new_entries.is_empty() {
            self.extend(&new_entries, checkpoint.root)?;
        }
        if (self.size(), self.root) != (checkpoint.size, checkpoint.root) {
            return Err(LogError::Forked);
        }
        Ok(VerifiedLog { checkpoint, fresh_until, registry: self.registry.clone() })
    }

    /// What to keep between runs, so that a rollback or a fork is noticed after a restart too.
    pub fn save(&self) -> Vec<u8> {
        [STATE_HEADER, &self.root.0, &tiles::encode_bundle(&self.entries)].concat()
    }

    /// The reader that [`Reader::save`] described.
    pub fn restore(trust: Trust, saved: &[u8]) -> Result<Self, LogError> {
        let parts = saved.strip_prefix(STATE_HEADER).and_then(|rest| rest.split_first_chunk());
        let (root, bundle) = parts.ok_or(LogError::DamagedState)?;
        let entries = tiles::decode_bundle(bundle, MAX_ENTRIES).ok_or(LogError::DamagedState)?;
        let mut reader = Self::new(trust);
        match reader.extend(&entries, Digest(*root)) {
            Err(LogError::ForgedEntries) => Err(LogError::DamagedState),
            outcome => outcome.map(|()| reader),
        }
    }

    fn extend(&mut self, entries: &[&[u8]], root: Digest) -> Result<(), LogError> {
        let leaves: Vec<Digest> = self
            .leaves
            .iter()
            .copied()
            .chain(entries.iter().map(|entry| leaf_hash(entry)))
            .collect();
        if Tree::new(leaves.clone()).root() != root {
            return Err(LogError::ForgedEntries);
        }
        let mut registry = Registry::clone(&self.registry);
        for (index, entry) in (self.size()..).zip(entries) {
            if registry.apply(entry) == Err(Refusal::RootNotUnderstood) {
                return Err(LogError::NotUnderstood(index));
            }
        }
        self.entries.extend(entries.iter().map(|entry| entry.to_vec()));
        (self.leaves, self.root, self.registry) = (leaves, root, Arc::new(registry));
        Ok(())
    }
}

impl Update {
    /// The entry bundles that hold what is new. A full bundle may stand in for a partial one.
    pub fn bundles(&self) -> impl Iterator<Item = Tile> + use<> {
        Tile::covering(self.known, self.checkpoint.size)
    }
}

impl VerifiedLog {
    /// What the log says, provided that its checkpoint is still fresh.
    pub fn registry(&self, now: u64) -> Result<&Registry, LogError> {
        match now.saturating_sub(self.fresh_until) {
            0 => Ok(&self.registry),
            overdue_seconds => Err(LogError::Stale { overdue_seconds }),
        }
    }

    /// The checkpoint that was verified.
    pub fn checkpoint(&self) -> &Checkpoint {
        &self.checkpoint
    }
}
