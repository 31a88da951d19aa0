//! Keeps all that a reader has seen in one history, whether it was replayed, proven or merged.
//!
//! Every checkpoint that a reader has seen is a prefix of one of its *tips*. It has one tip, unless
//! it has merged a checkpoint that it takes tiles to compare. The next update must extend them all.

use std::sync::Arc;

use super::{Checkpoint, LogError, Reader};

/// Enough for the operations that are under way at one time.
const KEPT_PASSED: usize = 16;

impl Reader {
    /// The size of the largest checkpoint seen.
    pub fn size(&self) -> u64 {
        self.top().size
    }

    /// Whether all that it has seen is known to be one history. If not, an update will tell, and
    /// must come before [`Reader::save`].
    pub fn is_settled(&self) -> bool {
        self.unsettled.is_empty()
    }

    /// Adds what another reader of the log has seen. On failure nothing changes.
    pub fn absorb(&mut self, other: &Self) -> Result<(), LogError> {
        let mut joined = self.clone();
        let (ours, theirs) = (&self.ledger.leaves, &other.ledger.leaves);
        if !ours.starts_with(theirs) {
            theirs.starts_with(ours).then_some(()).ok_or(LogError::Forked)?;
            joined.ledger = other.ledger.clone();
        }
        joined.proven = match (&self.proven, &other.proven) {
            (Some(ours), Some(theirs)) => Some(Arc::new(ours.joined(theirs)?)),
            (ours, theirs) => ours.clone().or(theirs.clone()),
        };
        Arc::make_mut(&mut joined.memory).merge(&other.memory);
        joined.note_passed(other.passed.iter().cloned());
        joined.unsettled.clear();
        for tip in self.tips().into_iter().chain(other.tips()) {
            match joined.passes_through(&tip) {
                Some(false) => return Err(LogError::Forked),
                None if !joined.unsettled.contains(&tip) => joined.unsettled.push(tip),
                _ => {}
            }
        }
        *self = joined;
        Ok(())
    }

    pub(super) fn tips(&self) -> Vec<Checkpoint> {
        let tips = self.unsettled.iter().cloned().chain([self.top()]);
        tips.filter(|tip| tip.size > 0).collect()
    }

    /// Notes that a checkpoint, which is about to be the top, extends every tip.
    pub(super) fn settle(&mut self, checkpoint: &Checkpoint) {
        self.note_passed(self.tips().into_iter().filter(|tip| tip != checkpoint));
        self.unsettled.clear();
    }

    pub(super) fn top(&self) -> Checkpoint {
        let (size, root) = (self.ledger.size(), self.ledger.root);
        match self.proven.as_ref().map(|proven| &proven.edge.checkpoint) {
            Some(proven) if proven.size > size => proven.clone(),
            _ => Checkpoint { origin: self.trust.origin.clone(), size, root },
        }
    }

    /// Whether the checkpoint is the top or comes before a larger one, if that takes no fetch to tell.
    fn passes_through(&self, checkpoint: &Checkpoint) -> Option<bool> {
        let top = self.top();
        if checkpoint.size == top.size {
            return Some(*checkpoint == top);
        }
        if self.passed.contains(checkpoint) {
            return Some(true);
        }
        if checkpoint.size < self.ledger.size() {
            return Some(self.ledger.starts_with(checkpoint));
        }
        let edge = &self.proven.as_ref()?.edge;
        edge.tiles_filled_since(checkpoint.size).is_empty().then_some(())?;
        edge.extends(checkpoint, &[]).ok()
    }

    fn note_passed(&mut self, checkpoints: impl Iterator<Item = Checkpoint>) {
        self.passed.extend(checkpoints);
        self.passed.sort_by_key(|checkpoint| std::cmp::Reverse(checkpoint.size));
        self.passed.dedup();
        self.passed.truncate(KEPT_PASSED);
    }
}
