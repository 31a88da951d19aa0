//! Writes a shard with one row in memory at a time.

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::tree::{Tree, leaf_hash};

/// Hands out the rows of a shard in order, and passes each on once a later one is asked for.
pub(crate) struct RowWriter<Write> {
    row: Vec<u8>,
    leaves: Vec<Digest>,
    write: Write,
}

impl<E, Write: FnMut(&[u8]) -> Result<(), E>> RowWriter<Write> {
    pub(crate) fn new(row_bytes: usize, write: Write) -> Self {
        Self { row: vec![0; row_bytes], leaves: Vec::new(), write }
    }

    pub(crate) fn at(&mut self, index: usize) -> Result<&mut [u8], E> {
        while self.leaves.len() < index {
            self.leaves.push(leaf_hash(&self.row));
            (self.write)(&self.row)?;
            self.row.fill(0);
        }
        Ok(&mut self.row)
    }

    /// Fills the shard up to this many rows with zeros, and returns its root.
    pub(crate) fn finish(mut self, rows: usize) -> Result<Digest, E> {
        self.at(rows)?;
        Ok(Tree::new(self.leaves).root())
    }
}
