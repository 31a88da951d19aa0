//! Builds the state map from a replay, as the log and each witness do.

use std::collections::{BTreeMap, BTreeSet};

use super::file::{Leaf, MapFile, position};
use super::{edge, walk};
use crate::Digest;
use crate::log::ledger::Ledger;
use crate::log::pieces::without_pauses;
use crate::log::{LogError, Registry, Trust, VerifiedLog};
use crate::tree::Tree;

/// The state of a log, as a Merkle map from subjects to leaves.
pub struct StateMap {
    root: Digest,
    files: BTreeMap<Digest, Vec<u8>>,
}

impl StateMap {
    /// The state that the entries have replayed to. `tree` is the tree over them.
    pub fn of(registry: &Registry, entries: &[impl AsRef<[u8]>], tree: &Tree) -> Self {
        let mut leaves = registry.leaves(entries);
        for item in leaves.iter_mut().flat_map(|leaf| &mut leaf.items) {
            let length = edge::path_length(item.index, tree.size());
            item.path = tree.inclusion_path(item.index).take(length).collect();
        }
        Self::of_leaves(leaves)
    }

    /// The map that has these leaves. Of two with one subject, the later counts.
    pub fn of_leaves(leaves: impl IntoIterator<Item = Leaf>) -> Self {
        let placed: BTreeMap<_, _> =
            leaves.into_iter().map(|leaf| (position(&leaf.subject), MapFile::Leaf(leaf))).collect();
        let mut files = BTreeMap::new();
        let root = add(&mut files, &Vec::from_iter(placed), 0);
        Self { root, files }
    }

    /// What the log and its witnesses sign.
    pub fn root(&self) -> Digest {
        self.root
    }

    /// Every file, by its hash.
    pub fn files(&self) -> &BTreeMap<Digest, Vec<u8>> {
        &self.files
    }

    /// The hashes of the files of the maps with these roots, as far as `read` can find them.
    pub fn reachable<File: AsRef<[u8]>>(
        roots: impl IntoIterator<Item = Digest>,
        read: impl Fn(Digest) -> Option<File>,
    ) -> BTreeSet<Digest> {
        walk::reachable(roots, read)
    }
}

/// Adds the files for leaves whose positions share `depth` digits, and gives the hash of the top one.
fn add(
    files: &mut BTreeMap<Digest, Vec<u8>>,
    leaves: &[(Vec<u8>, MapFile)],
    depth: usize,
) -> Digest {
    let file = match leaves {
        [(_, leaf)] if depth > 0 => leaf.to_bytes(),
        _ => {
            let groups = leaves.chunk_by(|(left, _), (right, _)| left[depth] == right[depth]);
            let children = groups.map(|group| (group[0].0[depth], add(files, group, depth + 1)));
            MapFile::Branch(children.collect()).to_bytes()
        }
    };
    let hash = Digest::of(&file);
    files.insert(hash, file);
    hash
}

impl VerifiedLog {
    /// The state, as this reader's own replay gives it.
    pub fn state_map(&self) -> StateMap {
        self.ledger.state_map()
    }

    /// Checks every state that the log or a trusted witness signed with a checkpoint, against a
    /// replay of this log up to there. The checkpoint need not be fresh.
    pub fn check_state(&self, trust: &Trust, signed_checkpoint: &[u8]) -> Result<(), LogError> {
        let checkpoint = trust.open(signed_checkpoint)?;
        self.passed_through(&checkpoint).then_some(()).ok_or(LogError::Forked)?;
        let claims = trust.state_claims(&checkpoint, signed_checkpoint);
        let replayed = if claims.is_empty() {
            return Ok(());
        } else if checkpoint == *self.checkpoint() {
            self.state_map()
        } else {
            let Ledger { entries, outcomes, .. } = &*self.ledger;
            let earlier: Vec<&[u8]> =
                entries[..checkpoint.size as usize].iter().map(AsRef::as_ref).collect();
            let (empty, honoured) = (Ledger::empty(trust), |index: usize| outcomes[index].is_ok());
            without_pauses(empty.followed_by(&earlier, checkpoint.root, honoured))?.state_map()
        };
        match claims.into_iter().find(|(_, root)| *root != replayed.root) {
            Some((key, _)) => {
                Err(LogError::WrongState { size: checkpoint.size, signer: key.label() })
            }
            None => Ok(()),
        }
    }
}

impl Ledger {
    fn state_map(&self) -> StateMap {
        StateMap::of(&self.registry, &self.entries, &Tree::new(self.leaves.clone()))
    }
}
