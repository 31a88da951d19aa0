//! A witness that lives beside a folder log.

use std::path::PathBuf;

use super::AppendError;
use super::files::{read_optional, write_atomically};
use crate::log::{Checkpoint, SigningKey};
use crate::tree::{Tree, verify_consistency};

/// Cosigns a checkpoint only if it extends the last one that it cosigned.
///
/// It catches a log restored from a stale backup. It is no protection against whoever holds its key.
pub struct LocalWitness {
    /// A key of [`KeyKind::Witness`](crate::log::KeyKind::Witness).
    pub key: SigningKey,
    /// The file that holds the last checkpoint. Keep it outside the log's folder.
    pub state: PathBuf,
}

impl LocalWitness {
    /// Returns the signature line to add.
    pub(super) fn cosign(
        &self,
        checkpoint: &Checkpoint,
        tree: &Tree,
        now: u64,
    ) -> Result<Vec<u8>, AppendError> {
        let text = checkpoint.text();
        if self.check(tree)?.as_ref() != Some(checkpoint) {
            write_atomically(&self.state, &text)?;
        }
        Ok(self.key.cosign(text.as_bytes(), now)?)
    }

    /// Fails unless the tree extends the last checkpoint that was cosigned, which it returns.
    pub(super) fn check(&self, tree: &Tree) -> Result<Option<Checkpoint>, AppendError> {
        let damaged = || AppendError::DamagedWitness(self.state.clone());
        let saved = read_optional(&self.state)?;
        let last = saved.map(|text| Checkpoint::parse(&text).ok_or_else(damaged)).transpose()?;
        if let Some(last) = last.as_ref().filter(|last| last.size > 0) {
            let (old, new) = ((last.size, last.root), (tree.size(), tree.root()));
            let proof = tree.consistency_proof(last.size.min(tree.size()));
            verify_consistency(old, new, &proof).map_err(|_| AppendError::WitnessRefused)?;
        }
        Ok(last)
    }
}
