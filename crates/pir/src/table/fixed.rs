//! Records of one size. They are dealt to the shards in turn. Short ones share a row, and long
//! ones take a whole number of rows.

use super::{BuildError, Location, MAX_VALUE_BYTES, Options, Table, Within};
use crate::packing::{PLAINTEXT_BYTES, records_per_plaintext};
use crate::plan::{Layout, Plan, payload_bytes};

/// How records of one size lie in rows of another.
#[derive(Clone, Copy)]
struct Grid {
    record_bytes: usize,
    row_bytes: usize,
}

impl Table {
    /// Packs records that are looked up by their number.
    pub fn by_index(
        data: &[u8],
        record_bytes: usize,
        options: Options,
    ) -> Result<Self, BuildError> {
        let records = count(data, record_bytes, MAX_VALUE_BYTES, options)?;
        let grid_for = |rows| match payload_bytes(rows) {
            payload if record_bytes <= payload => {
                Grid { record_bytes, row_bytes: payload - payload % record_bytes }
            }
            payload => Grid { record_bytes, row_bytes: payload },
        };
        // More rows mean longer paths, which mean more rows; this settles in a step or two.
        let mut rows = 1;
        while let needed = grid_for(rows).rows_for(records, options.shards) as usize
            && needed > rows
        {
            rows = needed;
        }
        grid_for(rows).fill(Layout::Index { records, record_bytes }, data, options)
    }

    /// Packs records exactly as Microsoft's SealPIR does, for its clients.
    pub fn for_microsoft_clients(
        data: &[u8],
        record_bytes: usize,
        options: Options,
    ) -> Result<Self, BuildError> {
        let records = count(data, record_bytes, PLAINTEXT_BYTES, options)?;
        if options.shards != 1 {
            return Err(BuildError::ShardedSealpir);
        }
        let grid =
            Grid { record_bytes, row_bytes: records_per_plaintext(record_bytes) * record_bytes };
        grid.fill(Layout::Sealpir { records, record_bytes }, data, options)
    }
}

fn count(
    data: &[u8],
    record_bytes: usize,
    limit: usize,
    options: Options,
) -> Result<u64, BuildError> {
    options.check()?;
    if !(1..=limit).contains(&record_bytes) {
        return Err(BuildError::RecordSize { size: record_bytes, limit });
    }
    if !data.len().is_multiple_of(record_bytes) {
        return Err(BuildError::PartialRecord { bytes: data.len(), record_bytes });
    }
    Ok((data.len() / record_bytes) as u64)
}

impl Grid {
    fn span(self) -> usize {
        self.record_bytes.div_ceil(self.row_bytes)
    }

    fn per_span(self) -> u64 {
        (self.row_bytes / self.record_bytes).max(1) as u64
    }

    fn rows_for(self, records: u64, shards: usize) -> u64 {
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

    fn fill(self, layout: Layout, data: &[u8], options: Options) -> Result<Table, BuildError> {
        let rows = self.rows_for((data.len() / self.record_bytes) as u64, options.shards) as usize;
        let mut shards: Vec<_> =
            (0..options.shards).map(|_| vec![0; rows * self.row_bytes]).collect();
        for (index, record) in (0..).zip(data.chunks_exact(self.record_bytes)) {
            let (shard, home, offset) = self.place(index, options.shards);
            shards[shard][home * self.row_bytes + offset..][..record.len()].copy_from_slice(record);
        }
        Table::commit(layout, self.span(), self.row_bytes, shards, options)
    }
}

pub(super) fn locate(plan: &Plan, record_bytes: usize, index: u64) -> Location {
    let (shard, home, offset) =
        Grid { record_bytes, row_bytes: plan.row_bytes }.place(index, plan.roots.len());
    Location { shard, home, within: Within::Bytes(offset..offset + record_bytes) }
}

pub(super) fn fits(plan: &Plan, records: u64, record_bytes: usize) -> bool {
    let grid = Grid { record_bytes, row_bytes: plan.row_bytes };
    record_bytes > 0
        && plan.span == grid.span()
        && plan.rows as u64 == grid.rows_for(records, plan.roots.len())
}
