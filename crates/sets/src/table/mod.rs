//! The publisher's side: a set's members into buckets, by way of a sort on disk.
//!
//! Every bucket is filled up with pseudorandom entries and then sorted, so nothing tells a member's
//! entry from the rest.

mod search;
mod seed;

use std::io::{self, Write};

use quoth_merkle_commit::Digest;
use quoth_spool::{Sorted, Sorter};
use rayon::prelude::*;

use crate::buckets::expand;
use crate::oprf::Key;
use crate::shape::TAG_BYTES;
use crate::{Buckets, Members, NoRoom, Shape, label};
pub use search::{Findings, Search};
use seed::Seed;
pub use seed::{Binding, Partition, WholeSet};

/// How many bytes of entries are worked on at a time, by all cores together.
const STEP_BYTES: usize = 4 << 20;

/// What the buckets of a set, or of one of its partitions, are built from.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    /// The members that go in these buckets.
    pub members: &'a dyn Members,
    /// What binds them to the whole set.
    pub binding: Binding,
    /// The memory for sorting. It does not change the table.
    pub sort_bytes: usize,
}

/// Why a table was not written.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum TableError {
    #[error(transparent)]
    NoRoom(#[from] NoRoom),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl<'a> Table<'a> {
    /// For a set without partitions.
    pub fn of_whole_set(members: &'a dyn Members, sort_bytes: usize) -> io::Result<Self> {
        let binding = Binding::of_members(members, sort_bytes)?;
        Ok(Self { members, binding, sort_bytes })
    }

    /// Writes one version's buckets in the order of their numbers, and returns what the manifest
    /// will say of them. The same arguments always give the same table. `set_size` counts the
    /// members of all partitions, so that not even the key shows how many one of them has.
    pub fn build(
        &self,
        shape: Shape,
        key: &Key,
        version: u64,
        set_size: u64,
        to: impl Write,
    ) -> Result<Buckets, TableError> {
        let unsalted = Buckets {
            format: Buckets::FORMAT,
            oprf_key: key.public(),
            built_for: version,
            salt: Digest([0; 32]),
            shape,
            masked_size: [0; 8],
        };
        let buckets = self.rebuild(&unsalted, to)?;
        let masked_size = (set_size ^ buckets.size_mask(key)).to_be_bytes();
        Ok(Buckets { masked_size, ..buckets })
    }

    /// Builds in the shape of a published version, as an auditor does. The masked size is taken on
    /// trust, since it needs the secret key and no answer depends on it.
    pub fn rebuild(&self, published: &Buckets, to: impl Write) -> Result<Buckets, TableError> {
        let (shape, seed) = (published.shape, self.binding.seed(published));
        let is_crowded = self.members.count().div_ceil(shape.capacity as u64) > shape.buckets;
        if is_crowded || self.members.longest_label().is_some_and(|it| it >= shape.label_bytes) {
            return Err(NoRoom.into());
        }
        for salt in seed.salts() {
            let buckets = Buckets { salt, ..published.clone() };
            let loads = self.loads(&buckets)?;
            if loads.iter().all(|&load| load as usize <= shape.capacity) {
                write_buckets(shape, &seed, &loads, self.entries(&buckets)?, to)?;
                return Ok(buckets);
            }
        }
        Err(NoRoom.into())
    }

    /// The number of members in each bucket. Counting them is much cheaper than a sort.
    fn loads(&self, buckets: &Buckets) -> io::Result<Vec<u32>> {
        let mut loads = vec![0_u32; buckets.shape.buckets as usize];
        self.members.scan(&mut |batch| {
            let numbers: Vec<_> = batch.outputs.par_iter().map(|it| buckets.place(it).0).collect();
            for number in numbers {
                loads[number as usize] = loads[number as usize].saturating_add(1);
            }
            Ok(())
        })?;
        Ok(loads)
    }

    /// The members' entries, in the order of their buckets.
    fn entries(&self, buckets: &Buckets) -> io::Result<Sorted<8>> {
        let (shape, mut sorter) = (buckets.shape, Sorter::with_budget(self.sort_bytes));
        let (entry_bytes, order) = (shape.entry_bytes(), Order::below(shape.buckets));
        let step = STEP_BYTES.div_ceil(entry_bytes);
        self.members.scan(&mut |batch| {
            for (outputs, first) in batch.outputs.chunks(step).zip((0..).step_by(step)) {
                let mut entries = vec![0; outputs.len() * entry_bytes];
                let write = |(index, entry): (usize, &mut [u8])| {
                    let (number, tag) = buckets.place(&outputs[index]);
                    entry[..TAG_BYTES].copy_from_slice(&tag);
                    if shape.label_bytes > 0 {
                        let padded = label::pad(batch.label(first + index), shape.label_bytes);
                        let encrypted = buckets.apply_keystream(&outputs[index], &padded);
                        entry[TAG_BYTES..].copy_from_slice(&encrypted);
                    }
                    order.key(number)
                };
                let keys: Vec<_> =
                    entries.par_chunks_mut(entry_bytes).enumerate().map(write).collect();
                for (key, entry) in keys.iter().zip(entries.chunks(entry_bytes)) {
                    sorter.push(key, &[entry])?;
                }
            }
            Ok(())
        })?;
        Ok(sorter.finish())
    }
}

fn write_buckets(
    shape: Shape,
    seed: &Seed,
    loads: &[u32],
    mut entries: Sorted<8>,
    mut to: impl Write,
) -> io::Result<()> {
    let (bucket_bytes, entry_bytes) = (shape.bucket_bytes(), shape.entry_bytes());
    let step = STEP_BYTES.div_ceil(bucket_bytes);
    for (loads, first) in loads.chunks(step).zip((0..).step_by(step)) {
        let mut bytes = vec![0; loads.len() * bucket_bytes];
        for (bucket, &load) in bytes.chunks_mut(bucket_bytes).zip(loads) {
            for entry in bucket.chunks_mut(entry_bytes).take(load as usize) {
                entry.copy_from_slice(entries.read()?.ok_or(io::ErrorKind::UnexpectedEof)?.1);
            }
        }
        bytes.par_chunks_mut(bucket_bytes).enumerate().for_each(|(index, bucket)| {
            let filler = seed.filler(first + index as u64);
            fill(bucket, loads[index] as usize * entry_bytes, entry_bytes, filler);
        });
        to.write_all(&bytes)?;
    }
    to.flush()
}

/// Fills a bucket up behind its members' entries, which take the place of the first fillers, and
/// sorts it.
fn fill(bucket: &mut [u8], member_bytes: usize, entry_bytes: usize, filler: Digest) {
    let mut unsorted = vec![0; bucket.len()];
    expand(filler, &mut unsorted);
    unsorted[..member_bytes].copy_from_slice(&bucket[..member_bytes]);
    let mut entries: Vec<_> = unsorted.chunks(entry_bytes).map(|it| (tag_of(it), it)).collect();
    entries.sort_unstable();
    for (place, (_, entry)) in bucket.chunks_mut(entry_bytes).zip(entries) {
        place.copy_from_slice(entry);
    }
}

/// Numbers compare faster than bytes do, and in the same order.
fn tag_of(entry: &[u8]) -> u64 {
    u64::from_be_bytes(*entry.first_chunk().expect("an entry starts with its tag"))
}

/// Spreads the numbers below a bound over all keys, in order, since a sorter is fastest on those.
#[derive(Clone, Copy)]
struct Order {
    stride: u64,
}

impl Order {
    fn below(bound: u64) -> Self {
        Self { stride: u64::MAX / bound.max(1) }
    }

    fn key(self, number: u64) -> [u8; 8] {
        (number * self.stride).to_be_bytes()
    }

    fn number(self, key: [u8; 8]) -> u64 {
        u64::from_be_bytes(key) / self.stride
    }
}
