//! A log that has passed the first of the client's checks.

use std::sync::Arc;

use super::ledger::{Ledger, MAX_ENTRIES};
use super::pieces::without_pauses;
use super::{Checkpoint, Entry, LogError, Reader, Refusal, Registry, Trust, Update, tiles};
use crate::tree::Tree;

pub(super) const EXPORT_HEADER: &[u8] = b"quoth/v1/log-export\n";

/// The whole log, as witnesses saw it lately. Only a [`Reader`] can make one. Clones are cheap.
#[derive(Clone)]
pub struct VerifiedLog {
    pub(super) update: Update,
    pub(super) ledger: Arc<Ledger>,
}

/// One entry of a log, and what came of it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Record {
    /// Its place in the log, from 0.
    pub index: u64,
    /// Its content and the label on its signature, if it has the form of an entry. Unless it was
    /// honoured, anyone may have written these.
    pub content: Option<(Entry, String)>,
    /// Whether replay honoured it.
    pub outcome: Result<(), Refusal>,
}

impl VerifiedLog {
    /// What the log says, provided that its checkpoint is still fresh.
    pub fn registry(&self, now: u64) -> Result<&Registry, LogError> {
        self.update.check_fresh(now).map(|()| &self.ledger.registry)
    }

    /// The checkpoint that was verified.
    pub fn checkpoint(&self) -> &Checkpoint {
        &self.update.checkpoint
    }

    /// The checkpoint as it was served, with its signature and cosignatures.
    pub fn signed_checkpoint(&self) -> &[u8] {
        &self.update.signed
    }

    /// The last second, in Unix time, at which the checkpoint is fresh.
    pub fn fresh_until(&self) -> u64 {
        self.update.fresh_until
    }

    /// The signed bytes of an entry.
    pub fn entry(&self, index: u64) -> Option<&[u8]> {
        self.ledger.entries.get(usize::try_from(index).ok()?).map(AsRef::as_ref)
    }

    /// An entry, parsed.
    pub fn record(&self, index: u64) -> Option<Record> {
        let content = Entry::from_note_unchecked(self.entry(index)?);
        Some(Record { index, content, outcome: self.ledger.outcomes[index as usize] })
    }

    /// Whether the log had this checkpoint, now or at some smaller size.
    pub fn passed_through(&self, checkpoint: &Checkpoint) -> bool {
        checkpoint.origin == self.checkpoint().origin && self.ledger.starts_with(checkpoint)
    }

    /// The tree over the entries.
    pub fn tree(&self) -> Tree {
        Tree::new(self.ledger.leaves.clone())
    }

    /// A copy that [`VerifiedLog::import`] can check with no network: the signed checkpoint with
    /// its cosignatures, and every entry.
    pub fn export(&self) -> Vec<u8> {
        let signed = self.signed_checkpoint();
        let length = (signed.len() as u64).to_be_bytes();
        [EXPORT_HEADER, &length, signed, &tiles::encode_bundle(&self.ledger.entries)].concat()
    }

    /// Checks a copy as a new reader would have checked the log at the Unix time `at`.
    pub fn import(trust: Trust, bytes: &[u8], at: u64) -> Result<VerifiedLog, LogError> {
        let parts = || {
            let (&length, rest) = bytes.strip_prefix(EXPORT_HEADER)?.split_first_chunk()?;
            let (signed, bundle) =
                rest.split_at_checked(u64::from_be_bytes(length).try_into().ok()?)?;
            Some((signed, tiles::decode_bundle(bundle, MAX_ENTRIES)?))
        };
        let (signed, entries) = parts().ok_or(LogError::DamagedExport)?;
        let mut reader = Reader::new(trust);
        let update = reader.begin(signed, at)?;
        if entries.len() as u64 != update.checkpoint.size {
            return Err(LogError::DamagedExport);
        }
        without_pauses(reader.advance(update, &entries))
    }
}
