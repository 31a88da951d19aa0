//! Small datasets, packed in memory. The end-to-end tests use this file too.

#![allow(dead_code, reason = "each test program uses a part")]

use std::convert::Infallible;
use std::io::Write;

use quoth_merkle_commit::Digest;
use quoth_rows::{BuildError, Records};
use quoth_scheme::lookup::{LookupEngine, Options};

/// A dataset's rows, and the plan that commits to them.
#[derive(Clone)]
pub struct Table {
    pub plan: quoth_sealpir::Plan,
    /// Each shard's rows, laid end to end.
    pub shards: Vec<Vec<u8>>,
}

impl Table {
    pub fn by_keyword(records: &[(&[u8], &[u8])], options: Options) -> Result<Self, BuildError> {
        let mut keyed: Vec<_> = records.iter().map(|&(key, it)| (Digest::of(key), it)).collect();
        keyed.sort_unstable();
        let (mut plan, packing) = quoth_sealpir::Plan::pack(Records::Keyed(&keyed), options)?;
        let mut shards = vec![Vec::new(); options.shards];
        let roots = packing.write_keyed(&keyed, |shard, row| shards[shard].write_all(row))?;
        plan.commit(&roots);
        Ok(Self { plan, shards })
    }

    pub fn by_index(data: &[u8], size: usize, options: Options) -> Result<Self, BuildError> {
        Self::pack(Records::Fixed { bytes: data.len() as u64, record_bytes: size }, data, options)
    }

    pub fn microsoft(data: &[u8], size: usize, options: Options) -> Result<Self, BuildError> {
        Self::by_index(data, size, Options { microsoft_layout: true, ..options })
    }

    fn pack(records: Records, data: &[u8], options: Options) -> Result<Self, BuildError> {
        let (mut plan, packing) = quoth_sealpir::Plan::pack(records, options)?;
        let shard = |shard| {
            let mut rows = Vec::new();
            let read = |start: u64, buffer: &mut [u8]| {
                buffer.copy_from_slice(&data[start as usize..][..buffer.len()]);
                Ok::<_, Infallible>(())
            };
            let Ok(root) = packing.write_shard(shard, read, |row| {
                rows.extend(row);
                Ok(())
            });
            (root, rows)
        };
        let (roots, shards): (Vec<_>, _) = (0..options.shards).map(shard).unzip();
        plan.commit(&roots);
        Ok(Self { plan, shards })
    }
}
