//! A published version's rows, fetched from a store one partition at a time.

use std::io;

use quoth_merkle_commit::Manifest;
use quoth_spool::Spool;
use quoth_store::{ShardFile, Store, StoreError};

use crate::PublishError;

/// Temporary copies of the shards of one partition, or of a version that has none. They hash to
/// their roots.
#[derive(Default)]
pub(crate) struct StoredRows(Vec<Spool>);

impl StoredRows {
    /// The `manifest` is the partition's own.
    pub(crate) fn fetch(
        store: &Store,
        manifest: &Manifest,
        partition: Option<u32>,
    ) -> Result<Self, StoreError> {
        let fetch = |file: ShardFile| {
            let mut rows = Spool::default();
            store.copy(&file, &mut rows).map(|()| rows)
        };
        ShardFile::all(manifest, partition).map(fetch).collect::<Result<_, _>>().map(Self)
    }

    /// Fills a buffer with a shard's bytes from an offset on.
    pub(crate) fn read(&self, shard: usize, start: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0[shard].read_at(start, buffer)
    }
}

/// Visits each partition's number and manifest in order, or the version itself if it has no partitions.
pub(crate) fn for_each_table(
    manifest: &Manifest,
    store: &Store,
    mut visit: impl FnMut(Option<u32>, &Manifest) -> Result<(), PublishError>,
) -> Result<(), PublishError> {
    let Some(list) = store.partitions(manifest)? else {
        return visit(None, manifest);
    };
    (0..).zip(list.manifests(manifest)).try_for_each(|(number, it)| visit(Some(number), &it?))
}
