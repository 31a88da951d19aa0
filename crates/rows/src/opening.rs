//! Ties fetched rows to their shard's root.

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::tree::{self, Tree};
use zeroize::Zeroizing;

use crate::error::BadPath;
use crate::plan::{RowPlan, longest_path_bytes};

/// The rows from one home on, with what ties them to their shard's root.
#[derive(Clone)]
pub struct Opening {
    /// The rows, laid end to end.
    pub rows: Zeroizing<Vec<u8>>,
    /// Each row's Merkle path in turn. Microsoft's layout has none.
    pub paths: Zeroizing<Vec<u8>>,
}

/// What an enclave serves for a row: its entry, without the zeros at the end.
pub fn row_and_path(row: &[u8], index: usize, tree: &Tree) -> Vec<u8> {
    let mut entry = row.to_vec();
    entry.extend(tree.inclusion_path(index as u64).flat_map(|sibling| sibling.0));
    entry
}

impl RowPlan {
    /// Checks the entries that were fetched for a home: each row's path, at the position that was
    /// asked for, and the zeros after it. A bad entry stops nothing early.
    pub fn open(
        &self,
        shard: usize,
        home: usize,
        entries: &[Zeroizing<Vec<u8>>],
    ) -> Result<Opening, BadPath> {
        let room = |bytes| Zeroizing::new(Vec::with_capacity(self.span * bytes));
        let mut opening =
            Opening { rows: room(self.row_bytes), paths: room(longest_path_bytes(self.rows)) };
        let mut padding = 0;
        for (index, entry) in (home..).zip(entries).take(self.span) {
            let path_bytes = if self.has_paths() { self.path_bytes(index) } else { 0 };
            let (row, rest) = entry.split_at_checked(self.row_bytes).ok_or(BadPath)?;
            let (path, rest) = rest.split_at_checked(path_bytes).ok_or(BadPath)?;
            opening.rows.extend(row);
            opening.paths.extend(path);
            padding = rest.iter().fold(padding, |any, byte| any | byte);
        }
        let paths_hold = !self.has_paths() || self.check(shard, home, &opening).is_ok();
        // Paths differ in length. Were the padding ignored, a word that decrypts wrongly could fail
        // some rows and not others, and so tell which was asked for.
        (paths_hold & (padding == 0)).then_some(opening).ok_or(BadPath)
    }

    /// Checks that these are the committed rows from `home` on. A bad path stops nothing early.
    pub fn check(&self, shard: usize, home: usize, opening: &Opening) -> Result<(), BadPath> {
        let (mut paths, size) = (&opening.paths[..], self.rows as u64);
        let mut genuine = opening.rows.len() == self.span * self.row_bytes;
        for (index, row) in (home..).zip(opening.rows.chunks(self.row_bytes)).take(self.span) {
            let path = paths.split_off(..self.path_bytes(index)).unwrap_or_default();
            let path: Vec<Digest> = path.as_chunks().0.iter().copied().map(Digest).collect();
            genuine &= tree::root_from_path(tree::leaf_hash(row), index as u64, size, &path)
                == Ok(self.roots[shard]);
        }
        (genuine && paths.is_empty()).then_some(()).ok_or(BadPath)
    }

    fn path_bytes(&self, row: usize) -> usize {
        size_of::<Digest>() * tree::path_length(row as u64, self.rows as u64)
    }
}
