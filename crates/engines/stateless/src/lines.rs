//! A shard as lines of 16-bit words. A line is a row, its Merkle path, and zeros.

use quoth_merkle_commit::tree::Tree;

use crate::Plan;

pub(crate) struct Lines<'a> {
    rows: Vec<&'a [u8]>,
    paths: Vec<Vec<u8>>,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(plan: &Plan, rows: &'a [u8], tree: &Tree) -> Self {
        let path = |row| tree.inclusion_path(row).flat_map(|sibling| sibling.0).collect();
        Self {
            rows: rows.chunks_exact(plan.table.row_bytes()).collect(),
            paths: (0..tree.size()).map(path).collect(),
        }
    }

    /// The little-endian words of a line, from the word `first` on. Past the rows, all are zero.
    pub(crate) fn words<const N: usize>(&self, line: usize, first: usize) -> [u16; N] {
        let mut words = [[0; 2]; N];
        if let Some((row, path)) = self.rows.get(line).zip(self.paths.get(line)) {
            let (mut unfilled, mut skip) = (words.as_flattened_mut(), 2 * first);
            for part in [row, &path[..]] {
                let rest = part.get(skip..).unwrap_or_default();
                let (filled, after) = unfilled.split_at_mut(rest.len().min(unfilled.len()));
                filled.copy_from_slice(&rest[..filled.len()]);
                (unfilled, skip) = (after, skip.saturating_sub(part.len()));
            }
        }
        words.map(u16::from_le_bytes)
    }
}
