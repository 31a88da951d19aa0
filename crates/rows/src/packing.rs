//! A dataset's shape, settled before any row exists, and its rows, written one after another.
//!
//! An audit rebuilds a stored dataset and compares the roots. So the shapes that are tried, their
//! order and the breaking of ties are part of the stored format.

use std::io;

use quoth_merkle_commit::{Digest, Manifest};

use crate::batch::{Batch, COPIES, Tiling};
use crate::error::BuildError;
use crate::grid::Grid;
use crate::plan::{Layout, RowPlan, longest_path_bytes};
use crate::writer::RowWriter;
use crate::{MAX_SPAN, MAX_VALUE_BYTES, fixed};

/// What is to be packed. The records' bytes stay with the caller, who may keep them on disk.
#[derive(Clone, Copy)]
pub enum Records<'a> {
    /// Looked up by key.
    Keyed(&'a dyn Keyed),
    /// Of one size, and looked up by their number.
    #[allow(missing_docs)]
    Fixed { bytes: u64, record_bytes: usize },
}

/// Records with keys, which can be read any number of times.
pub trait Keyed {
    /// Visits every record, in the order of their keys' hashes.
    fn scan(&self, visit: &mut Visit) -> io::Result<()>;
}

/// Takes the SHA-256 of a record's key, and its value.
pub type Visit<'a> = dyn FnMut(Digest, &[u8]) -> io::Result<()> + 'a;

/// One way to cut a shard into rows, for an engine to put a price on.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// The room for a row and its path.
    pub entry_bytes: usize,
    /// The number of rows in one copy at which a span can start.
    pub homes: usize,
    /// The number of rows that every lookup fetches.
    pub span: usize,
    pub(crate) row_bytes: usize,
    pub(crate) tiling: Option<Tiling>,
}

/// Where every record goes.
pub struct Packing {
    plan: RowPlan,
    extent: Extent,
}

impl Keyed for Vec<(Digest, &[u8])> {
    fn scan(&self, visit: &mut Visit) -> io::Result<()> {
        self.iter().try_for_each(|&(key, value)| visit(key, value))
    }
}

impl Extent {
    /// The number of rows in a shard.
    pub fn rows(self) -> usize {
        self.tiling.map_or(1, |_| COPIES) * (self.homes + self.span - 1)
    }

    /// For records of one size that take so many rows, apart from any copies.
    fn of_grid(grid: Grid, plain_rows: usize, batch: Option<Batch>, entry_bytes: usize) -> Self {
        let span = grid.span();
        let tiling = batch.map(|batch| Tiling::holding(batch.without_tags(), plain_rows, span));
        let homes = tiling.map_or(plain_rows - span + 1, Tiling::homes);
        Self { entry_bytes, homes, span, row_bytes: grid.row_bytes, tiling }
    }
}

impl Packing {
    /// Takes the first of the extents with the lowest `price`, or gives `None` if none has a price.
    ///
    /// `entry_sizes` are the engine's choices of room for a row and its path, from 2 to 64 KiB.
    /// A longer span must never cost less.
    pub fn cheapest<Price: Ord>(
        records: Records,
        shards: usize,
        batch: Option<Batch>,
        entry_sizes: &[usize],
        price: impl Fn(Extent) -> Option<Price>,
    ) -> Result<Option<Self>, BuildError> {
        if !(1..=Manifest::MAX_SHARDS).contains(&shards) {
            return Err(BuildError::Shards);
        }
        let price = |extent: Extent| price(extent).filter(|_| extent.span <= MAX_SPAN);
        match records {
            Records::Fixed { bytes, record_bytes } => {
                let records = count_records(bytes, record_bytes)?;
                let extent = |&entry| fixed_extent(records, record_bytes, shards, batch, entry);
                let cheapest = first_cheapest(entry_sizes.iter().map(extent), price);
                let layout = Layout::Index { records, record_bytes };
                Ok(cheapest.map(|extent| Self::new(layout, extent, shards)))
            }
            #[cfg(feature = "publish")]
            Records::Keyed(records) => {
                let cheapest = crate::keyword::cheapest(records, shards, batch, entry_sizes, price);
                Ok(cheapest?.map(|(layout, extent)| Self::new(layout, extent, shards)))
            }
            #[cfg(not(feature = "publish"))]
            Records::Keyed(_) => {
                Err(BuildError::Refused("keyword records need the feature `publish`".into()))
            }
        }
    }

    /// So many records of one size in each shard, with one to a row.
    pub fn one_to_a_row(rows: usize, row_bytes: usize, shards: usize) -> Self {
        let (grid, records) =
            (Grid { record_bytes: row_bytes, row_bytes }, rows as u64 * shards as u64);
        let extent = Extent::of_grid(grid, rows, None, row_bytes + longest_path_bytes(rows));
        Self::new(Layout::Index { records, record_bytes: row_bytes }, extent, shards)
    }

    /// Microsoft's layout: one shard, whose rows hold so many whole records and have no paths.
    pub fn microsoft(
        bytes: u64,
        record_bytes: usize,
        records_per_row: usize,
    ) -> Result<Self, BuildError> {
        let records = count_records(bytes, record_bytes)?;
        let grid = Grid { record_bytes, row_bytes: records_per_row * record_bytes };
        let extent =
            Extent::of_grid(grid, grid.rows_for(records, 1) as usize, None, grid.row_bytes);
        Ok(Self::new(Layout::Microsoft { records, record_bytes }, extent, 1))
    }

    fn new(layout: Layout, extent: Extent, shards: usize) -> Self {
        let Extent { span, row_bytes, tiling, .. } = extent;
        let roots = vec![Digest([0; 32]); shards];
        let plan = RowPlan { layout, span, rows: extent.rows(), row_bytes, roots, tiling };
        Self { plan, extent }
    }

    /// The rows, with zeros in place of their roots.
    pub fn table(&self) -> &RowPlan {
        &self.plan
    }

    /// The extent that was chosen.
    pub fn extent(&self) -> Extent {
        self.extent
    }

    /// Passes a shard's rows to `write`, and returns their root. `read` fills a buffer with the
    /// records' bytes from an offset on.
    ///
    /// # Panics
    /// Unless the records are of one size. The others have `write_keyed`.
    pub fn write_shard<E>(
        &self,
        shard: usize,
        read: impl Fn(u64, &mut [u8]) -> Result<(), E>,
        write: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<Digest, E> {
        let (plan, mut rows) = (&self.plan, RowWriter::new(self.plan.row_bytes, write));
        let (Layout::Index { record_bytes, .. } | Layout::Microsoft { record_bytes, .. }) =
            plan.layout
        else {
            panic!("the records have keys")
        };
        for copy in 0..plan.copies() {
            fixed::write(plan, record_bytes, (shard, copy), &read, &mut rows)?;
        }
        rows.finish(plan.rows)
    }
}

/// The number of records of one size in so many bytes.
pub fn count_records(bytes: u64, record_bytes: usize) -> Result<u64, BuildError> {
    if !(1..=MAX_VALUE_BYTES).contains(&record_bytes) {
        return Err(BuildError::RecordSize { size: record_bytes, limit: MAX_VALUE_BYTES });
    }
    if !bytes.is_multiple_of(record_bytes as u64) {
        return Err(BuildError::PartialRecord { bytes, record_bytes });
    }
    Ok(bytes / record_bytes as u64)
}

/// Records of one size fill an entry in just one way.
fn fixed_extent(
    records: u64,
    record_bytes: usize,
    shards: usize,
    batch: Option<Batch>,
    entry_bytes: usize,
) -> Extent {
    let extent_of = |grid: Grid| {
        Extent::of_grid(grid, grid.rows_for(records, shards) as usize, batch, entry_bytes)
    };
    let payload_bytes = |rows| entry_bytes - longest_path_bytes(rows);
    extent_of(Grid::fitting(record_bytes, payload_bytes, |grid| extent_of(grid).rows()))
}

pub(crate) fn first_cheapest<Price: Ord>(
    extents: impl Iterator<Item = Extent>,
    price: impl Fn(Extent) -> Option<Price>,
) -> Option<Extent> {
    let priced = extents.filter_map(|extent| Some((price(extent)?, extent)));
    priced.min_by(|a, b| a.0.cmp(&b.0)).map(|(_, extent)| extent)
}
