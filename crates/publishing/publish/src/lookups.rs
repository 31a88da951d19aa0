//! Datasets for lookups, from records on disk to rows on disk.

use std::io::{self, BufWriter, Write};

use quoth_merkle_commit::Digest;
use quoth_sealpir::{Batch, BuildError, Options, Packing};
use rayon::prelude::*;

use crate::{Build, Content, Cost, Mode, Plan, Rows, Sizing, SourceError};

/// An enclave holds every byte of a row more than this many times over.
const LEAST_EXPANSION: u64 = 4;

/// Fills a buffer with the records' bytes from an offset on.
type ReadRecords<'a> = &'a dyn Fn(u64, &mut [u8]) -> io::Result<()>;
type WriteRow<'a> = &'a mut dyn FnMut(&[u8]) -> io::Result<()>;

impl Content {
    /// Settles where every record goes, and writes no row yet. Texts vary in length, so even
    /// numbered ones go in a keyword table, under their numbers.
    pub fn pack(
        &self,
        sizing: Sizing,
        dimensions: Option<usize>,
    ) -> Result<(Packing, Cost), SourceError> {
        self.pack_for(None, sizing, dimensions)
    }

    /// The same, for batches too if one is given.
    pub fn pack_for(
        &self,
        batch: Option<Batch>,
        sizing: Sizing,
        dimensions: Option<usize>,
    ) -> Result<(Packing, Cost), SourceError> {
        let (records, length) = (&self.spool.records, self.spool.length());
        let sizing = match (self.mode, sizing) {
            (Mode::Sealpir(_), Sizing::Memory { .. }) => Sizing::Shards(1),
            _ => sizing,
        };
        let fewest = if let Sizing::Memory { limit, .. } = sizing {
            (LEAST_EXPANSION * self.value_bytes()).div_ceil(limit.max(1))
        } else {
            1
        };
        sizing.fit(fewest as usize, |shards| {
            let options = Options { shards, dimensions };
            let packing = match self.mode {
                Mode::Fixed(size) => Packing::by_index_for(batch, length, size, options),
                Mode::Sealpir(_) if batch.is_some() => Err(BuildError::BatchShape),
                Mode::Sealpir(size) => Packing::for_microsoft_clients(length, size, options),
                Mode::Keyword | Mode::Index | Mode::Set => {
                    Packing::by_keyword_for(batch, records, options)
                }
            }?;
            let cost = Cost::of_lookups(packing.shape());
            Ok((packing, cost))
        })
    }

    /// Writes the rows to temporary files, and commits to them.
    pub fn build(&self, packing: Packing) -> Result<Build, SourceError> {
        let count = packing.shape().roots().len();
        let (roots, shards) =
            self.write_shards(count, |shard, read, write| packing.write_shard(shard, read, write))?;
        Build::new(
            Plan::Lookups(packing.commit(roots)),
            self.schema.clone(),
            shards,
            Some(self.sha256),
        )
    }

    /// Each shard's root, and its rows in a temporary file.
    pub(crate) fn write_shards(
        &self,
        count: usize,
        write_shard: impl Fn(usize, ReadRecords, WriteRow) -> io::Result<Digest> + Sync,
    ) -> io::Result<(Vec<Digest>, Vec<Rows>)> {
        let write = |shard| {
            let mut file = BufWriter::with_capacity(1 << 20, tempfile::tempfile()?);
            let read = |start, buffer: &mut [u8]| self.spool.read(start, buffer);
            let root = write_shard(shard, &read, &mut |row| file.write_all(row))?;
            Ok((root, Rows::OnDisk(file.into_inner()?)))
        };
        (0..count).into_par_iter().map(write).collect()
    }

    pub(crate) fn value_bytes(&self) -> u64 {
        match self.mode {
            Mode::Fixed(_) | Mode::Sealpir(_) => self.spool.length(),
            _ => self.spool.records.iter().map(|record| record.length as u64).sum(),
        }
    }
}
