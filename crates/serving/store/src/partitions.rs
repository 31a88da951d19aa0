//! The files of a partitioned version: the list of its partitions, and each one's shards.

use std::io::{self, Cursor, Read};
use std::ops::Range;

use quoth_merkle_commit::{Manifest, PartitionList, PartitionProof, Partitions};

use crate::{Store, StoreError, damaged};

/// Allowed for each partition's description, and again for each of its shards.
const DESCRIPTION_BYTES: u64 = 2 << 10;
const SHARD_BYTES: u64 = 128;

/// Streams that are opened one at a time, and read end to end.
struct Concatenation<'a, Rest> {
    current: Box<dyn Read + 'a>,
    rest: Rest,
}

impl Store {
    /// Saves a list of partitions, under its root.
    pub fn put_partitions(&self, list: &PartitionList) -> Result<(), StoreError> {
        self.put(list.root(), list.to_text().as_bytes())
    }

    /// A version's list of partitions, once it hashes to its root. `None` if it has no partitions.
    pub fn partitions(&self, manifest: &Manifest) -> Result<Option<PartitionList>, StoreError> {
        let read = |partitions: Partitions| {
            let each = DESCRIPTION_BYTES + SHARD_BYTES * manifest.shards.len() as u64;
            let file = self.open(partitions.root)?.take(each * u64::from(partitions.count));
            let list = io::read_to_string(file)
                .and_then(|text| PartitionList::parse(&text, partitions).map_err(damaged));
            list.map_err(self.about(&Self::file_name(partitions.root)))
        };
        manifest.partitions.map(read).transpose()
    }

    /// What an enclave is sent to hold one shard of some partitions. For each, that is the length of
    /// its proof as a u32, the proof, and the rows.
    pub fn open_partitions(
        &self,
        manifest: &Manifest,
        list: &PartitionList,
        numbers: Range<u32>,
        shard: u32,
    ) -> impl Read {
        let open = move |number| -> io::Result<Box<dyn Read>> {
            let missing = || io::Error::other(format!("there is no partition {number}"));
            let proof = list.prove(number).ok_or_else(missing)?;
            let partition = proof.verify(manifest, number).map_err(io::Error::other)?;
            let shard = partition.shards.get(shard as usize).ok_or_else(missing)?;
            let in_partition = |error| io::Error::other(format!("partition {number}: {error}"));
            let rows = self.open(shard.root).map_err(in_partition)?;
            // A file that is too long must not run on into the next partition.
            let bytes = shard.rows * u64::from(partition.row_bytes);
            Ok(Box::new(Self::upload_of(&proof, rows.take(bytes))))
        };
        Concatenation { current: Box::new(io::empty()), rest: numbers.map(open) }
    }

    /// The same for one partition, whose rows may come from anywhere.
    pub fn upload_of<Rows: Read>(proof: &PartitionProof, rows: Rows) -> impl Read + use<Rows> {
        let proof = proof.to_bytes();
        Cursor::new([&(proof.len() as u32).to_be_bytes()[..], &proof].concat()).chain(rows)
    }
}

impl<'a, Rest: Iterator<Item = io::Result<Box<dyn Read + 'a>>>> Read for Concatenation<'a, Rest> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.current.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let Some(next) = self.rest.next() else { return Ok(0) };
            self.current = next?;
        }
    }
}
