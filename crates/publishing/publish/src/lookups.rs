//! Datasets for lookups with any engine, from records on disk to rows on disk.

use std::io::{self, BufWriter, Write};

use quoth_merkle_commit::Digest;
use quoth_rows::{Packing, Records};
use quoth_scheme::lookup::{DynEngine, Options, Packed};
use rayon::prelude::*;

use crate::content::Stored;
use crate::keyed::KeyedRecords;
use crate::{Build, Content, KeyList, Mode, Plan, Rows, Sizing, SourceError};

impl Content {
    /// Settles where every record goes, and writes no row yet. The number of shards follows from
    /// `sizing`, and the layout from the content's mode.
    pub fn pack(
        &self,
        engine: DynEngine,
        options: Options,
        sizing: Sizing,
    ) -> Result<Packed, SourceError> {
        let records = match &self.stored {
            Stored::Keyed(records) => Records::Keyed(records),
            &Stored::Raw(ref raw, record_bytes) => {
                Records::Fixed { bytes: raw.len(), record_bytes }
            }
        };
        let microsoft_layout = matches!(self.mode, Mode::Microsoft(_));
        let pack =
            |shards| Ok(engine.pack(records, Options { shards, microsoft_layout, ..options })?);
        if microsoft_layout && matches!(sizing, Sizing::Memory { .. }) {
            return pack(1);
        }
        let least_bytes = engine.least_expansion * self.value_bytes();
        sizing.fit(least_bytes, pack, |packed| packed.plan.cost().memory_bytes)
    }

    /// Writes the rows to temporary files, and commits to them.
    pub fn build(&self, Packed { mut plan, rows }: Packed) -> Result<Build, SourceError> {
        let ((roots, shards), keys) = match &self.stored {
            Stored::Keyed(records) => {
                let keys = KeyList::new(rows.table(), self.schema.normalization, records);
                (write_keyed(&rows, records)?, keys)
            }
            Stored::Raw(raw, _) => (write_shards(&rows, |start, to| raw.read_at(start, to))?, None),
        };
        plan.commit(&roots);
        let plan = Plan::Lookup(plan.into());
        let mut build = Build::new(plan, self.schema.clone(), shards, self.sha256)?;
        build.keys = keys.map(Box::new);
        Ok(build)
    }
}

/// As [`write_shards`], for records with keys.
fn write_keyed(packing: &Packing, records: &KeyedRecords) -> io::Result<(Vec<Digest>, Vec<Rows>)> {
    let files = packing.table().roots().iter().map(|_| tempfile::tempfile());
    let mut files = files.collect::<io::Result<Vec<_>>>()?;
    let roots = packing.write_keyed(records, |shard, row| files[shard].write_all(row))?;
    Ok((roots, files.into_iter().map(Rows::OnDisk).collect()))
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
