//! Records of any length, found by key.
//!
//! A shard is one stream of records in the order of their key hashes. A hash also gives a home row.
//! A record starts in its home or as soon after as there is room, and ends within the span. So the
//! rows from a key's home on either hold its record or prove that there is none.

use std::ops::Range;

use quoth_merkle_commit::Digest;
use rayon::prelude::*;

use crate::MAX_VALUE_BYTES;
use crate::error::BuildError;
use crate::order::{Hashed, Order, scale};
use crate::plan::RowPlan;
use crate::stream::{RECORD_HEADER_BYTES, RECORD_MARK, ROW_HEADER_BYTES};
use crate::writer::RowWriter;

/// A record whose value the caller keeps.
#[derive(Clone, Copy)]
pub struct Keyed {
    /// The SHA-256 of its key.
    pub key: Digest,
    /// Where its value starts.
    pub start: u64,
    /// The size of its value.
    pub length: usize,
}

pub(crate) struct Record {
    hashed: Hashed,
    start: u64,
    length: usize,
}

/// How a stream is cut into rows.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) homes: usize,
    /// The bytes of the stream in one row.
    pub(crate) room: usize,
}

/// Checks the records, and derives their salt. It depends on every key, so that nobody can submit
/// keys that crowd into one row.
pub(crate) fn salt(records: &[Keyed]) -> Result<Digest, BuildError> {
    if let Some(record) = records.iter().find(|record| record.length > MAX_VALUE_BYTES) {
        return Err(BuildError::RecordSize { size: record.length, limit: MAX_VALUE_BYTES });
    }
    if !records.is_sorted_by(|a, b| a.key < b.key) {
        return Err(BuildError::RepeatedKey);
    }
    Ok(Digest::tagged("salt", &[&Digest::of_parts(records.iter().map(|record| record.key)).0]))
}

/// Puts the records in the order of one copy's rows, shard after shard.
pub(crate) fn sort(records: &[Keyed], order: Order, shards: usize) -> Vec<Record> {
    let hash = |&Keyed { key, start, length }: &Keyed| Record {
        hashed: order.hash(key, shards),
        start,
        length,
    };
    let mut sorted: Vec<Record> = records.par_iter().map(hash).collect();
    sorted.par_sort_unstable_by_key(|record| record.hashed);
    sorted
}

pub(crate) fn in_shard(sorted: &[Record], shard: usize) -> &[Record] {
    let start = |shard| sorted.partition_point(|record| record.hashed.shard < shard);
    &sorted[start(shard)..start(shard + 1)]
}

/// The size of a stream with no gaps.
pub(crate) fn stream_bytes(records: &[Record]) -> usize {
    records.iter().map(|record| RECORD_HEADER_BYTES + record.length).sum()
}

impl Shape {
    /// The most rows that any record of a stream needs, counted from its home.
    pub(crate) fn span(self, records: &[Record]) -> usize {
        let reach = self.place(records).map(|(home, range)| range.end - home * self.room).max();
        reach.map_or(1, |bytes| bytes.div_ceil(self.room))
    }

    /// Each record's home, and the part of the stream that it takes.
    fn place(self, records: &[Record]) -> impl Iterator<Item = (usize, Range<usize>)> {
        records.iter().scan(0, move |end, Record { hashed, length, .. }| {
            let home = scale(hashed.position, self.homes);
            let start = (home * self.room).max(*end);
            *end = start + RECORD_HEADER_BYTES + length;
            Some((home, start..*end))
        })
    }
}

pub(crate) fn write<E>(
    plan: &RowPlan,
    sorted: &[Record],
    (shard, copy): (usize, usize),
    read: impl Fn(u64, &mut [u8]) -> Result<(), E>,
    rows: &mut RowWriter<impl FnMut(&[u8]) -> Result<(), E>>,
) -> Result<(), E> {
    let (records, room) = (in_shard(sorted, shard), plan.row_bytes - ROW_HEADER_BYTES);
    let mut bytes = Vec::new();
    for (record, (_, range)) in
        records.iter().zip(Shape { homes: plan.homes(), room }.place(records))
    {
        bytes.clear();
        bytes.extend(&(RECORD_MARK + record.length as u32).to_be_bytes()[1..]);
        bytes.extend(record.hashed.tag);
        bytes.resize(range.len(), 0);
        read(record.start, &mut bytes[RECORD_HEADER_BYTES..])?;

        let (first, offset) =
            (copy * plan.rows_per_copy() + range.start / room, range.start % room);
        let (head, tail) = bytes.split_at(bytes.len().min(room - offset));
        rows.at(first)?[ROW_HEADER_BYTES + offset..][..head.len()].copy_from_slice(head);
        for (index, piece) in (first + 1..).zip(tail.chunks(room)) {
            let row = rows.at(index)?;
            row[..ROW_HEADER_BYTES].copy_from_slice(&(piece.len() as u16).to_be_bytes());
            row[ROW_HEADER_BYTES..][..piece.len()].copy_from_slice(piece);
        }
    }
    Ok(())
}
