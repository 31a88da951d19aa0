//! Version 2 of the file of OPRF outputs: a header, a table's name, and then blocks.
//!
//! ```text
//! block = up to 256 of (SHA-256 of an item, its output), then their checksum
//! ```
//!
//! The hashes ascend, and only the last block is short. Each block is checked by itself, so a reader
//! can start anywhere, and a file that was cut short or damaged still gives its other blocks. The
//! table's name is all zeros until a version with these items is logged.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use quoth_merkle_commit::{Digest, Manifest};
use quoth_sets::oprf::{Output, PublicKey};

const HEADER: &[u8; 20] = b"quoth/v2/oprf-cache\n";
const TABLE_AT: u64 = HEADER.len() as u64;
const PAIRS_PER_BLOCK: usize = 256;
const PAIR_BYTES: usize = size_of::<Pair>();
const BLOCK_BYTES: usize = PAIRS_PER_BLOCK * PAIR_BYTES + size_of::<Digest>();

/// An item's SHA-256, and the OPRF's output for that item.
pub(in crate::set) type Pair = (Digest, Output);

/// A file of outputs under one key. Any number of threads may read it at once.
pub(in crate::set) struct OutputFile {
    file: File,
    key: PublicKey,
    /// Its length when it was opened. Another publisher may still be writing it.
    bytes: u64,
}

/// Writes each block as soon as it is full, so that a kill loses next to nothing.
pub(in crate::set) struct OutputWriter {
    written: OutputFile,
    block: Vec<u8>,
}

impl OutputFile {
    /// `None` if the file is of another format.
    pub(in crate::set) fn open(file: File, key: PublicKey) -> Option<Self> {
        let (mut header, bytes) = ([0; HEADER.len()], file.metadata().ok()?.len());
        file.read_exact_at(&mut header, 0).ok()?;
        (header == *HEADER).then_some(Self { file, key, bytes })
    }

    /// The pairs of every sound block, from this hash on.
    pub(in crate::set) fn pairs_from(
        &self,
        first: Digest,
    ) -> impl Iterator<Item = io::Result<Pair>> {
        let (mut next_block, mut pairs) = (self.block_of(first), Vec::new().into_iter());
        std::iter::from_fn(move || {
            loop {
                if let Some(pair) = pairs.find(|&(hash, _): &Pair| hash >= first) {
                    return Some(Ok(pair));
                }
                if next_block == self.blocks() {
                    return None;
                }
                next_block += 1;
                match self.read_block(next_block - 1) {
                    Ok(block) => pairs = block.into_iter(),
                    Err(error) => return Some(Err(error)),
                }
            }
        })
    }

    /// Records that the file holds exactly the items of this version.
    pub(in crate::set) fn mark_as(&self, manifest: &Manifest) -> io::Result<()> {
        self.file.write_all_at(&table_name(manifest).0, TABLE_AT)
    }

    /// Whether it was marked for a version with the same rows as this one.
    pub(in crate::set) fn is_of(&self, manifest: &Manifest) -> bool {
        self.table().is_ok_and(|table| table == table_name(manifest))
    }

    /// Writes the same bytes to another file.
    pub(in crate::set) fn copy_to(&self, to: &mut File) -> io::Result<()> {
        to.write_all(HEADER)?;
        to.write_all(&self.table()?.0)?;
        (0..self.blocks()).try_for_each(|number| to.write_all(&self.block_bytes(number)?))
    }

    /// Waits until the file would survive a power cut.
    pub(in crate::set) fn sync(&self) -> io::Result<()> {
        self.file.sync_all()
    }

    fn table(&self) -> io::Result<Digest> {
        let mut table = Digest([0; 32]);
        self.file.read_exact_at(&mut table.0, TABLE_AT).map(|()| table)
    }

    /// The last block that starts at or before this hash.
    fn block_of(&self, hash: Digest) -> u64 {
        let starts_later = |number: usize| {
            let mut first = Digest([0; 32]);
            self.file.read_exact_at(&mut first.0, start_of(number as u64)).is_err() || first > hash
        };
        quoth_sets::least(0..self.blocks() as usize, starts_later).saturating_sub(1) as u64
    }

    /// A block that fails its check has no pairs.
    fn read_block(&self, number: u64) -> io::Result<Vec<Pair>> {
        let block = self.block_bytes(number)?;
        let sound =
            block.split_last_chunk().filter(|(it, sum)| self.checksum(number, it).0 == **sum);
        let halves: &[[[u8; 32]; 2]] = sound.map_or(&[], |(it, _)| it.as_chunks().0.as_chunks().0);
        Ok(halves.iter().map(|&[hash, output]| (Digest(hash), Output(output))).collect())
    }

    fn block_bytes(&self, number: u64) -> io::Result<Vec<u8>> {
        let mut block = vec![0; (self.bytes - start_of(number)).min(BLOCK_BYTES as u64) as usize];
        self.file.read_exact_at(&mut block, start_of(number)).map(|()| block)
    }

    fn blocks(&self) -> u64 {
        self.bytes.saturating_sub(start_of(0)).div_ceil(BLOCK_BYTES as u64)
    }

    fn checksum(&self, number: u64, pairs: &[u8]) -> Digest {
        let key = self.key.to_string();
        Digest::tagged("oprf-cache-block", &[key.as_bytes(), &number.to_be_bytes(), pairs])
    }
}

impl OutputWriter {
    /// Takes an empty file that is open for reading too.
    pub(in crate::set) fn new(mut file: File, key: PublicKey) -> io::Result<Self> {
        file.write_all(HEADER)?;
        file.write_all(&[0; size_of::<Digest>()])?;
        Ok(Self { written: OutputFile { file, key, bytes: start_of(0) }, block: Vec::new() })
    }

    /// Pairs must come in the order of their hashes.
    pub(in crate::set) fn push(&mut self, (hash, output): Pair) -> io::Result<()> {
        self.block.extend(hash.0);
        self.block.extend(output.0);
        if self.block.len() == PAIRS_PER_BLOCK * PAIR_BYTES { self.write_block() } else { Ok(()) }
    }

    pub(in crate::set) fn finish(mut self) -> io::Result<OutputFile> {
        if !self.block.is_empty() {
            self.write_block()?;
        }
        Ok(self.written)
    }

    fn write_block(&mut self) -> io::Result<()> {
        let Self { written, block } = self;
        block.extend(written.checksum(written.blocks(), block).0);
        written.file.write_all(block)?;
        written.bytes += block.len() as u64;
        block.clear();
        Ok(())
    }
}

fn start_of(block: u64) -> u64 {
    TABLE_AT + size_of::<Digest>() as u64 + block * BLOCK_BYTES as u64
}

/// A rollback gives a table another version's number, but the same roots.
fn table_name(manifest: &Manifest) -> Digest {
    let roots: Vec<u8> = match manifest.partitions {
        Some(partitions) => partitions.root.0.into(),
        None => manifest.shards.iter().flat_map(|shard| shard.root.0).collect(),
    };
    Digest::tagged("oprf-cache-table", &[&roots])
}
