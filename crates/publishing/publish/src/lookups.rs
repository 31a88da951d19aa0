//! Datasets for lookups with any engine, from records on disk to rows on disk.

use std::io::{self, BufWriter, Write};

use quoth_merkle_commit::Digest;
use quoth_rows::{Packing, Records};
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
        if microsoft_layout && matches!(sizing, Sizing::Memory { .. }) {
            return pack(1);
        }
        let least_bytes = engine.least_expansion * value_bytes;
        sizing.fit(least_bytes, pack, |packed| packed.plan.cost().memory_bytes)
    }

    /// Writes the rows to temporary files, and commits to them.
    pub fn build(&self, Packed { mut plan, rows }: Packed) -> Result<Build, SourceError> {
        let (roots, shards) = write_shards(&rows, |start, buffer| self.spool.read(start, buffer))?;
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

/// Writes each shard to a temporary file, and returns the roots too. `read` fills a buffer with the
/// records' bytes from an offset on.
pub(crate) fn write_shards(
    packing: &Packing,
    read: impl Fn(u64, &mut [u8]) -> io::Result<()> + Sync,
) -> io::Result<(Vec<Digest>, Vec<Rows>)> {
    let write = |shard| {
        let mut file = BufWriter::with_capacity(1 << 20, tempfile::tempfile()?);
        let root = packing.write_shard(shard, &read, |row| file.write_all(row))?;
        Ok((root, Rows::OnDisk(file.into_inner()?)))
    };
    (0..packing.table().roots().len()).into_par_iter().map(write).collect()
}
