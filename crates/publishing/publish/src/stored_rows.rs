//! A published version's rows, fetched from a store one partition at a time.

use std::io;

use quoth_merkle_commit::Manifest;
use quoth_rows::RowPlan;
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

/// Finds the values of keys that come in the order of a table's records. Those go to the shards in
/// turn, and a shard's next record is often in the same rows as its last, so those rows are kept.
/// `read` fills a buffer with a shard's bytes from an offset on.
pub(crate) fn value_reader(
    table: &RowPlan,
    read: impl Fn(usize, u64, &mut [u8]) -> io::Result<()>,
) -> impl FnMut(&[u8]) -> io::Result<Option<Vec<u8>>> {
    let mut fetched = vec![(None, Vec::new()); table.roots().len()];
    move |key| {
        let location = table.locate(key);
        let (home, rows) = &mut fetched[location.shard];
        if home.replace(location.home) != Some(location.home) {
            rows.resize(table.span() * table.row_bytes(), 0);
            read(location.shard, (location.home * table.row_bytes()) as u64, rows)?;
        }
        Ok(table.extract(&location, rows))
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
