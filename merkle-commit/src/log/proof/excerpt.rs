//! Some subjects of the log's state, with all that it takes to check them again offline.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::edge::Edge;
use super::file::Leaf;
use super::walk::{Needs, Walk};
use super::{Files, by_hash, bytes};
use crate::log::pieces::{pause, without_pauses};
use crate::log::{LogError, Reader, Registry, Subject, Trust, Update};

pub(in crate::log) const HEADER: &[u8] = b"quoth/v1/log-excerpt\n";

/// How many leaves are checked between pauses.
const LEAVES_PER_PIECE: usize = 32;

pub(in crate::log) struct Excerpt {
    pub update: Update,
    /// Holds only the subjects of `leaves`, and would call any other one unlisted.
    pub registry: Registry,
    /// `None` for a subject that is proven not to be listed.
    pub leaves: BTreeMap<Subject, Option<Leaf>>,
    pub has_all_datasets: bool,
    edge: Arc<Edge>,
    files: Files,
}

impl Excerpt {
    /// Checks each entry that a complete walk has found.
    pub(super) async fn open(
        trust: &Trust,
        update: &Update,
        edge: Arc<Edge>,
        Walk { used: files, leaves, has_all_datasets, .. }: Walk,
    ) -> Result<Self, LogError> {
        let mut registry = Registry::new(trust.origin.clone(), trust.root_key.clone());
        // Keys sort before all other subjects, so each grant is there before it is needed.
        for (count, leaf) in (1..).zip(leaves.values().flatten()) {
            let lie = |lie| LogError::FalseState { subject: leaf.subject.to_string(), lie };
            if !leaf.items.iter().all(|item| edge.includes(item)) {
                return Err(lie("has an entry that is not in the log"));
            }
            registry.adopt(leaf).map_err(lie)?;
            if count % LEAVES_PER_PIECE == 0 {
                pause().await;
            }
        }
        Ok(Self { update: update.clone(), registry, leaves, has_all_datasets, edge, files })
    }

    pub fn export(&self) -> Vec<u8> {
        let subjects: String = self.leaves.keys().map(|subject| format!("{subject}\n")).collect();
        let edge = self.edge.to_bytes();
        let parts = [&self.update.signed[..], subjects.as_bytes(), &edge].into_iter();
        [HEADER, &bytes::pack(parts.chain(self.files.values().map(AsRef::as_ref)))].concat()
    }

    /// Checks what follows the header as a new reader would have at the Unix time `at`.
    pub fn import(trust: Trust, body: &[u8], at: u64) -> Result<Self, LogError> {
        let parts = bytes::unpack(body).ok_or(LogError::DamagedExport)?;
        let ([signed, subjects, edge], files) =
            parts.split_first_chunk().ok_or(LogError::DamagedExport)?;
        let subjects = str::from_utf8(subjects).ok();
        let subjects = subjects.and_then(|text| text.lines().map(Subject::parse).collect());
        let needs =
            Needs { subjects: subjects.ok_or(LogError::DamagedExport)?, ..Needs::default() };

        let reader = Reader::new(trust);
        let update = reader.begin(signed, at)?;
        let state_root = update.state_root.ok_or(LogError::UnsignedState)?;
        let edge = Edge::new(update.checkpoint.clone(), edge)?;
        let walk = Walk::new(state_root, &by_hash(files), &needs)?;
        if !walk.missing.is_empty() {
            return Err(LogError::DamagedExport);
        }
        without_pauses(Self::open(&reader.trust, &update, edge.into(), walk))
    }
}
