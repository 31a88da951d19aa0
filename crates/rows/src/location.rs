//! From a key to the rows that would hold its record, and from those rows to its value.

use std::ops::Range;

use quoth_merkle_commit::Digest;

use crate::fixed;
use crate::order::{Hashed, Order, scale};
use crate::plan::{Layout, RowPlan};
use crate::stream::{Stream, Tag};

/// Where a key's record would be. This is the client's secret.
pub struct Location {
    /// The shard.
    pub shard: usize,
    /// The first of the rows to fetch.
    pub home: usize,
    within: Within,
}

enum Within {
    Tagged(Tag),
    Bytes(Range<usize>),
    /// An index past the end. Record 0 is fetched anyway, so that the server sees no difference.
    Nowhere,
}

impl RowPlan {
    /// Where to look for a key. The key of record `i` of a fixed-size layout is `i` as eight
    /// big-endian bytes.
    pub fn locate(&self, key: &[u8]) -> Location {
        self.locate_in(0, key)
    }

    /// Where a key lies in each copy of the records. Only a dataset for batches has more than one.
    pub fn locate_all(&self, key: &[u8]) -> Vec<Location> {
        (0..self.copies()).map(|copy| self.locate_in(copy, key)).collect()
    }

    /// The value in the rows that were fetched for a location, or `None` if they prove it absent.
    ///
    /// Any bytes have an answer: a record that is malformed or runs past the rows is absent. An
    /// error would tell a publisher who asked for that record.
    pub fn extract(&self, location: &Location, rows: &[u8]) -> Option<Vec<u8>> {
        match &location.within {
            Within::Tagged(tag) => {
                let stream = Stream::new(rows, self.row_bytes);
                stream.records().find(|it| it.tag == *tag).map(|it| stream.value(it).into_owned())
            }
            Within::Bytes(range) => rows.get(range.clone()).map(<[u8]>::to_vec),
            Within::Nowhere => None,
        }
    }

    /// The value at a location, for someone who holds every shard in the clear.
    pub fn read(&self, location: &Location, shards: &[Vec<u8>]) -> Option<Vec<u8>> {
        let rows = &shards[location.shard][location.home * self.row_bytes..];
        self.extract(location, &rows[..self.span * self.row_bytes])
    }

    fn locate_in(&self, copy: usize, key: &[u8]) -> Location {
        let shards = self.roots.len();
        match self.layout {
            Layout::Keyword { salt, .. } => {
                let order = Order::new(salt, self.tiling.map(|tiling| tiling.batch), copy);
                let Hashed { shard, position, tag } = order.hash(Digest::of(key), shards);
                let home = copy * self.rows_per_copy() + scale(position, self.homes());
                Location { shard, home, within: Within::Tagged(tag) }
            }
            Layout::Index { records, record_bytes }
            | Layout::Microsoft { records, record_bytes } => {
                let index = key.try_into().ok().map(u64::from_be_bytes).filter(|&it| it < records);
                let (shard, home, start) =
                    self.grid(record_bytes).place(index.unwrap_or(0), shards);
                let within =
                    index.map_or(Within::Nowhere, |_| Within::Bytes(start..start + record_bytes));
                Location { shard, home: fixed::home_in(self, copy, home), within }
            }
        }
    }
}
