//! Records of any length, found by key.
//!
//! A shard is one stream of records in the order of their key hashes. A hash also gives a home row.
//! A record starts in its home or as soon after as there is room, and ends within the span. So the
//! rows from a key's home on either hold its record or prove that there is none.

use quoth_merkle_commit::Digest;
use rayon::prelude::*;

use super::packing::{Packing, Rows, Tiles};
use super::stream::{RECORD_HEADER_BYTES, RECORD_MARK, ROW_HEADER_BYTES, Tag};
use super::{BuildError, Location, MAX_VALUE_BYTES, Options, Within};
use crate::batch::{Batch, COPIES};
use crate::plan::{Digits, Layout, MAX_SPAN, Plan, payload_bytes};

/// One more row in every reply costs about as much as this many more rows to hold and scan.
const ROWS_WORTH_ONE_OF_SPAN: usize = 1024;

/// How one copy of the records turns a key into its place.
#[derive(Clone, Copy)]
pub(super) struct Order {
    salt: Digest,
    /// The copy, if positions follow from tags. An enclave can then check each record's place.
    by_tag: Option<usize>,
}

/// What follows from a key's salted hash.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Hashed {
    shard: usize,
    position: u64,
    tag: Tag,
}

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

pub(super) struct Record {
    hashed: Hashed,
    start: u64,
    length: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) homes: usize,
    /// The bytes of the stream in one row.
    pub(super) room: usize,
}

impl Packing {
    /// For records that are looked up by key, given in the order of their keys' hashes.
    pub fn by_keyword(records: &[Keyed], options: Options) -> Result<Self, BuildError> {
        Self::by_keyword_for(None, records, options)
    }

    /// The same, for batches too if one is given.
    pub fn by_keyword_for(
        batch: Option<Batch>,
        records: &[Keyed],
        options: Options,
    ) -> Result<Self, BuildError> {
        let salt = salt(records, options)?;
        let sort = |copy| sort(records, Order::new(salt, batch, copy), options.shards);
        let copies: Vec<_> = (0..batch.map_or(1, |_| COPIES)).map(sort).collect();

        let streams: Vec<_> = (copies.iter())
            .flat_map(|sorted| (0..options.shards).map(|shard| in_shard(sorted, shard)))
            .collect();
        let (shape, span, tiles) =
            cheapest_shape(&streams, batch).ok_or(BuildError::SpanTooLong)?;
        let layout = Layout::Keyword { records: records.len() as u64, salt };
        let row_bytes = shape.room + ROW_HEADER_BYTES;
        match tiles {
            Some(tiles) => Self::tiled(layout, tiles, [span, row_bytes], copies, options),
            None => Self::new(layout, [shape.homes + span - 1, span, row_bytes], copies, options),
        }
    }
}

/// Checks the records too. It depends on every key, so nobody can submit keys that crowd into one row.
pub(super) fn salt(records: &[Keyed], options: Options) -> Result<Digest, BuildError> {
    options.check()?;
    if let Some(record) = records.iter().find(|record| record.length > MAX_VALUE_BYTES) {
        return Err(BuildError::RecordSize { size: record.length, limit: MAX_VALUE_BYTES });
    }
    if !records.is_sorted_by(|a, b| a.key < b.key) {
        return Err(BuildError::RepeatedKey);
    }
    Ok(Digest::tagged("salt", &[&Digest::of_parts(records.iter().map(|record| record.key)).0]))
}

/// Into the order of the rows.
pub(super) fn sort(records: &[Keyed], order: Order, shards: usize) -> Vec<Record> {
    let hash = |&Keyed { key, start, length }: &Keyed| Record {
        hashed: order.hash(key, shards),
        start,
        length,
    };
    let mut sorted: Vec<Record> = records.par_iter().map(hash).collect();
    sorted.par_sort_unstable_by_key(|record| record.hashed);
    sorted
}

pub(super) fn in_shard(sorted: &[Record], shard: usize) -> &[Record] {
    let start = |shard| sorted.partition_point(|record| record.hashed.shard < shard);
    &sorted[start(shard)..start(shard + 1)]
}

/// From as few homes as could hold the bytes to three times as many, in steps of 3%.
/// `payload_bytes` gives the room in a row, given the number of rows.
pub(super) fn candidates(
    shards: &[&[Record]],
    payload_bytes: impl Fn(usize) -> usize,
) -> Vec<Shape> {
    let bytes = |records: &&[Record]| {
        records.iter().map(|record| RECORD_HEADER_BYTES + record.length).sum::<usize>()
    };
    let shape = |homes| Shape::new(homes, &payload_bytes);
    let fewest = (shards.iter().map(bytes).max().unwrap_or(0) / shape(0).room).max(1);
    std::iter::successors(Some(fewest), |homes| Some(homes + 1 + homes / 32))
        .take_while(|&homes| homes <= 3 * fewest)
        .map(shape)
        .collect()
}

fn cheapest_shape(
    shards: &[&[Record]],
    batch: Option<Batch>,
) -> Option<(Shape, usize, Option<Tiles>)> {
    let copies = batch.map_or(1, |_| COPIES);
    let payload = |rows| payload_bytes(copies * rows);
    let shapes = candidates(shards, payload).into_par_iter().map(|Shape { homes, .. }| {
        let tiles = batch.map(|batch| (batch, batch.sides(homes, 1)));
        let homes = tiles.map_or(homes, |(_, [lines, columns])| lines * columns);
        let shape = Shape::new(homes, payload);
        (shape, shape.longest_span(shards), tiles)
    });
    let too_large = |shape: &Shape| shape.homes >= Digits::Centred.max_side().pow(2);
    shapes.filter(|&(_, span, _)| span <= MAX_SPAN).min_by_key(|(shape, span, _)| {
        (too_large(shape), shape.homes + ROWS_WORTH_ONE_OF_SPAN * span, *span)
    })
}

impl Order {
    pub(super) fn new(salt: Digest, batch: Option<Batch>, copy: usize) -> Self {
        match copy {
            _ if batch.is_some_and(Batch::shares_tags) => Self { salt, by_tag: Some(copy) },
            0 => Self { salt, by_tag: None },
            _ => {
                let salt = Digest::tagged("copy", &[&salt.0, &(copy as u64).to_be_bytes()]);
                Self { salt, by_tag: None }
            }
        }
    }

    fn hash(self, key_digest: Digest, shards: usize) -> Hashed {
        let hash = Digest::tagged("key", &[&self.salt.0, &key_digest.0]).0;
        let word = |start: usize| u64::from_be_bytes(std::array::from_fn(|i| hash[start + i]));
        let tag = std::array::from_fn(|i| hash[16 + i]);
        let position = self.by_tag.map_or(word(8), |copy| position_of_tag(copy, &tag));
        Hashed { shard: scale(word(0), shards), position, tag }
    }
}

/// Each copy takes five bytes of its own from the tag, so a record's three homes are independent.
fn position_of_tag(copy: usize, tag: &Tag) -> u64 {
    u64::from_be_bytes(std::array::from_fn(|i| if i < 5 { tag[5 * copy + i] } else { 0 }))
}

/// Maps a word into `0..range`, keeping order.
fn scale(word: u64, range: usize) -> usize {
    ((u128::from(word) * range as u128) >> 64) as usize
}

impl Shape {
    fn new(homes: usize, payload_bytes: impl Fn(usize) -> usize) -> Self {
        Self { homes, room: payload_bytes(homes + MAX_SPAN) - ROW_HEADER_BYTES }
    }

    /// Each record's home, and the part of the stream that it takes.
    fn place(self, records: &[Record]) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
        records.iter().scan(0, move |end, Record { hashed, length, .. }| {
            let home = scale(hashed.position, self.homes);
            let start = (home * self.room).max(*end);
            *end = start + RECORD_HEADER_BYTES + length;
            Some((home, start..*end))
        })
    }

    pub(super) fn longest_span(self, shards: &[&[Record]]) -> usize {
        shards.iter().map(|records| self.span(records)).max().unwrap_or(1)
    }

    fn span(self, records: &[Record]) -> usize {
        let reach = self.place(records).map(|(home, range)| range.end - home * self.room).max();
        reach.map_or(1, |bytes| bytes.div_ceil(self.room))
    }
}

pub(super) fn write<E>(
    plan: &Plan,
    sorted: &[Record],
    (shard, copy): (usize, usize),
    read: impl Fn(u64, &mut [u8]) -> Result<(), E>,
    rows: &mut Rows<impl FnMut(&[u8]) -> Result<(), E>>,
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

pub(super) fn locate(plan: &Plan, salt: Digest, copy: usize, key: &[u8]) -> Location {
    let order = Order::new(salt, plan.batch, copy);
    let Hashed { shard, position, tag } = order.hash(Digest::of(key), plan.roots.len());
    let home = copy * plan.rows_per_copy() + scale(position, plan.homes());
    Location { shard, home, within: Within::Tagged(tag) }
}

/// A record's home within a copy, if the copies share their tags.
pub(super) fn home_of_tag(plan: &Plan, copy: usize, tag: &Tag) -> usize {
    scale(position_of_tag(copy, tag), plan.homes())
}
