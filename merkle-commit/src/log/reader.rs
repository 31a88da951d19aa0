//! Follows a log from checkpoint to checkpoint.

use std::sync::Arc;

use super::ledger::{Ledger, MAX_ENTRIES};
use super::pieces::without_pauses;
use super::tiles::{self, Tile};
use super::{Checkpoint, LogError, Trust, VerifiedLog};

/// Holds every entry seen so far. A new checkpoint extends the last one if and only if those
/// entries and the new ones hash to its root, so a reader needs no consistency proof.
#[derive(Clone)]
pub struct Reader {
    pub(super) trust: Trust,
    pub(super) ledger: Arc<Ledger>,
}

/// A checkpoint that is signed, witnessed and fresh, but whose entries have not been checked yet.
#[derive(Clone)]
pub struct Update {
    pub(super) signed: Arc<[u8]>,
    pub(super) checkpoint: Checkpoint,
    pub(super) fresh_until: u64,
    known: u64,
}

impl Reader {
    /// A reader that has seen nothing.
    pub fn new(trust: Trust) -> Self {
        Self { ledger: Arc::new(Ledger::empty(&trust)), trust }
    }

    /// A reader that has seen this log, which must have been verified under the same trust.
    pub fn after(trust: Trust, log: &VerifiedLog) -> Self {
        Self { trust, ledger: log.ledger.clone() }
    }

    /// Adds the entries that a clone of this reader has read. On failure nothing changes.
    pub fn absorb(&mut self, clone: &Self) -> Result<(), LogError> {
        let (ours, theirs) = (&self.ledger.leaves, &clone.ledger.leaves);
        if !ours.starts_with(theirs) {
            theirs.starts_with(ours).then_some(()).ok_or(LogError::Forked)?;
            self.ledger = clone.ledger.clone();
        }
        Ok(())
    }

    /// The number of entries seen.
    pub fn size(&self) -> u64 {
        self.ledger.size()
    }

    /// The keys and limits that it reads under.
    pub fn trust(&self) -> &Trust {
        &self.trust
    }

    /// The entries that this reader has beyond a checkpoint. The checkpoint need not be fresh.
    pub fn entries_after(&self, signed_checkpoint: &[u8]) -> Result<&[Arc<[u8]>], LogError> {
        let checkpoint = self.trust.open(signed_checkpoint)?;
        if checkpoint.size <= self.size() && !self.ledger.starts_with(&checkpoint) {
            return Err(LogError::Forked);
        }
        Ok(&self.ledger.entries[checkpoint.size.min(self.size()) as usize..])
    }

    /// Checks a checkpoint. Fetch [`Update::bundles`] and pass them to [`Reader::finish`].
    pub fn begin(&self, signed_checkpoint: &[u8], now: u64) -> Result<Update, LogError> {
        let (checkpoint, fresh_until) = self.trust.verify(signed_checkpoint, now)?;
        let known = self.size();
        match checkpoint.size {
            offered if offered < known => Err(LogError::RolledBack { seen: known, offered }),
            size if size > MAX_ENTRIES => Err(LogError::TooLarge(size)),
            _ => Ok(Update { signed: signed_checkpoint.into(), checkpoint, fresh_until, known }),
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
        if !new_entries.is_empty() {
            self.ledger = Arc::new(self.ledger.followed_by(new_entries, root, |_| false).await?);
        }
        if (self.size(), self.ledger.root) != (size, root) {
            return Err(LogError::Forked);
        }
        Ok(VerifiedLog { update, ledger: self.ledger.clone() })
    }
}

impl Update {
    /// The entry bundles that hold what is new. A full bundle may stand in for a partial one.
    pub fn bundles(&self) -> impl Iterator<Item = Tile> + use<> {
        Tile::covering(self.known, self.checkpoint.size)
    }
}
