//! Puts the files of one partition, or of a version that has none, in the store.

use quoth_merkle_commit::{Digest, Manifest};
use quoth_store::{ShardFile, Store, StoreError};

use crate::{Build, PublishError};

/// Which files count as missing from the store.
#[derive(Clone, Copy)]
pub(crate) enum Missing {
    /// Those that the store says it lacks.
    Surely,
    /// Any that cannot be opened. A publisher that may only write cannot tell, and so stores all again.
    Perhaps,
}

impl Missing {
    pub(crate) fn includes(self, store: &Store, root: Digest) -> bool {
        store.open(root).is_err_and(|error| matches!(self, Self::Perhaps) || error.is_not_found())
    }
}

impl Build {
    /// Stores the files that the store lacks, or has damaged. The manifest is this build's.
    pub(crate) fn store_unless_intact(
        &self,
        store: &Store,
        manifest: &Manifest,
    ) -> Result<(), PublishError> {
        for (file, rows) in ShardFile::all(manifest, None).zip(&self.shards) {
            if store.check(&file).is_err() {
                store.put(file.shard.root, rows.reader()?)?;
            }
        }
        Ok(())
    }
}

/// The roots that name the files.
pub(crate) fn roots(manifest: &Manifest) -> impl Iterator<Item = Digest> {
    manifest.shards.iter().map(|shard| shard.root)
}

/// Fails unless the store has the files, and each shard hashes to its root.
pub(crate) fn check(
    store: &Store,
    manifest: &Manifest,
    partition: Option<u32>,
) -> Result<(), StoreError> {
    ShardFile::all(manifest, partition).try_for_each(|file| store.check(&file))
}
