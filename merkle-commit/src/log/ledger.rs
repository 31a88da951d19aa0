//! A log's entries, with the state that they replay to.

use std::sync::Arc;

use super::pieces::pause;
use super::{Checkpoint, LogError, Refusal, Registry, Trust};
use crate::Digest;
use crate::tree::{Tree, leaf_hash};

/// The most entries in a log. They are versions and enrolments, not queries, so a real log is far
/// smaller.
pub(super) const MAX_ENTRIES: u64 = 1 << 22;

/// How many entries are replayed between pauses.
const ENTRIES_PER_PIECE: usize = 128;

/// A ledger never changes, so a reader shares it with every `VerifiedLog` that it hands out.
pub(super) struct Ledger {
    pub(super) entries: Vec<Arc<[u8]>>,
    pub(super) outcomes: Vec<Result<(), Refusal>>,
    pub(super) leaves: Vec<Digest>,
    pub(super) root: Digest,
    pub(super) registry: Registry,
}

impl Ledger {
    pub(super) fn empty(trust: &Trust) -> Self {
        Self {
            entries: Vec::new(),
            outcomes: Vec::new(),
            leaves: Vec::new(),
            root: Digest::of(&[]),
            registry: Registry::new(trust.origin.clone(), trust.root_key.clone()),
        }
    }

    pub(super) fn size(&self) -> u64 {
        self.entries.len() as u64
    }

    /// Whether its first entries hash to the checkpoint's root.
    pub(super) fn starts_with(&self, checkpoint: &Checkpoint) -> bool {
        let leaves = self.leaves.get(..checkpoint.size.try_into().unwrap_or(usize::MAX));
        leaves.is_some_and(|leaves| Tree::new(leaves.to_vec()).root() == checkpoint.root)
    }

    /// This ledger followed by `new`, provided that together they hash to `root`. `honoured` says,
    /// by index in the log, which entries an earlier replay accepted.
    pub(super) async fn followed_by(
        &self,
        new: &[&[u8]],
        root: Digest,
        honoured: impl Fn(usize) -> bool,
    ) -> Result<Self, LogError> {
        let leaves: Vec<Digest> =
            self.leaves.iter().copied().chain(new.iter().map(|entry| leaf_hash(entry))).collect();
        if Tree::new(leaves.clone()).root() != root {
            return Err(LogError::ForgedEntries);
        }
        let (mut registry, mut outcomes) = (self.registry.clone(), self.outcomes.clone());
        for (index, entry) in (self.entries.len()..).zip(new) {
            if index % ENTRIES_PER_PIECE == 0 {
                pause().await;
            }
            match if honoured(index) { registry.apply_again(entry) } else { registry.apply(entry) }
            {
                Err(Refusal::RootNotUnderstood) => {
                    return Err(LogError::NotUnderstood(index as u64));
                }
                outcome => outcomes.push(outcome),
            }
        }
        let entries = self.entries.iter().cloned().chain(new.iter().map(|&entry| entry.into()));
        Ok(Self { entries: entries.collect(), outcomes, leaves, root, registry })
    }
}
