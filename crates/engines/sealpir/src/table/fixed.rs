//! Records of one size. They are dealt to the shards in turn. Short ones share a row, and long
//! ones take a whole number of rows.

use super::packing::{Packing, Rows};
use super::{BuildError, Location, MAX_VALUE_BYTES, Options, Within, dealt};
use crate::batch::{Batch, COPIES};
use crate::packing::{PLAINTEXT_BYTES, records_per_plaintext};
use crate::plan::{Layout, Plan, payload_bytes};

/// How records of one size lie in rows of another.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    record_bytes: usize,
    pub(super) row_bytes: usize,
}

impl Packing {
    /// For so many bytes of records that are looked up by their number.
    pub fn by_index(bytes: u64, record_bytes: usize, options: Options) -> Result<Self, BuildError> {
        Self::by_index_for(None, bytes, record_bytes, options)
    }

    /// The same, for batches too if one is given.
    pub fn by_index_for(
        batch: Option<Batch>,
        bytes: u64,
        record_bytes: usize,
        options: Options,
    ) -> Result<Self, BuildError> {
        let records = count(bytes, record_bytes, MAX_VALUE_BYTES, options)?;
        let batch = batch.map(Batch::without_tags);
        let tiled = |grid: Grid| {
            let plain_rows = grid.rows_for(records, options.shards) as usize;
            batch.map(|batch| (batch, batch.sides(plain_rows, grid.span())))
        };
        let rows_in = |grid: Grid| match tiled(grid) {
            Some((_, [lines, columns])) => COPIES * (lines * columns + grid.span() - 1),
            None => grid.rows_for(records, options.shards) as usize,
        };
        let grid = Grid::fitting(record_bytes, payload_bytes, rows_in);
        let layout = Layout::Index { records, record_bytes };
        match tiled(grid) {
            Some(tiles) => {
                Self::tiled(layout, tiles, [grid.span(), grid.row_bytes], Vec::new(), options)
            }
            None => grid.pack(layout, records, options),
        }
    }

    /// The same, exactly as Microsoft's SealPIR packs them, for its clients.
    pub fn for_microsoft_clients(
        bytes: u64,
        record_bytes: usize,
        options: Options,
    ) -> Result<Self, BuildError> {
        let records = count(bytes, record_bytes, PLAINTEXT_BYTES, options)?;
        if options.shards != 1 {
            return Err(BuildError::ShardedSealpir);
        }
        let grid =
            Grid { record_bytes, row_bytes: records_per_plaintext(record_bytes) * record_bytes };
        grid.pack(Layout::Sealpir { records, record_bytes }, records, options)
    }
}

pub(super) fn count(
    bytes: u64,
    record_bytes: usize,
    limit: usize,
    options: Options,
) -> Result<u64, BuildError> {
    options.check()?;
    if !(1..=limit).contains(&record_bytes) {
        return Err(BuildError::RecordSize { size: record_bytes, limit });
    }
    if !bytes.is_multiple_of(record_bytes as u64) {
        return Err(BuildError::PartialRecord { bytes, record_bytes });
    }
    Ok(bytes / record_bytes as u64)
}

impl Grid {
    /// `payload_bytes` gives the room in a row, given the number of rows that `rows_in` counts.
    pub(super) fn fitting(
        record_bytes: usize,
        payload_bytes: impl Fn(usize) -> usize,
        rows_in: impl Fn(Self) -> usize,
    ) -> Self {
        let grid_for = |rows| match payload_bytes(rows) {
            payload if record_bytes <= payload => {
                Grid { record_bytes, row_bytes: payload - payload % record_bytes }
            }
            payload => Grid { record_bytes, row_bytes: payload },
        };
        // More rows mean longer paths, which mean more rows; this settles in a step or two.
        let mut rows = 1;
        while let needed = rows_in(grid_for(rows))
            && needed > rows
        {
            rows = needed;
        }
        grid_for(rows)
    }

    pub(super) fn span(self) -> usize {
        self.record_bytes.div_ceil(self.row_bytes)
    }

    fn per_span(self) -> u64 {
        (self.row_bytes / self.record_bytes).max(1) as u64
    }

    pub(super) fn rows_for(self, records: u64, shards: usize) -> u64 {
        records
            .div_ceil(shards as u64)
            .div_ceil(self.per_span())
            .max(1)
            .saturating_mul(self.span() as u64)
    }

    /// A record's shard, its home, and its offset from the start of that row.
    fn place(self, index: u64, shards: usize) -> (usize, usize, usize) {
        let (shard, nth) = (index % shards as u64, index / shards as u64);
        let (group, slot) = (nth / self.per_span(), nth % self.per_span());
        (shard as usize, group as usize * self.span(), slot as usize * self.record_bytes)
    }

    fn pack(self, layout: Layout, records: u64, options: Options) -> Result<Packing, BuildError> {
        let rows = self.rows_for(records, options.shards) as usize;
        Packing::new(layout, [rows, self.span(), self.row_bytes], Vec::new(), options)
    }
}

pub(super) fn write<E>(
    plan: &Plan,
    (records, record_bytes): (u64, usize),
    (shard, copy): (usize, usize),
    read: impl Fn(u64, &mut [u8]) -> Result<(), E>,
    rows: &mut Rows<impl FnMut(&[u8]) -> Result<(), E>>,
) -> Result<(), E> {
    let (grid, shards) = (Grid { record_bytes, row_bytes: plan.row_bytes }, plan.roots.len());
    let plain_homes = (0..plain_rows(plan, records, record_bytes)).step_by(plan.span);
    let mut groups: Vec<(usize, u64)> =
        plain_homes.map(|it| home_in(plan, copy, it)).zip(0..).collect();
    groups.sort_unstable();
    for (home, group) in groups {
        let indices = (group * grid.per_span()..(group + 1) * grid.per_span())
            .map(|nth| nth * shards as u64 + shard as u64);
        for index in indices.take_while(|&index| index < records) {
            let (_, _, offset) = grid.place(index, shards);
            for (row, done) in (home..).zip((0..record_bytes).step_by(plan.row_bytes)) {
                let piece = &mut rows.at(row)?[offset..][..plan.row_bytes.min(record_bytes - done)];
                read(index * record_bytes as u64 + done as u64, piece)?;
            }
        }
    }
    Ok(())
}

pub(super) fn locate(plan: &Plan, record_bytes: usize, copy: usize, index: u64) -> Location {
    let (shard, home, offset) =
        Grid { record_bytes, row_bytes: plan.row_bytes }.place(index, plan.roots.len());
    let within = Within::Bytes(offset..offset + record_bytes);
    Location { shard, home: home_in(plan, copy, home), within }
}

fn home_in(plan: &Plan, copy: usize, plain_home: usize) -> usize {
    plan.batch.map_or(plain_home, |batch| dealt::home(plan, batch, copy, plain_home))
}

/// The rows that a shard's records take in the plain layout.
pub(super) fn plain_rows(plan: &Plan, records: u64, record_bytes: usize) -> usize {
    Grid { record_bytes, row_bytes: plan.row_bytes }.rows_for(records, plan.roots.len()) as usize
}

pub(super) fn fits(plan: &Plan, records: u64, record_bytes: usize) -> bool {
    let grid = Grid { record_bytes, row_bytes: plan.row_bytes };
    let holds = |rows| plan.batch.map_or(plan.rows as u64 == rows, |_| dealt::fits(plan, rows));
    record_bytes > 0 && plan.span == grid.span() && holds(grid.rows_for(records, plan.roots.len()))
}
