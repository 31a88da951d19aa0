//! The enclave's commitment to its data.

use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::tree::{Tree, leaf_hash};
use quoth_wire::{Control, Frame, WireError};
use rayon::prelude::*;

use crate::{Error, Pipes};

/// Rows that hash to the root in the manifest. A program can get its data in no other form.
pub struct CommittedShard {
    rows: Vec<u8>,
    tree: Tree,
}

impl CommittedShard {
    pub(crate) fn receive(
        pipes: &mut Pipes,
        manifest: &Manifest,
        index: u32,
    ) -> Result<Self, Error> {
        let shard = manifest.shards.get(index as usize).ok_or("the manifest has no such shard")?;
        let expected = shard.rows * u64::from(manifest.row_bytes);
        let mut rows = Vec::new();
        loop {
            match pipes.receive()? {
                Frame::Data(chunk) if (rows.len() + chunk.len()) as u64 <= expected => {
                    rows.extend(chunk)
                }
                Frame::Data(_) => return Err("the shard is longer than its manifest says".into()),
                Frame::Control(Control::End) => break,
                _ => return Err(WireError::Unexpected.into()),
            }
        }
        if (rows.len() as u64) < expected {
            return Err("the shard is shorter than its manifest says".into());
        }
        let tree = Tree::new(rows.par_chunks(manifest.row_bytes as usize).map(leaf_hash).collect());
        if tree.root() != shard.root {
            return Err("the shard does not hash to the root in its manifest".into());
        }
        Ok(Self { rows, tree })
    }

    /// The rows, laid end to end.
    pub fn rows(&self) -> &[u8] {
        &self.rows
    }

    /// The tree over them.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }
}
