//! A version's files in the store: each table's shards and list of keys, and any list of partitions.
//!
//! A table is one partition, or a version that has none.

use std::io::Write;

use quoth_merkle_commit::{Digest, Manifest, PartitionList};
use quoth_store::{ShardFile, Store, StoreError};

use crate::{Build, FileKind, KeyList, PublishError};

/// Every file of one version.
pub(crate) struct StoredVersion {
    pub(crate) files: Vec<TableFile>,
    pub(crate) list: Option<PartitionList>,
}

/// One of a table's files, with what it takes to check it.
#[derive(Clone, Copy)]
pub(crate) enum TableFile {
    Shard(ShardFile),
    /// Servers do without it, and earlier releases did not write it.
    Keys {
        salt: Digest,
        count: u64,
    },
}

/// Which files count as missing from the store.
#[derive(Clone, Copy)]
pub(crate) enum Missing {
    /// Those that the store says it lacks.
    Surely,
    /// Any that cannot be opened. A publisher that may only write cannot tell, and so stores all again.
    Perhaps,
}

impl StoredVersion {
    /// Reads only the list of partitions, if there is one.
    pub(crate) fn read(store: &Store, manifest: &Manifest) -> Result<Self, StoreError> {
        let quoth_store::VersionFiles { shards, list } = store.files_of(manifest)?;
        let mut files: Vec<_> = shards.into_iter().map(TableFile::Shard).collect();
        match &list {
            None => files.extend(TableFile::keys(manifest)),
            Some(list) => {
                files.extend(list.manifests(manifest).flatten().flat_map(|it| TableFile::keys(&it)))
            }
        }
        Ok(Self { files, list })
    }
}

impl TableFile {
    /// The files of one table.
    pub(crate) fn all(table: &Manifest, partition: Option<u32>) -> impl Iterator<Item = Self> {
        ShardFile::all(table, partition).map(Self::Shard).chain(Self::keys(table))
    }

    /// The hash that names it in a store.
    pub(crate) fn root(self) -> Digest {
        match self {
            Self::Shard(file) => file.shard.root,
            Self::Keys { salt, .. } => salt,
        }
    }

    pub(crate) fn kind(self) -> FileKind {
        match self {
            Self::Shard(_) => FileKind::Shard,
            Self::Keys { .. } => FileKind::KeyList,
        }
    }

    /// The size of its content.
    pub(crate) fn bytes(self) -> u64 {
        match self {
            Self::Shard(file) => file.bytes(),
            Self::Keys { count, .. } => count * size_of::<Digest>() as u64,
        }
    }

    /// Opens it and reads nothing, to see that it is there.
    pub(crate) fn find(self, store: &Store) -> Result<(), StoreError> {
        match self {
            Self::Shard(file) => store.find(&file),
            Self::Keys { salt, .. } => store.open(salt).map(drop),
        }
    }

    /// Copies its content. A shard that is not intact is an error, and such a list of keys gives false.
    pub(crate) fn copy(self, store: &Store, mut to: impl Write) -> Result<bool, StoreError> {
        match self {
            Self::Shard(file) => store.copy(&file, to).map(|()| true),
            Self::Keys { salt, count } => {
                let read = KeyList::read(store.open(salt)?, salt, count, |it| to.write_all(&it.0));
                Ok(read.unwrap_or(false) && to.flush().is_ok())
            }
        }
    }

    fn keys(table: &Manifest) -> Option<Self> {
        KeyList::name_and_count_in(table).map(|(salt, count)| Self::Keys { salt, count })
    }
}

impl Missing {
    pub(crate) fn includes(self, store: &Store, root: Digest) -> bool {
        store.open(root).is_err_and(|error| matches!(self, Self::Perhaps) || error.is_not_found())
    }

    pub(crate) fn includes_any_of(self, store: &Store, manifest: &Manifest) -> bool {
        TableFile::all(manifest, None).any(|file| self.includes(store, file.root()))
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

/// Whether the store has each of a table's files intact. The error says what is wrong, where it can.
pub(crate) fn is_intact(
    store: &Store,
    table: &Manifest,
    partition: Option<u32>,
) -> Result<bool, StoreError> {
    TableFile::all(table, partition)
        .try_fold(true, |are_intact, file| Ok(are_intact && file.copy(store, std::io::sink())?))
}

/// Fails unless the store has each of a table's shards, which is all that a server needs.
pub(crate) fn check_shards(store: &Store, table: &Manifest) -> Result<(), StoreError> {
    ShardFile::all(table, None).try_for_each(|file| store.check(&file))
}
