//! Looks for any number of items in a table, for someone who has its buckets in the clear.
//!
//! The items are sorted by bucket, so that each bucket is read once, and what was found is sorted
//! back into their order.

use std::io;

use quoth_spool::{Sorted, Sorter};
use rayon::prelude::*;

use super::{Order, tag_of};
use crate::oprf::Output;
use crate::shape::TAG_BYTES;
use crate::{Buckets, label};

/// Items that are to be looked for.
pub struct Search<'a> {
    buckets: &'a Buckets,
    sort_bytes: usize,
    /// Each item's tag and position, by its bucket.
    wanted: Sorter<8>,
    count: u64,
}

/// What a search found, in the order in which the items were added.
pub struct Findings<'a> {
    buckets: &'a Buckets,
    order: Order,
    /// By an item's position, its encrypted label, or nothing if it is absent. A member of a set
    /// without labels is left out, which nearly always leaves little to sort.
    sorted: Sorted<8>,
    /// The finding that has been read from `sorted`, and not yet handed out.
    ahead: Option<(u64, Vec<u8>)>,
    position: u64,
}

impl<'a> Search<'a> {
    /// Each of its two sorts takes up to `sort_bytes` of memory.
    pub fn new(buckets: &'a Buckets, sort_bytes: usize) -> Self {
        Self { buckets, sort_bytes, wanted: Sorter::with_budget(sort_bytes), count: 0 }
    }

    /// Adds the items that have these outputs.
    pub fn add(&mut self, outputs: &[Output]) -> io::Result<()> {
        let (buckets, order) = (self.buckets, Order::below(self.buckets.shape.buckets));
        let places: Vec<_> = outputs.par_iter().map(|output| buckets.place(output)).collect();
        for (number, tag) in places {
            self.wanted.push(&order.key(number), &[&tag, &self.count.to_be_bytes()])?;
            self.count += 1;
        }
        Ok(())
    }

    /// `read` gives the bucket that has a number. It is called in ascending order.
    pub fn run(self, mut read: impl FnMut(u64) -> io::Result<Vec<u8>>) -> io::Result<Findings<'a>> {
        let (shape, order) = (self.buckets.shape, Order::below(self.count));
        let (mut wanted, mut found) = (self.wanted.finish(), Sorter::with_budget(self.sort_bytes));
        let (mut bucket_key, mut bucket, mut tags) = (None, Vec::new(), Vec::new());
        while let Some((key, item)) = wanted.read()? {
            if bucket_key.replace(key) != Some(key) {
                bucket = read(Order::below(shape.buckets).number(key))?;
                tags = bucket.chunks_exact(shape.entry_bytes()).map(tag_of).zip(0..).collect();
                // A client finds its tag even in a bucket that the publisher did not sort.
                tags.sort_unstable();
            }
            let [tag, position] = [0, 1].map(|it| u64::from_be_bytes(item.as_chunks().0[it]));
            let first = tags.get(tags.partition_point(|&(other, _)| other < tag));
            let key = order.key(position);
            match first.filter(|&&(other, _)| other == tag) {
                None => found.push(&key, &[])?,
                Some(_) if shape.label_bytes == 0 => {}
                Some(&(_, index)) => {
                    let start = index * shape.entry_bytes() + TAG_BYTES;
                    found.push(&key, &[&bucket[start..][..shape.label_bytes]])?;
                }
            }
        }
        drop(wanted);
        let (buckets, sorted) = (self.buckets, found.finish());
        let mut findings = Findings { buckets, order, sorted, ahead: None, position: 0 };
        findings.advance().map(|_| findings)
    }
}

impl Findings<'_> {
    /// The labels of the next items, whose outputs must be given again. An item that is absent has
    /// `None`, and a member of a set without labels has an empty one.
    pub fn labels(&mut self, outputs: &[Output]) -> io::Result<Vec<Option<Vec<u8>>>> {
        let mut found = Vec::with_capacity(outputs.len());
        for _ in outputs {
            let is_listed = self.ahead.as_ref().is_some_and(|(it, _)| *it == self.position);
            found.push(if is_listed { self.advance()? } else { None });
            self.position += 1;
        }
        let buckets = self.buckets;
        let open = |(found, output): (Option<Vec<u8>>, &Output)| match found {
            None => Some(Vec::new()),
            Some(nothing) if nothing.is_empty() => None,
            Some(encrypted) => label::unpad(buckets.apply_keystream(output, &encrypted)),
        };
        Ok(found.into_par_iter().zip(outputs).map(open).collect())
    }

    /// Reads one more finding ahead, and returns the one that was ahead.
    fn advance(&mut self) -> io::Result<Option<Vec<u8>>> {
        let next = self.sorted.read()?.map(|(key, bytes)| (self.order.number(key), bytes.to_vec()));
        Ok(std::mem::replace(&mut self.ahead, next).map(|(_, bytes)| bytes))
    }
}
