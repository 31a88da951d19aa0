//! Sorts keyword records into the order of their rows, and writes those.

use std::io;

use quoth_merkle_commit::Digest;
use quoth_spool::Sorter;

use super::{Cursor, PLACE_BYTES, Streams};
use crate::packing::{Keyed, Packing};
use crate::plan::Layout;
use crate::stream::{RECORD_MARK, ROW_HEADER_BYTES};
use crate::writer::RowWriter;

impl Packing {
    /// Passes every row to `write` with its shard's number, in order, and returns the shards' roots.
    ///
    /// # Panics
    /// If this is a packing of records of one size.
    pub fn write_keyed(
        &self,
        records: &dyn Keyed,
        mut write: impl FnMut(usize, &[u8]) -> io::Result<()>,
    ) -> io::Result<Vec<Digest>> {
        let plan = self.table();
        let Layout::Keyword { salt, .. } = plan.layout else { panic!("the records have no keys") };
        let streams = Streams::new(salt, plan.tiling.map(|it| it.batch), plan.roots.len());
        let mut sorter = Sorter::new();
        records.scan(&mut |key, value| {
            streams.keys(key).try_for_each(|key| sorter.push(&key, &[value]))
        })?;

        let (mut sorted, mut roots, mut bytes) = (sorter.finish(), Vec::new(), Vec::new());
        let (mut next, room) = (sorted.read()?, plan.row_bytes - ROW_HEADER_BYTES);
        for shard in 0..plan.roots.len() {
            let mut rows = RowWriter::new(plan.row_bytes, |row: &[u8]| write(shard, row));
            for copy in 0..plan.copies() {
                let mut cursor = Cursor { homes: plan.homes(), room, end: 0 };
                while let Some((key, value)) = next
                    && let (stream, position) = streams.locate(&key)
                    && stream == shard * plan.copies() + copy
                {
                    bytes.clear();
                    bytes.extend(&(RECORD_MARK + value.len() as u32).to_be_bytes()[1..]);
                    bytes.extend(&key[PLACE_BYTES..]);
                    bytes.extend(value);
                    let (_, range) = cursor.place(position, value.len());
                    put(&mut rows, room, copy * plan.rows_per_copy() * room + range.start, &bytes)?;
                    next = sorted.read()?;
                }
            }
            roots.push(rows.finish(plan.rows)?);
        }
        Ok(roots)
    }
}

/// Writes a record at an offset that does not count the rows' headers.
fn put(
    rows: &mut RowWriter<impl FnMut(&[u8]) -> io::Result<()>>,
    room: usize,
    start: usize,
    record: &[u8],
) -> io::Result<()> {
    let (first, offset) = (start / room, start % room);
    let (head, tail) = record.split_at(record.len().min(room - offset));
    rows.at(first)?[ROW_HEADER_BYTES + offset..][..head.len()].copy_from_slice(head);
    for (index, piece) in (first + 1..).zip(tail.chunks(room)) {
        let row = rows.at(index)?;
        row[..ROW_HEADER_BYTES].copy_from_slice(&(piece.len() as u16).to_be_bytes());
        row[ROW_HEADER_BYTES..][..piece.len()].copy_from_slice(piece);
    }
    Ok(())
}
