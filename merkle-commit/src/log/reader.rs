//! Follows a log from checkpoint to checkpoint.

use std::sync::Arc;

use super::ledger::{Ledger, MAX_ENTRIES};
use super::pieces::without_pauses;
use super::proof::Proven;
use super::proof::memory::Memory;
use super::tiles::{self, Tile};
use super::{Checkpoint, LogError, Trust, VerifiedLog};
use crate::Digest;

/// Holds all that was seen of a log so far, by replay or by proof, and takes only a checkpoint that
/// extends it. Clones are cheap.
#[derive(Clone)]
pub struct Reader {
    pub(super) trust: Trust,
    pub(super) ledger: Arc<Ledger>,
    pub(super) proven: Option<Arc<Proven>>,
    pub(super) memory: Arc<Memory>,
    /// Checkpoints from other readers that have yet to be compared with the largest one.
    pub(super) unsettled: Vec<Checkpoint>,
    /// The last few checkpoints that a larger one was shown to extend.
    pub(super) passed: Vec<Checkpoint>,
}

/// A checkpoint that is signed, witnessed and fresh, but whose entries have not been checked yet.
#[derive(Clone)]
pub struct Update {
    pub(super) signed: Arc<[u8]>,
    pub(super) checkpoint: Checkpoint,
    pub(super) fresh_until: u64,
    /// The root of the state map, if the log and a quorum of witnesses have signed one.
    pub(super) state_root: Option<Digest>,
    /// How many entries the reader held.
    known: u64,
}

impl Reader {
    /// A reader that has seen nothing.
    pub fn new(trust: Trust) -> Self {
        let (proven, memory, unsettled, passed) = Default::default();
        Self { ledger: Arc::new(Ledger::empty(&trust)), trust, proven, memory, unsettled, passed }
    }

    /// A reader that has seen this log, which must have been verified under the same trust.
    pub fn after(trust: Trust, log: &VerifiedLog) -> Self {
        Self { ledger: log.ledger.clone(), ..Self::new(trust) }
    }

    /// The number of entries that it has replayed, and holds. Reading by proof adds none.
    pub fn replayed(&self) -> u64 {
        self.ledger.size()
    }

    /// The keys and limits that it reads under.
    pub fn trust(&self) -> &Trust {
        &self.trust
    }

    /// The entries that this reader has beyond a checkpoint. The checkpoint need not be fresh.
    pub fn entries_after(&self, signed_checkpoint: &[u8]) -> Result<&[Arc<[u8]>], LogError> {
        let checkpoint = self.trust.open(signed_checkpoint)?;
        if checkpoint.size <= self.replayed() && !self.ledger.starts_with(&checkpoint) {
            return Err(LogError::Forked);
        }
        Ok(&self.ledger.entries[checkpoint.size.min(self.replayed()) as usize..])
    }

    /// Checks a checkpoint. To replay, fetch [`Update::bundles`] and pass them to [`Reader::finish`].
    /// To read by proof, call [`Reader::prove`].
    pub fn begin(&self, signed_checkpoint: &[u8], now: u64) -> Result<Update, LogError> {
        let (checkpoint, fresh_until) = self.trust.verify(signed_checkpoint, now)?;
        let seen = self.size();
        match checkpoint.size {
            offered if offered < seen => Err(LogError::RolledBack { seen, offered }),
            size if size > MAX_ENTRIES => Err(LogError::TooLarge(size)),
            _ => Ok(Update {
                signed: signed_checkpoint.into(),
                state_root: self.trust.state_root(&checkpoint, signed_checkpoint),
                checkpoint,
                fresh_until,
                known: self.replayed(),
            }),
        }
    }

    /// Checks the bundles against the checkpoint, and replays what is new. On failure nothing changes.
    pub fn finish(&mut self, update: Update, bundles: &[Vec<u8>]) -> Result<VerifiedLog, LogError> {
        without_pauses(self.finish_in_pieces(update, bundles))
    }

    pub(super) async fn finish_in_pieces(
        &mut self,
        update: Update,
        bundles: &[Vec<u8>],
    ) -> Result<VerifiedLog, LogError> {
        let mut new_entries = Vec::new();
        for (position, tile) in update.bundles().enumerate() {
            let entries = bundles
                .get(position)
                .and_then(|bundle| tiles::decode_bundle(bundle, tiles::WIDTH))
                .filter(|entries| entries.len() as u64 >= tile.width)
                .ok_or_else(|| LogError::DamagedBundle(tile.bundle_path()))?;
            for (index, entry) in tile.range().zip(entries) {
                match self.ledger.entries.get(index) {
                    Some(seen) if **seen != *entry => return Err(LogError::Forked),
                    Some(_) => {}
                    None => new_entries.push(entry),
                }
            }
        }
        self.advance(update, &new_entries).await
    }

    pub(super) async fn advance(
        &mut self,
        update: Update,
        new_entries: &[&[u8]],
    ) -> Result<VerifiedLog, LogError> {
        let Checkpoint { size, root, .. } = update.checkpoint;
        let ledger = match new_entries {
            [] => self.ledger.clone(),
            _ => Arc::new(self.ledger.followed_by(new_entries, root, |_| false).await?),
        };
        if (ledger.size(), ledger.root) != (size, root) {
            return Err(LogError::Forked);
        }
        // The entries that were held have been compared already. What was seen by proof has not.
        let held = (self.ledger.size(), self.ledger.root);
        if !self.tips().iter().all(|tip| (tip.size, tip.root) == held || ledger.starts_with(tip)) {
            return Err(LogError::Forked);
        }
        self.settle(&update.checkpoint);
        self.ledger = ledger.clone();
        Ok(VerifiedLog { update, ledger })
    }
}

impl Update {
    /// The number of entries in the log.
    pub fn size(&self) -> u64 {
        self.checkpoint.size
    }

    /// Whether the log and a quorum of witnesses have signed the state, so that it can be read by proof.
    pub fn has_signed_state(&self) -> bool {
        self.state_root.is_some()
    }

    pub(super) fn check_fresh(&self, now: u64) -> Result<(), LogError> {
        match now.saturating_sub(self.fresh_until) {
            0 => Ok(()),
            overdue_seconds => Err(LogError::Stale { overdue_seconds }),
        }
    }

    /// The entry bundles that hold what is new. A full bundle may stand in for a partial one.
    pub fn bundles(&self) -> impl Iterator<Item = Tile> + use<> {
        Tile::covering(self.known, self.checkpoint.size)
    }
}
