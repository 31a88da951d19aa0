//! A dataset's shape, settled before any row exists, and its rows, written one after another.
//!
//! An audit rebuilds a stored dataset and compares the roots. So the shapes that are tried, their
//! order and the breaking of ties are part of the stored format.

use quoth_merkle_commit::{Digest, Manifest};
use rayon::prelude::*;

use crate::batch::{Batch, COPIES, Tiling};
use crate::error::BuildError;
use crate::grid::Grid;
use crate::keyword::{self, Keyed, Shape};
use crate::order::Order;
use crate::plan::{Layout, RowPlan, longest_path_bytes};
use crate::stream::ROW_HEADER_BYTES;
use crate::writer::RowWriter;
use crate::{MAX_SPAN, MAX_VALUE_BYTES, fixed};

/// What is to be packed. The records' bytes stay with the caller, who may keep them on disk.
#[derive(Clone, Copy)]
pub enum Records<'a> {
    /// Looked up by key, and given in the order of their keys' hashes.
    Keyed(&'a [Keyed]),
    /// Of one size, and looked up by their number.
    #[allow(missing_docs)]
    Fixed { bytes: u64, record_bytes: usize },
}

/// One way to cut a shard into rows, for an engine to put a price on.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// The room for a row and its path.
    pub entry_bytes: usize,
    /// The number of rows in one copy at which a span can start.
    pub homes: usize,
    /// The number of rows that every lookup fetches.
    pub span: usize,
    row_bytes: usize,
    tiling: Option<Tiling>,
}

/// Where every record goes.
pub struct Packing {
    plan: RowPlan,
    extent: Extent,
    /// For the keyword layout, each copy's records in the order of its rows.
    keyed: Vec<Vec<keyword::Record>>,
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
                let records = count(bytes, record_bytes)?;
                let extent = |&entry| fixed_extent(records, record_bytes, shards, batch, entry);
                let cheapest = first_cheapest(entry_sizes.iter().map(extent), price);
                let layout = Layout::Index { records, record_bytes };
                Ok(cheapest.map(|extent| Self::new(layout, extent, shards, Vec::new())))
            }
            Records::Keyed(records) => {
                let salt = keyword::salt(records)?;
                let sort = |copy| keyword::sort(records, Order::new(salt, batch, copy), shards);
                let copies: Vec<_> = (0..batch.map_or(1, |_| COPIES)).map(sort).collect();
                let streams: Vec<_> = (copies.iter())
                    .flat_map(|sorted| (0..shards).map(|shard| keyword::in_shard(sorted, shard)))
                    .collect();
                let cheapest = cheapest_for_streams(&streams, batch, entry_sizes, price);
                let layout = Layout::Keyword { records: records.len() as u64, salt };
                Ok(cheapest.map(|extent| Self::new(layout, extent, shards, copies)))
            }
        }
    }

    /// So many records of one size in each shard, with one to a row.
    pub fn one_to_a_row(rows: usize, row_bytes: usize, shards: usize) -> Self {
        let (grid, records) =
            (Grid { record_bytes: row_bytes, row_bytes }, rows as u64 * shards as u64);
        let extent = Extent::of_grid(grid, rows, None, row_bytes + longest_path_bytes(rows));
        Self::new(Layout::Index { records, record_bytes: row_bytes }, extent, shards, Vec::new())
    }

    /// Microsoft's layout: one shard, whose rows hold so many whole records and have no paths.
    pub fn microsoft(
        bytes: u64,
        record_bytes: usize,
        records_per_row: usize,
    ) -> Result<Self, BuildError> {
        let records = count(bytes, record_bytes)?;
        let grid = Grid { record_bytes, row_bytes: records_per_row * record_bytes };
        let extent =
            Extent::of_grid(grid, grid.rows_for(records, 1) as usize, None, grid.row_bytes);
        Ok(Self::new(Layout::Microsoft { records, record_bytes }, extent, 1, Vec::new()))
    }

    fn new(
        layout: Layout,
        extent: Extent,
        shards: usize,
        keyed: Vec<Vec<keyword::Record>>,
    ) -> Self {
        let Extent { span, row_bytes, tiling, .. } = extent;
        let roots = vec![Digest([0; 32]); shards];
        let plan = RowPlan { layout, span, rows: extent.rows(), row_bytes, roots, tiling };
        Self { plan, extent, keyed }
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
    pub fn write_shard<E>(
        &self,
        shard: usize,
        read: impl Fn(u64, &mut [u8]) -> Result<(), E>,
        write: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<Digest, E> {
        let (plan, mut rows) = (&self.plan, RowWriter::new(self.plan.row_bytes, write));
        for copy in 0..plan.copies() {
            match plan.layout {
                Layout::Keyword { .. } => {
                    keyword::write(plan, &self.keyed[copy], (shard, copy), &read, &mut rows)?
                }
                Layout::Index { record_bytes, .. } | Layout::Microsoft { record_bytes, .. } => {
                    fixed::write(plan, record_bytes, (shard, copy), &read, &mut rows)?
                }
            }
        }
        rows.finish(plan.rows)
    }
}

/// The number of records of one size in so many bytes.
fn count(bytes: u64, record_bytes: usize) -> Result<u64, BuildError> {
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

fn cheapest_for_streams<Price: Ord>(
    streams: &[&[keyword::Record]],
    batch: Option<Batch>,
    entry_sizes: &[usize],
    price: impl Fn(Extent) -> Option<Price>,
) -> Option<Extent> {
    let bytes = streams.iter().map(|records| keyword::stream_bytes(records)).max().unwrap_or(0);
    let with_span = |extent: Extent| {
        let shape = Shape { homes: extent.homes, room: extent.row_bytes - ROW_HEADER_BYTES };
        let span = streams.par_iter().map(|records| shape.span(records)).max().unwrap_or(1);
        Extent { span, ..extent }
    };
    let mut untried = entry_sizes.iter().flat_map(|&entry| stream_extents(bytes, batch, entry));
    let mut best = None;
    loop {
        // Finding a span takes a pass over the records. So each thread is given one extent, and only
        // one that would win with the shortest span.
        let least = best.and_then(&price);
        let is_cheaper = |price| least.as_ref().is_none_or(|least| price < *least);
        let hopeful = untried.by_ref().filter(|&extent| price(extent).is_some_and(is_cheaper));
        let round: Vec<_> = hopeful.take(rayon::current_num_threads()).collect();
        if round.is_empty() {
            return best;
        }
        let round: Vec<_> = round.into_par_iter().map(with_span).collect();
        best = first_cheapest(best.into_iter().chain(round), &price);
    }
}

/// From as few homes as could hold a stream of so many bytes to three times as many, in steps of 3%.
/// Each has the shortest span.
fn stream_extents(
    bytes: usize,
    batch: Option<Batch>,
    entry_bytes: usize,
) -> impl Iterator<Item = Extent> {
    let copies = batch.map_or(1, |_| COPIES);
    let row_bytes = move |homes| entry_bytes - longest_path_bytes(copies * (homes + MAX_SPAN));
    let fewest = (bytes / (row_bytes(0) - ROW_HEADER_BYTES)).max(1);
    let steps = std::iter::successors(Some(fewest), |homes| Some(homes + 1 + homes / 32));
    steps.take_while(move |&homes| homes <= 3 * fewest).map(move |homes| {
        let tiling = batch.map(|batch| Tiling::holding(batch, homes, 1));
        let homes = tiling.map_or(homes, Tiling::homes);
        Extent { entry_bytes, homes, span: 1, row_bytes: row_bytes(homes), tiling }
    })
}

fn first_cheapest<Price: Ord>(
    extents: impl Iterator<Item = Extent>,
    price: impl Fn(Extent) -> Option<Price>,
) -> Option<Extent> {
    let priced = extents.filter_map(|extent| Some((price(extent)?, extent)));
    priced.min_by(|a, b| a.0.cmp(&b.0)).map(|(_, extent)| extent)
}
