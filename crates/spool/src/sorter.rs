//! An external radix sort.
//!
//! Entries are dealt to 256 buckets by one byte of their keys, and each bucket is then sorted in
//! memory. One that is too large is dealt again, by the first byte in which its keys differ. Hashes
//! are thus written once up to about 7 GB, and twice up to about 2 TB.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use crate::{Spool, entry};

const BUCKETS: usize = 256;
/// Neighbouring buckets share a file, so that few are open. Each is freed once it has been read.
const FILES: usize = 8;
const DEFAULT_BUDGET: usize = 32 << 20;

/// Sorts entries by keys of `N` bytes. Entries with equal keys keep their order.
pub struct Sorter<const N: usize> {
    budget: usize,
    /// The byte of a key that chooses its bucket.
    digit: usize,
    buckets: Vec<Bucket<N>>,
    files: [Spool; FILES],
}

/// The entries of a [`Sorter`], to be read once.
pub struct Sorted<const N: usize> {
    budget: usize,
    /// The buckets that are still to come, last first, each with its file.
    waiting: Vec<(Bucket<N>, Arc<Spool>)>,
    /// The entries that are in memory, their order, and how many of them have been read.
    loaded: Vec<u8>,
    order: Vec<Slot>,
    read: usize,
}

#[derive(Clone)]
struct Bucket<const N: usize> {
    /// The parts of a file that hold its entries, apart from the last few, which are in `tail`.
    blocks: VecDeque<Range<u64>>,
    tail: Vec<u8>,
    /// The memory that it takes to sort them.
    bytes: usize,
    first_key: [u8; N],
    /// How many leading bytes all of its keys have in common.
    shared: usize,
}

/// Where an entry lies in memory. Most comparisons need only the `prefix` of its key.
#[derive(Clone, Copy)]
struct Slot {
    prefix: u64,
    start: u32,
    end: u32,
}

impl<const N: usize> Default for Sorter<N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const N: usize> Sorter<N> {
    /// A sorter that takes at most about 100 MiB.
    pub fn new() -> Self {
        Self::with_budget(DEFAULT_BUDGET)
    }

    /// A sorter that sorts so many bytes at a time, which must be under 4 GiB. Its buffers take up to
    /// twice as many again.
    pub fn with_budget(budget: usize) -> Self {
        let (blocks, tail) = Default::default();
        let empty = Bucket { blocks, tail, bytes: 0, first_key: [0; N], shared: N };
        Self { budget, digit: 0, buckets: vec![empty; BUCKETS], files: Default::default() }
    }

    /// Adds an entry, whose payload is the parts laid end to end.
    pub fn push(&mut self, key: &[u8; N], parts: &[&[u8]]) -> io::Result<()> {
        let number = usize::from(key[self.digit]);
        self.buckets[number].push(key, parts);
        if self.buckets[number].tail.len() >= self.budget / BUCKETS {
            self.spill(number)?;
            // One long entry must not leave a long buffer behind in every bucket.
            self.buckets[number].tail.shrink_to(2 * self.budget / BUCKETS);
        }
        Ok(())
    }

    /// Ends the input. The sorting is done as the entries are read.
    pub fn finish(self) -> Sorted<N> {
        let files = self.files.map(Arc::new);
        let buckets = self.buckets.into_iter().enumerate().filter(|(_, it)| it.bytes > 0);
        let waiting = buckets.rev().map(|(number, it)| (it, files[file_of(number)].clone()));
        let (loaded, order, read) = Default::default();
        Sorted { budget: self.budget, waiting: waiting.collect(), loaded, order, read }
    }

    fn spill(&mut self, number: usize) -> io::Result<()> {
        let (bucket, file) = (&mut self.buckets[number], &mut self.files[file_of(number)]);
        let start = file.len();
        file.append(&bucket.tail)?;
        bucket.blocks.push_back(start..file.len());
        bucket.tail.clear();
        Ok(())
    }
}

impl<const N: usize> Sorted<N> {
    /// The next key and its payload, or `None` at the end.
    pub fn read(&mut self) -> io::Result<Option<([u8; N], &[u8])>> {
        while self.read == self.order.len() {
            let Some((bucket, file)) = self.waiting.pop() else { return Ok(None) };
            if bucket.bytes <= self.budget || bucket.shared == N {
                self.load(bucket, file)?;
            } else {
                self.deal_again(&bucket, &file)?;
            }
        }
        let Slot { start, end, .. } = self.order[self.read];
        self.read += 1;
        Ok(Some(split(&self.loaded[start as usize..end as usize])))
    }

    fn load(&mut self, mut bucket: Bucket<N>, file: Arc<Spool>) -> io::Result<()> {
        self.loaded.clear();
        while let Some(block) = bucket.blocks.pop_front() {
            let start = self.loaded.len();
            self.loaded.resize(start + (block.end - block.start) as usize, 0);
            file.read_at(block.start, &mut self.loaded[start..])?;
            // The entries of one key are in order already, so any number can be read a block at a time.
            if bucket.shared == N {
                self.waiting.push((bucket, file));
                return self.sort(N);
            }
        }
        self.loaded.extend(&bucket.tail);
        self.sort(bucket.shared)
    }

    /// Sorts the loaded entries, whose keys have so many leading bytes in common.
    fn sort(&mut self, shared: usize) -> io::Result<()> {
        let Self { loaded, order, read, .. } = self;
        order.clear();
        *read = 0;
        let mut offset = 0;
        while offset < loaded.len() {
            let content = entry::locate(&loaded[offset..])?;
            let (start, end) = (offset + content.start, offset + content.end);
            let rest = &loaded[start + shared..start + N];
            let prefix = rest.first_chunk().map_or_else(
                || rest.iter().fold(0, |prefix, &byte| prefix << 8 | u64::from(byte)),
                |&bytes| u64::from_be_bytes(bytes),
            );
            order.push(Slot { prefix, start: start as u32, end: end as u32 });
            offset = end;
        }
        order.sort_unstable_by_key(|slot| slot.prefix);
        for tied in order.chunk_by_mut(|a, b| a.prefix == b.prefix).filter(|it| it.len() > 1) {
            tied.sort_unstable_by_key(|slot| (&loaded[slot.start as usize..][..N], slot.start));
        }
        Ok(())
    }

    fn deal_again(&mut self, bucket: &Bucket<N>, file: &Spool) -> io::Result<()> {
        let mut sorter = Sorter { digit: bucket.shared, ..Sorter::with_budget(self.budget) };
        let mut tail = Spool::default();
        tail.append(&bucket.tail)?;
        let blocks = bucket.blocks.iter().map(|block| file.reader(block.clone()));
        for mut reader in blocks.chain([tail.reader(0..tail.len())]) {
            while let Some((key, payload)) = reader.entry()?.map(split) {
                sorter.push(&key, &[payload])?;
            }
        }
        // Otherwise every level of dealing would keep a set of buffers.
        for number in 0..BUCKETS {
            sorter.spill(number)?;
            sorter.buckets[number].tail = Vec::new();
        }
        self.waiting.append(&mut sorter.finish().waiting);
        Ok(())
    }
}

impl<const N: usize> Bucket<N> {
    fn push(&mut self, key: &[u8; N], parts: &[&[u8]]) {
        if self.bytes == 0 {
            self.first_key = *key;
        }
        let pairs = self.first_key[..self.shared].iter().zip(key);
        self.shared = pairs.take_while(|(a, b)| a == b).count();
        let before = self.tail.len();
        entry::write(&mut self.tail, key, parts);
        self.bytes += self.tail.len() - before + size_of::<Slot>();
    }
}

fn file_of(bucket: usize) -> usize {
    bucket * FILES / BUCKETS
}

fn split<const N: usize>(entry: &[u8]) -> ([u8; N], &[u8]) {
    let (key, payload) = entry.split_first_chunk().expect("an entry starts with its key");
    (*key, payload)
}

#[cfg(test)]
impl<const N: usize> Sorted<N> {
    pub(crate) fn loaded_bytes(&self) -> usize {
        self.loaded.len()
    }
}
