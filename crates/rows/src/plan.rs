//! The part of a manifest that says where records lie, which publisher, enclave and client share.

use quoth_merkle_commit::{Digest, Manifest, Shard, tree};
use serde::{Deserialize, Serialize};

use crate::batch::{COPIES, Tiling};
use crate::error::Inconsistent;
use crate::grid::Grid;
use crate::stream::ROW_HEADER_BYTES;
use crate::{MAX_SPAN, dealt};

/// The rows of a dataset and their commitment. Every location is known to lie within the rows.
#[derive(Clone, Debug, PartialEq)]
pub struct RowPlan {
    pub(crate) layout: Layout,
    pub(crate) span: usize,
    pub(crate) rows: usize,
    pub(crate) row_bytes: usize,
    pub(crate) roots: Vec<Digest>,
    pub(crate) tiling: Option<Tiling>,
}

/// How records lie in rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
#[allow(missing_docs)]
pub enum Layout {
    /// Records of any length, in the order of their salted key hashes.
    Keyword { records: u64, salt: Digest },
    /// Records of one size, in order.
    Index { records: u64, record_bytes: usize },
    /// Records of one size, packed as Microsoft's SealPIR does. Its rows carry no Merkle path.
    #[serde(rename = "sealpir")]
    Microsoft { records: u64, record_bytes: usize },
}

impl RowPlan {
    /// Checks a layout and a span against a manifest's shards. The rows must carry paths.
    pub fn new(manifest: &Manifest, layout: Layout, span: usize) -> Result<Self, Inconsistent> {
        let plan = Self::of_any_layout(manifest, layout, span, None)?;
        require(plan.has_paths(), "layout").map(|()| plan)
    }

    /// As [`RowPlan::new`], for an engine that also answers batches, or serves Microsoft's layout.
    pub fn of_any_layout(
        manifest: &Manifest,
        layout: Layout,
        span: usize,
        tiling: Option<Tiling>,
    ) -> Result<Self, Inconsistent> {
        let Manifest { shards, row_bytes, .. } = manifest;
        let rows = shards.first().map_or(0, |first| first.rows);
        let are_alike = shards.iter().all(|shard| shard.rows == rows);
        require(are_alike && rows <= u32::MAX.into() && *row_bytes > 0, "list of shards")?;
        let roots = shards.iter().map(|shard| shard.root).collect();
        let (rows, row_bytes) = (rows as usize, *row_bytes as usize);
        let plan = Self { layout, span, rows, row_bytes, roots, tiling };
        require((1..=MAX_SPAN.min(plan.rows_per_copy())).contains(&span), "span")?;
        require(tiling.is_none_or(|tiling| plan.tiling_fits(tiling)), "batch")?;
        require(plan.layout_fits(), "layout").map(|()| plan)
    }

    /// How records lie in rows.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The number of records.
    pub fn records(&self) -> u64 {
        let (Layout::Keyword { records, .. }
        | Layout::Index { records, .. }
        | Layout::Microsoft { records, .. }) = self.layout;
        records
    }

    /// The number of rows that every lookup fetches from every shard.
    pub fn span(&self) -> usize {
        self.span
    }

    /// The number of rows in each shard.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The committed bytes in each row.
    pub fn row_bytes(&self) -> usize {
        self.row_bytes
    }

    /// Each shard's Merkle root. They are zeros while a dataset is being packed.
    pub fn roots(&self) -> &[Digest] {
        &self.roots
    }

    /// What goes in the manifest's `shards`.
    pub fn shards(&self) -> Vec<Shard> {
        self.roots.iter().map(|&root| Shard { rows: self.rows as u64, root }).collect()
    }

    /// Takes the root of each shard, once their rows have been written.
    pub fn commit(&mut self, roots: &[Digest]) {
        self.roots.copy_from_slice(roots);
    }

    /// Whether rows carry Merkle paths.
    pub fn has_paths(&self) -> bool {
        !matches!(self.layout, Layout::Microsoft { .. })
    }

    /// The room that a row takes together with the longest path.
    pub fn entry_bytes(&self) -> usize {
        let path_bytes = if self.has_paths() { longest_path_bytes(self.rows) } else { 0 };
        self.row_bytes.saturating_add(path_bytes)
    }

    /// The matrix and its buckets, if the dataset was built for batches.
    pub fn tiling(&self) -> Option<Tiling> {
        self.tiling
    }

    /// How many times a shard holds its records.
    pub fn copies(&self) -> usize {
        self.tiling.map_or(1, |_| COPIES)
    }

    /// The number of rows in one copy.
    pub fn rows_per_copy(&self) -> usize {
        self.rows / self.copies()
    }

    /// The number of rows in one copy at which a span can start.
    pub fn homes(&self) -> usize {
        self.rows_per_copy() - self.span + 1
    }

    /// Whether [`RowPlan::check_shard`] can tell that a batch's copies give every key one answer.
    pub fn has_comparable_copies(&self) -> bool {
        self.shares_tags() || !self.has_tags()
    }

    pub(crate) fn shares_tags(&self) -> bool {
        self.tiling.is_some_and(|tiling| tiling.batch.shares_tags())
    }

    fn has_tags(&self) -> bool {
        matches!(self.layout, Layout::Keyword { .. })
    }

    /// How the rows hold records of one size.
    pub(crate) fn grid(&self, record_bytes: usize) -> Grid {
        Grid { record_bytes, row_bytes: self.row_bytes }
    }

    /// The rows that a shard's records of one size take, apart from any copies.
    pub(crate) fn plain_rows(&self, record_bytes: usize) -> u64 {
        self.grid(record_bytes).rows_for(self.records(), self.roots.len())
    }

    fn tiling_fits(&self, tiling: Tiling) -> bool {
        tiling.fits(self.homes())
            && self.rows.is_multiple_of(COPIES)
            && self.has_paths()
            && (self.has_tags() || !self.shares_tags())
    }

    fn layout_fits(&self) -> bool {
        match self.layout {
            Layout::Keyword { .. } => self.row_bytes > ROW_HEADER_BYTES,
            Layout::Index { record_bytes, .. } => self.holds_records_of(record_bytes),
            Layout::Microsoft { record_bytes, .. } => {
                self.roots.len() == 1 && self.span == 1 && self.holds_records_of(record_bytes)
            }
        }
    }

    fn holds_records_of(&self, record_bytes: usize) -> bool {
        let holds = |rows| match self.tiling {
            Some(tiling) => dealt::fits(tiling, self.span, rows),
            None => self.rows as u64 == rows,
        };
        record_bytes > 0
            && self.span == self.grid(record_bytes).span()
            && holds(self.plain_rows(record_bytes))
    }
}

pub(crate) fn longest_path_bytes(rows: usize) -> usize {
    size_of::<Digest>() * tree::depth(rows as u64)
}

fn require(holds: bool, what: &'static str) -> Result<(), Inconsistent> {
    holds.then_some(()).ok_or(Inconsistent(what))
}
