//! The same rows and Merkle paths, for an engine other than SealPIR.

use quoth_merkle_commit::{Digest, Manifest, tree};

use super::fixed::{self, Grid};
use super::keyword::{self, Order};
use super::stream::ROW_HEADER_BYTES;
use super::{BuildError, Keyed, Location, MAX_VALUE_BYTES, Options, Packing, ShardError};
use crate::plan::{Digits, Layout, MAX_SPAN, Plan, PlanError};
use crate::{Opening, ReplyError};

/// The part of a [`Plan`] that says where records lie and what commits to them. It has no matrix.
#[derive(Clone, Debug, PartialEq)]
pub struct RowPlan(Plan);

/// A [`Packing`] whose shape another engine chose.
pub struct RowPacking(Packing);

/// One way to cut a shard into rows, for an engine to put a price on.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// The room for a row and its path.
    pub entry_bytes: usize,
    /// The number of rows.
    pub rows: usize,
    /// How many of them every lookup fetches.
    pub span: usize,
}

impl RowPlan {
    /// Checks a layout and a span against a manifest's shards.
    pub fn new(manifest: &Manifest, layout: Layout, span: usize) -> Result<Self, PlanError> {
        let require = |holds: bool, what| holds.then_some(()).ok_or(PlanError::Inconsistent(what));
        let rows = manifest.shards.first().map_or(0, |first| first.rows);
        require(manifest.shards.iter().all(|shard| shard.rows == rows), "list of shards")?;
        require(rows <= u32::MAX.into() && manifest.row_bytes > 0, "list of shards")?;
        require((1..=MAX_SPAN.min(rows as usize)).contains(&span), "span")?;
        let roots = manifest.shards.iter().map(|shard| shard.root).collect();
        let plan =
            without_matrix(layout, [rows as usize, span, manifest.row_bytes as usize], roots);
        let has_paths = matches!(layout, Layout::Keyword { .. } | Layout::Index { .. });
        require(has_paths && plan.layout_fits(), "layout")?;
        Ok(Self(plan))
    }

    /// See [`Plan::layout`].
    pub fn layout(&self) -> Layout {
        self.0.layout
    }

    /// See [`Plan::records`].
    pub fn records(&self) -> u64 {
        self.0.records()
    }

    /// See [`Plan::span`].
    pub fn span(&self) -> usize {
        self.0.span
    }

    /// See [`Plan::rows`].
    pub fn rows(&self) -> usize {
        self.0.rows
    }

    /// See [`Plan::row_bytes`].
    pub fn row_bytes(&self) -> usize {
        self.0.row_bytes
    }

    /// See [`Plan::roots`].
    pub fn roots(&self) -> &[Digest] {
        &self.0.roots
    }

    /// The size of the longest Merkle path.
    pub fn longest_path_bytes(&self) -> usize {
        longest_path_bytes(self.0.rows)
    }

    /// See [`Plan::locate`].
    pub fn locate(&self, key: &[u8]) -> Location {
        self.0.locate(key)
    }

    /// See [`Plan::check`].
    pub fn check(&self, shard: usize, home: usize, opening: &Opening) -> Result<(), ReplyError> {
        self.0.check(shard, home, opening)
    }

    /// See [`Plan::extract`].
    pub fn extract(&self, at: &Location, rows: &[u8]) -> Option<Vec<u8>> {
        self.0.extract(at, rows)
    }

    /// See [`Plan::check_shard`].
    pub fn check_shard(&self, manifest: &Manifest, rows: &[u8]) -> Result<(), ShardError> {
        self.0.check_shard(manifest, rows)
    }
}

impl RowPacking {
    /// As [`Packing::by_index`], in whichever of the `entry_sizes` has the lowest `price`. Gives
    /// that extent too, or nothing if none has a price.
    pub fn by_index(
        bytes: u64,
        record_bytes: usize,
        shards: usize,
        entry_sizes: impl Iterator<Item = usize>,
        price: impl Fn(Extent) -> Option<u64>,
    ) -> Result<Option<(Self, Extent)>, BuildError> {
        let options = Options { shards, ..Options::default() };
        let records = fixed::count(bytes, record_bytes, MAX_VALUE_BYTES, options)?;
        let rows_in = |grid: Grid| grid.rows_for(records, shards) as usize;
        let priced = entry_sizes.filter_map(|entry_bytes| {
            let payload = |rows| entry_bytes - longest_path_bytes(rows);
            let grid = Grid::fitting(record_bytes, payload, rows_in);
            let extent = Extent { entry_bytes, rows: rows_in(grid), span: grid.span() };
            Some((price(extent).filter(|_| extent.span <= MAX_SPAN)?, extent, grid.row_bytes))
        });
        Ok(priced.min_by_key(|&(price, ..)| price).map(|(_, extent, row_bytes)| {
            Self::new(
                Layout::Index { records, record_bytes },
                extent,
                row_bytes,
                shards,
                Vec::new(),
            )
        }))
    }

    /// The same for [`Packing::by_keyword`]. More rows or a longer span must never cost less.
    pub fn by_keyword(
        records: &[Keyed],
        shards: usize,
        entry_sizes: impl Iterator<Item = usize>,
        price: impl Fn(Extent) -> Option<u64>,
    ) -> Result<Option<(Self, Extent)>, BuildError> {
        let salt = keyword::salt(records, Options { shards, ..Options::default() })?;
        let sorted = keyword::sort(records, Order::new(salt, None, 0), shards);
        let in_shards: Vec<_> =
            (0..shards).map(|shard| keyword::in_shard(&sorted, shard)).collect();
        let mut best: Option<(u64, Extent, usize)> = None;
        for entry_bytes in entry_sizes {
            for shape in
                keyword::candidates(&in_shards, |rows| entry_bytes - longest_path_bytes(rows))
            {
                let better = |span| {
                    let extent = Extent { entry_bytes, rows: shape.homes + span - 1, span };
                    let price =
                        price(extent).filter(|&it| best.is_none_or(|(least, ..)| it < least));
                    Some((
                        price.filter(|_| span <= MAX_SPAN)?,
                        extent,
                        shape.room + ROW_HEADER_BYTES,
                    ))
                };
                // Finding the span takes a pass over the records, so first see if the shortest would win.
                best = better(1).and_then(|_| better(shape.longest_span(&in_shards))).or(best);
            }
        }
        let layout = Layout::Keyword { records: records.len() as u64, salt };
        Ok(best.map(|(_, extent, row_bytes)| {
            Self::new(layout, extent, row_bytes, shards, vec![sorted])
        }))
    }

    fn new(
        layout: Layout,
        extent: Extent,
        row_bytes: usize,
        shards: usize,
        keyed: Vec<Vec<keyword::Record>>,
    ) -> (Self, Extent) {
        let roots = vec![Digest([0; 32]); shards];
        let plan = without_matrix(layout, [extent.rows, extent.span, row_bytes], roots);
        (Self(Packing { plan, keyed }), extent)
    }

    /// The plan, with zeros in place of its roots.
    pub fn shape(&self) -> RowPlan {
        RowPlan(self.0.plan.clone())
    }

    /// See [`Packing::write_shard`].
    pub fn write_shard<E>(
        &self,
        shard: usize,
        read: impl Fn(u64, &mut [u8]) -> Result<(), E>,
        write: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<Digest, E> {
        self.0.write_shard(shard, read, write)
    }

    /// The plan, given the root of each shard.
    pub fn commit(self, roots: Vec<Digest>) -> RowPlan {
        RowPlan(self.0.commit(roots))
    }
}

/// SealPIR could not use this, so it never leaves the wrappers above.
fn without_matrix(layout: Layout, [rows, span, row_bytes]: [usize; 3], roots: Vec<Digest>) -> Plan {
    Plan {
        layout,
        digits: Digits::Centred,
        sides: Vec::new(),
        span,
        rows,
        row_bytes,
        roots,
        batch: None,
    }
}

fn longest_path_bytes(rows: usize) -> usize {
    size_of::<Digest>() * tree::depth(rows as u64)
}
