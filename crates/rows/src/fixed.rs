//! Places and writes records of one size.

use crate::dealt;
use crate::plan::RowPlan;
use crate::writer::RowWriter;

/// The home, in one copy, of the rows that a dataset without batches would have at `plain_home`.
pub(crate) fn home_in(plan: &RowPlan, copy: usize, plain_home: usize) -> usize {
    let dealt = plan.tiling.map(|tiling| dealt::home(tiling, plan.span, copy, plain_home));
    copy * plan.rows_per_copy() + dealt.unwrap_or(plain_home)
}

pub(crate) fn write<E>(
    plan: &RowPlan,
    record_bytes: usize,
    (shard, copy): (usize, usize),
    read: impl Fn(u64, &mut [u8]) -> Result<(), E>,
    rows: &mut RowWriter<impl FnMut(&[u8]) -> Result<(), E>>,
) -> Result<(), E> {
    let (grid, shards) = (plan.grid(record_bytes), plan.roots.len());
    let plain_homes = (0..plan.plain_rows(record_bytes) as usize).step_by(plan.span);
    let mut groups: Vec<(usize, u64)> =
        plain_homes.map(|it| home_in(plan, copy, it)).zip(0..).collect();
    groups.sort_unstable();
    for (home, group) in groups {
        let indices = (group * grid.records_per_span()..(group + 1) * grid.records_per_span())
            .map(|nth| nth * shards as u64 + shard as u64);
        for index in indices.take_while(|&index| index < plan.records()) {
            let (_, _, offset) = grid.place(index, shards);
            for (row, done) in (home..).zip((0..record_bytes).step_by(plan.row_bytes)) {
                let piece = &mut rows.at(row)?[offset..][..plan.row_bytes.min(record_bytes - done)];
                read(index * record_bytes as u64 + done as u64, piece)?;
            }
        }
    }
    Ok(())
}
