//! Records on disk, in the order of their keys' hashes, and so partition after partition.
//!
//! Each is one entry of a spool: the hash, the line and the value. The key itself is not kept.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use quoth_merkle_commit::{Digest, Partitions};
use quoth_rows::{Keyed, Visit};
use quoth_spool::{Reader, Spool};

/// One key and its value.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Record {
    /// The SHA-256 of the normalised key.
    pub hash: Digest,
    /// Where it starts in the source, as [`Files::place`] reads it. For a raw record, its number from 0.
    ///
    /// [`Files::place`]: crate::Files::place
    pub line: u64,
    /// The value, as it is stored.
    pub value: Vec<u8>,
}

/// A dataset's records, or a partition's. Clones share the file.
#[derive(Clone)]
pub(crate) struct KeyedRecords {
    all: Arc<KeyedWriter>,
    /// The groups that are in this view.
    groups: Range<usize>,
}

/// Takes records in the order of their hashes.
#[derive(Default)]
pub(crate) struct KeyedWriter {
    spool: Spool,
    groups: Vec<Group>,
}

/// The records that would share a partition if there were as many as there can be.
struct Group {
    number: u32,
    end: u64,
    count: u64,
    value_bytes: u64,
    longest_value: usize,
}

impl KeyedWriter {
    pub(crate) fn push(&mut self, hash: Digest, line: u64, value: &[u8]) -> io::Result<()> {
        let number = Partitions::number_of(&hash, Partitions::MAX);
        if self.groups.last().is_none_or(|last| last.number != number) {
            self.groups.push(Group { number, end: 0, count: 0, value_bytes: 0, longest_value: 0 });
        }
        self.spool.push(&[&hash.0, &line.to_le_bytes(), value])?;
        let group = self.groups.last_mut().expect("there is a group for this record");
        group.end = self.spool.len();
        group.count += 1;
        group.value_bytes += value.len() as u64;
        group.longest_value = group.longest_value.max(value.len());
        Ok(())
    }

    pub(crate) fn finish(self) -> KeyedRecords {
        KeyedRecords { groups: 0..self.groups.len(), all: self.into() }
    }
}

impl KeyedRecords {
    pub(crate) fn count(&self) -> u64 {
        self.groups().iter().map(|group| group.count).sum()
    }

    pub(crate) fn value_bytes(&self) -> u64 {
        self.groups().iter().map(|group| group.value_bytes).sum()
    }

    pub(crate) fn longest_value(&self) -> usize {
        self.groups().iter().map(|group| group.longest_value).max().unwrap_or(0)
    }

    /// The records of one among `count` partitions.
    pub(crate) fn partition(&self, number: u32, count: u32) -> Self {
        let start = |number: u32| {
            let first = number * (Partitions::MAX / count);
            self.groups.start + self.groups().partition_point(|group| group.number < first)
        };
        Self { all: self.all.clone(), groups: start(number)..start(number + 1) }
    }

    pub(crate) fn cursor(&self) -> Cursor<'_> {
        let offset = |group: usize| self.all.groups[..group].last().map_or(0, |before| before.end);
        Cursor(self.all.spool.reader(offset(self.groups.start)..offset(self.groups.end)))
    }

    fn groups(&self) -> &[Group] {
        &self.all.groups[self.groups.clone()]
    }
}

impl Keyed for KeyedRecords {
    fn scan(&self, visit: &mut Visit) -> io::Result<()> {
        let mut cursor = self.cursor();
        while let Some((hash, _, value)) = cursor.read()? {
            visit(hash, value)?;
        }
        Ok(())
    }
}

/// Reads records from the first on.
pub(crate) struct Cursor<'a>(Reader<'a>);

impl Cursor<'_> {
    /// The next record's hash, line and value.
    pub(crate) fn read(&mut self) -> io::Result<Option<(Digest, u64, &[u8])>> {
        Ok(self.0.entry()?.map(|entry| {
            let (hash, rest) = entry.split_first_chunk().expect("a record starts with its hash");
            let (line, value) = split_line(rest);
            (Digest(*hash), line, value)
        }))
    }
}

/// Takes a line's number off the front of some bytes.
pub(crate) fn split_line(bytes: &[u8]) -> (u64, &[u8]) {
    let (line, rest) = bytes.split_first_chunk().expect("the line comes first");
    (u64::from_le_bytes(*line), rest)
}
