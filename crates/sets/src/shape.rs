//! How many buckets a set has, and how large they are. Both follow from its padded size alone.

use std::f64::consts::{LN_2, TAU};
use std::ops::Range;

use quoth_scheme::Cost;
use serde::{Deserialize, Serialize};

use crate::label;

/// The chance that a query has a false positive is at most 2 to this power.
pub const MAX_FALSE_POSITIVE_LOG2: f64 = -40.0;

pub(crate) const TAG_BYTES: usize = 8;

/// All smaller sets look like one of this many items.
const LEAST_PADDED_ITEMS: u64 = 16;

/// How many buckets are expected to overflow under one salt. A build tries salts until none does.
const EXPECTED_OVERFLOWS: f64 = 0.7;

/// The chance that any partition has more items than its shape was made for is at most 2 to this power.
const CROWDED_PARTITION_LOG2: f64 = -40.0;

/// What a set's shape shows of its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    items: u64,
    label_bytes: usize,
}

/// The buckets of a whole set. Each has `capacity` entries, and an entry is a tag and a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    /// The number of buckets, in all shards together.
    pub buckets: u64,
    /// The entries of one bucket.
    pub capacity: usize,
    /// The size of every encrypted label, or 0 for a set without labels.
    pub label_bytes: usize,
}

impl Size {
    /// Rounds the number of items up to three significant bits, which adds less than a quarter.
    pub fn new(items: usize, longest_label: Option<usize>) -> Result<Self, label::TooLong> {
        let items = (items as u64).max(LEAST_PADDED_ITEMS);
        let items = items.next_multiple_of(1 << (items.ilog2() - 2));
        Ok(Self { items, label_bytes: label::padded_bytes(longest_label)? })
    }

    /// The size that every one of so many partitions is built for. It follows from the padded size
    /// alone, and has room for the fullest partition unless the items were chosen to crowd one.
    pub fn of_partition(self, partitions: u32) -> Self {
        let mean = self.items as f64 / f64::from(partitions);
        // This is Chernoff's bound on one partition, and a union bound over them all.
        let is_enough = |items: usize| {
            let load = items as f64 + 1.0;
            let log2 = (load - mean + load * (mean / load).ln()) / LN_2;
            log2 + f64::from(partitions).log2() <= CROWDED_PARTITION_LOG2
        };
        let items = least(mean.ceil() as usize..self.items as usize, is_enough) as u64;
        Self { items: items.max(LEAST_PADDED_ITEMS), ..self }
    }

    /// The padded number of items.
    pub fn items(self) -> u64 {
        self.items
    }

    /// The size of one item's entry.
    pub fn entry_bytes(self) -> usize {
        TAG_BYTES + self.label_bytes
    }

    /// The smallest buckets, of this number, that are likely to hold the items.
    pub fn in_buckets(self, buckets: u64) -> Shape {
        let mean = self.items as f64 / buckets as f64;
        // A load is binomial. This bounds the heavier tail of Poisson's law, by Stirling's formula
        // for its first term and a geometric series for the rest.
        let is_enough = |capacity: usize| {
            let load = capacity as f64 + 1.0;
            let first = (load - mean + load * (mean / load).ln()).exp() / (TAU * load).sqrt();
            buckets as f64 * first / (1.0 - mean / (load + 1.0)) <= EXPECTED_OVERFLOWS
        };
        let capacity = least(mean.ceil() as usize..self.items as usize, is_enough);
        Shape { buckets, capacity, label_bytes: self.label_bytes }
    }
}

impl Shape {
    /// The size of one bucket.
    pub fn bucket_bytes(self) -> usize {
        self.capacity.saturating_mul(self.entry_bytes())
    }

    /// The chance that one of so many items has the tag of another's entry, as a power of 2.
    pub fn false_positive_log2(self, items: usize) -> f64 {
        (items as f64 * self.capacity as f64).log2() - 8.0 * TAG_BYTES as f64
    }

    pub(crate) fn entry_bytes(self) -> usize {
        self.label_bytes.saturating_add(TAG_BYTES)
    }
}

/// What the choice of a shape minimises: one query's time on one shard, in seconds, with its traffic
/// and the client's search counted as time too.
pub fn price(shape: Shape, cost: &Cost) -> f64 {
    // 200 Mbit/s.
    const SECONDS_PER_BYTE_SENT: f64 = 40e-9;
    const SECONDS_PER_BYTE_SEARCHED: f64 = 1e-9;
    // An enclave that stays within a gibibyte is worth a price that is half as high again.
    const CHEAP_MEMORY_BYTES: u64 = 1 << 30;
    let sent = (cost.keys_bytes + cost.query_bytes + cost.reply_bytes) as f64;
    let searched = cost.batch as f64 * shape.bucket_bytes() as f64;
    (cost.seconds + sent * SECONDS_PER_BYTE_SENT + searched * SECONDS_PER_BYTE_SEARCHED)
        * if cost.memory_bytes > CHEAP_MEMORY_BYTES { 1.5 } else { 1.0 }
}

/// The least number in the range at which `holds` turns true, or else its end.
pub fn least(mut range: Range<usize>, holds: impl Fn(usize) -> bool) -> usize {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        range = if holds(middle) { range.start..middle } else { middle + 1..range.end };
    }
    range.start
}
