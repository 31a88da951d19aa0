//! Which of a store's files a version needs, and whether they are intact.

use std::io::{self, Read, Write};

use quoth_merkle_commit::tree::{Tree, leaf_hash};
use quoth_merkle_commit::{Digest, Manifest, PartitionList, Shard};

use crate::{Store, StoreError};

/// Every file that a server needs to load one version.
pub struct VersionFiles {
    /// The shards, partition by partition.
    pub shards: Vec<ShardFile>,
    /// The list of partitions, if there are any.
    pub list: Option<PartitionList>,
}

/// One shard, with what it takes to check it.
#[derive(Clone, Copy, Debug)]
pub struct ShardFile {
    /// The partition that it belongs to, if the version has partitions.
    pub partition: Option<u32>,
    /// Its commitment.
    pub shard: Shard,
    row_bytes: u32,
}

impl Store {
    /// The files of a version. A manifest's own `shards` are not all of them if it has partitions.
    pub fn files_of(&self, manifest: &Manifest) -> Result<VersionFiles, StoreError> {
        let Some(list) = self.partitions(manifest)? else {
            return Ok(VersionFiles {
                shards: ShardFile::all(manifest, None).collect(),
                list: None,
            });
        };
        let mut shards = Vec::new();
        for (number, partition) in (0..).zip(list.manifests(manifest)) {
            let partition = partition.map_err(crate::damaged);
            let partition = partition.map_err(self.about(&Self::file_name(list.root())))?;
            shards.extend(ShardFile::all(&partition, Some(number)));
        }
        Ok(VersionFiles { shards, list: Some(list) })
    }

    /// Opens a shard and reads no row, to see that it is there.
    pub fn find(&self, file: &ShardFile) -> Result<(), StoreError> {
        self.open(file.shard.root).map(drop).map_err(|error| error.in_partition(file.partition))
    }

    /// Reads a shard through, to see that it hashes to its root.
    pub fn check(&self, file: &ShardFile) -> Result<(), StoreError> {
        self.copy(file, io::sink())
    }

    /// Copies a shard's rows, and then fails unless they hash to its root.
    pub fn copy(&self, file: &ShardFile, mut to: impl Write) -> Result<(), StoreError> {
        let &ShardFile { partition, shard, row_bytes } = file;
        let mut scan = |mut rows: io::BufReader<_>| {
            let (mut leaves, mut row, row_bytes) = (Vec::new(), Vec::new(), row_bytes.into());
            while leaves.len() as u64 <= shard.rows
                && Read::take(&mut rows, row_bytes).read_to_end(&mut row)? as u64 == row_bytes
            {
                leaves.push(leaf_hash(&row));
                to.write_all(&row)?;
                row.clear();
            }
            let is_whole = leaves.len() as u64 == shard.rows
                && row.is_empty()
                && Tree::new(leaves).root() == shard.root;
            match is_whole {
                true => to.flush(),
                false => Err(crate::damaged("the shard does not hash to its root")),
            }
        };
        let copied = self.open(shard.root).and_then(|rows| {
            scan(io::BufReader::new(rows)).map_err(self.about(&Self::file_name(shard.root)))
        });
        copied.map_err(|error| error.in_partition(partition))
    }
}

impl VersionFiles {
    /// The roots that name the files. The list's comes last.
    pub fn roots(&self) -> impl Iterator<Item = Digest> {
        let shards = self.shards.iter().map(|file| file.shard.root);
        shards.chain(self.list.as_ref().map(PartitionList::root))
    }
}

impl ShardFile {
    /// The shards of one partition, or of a version that has no partitions.
    pub fn all(manifest: &Manifest, partition: Option<u32>) -> impl Iterator<Item = Self> {
        let row_bytes = manifest.row_bytes;
        manifest.shards.iter().map(move |&shard| Self { partition, shard, row_bytes })
    }

    /// The size of its rows.
    pub fn bytes(&self) -> u64 {
        self.shard.rows * u64::from(self.row_bytes)
    }
}
