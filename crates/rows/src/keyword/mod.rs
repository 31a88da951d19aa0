//! Records of any length, found by key.
//!
//! A shard is one stream of records in the order of their key hashes. A hash also gives a home row.
//! A record starts in its home or as soon after as there is room, and ends within the span. So the
//! rows from a key's home on either hold its record or prove that there is none.
//!
//! Only publishers and auditors use this module. It sorts on disk, so its memory does not grow with
//! the records.

mod choice;
mod search;
mod write;

use std::ops::Range;

use quoth_merkle_commit::Digest;
use sha2::{Digest as _, Sha256};

use crate::batch::{Batch, COPIES};
use crate::order::{Hashed, Order, scale};
use crate::stream::{RECORD_HEADER_BYTES, Tag};
pub(crate) use choice::cheapest;
pub use search::Search;

const PLACE_BYTES: usize = 10;
const KEY_BYTES: usize = PLACE_BYTES + size_of::<Tag>();

/// Derives a layout's salt from every key, so that nobody can submit keys that crowd into one row.
/// The salt is thus also a commitment to the list of keys.
#[derive(Default)]
pub struct Salt(Sha256);

/// A dataset's streams, one for each copy in each shard. They are numbered in the order of the rows.
struct Streams {
    /// One for each copy.
    orders: Vec<Order>,
    shards: usize,
}

/// A stream's number and a position in it, as bytes that sort in that order.
type Place = [u8; PLACE_BYTES];

/// Lays records out in a stream, one after another.
struct Cursor {
    homes: usize,
    /// The bytes of the stream in one row.
    room: usize,
    end: usize,
}

impl Salt {
    /// Takes the SHA-256 of the next key, in ascending order.
    pub fn add(&mut self, key: Digest) {
        self.0.update(key.0);
    }

    /// The salt of the keys that were added.
    pub fn finish(self) -> Digest {
        Digest::tagged("salt", &[&self.0.finalize()])
    }
}

impl Streams {
    fn new(salt: Digest, batch: Option<Batch>, shards: usize) -> Self {
        let copies = 0..batch.map_or(1, |_| COPIES);
        Self { orders: copies.map(|copy| Order::new(salt, batch, copy)).collect(), shards }
    }

    fn count(&self) -> usize {
        self.shards * self.orders.len()
    }

    /// Where a key lies in each copy, and its tag there.
    fn places(&self, key: Digest) -> impl Iterator<Item = (Place, Tag)> {
        self.orders.iter().enumerate().map(move |(copy, order)| {
            let Hashed { shard, position, tag } = order.hash(key, self.shards);
            let stream = (shard * self.orders.len() + copy) as u128;
            let bytes = ((stream << 64 | u128::from(position)) << self.spare_bits()).to_be_bytes();
            (std::array::from_fn(|i| bytes[i]), tag)
        })
    }

    /// The same, as keys that sort in the order of the rows.
    fn keys(&self, key: Digest) -> impl Iterator<Item = [u8; KEY_BYTES]> {
        self.places(key).map(|(place, tag)| {
            let mut key = [0; KEY_BYTES];
            key[..PLACE_BYTES].copy_from_slice(&place);
            key[PLACE_BYTES..].copy_from_slice(&tag);
            key
        })
    }

    /// The stream and the position of a place, or of a key that starts with one.
    fn locate(&self, place: &[u8]) -> (usize, u64) {
        let mut bytes = [0; 16];
        bytes[..PLACE_BYTES].copy_from_slice(&place[..PLACE_BYTES]);
        let number = u128::from_be_bytes(bytes) >> self.spare_bits();
        ((number >> 64) as usize, number as u64)
    }

    /// A place starts with no more bits than a stream's number needs, since the sorter deals by the
    /// first byte.
    fn spare_bits(&self) -> u32 {
        (self.count() as u64 - 1).leading_zeros()
    }
}

impl Cursor {
    /// The next record's home, and the part of the stream that it takes.
    fn place(&mut self, position: u64, value_bytes: usize) -> (usize, Range<usize>) {
        let home = scale(position, self.homes);
        let start = (home * self.room).max(self.end);
        self.end = start + RECORD_HEADER_BYTES + value_bytes;
        (home, start..self.end)
    }
}
