//! Datasets for lookups with any engine, from records on disk to rows on disk.

use std::io::{self, BufWriter, Write};

use quoth_merkle_commit::Manifest;
use quoth_rows::{BuildError, Records};
use quoth_scheme::lookup::{DynEngine, Options, Packed};
use rayon::prelude::*;

use crate::{Build, Content, Mode, Plan, Rows, Sizing, SourceError};

impl Content {
    /// Settles where every record goes, and writes no row yet. The number of shards follows from
    /// `sizing`, and the layout from the content's mode.
    pub fn pack(
        &self,
        engine: DynEngine,
        options: Options,
        sizing: Sizing,
    ) -> Result<Packed, SourceError> {
        let (records, value_bytes) = self.to_pack();
        let microsoft_layout = matches!(self.mode, Mode::Microsoft(_));
        let pack =
            |shards| Ok(engine.pack(records, Options { shards, microsoft_layout, ..options })?);
        let limit = match sizing {
            Sizing::Shards(shards) => return pack(shards),
            Sizing::Memory { .. } if microsoft_layout => return pack(1),
            Sizing::Memory { limit, .. } => limit,
        };
        let mut fewest = (engine.least_expansion * value_bytes).div_ceil(limit.max(1)) as usize;
        loop {
            // However much memory there is, an engine may hold only so many rows in a shard.
            match sizing.fit(fewest, pack, |packed| packed.plan.cost().memory_bytes) {
                Err(SourceError::Table(BuildError::TooLarge(_)))
                    if fewest < Manifest::MAX_SHARDS =>
                {
                    fewest += 1 + fewest / 8;
                }
                outcome => return outcome,
            }
        }
    }

    /// Writes the rows to temporary files, and commits to them.
    pub fn build(&self, Packed { mut plan, rows }: Packed) -> Result<Build, SourceError> {
        let write = |shard| -> io::Result<_> {
            let mut file = BufWriter::with_capacity(1 << 20, tempfile::tempfile()?);
            let read = |start, buffer: &mut [u8]| self.spool.read(start, buffer);
            let root = rows.write_shard(shard, read, |row| file.write_all(row))?;
            Ok((root, Rows::OnDisk(file.into_inner()?)))
        };
        let shards = (0..plan.table().roots().len()).into_par_iter().map(write);
        let (roots, shards): (Vec<_>, _) = shards.collect::<io::Result<_>>()?;
        plan.commit(&roots);
        Build::new(Plan::Lookup(plan.into()), self.schema.clone(), shards, Some(self.sha256))
    }

    /// The records, and the bytes of their values. Texts vary in length, so even numbered ones go in
    /// a keyword table, under their numbers.
    fn to_pack(&self) -> (Records<'_>, u64) {
        let (keyed, bytes) = (&self.spool.records, self.spool.length);
        match self.mode {
            Mode::Fixed(record_bytes) | Mode::Microsoft(record_bytes) => {
                (Records::Fixed { bytes, record_bytes }, bytes)
            }
            Mode::Keyword | Mode::Index | Mode::Set => {
                (Records::Keyed(keyed), keyed.iter().map(|record| record.length as u64).sum())
            }
        }
    }
}
