//! The files of one partition, or of a version that has none: its shards, and any list of its keys.

use quoth_merkle_commit::{Digest, Manifest};
use quoth_store::{ShardFile, Store, StoreError};

use crate::{Build, KeyList, PublishError};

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

    pub(crate) fn includes_any_of(self, store: &Store, manifest: &Manifest) -> bool {
        let shards = manifest.shards.iter().map(|shard| shard.root);
        shards.chain(KeyList::name_in(manifest)).any(|root| self.includes(store, root))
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
        if let Some(keys) = self.keys.as_ref().filter(|keys| !keys.is_in(store)) {
            store.put(keys.name(), keys.reader())?;
        }
        Ok(())
    }
}

/// Fails unless the store has each shard, and it hashes to its root.
pub(crate) fn check_shards(
    store: &Store,
    manifest: &Manifest,
    partition: Option<u32>,
) -> Result<(), StoreError> {
    ShardFile::all(manifest, partition).try_for_each(|file| store.check(&file))
}
