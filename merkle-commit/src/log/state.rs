//! What a reader keeps between runs, so that a rollback or a fork is noticed after a restart too.
//!
//! Checking signatures and manifests is most of the cost of a replay, so the state also says which entries
//! were honoured. The rules are still run on every entry, since a later release may know more.

use std::sync::Arc;

use super::ledger::MAX_ENTRIES;
use super::pieces::without_pauses;
use super::{LogError, Reader, Trust, tiles};
use crate::Digest;
use crate::tree::{Tree, leaf_hash};

const HEADER: &[u8] = b"quoth/v2/log-state\n";
const HEADER_WITHOUT_VERDICTS: &[u8] = b"quoth/v1/log-state\n";

struct Saved<'a> {
    root: Digest,
    /// 1 for each entry that was honoured. Empty if that is not known under this trust.
    verdicts: &'a [u8],
    entries: Vec<&'a [u8]>,
}

impl Reader {
    /// The state, as bytes.
    pub fn save(&self) -> Vec<u8> {
        [self.state_heading(), self.verdicts(), tiles::encode_bundle(&self.ledger.entries)].concat()
    }

    /// The reader that [`Reader::save`] described.
    pub fn restore(trust: Trust, saved: &[u8]) -> Result<Self, LogError> {
        let mut reader = Self::new(trust);
        reader.merge(saved).map(|()| reader)
    }

    /// Adds the entries that another reader of the same log saved. On failure nothing changes.
    pub fn merge(&mut self, saved: &[u8]) -> Result<(), LogError> {
        let Saved { root, verdicts, entries } =
            Saved::parse(saved, &self.trust).ok_or(LogError::DamagedState)?;
        let ours = &self.ledger.entries;
        let agree = ours.iter().zip(&entries).all(|(ours, theirs)| **ours == **theirs);
        if agree && entries.len() > ours.len() {
            let honoured = |index| verdicts.get(index) == Some(&1);
            let replay = self.ledger.followed_by(&entries[ours.len()..], root, honoured);
            self.ledger = match without_pauses(replay) {
                Err(LogError::ForgedEntries) => return Err(LogError::DamagedState),
                outcome => Arc::new(outcome?),
            };
        } else if Tree::new(entries.into_iter().map(leaf_hash).collect()).root() != root {
            return Err(LogError::DamagedState);
        } else if !agree {
            return Err(LogError::Forked);
        }
        Ok(())
    }

    /// The first bytes that [`Reader::save`] gives. They commit to the whole state, so a file that
    /// starts with them holds nothing new, and need not be read further.
    pub fn state_heading(&self) -> Vec<u8> {
        let root = self.ledger.root;
        let scope = scope(&self.trust, root, &self.verdicts());
        [HEADER, &root.0, &scope.0, &self.size().to_be_bytes()].concat()
    }

    fn verdicts(&self) -> Vec<u8> {
        self.ledger.outcomes.iter().map(|outcome| outcome.is_ok().into()).collect()
    }
}

impl<'a> Saved<'a> {
    fn parse(saved: &'a [u8], trust: &Trust) -> Option<Self> {
        let entries = |bundle| tiles::decode_bundle(bundle, MAX_ENTRIES);
        if let Some(rest) = saved.strip_prefix(HEADER_WITHOUT_VERDICTS) {
            let (&root, bundle) = rest.split_first_chunk()?;
            return Some(Self { root: Digest(root), verdicts: &[], entries: entries(bundle)? });
        }
        let (&root, rest) = saved.strip_prefix(HEADER)?.split_first_chunk()?;
        let (&saved_scope, rest) = rest.split_first_chunk()?;
        let (&size, rest) = rest.split_first_chunk()?;
        let (verdicts, bundle) =
            rest.split_at_checked(u64::from_be_bytes(size).try_into().ok()?)?;
        let in_scope = scope(trust, Digest(root), verdicts).0 == saved_scope;
        Some(Self {
            root: Digest(root),
            verdicts: if in_scope { verdicts } else { &[] },
            entries: entries(bundle)?,
        })
    }
}

/// Binds the verdicts to these entries and this root key. Verdicts saved for any others are ignored.
fn scope(trust: &Trust, root: Digest, verdicts: &[u8]) -> Digest {
    Digest::tagged("log-state", &[trust.root_key.to_string().as_bytes(), &root.0, verdicts])
}
