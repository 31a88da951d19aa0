//! What a reader keeps between runs, so that a rollback or a fork is noticed after a restart too.
//!
//! Checking signatures and manifests is most of the cost of a replay, so the state also says which entries
//! were honoured. The rules are still run on every entry, since a later release may know more.
//!
//! Version 3 holds what was read by proof, and then the entries as version 2 has them. A reader that
//! has only replayed writes version 2.

use std::sync::Arc;

use super::ledger::{Ledger, MAX_ENTRIES};
use super::pieces::without_pauses;
use super::proof::Proven;
use super::proof::bytes::{self, Input};
use super::{LogError, Reader, Trust, tiles};
use crate::Digest;
use crate::tree::{Tree, leaf_hash};

const HEADER_WITH_PROOFS: &[u8] = b"quoth/v3/log-state\n";
const HEADER: &[u8] = b"quoth/v2/log-state\n";
const HEADER_WITHOUT_VERDICTS: &[u8] = b"quoth/v1/log-state\n";
/// A header, two hashes and a size.
const HEADING_BYTES: usize = HEADER.len() + 2 * size_of::<Digest>() + size_of::<u64>();

struct Saved<'a> {
    root: Digest,
    /// 1 for each entry that was honoured. Empty if that is not known under this trust.
    verdicts: &'a [u8],
    entries: Vec<&'a [u8]>,
}

impl Reader {
    /// The state, as bytes.
    pub fn save(&self) -> Vec<u8> {
        let entries = tiles::encode_bundle(&self.ledger.entries);
        let replayed = [self.replay_heading(), self.verdicts(), entries].concat();
        match self.proofs() {
            Some(proofs) => [self.state_heading(), bytes::pack([&proofs[..], &replayed])].concat(),
            None => replayed,
        }
    }

    /// The reader that [`Reader::save`] described.
    pub fn restore(trust: Trust, saved: &[u8]) -> Result<Self, LogError> {
        let mut reader = Self::new(trust);
        reader.merge(saved).map(|()| reader)
    }

    /// Adds what another reader of the same log saved. On failure nothing changes.
    pub fn merge(&mut self, saved: &[u8]) -> Result<(), LogError> {
        let mut other = Self::new(self.trust.clone());
        let replayed = match saved.strip_prefix(HEADER_WITH_PROOFS) {
            Some(rest) => other.take_proofs(rest).ok_or(LogError::DamagedState)?,
            None => saved,
        };
        other.ledger = self.longer_ledger(replayed)?;
        // That ledger may be this reader's own, which the saved proofs were never compared with.
        other.unsettled.extend(other.proven.iter().map(|it| it.edge.checkpoint.clone()));
        self.absorb(&other)
    }

    /// The first bytes that [`Reader::save`] gives. They commit to the whole state, so a file that
    /// starts with them holds nothing new, and need not be read further.
    pub fn state_heading(&self) -> Vec<u8> {
        let Some(proofs) = self.proofs() else { return self.replay_heading() };
        let (top, hash) = (self.top(), hash_of(&proofs, &self.replay_heading()));
        [HEADER_WITH_PROOFS, &top.root.0, &hash.0, &top.size.to_be_bytes()].concat()
    }

    fn replay_heading(&self) -> Vec<u8> {
        let root = self.ledger.root;
        let scope = scope(&self.trust, root, &self.verdicts());
        [HEADER, &root.0, &scope.0, &self.replayed().to_be_bytes()].concat()
    }

    fn proofs(&self) -> Option<Vec<u8>> {
        let proven = self.proven.as_ref()?.to_bytes();
        let memory = serde_json::to_vec(&*self.memory).expect("its keys are strings and integers");
        Some(bytes::pack([&proven[..], &memory]))
    }

    /// Reads what follows the header of version 3, and returns the part that holds the entries.
    fn take_proofs<'a>(&mut self, saved: &'a [u8]) -> Option<&'a [u8]> {
        let mut input = Input(saved);
        let (_root, hash, _size) = (input.digest()?, input.digest()?, input.u64()?);
        let [proofs, replayed] = bytes::unpack(input.0)?[..] else { return None };
        let [proven, memory] = bytes::unpack(proofs)?[..] else { return None };
        self.proven = Some(Arc::new(Proven::parse(proven)?));
        self.memory = Arc::new(serde_json::from_slice(memory).ok()?);
        (hash_of(proofs, replayed.get(..HEADING_BYTES)?) == hash).then_some(replayed)
    }

    /// This reader's ledger or the saved one, provided that the one starts with the other.
    fn longer_ledger(&self, saved: &[u8]) -> Result<Arc<Ledger>, LogError> {
        let Saved { root, verdicts, entries } =
            Saved::parse(saved, &self.trust).ok_or(LogError::DamagedState)?;
        let ours = &self.ledger.entries;
        let agree = ours.iter().zip(&entries).all(|(ours, theirs)| **ours == **theirs);
        if agree && entries.len() > ours.len() {
            let honoured = |index| verdicts.get(index) == Some(&1);
            let replay = self.ledger.followed_by(&entries[ours.len()..], root, honoured);
            return match without_pauses(replay) {
                Err(LogError::ForgedEntries) => Err(LogError::DamagedState),
                outcome => outcome.map(Arc::new),
            };
        } else if Tree::new(entries.into_iter().map(leaf_hash).collect()).root() != root {
            return Err(LogError::DamagedState);
        } else if !agree {
            return Err(LogError::Forked);
        }
        Ok(self.ledger.clone())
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

fn hash_of(proofs: &[u8], replay_heading: &[u8]) -> Digest {
    Digest::tagged("log-proofs", &[proofs, replay_heading])
}
