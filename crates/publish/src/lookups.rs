//! Datasets for lookups, from records on disk to rows on disk.

use std::io::{self, BufWriter, Write};

use quoth_pir::{Options, Packing};
use rayon::prelude::*;

use crate::{Build, Content, Cost, Mode, Plan, Rows, Sizing, SourceError};

/// An enclave holds every byte of a row more than this many times over.
const LEAST_EXPANSION: u64 = 4;

impl Content {
    /// Settles where every record goes, and writes no row yet. Texts vary in length, so even
    /// numbered ones go in a keyword table, under their numbers.
    pub fn pack(
        &self,
        sizing: Sizing,
        dimensions: Option<usize>,
    ) -> Result<(Packing, Cost), SourceError> {
        let (records, length) = (&self.spool.records, self.spool.length());
        let (sizing, bytes) = match (self.mode, sizing) {
            (Mode::Sealpir(_), Sizing::Memory(_)) => (Sizing::Shards(1), length),
            (Mode::Fixed(_), _) => (sizing, length),
            _ => (sizing, records.iter().map(|record| record.length as u64).sum()),
        };
        let fewest = if let Sizing::Memory(limit) = sizing {
            (LEAST_EXPANSION * bytes).div_ceil(limit.max(1))
        } else {
            1
        };
        sizing.fit(fewest as usize, |shards| {
            let options = Options { shards, dimensions };
            let packing = match self.mode {
                Mode::Fixed(size) => Packing::by_index(length, size, options),
                Mode::Sealpir(size) => Packing::for_microsoft_clients(length, size, options),
                Mode::Keyword | Mode::Index | Mode::Set => Packing::by_keyword(records, options),
            }?;
            let cost = Cost::of_lookups(packing.shape());
            Ok((packing, cost))
        })
    }

    /// Writes the rows to temporary files, and commits to them.
    pub fn build(&self, packing: Packing) -> Result<Build, SourceError> {
        let write = |shard| -> io::Result<_> {
            let mut file = BufWriter::with_capacity(1 << 20, tempfile::tempfile()?);
            let read = |start, buffer: &mut [u8]| self.spool.read(start, buffer);
            let root = packing.write_shard(shard, read, |row| file.write_all(row))?;
            Ok((root, Rows::OnDisk(file.into_inner()?)))
        };
        let (roots, shards) = (0..packing.shape().roots().len())
            .into_par_iter()
            .map(write)
            .collect::<io::Result<_>>()?;
        Build::new(
            Plan::Lookups(packing.commit(roots)),
            self.schema.clone(),
            shards,
            Some(self.sha256),
        )
    }
}
