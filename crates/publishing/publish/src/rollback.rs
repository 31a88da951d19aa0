//! Publishes an earlier version's content again.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom};

use quoth_merkle_commit::{Manifest, Name};
use quoth_sets::oprf::Key;
use quoth_store::{Store, StoreError, VersionFiles};

use crate::guards::{Past, oprf_key};
use crate::storing::Missing;
use crate::{Overrides, PublishError, Publisher};

/// A version's files, checked, and kept in case a prune deletes them before it is logged again.
struct Backup {
    files: VersionFiles,
    /// Every shard's rows, end to end.
    rows: File,
}

impl Publisher {
    /// Publishes the content of version `to` again, or else that of the one before the latest.
    /// Returns that version's number, and the new manifest. Earlier versions stay live for
    /// `overlap_seconds`.
    pub fn rollback(
        &self,
        name: &Name,
        to: Option<u64>,
        overrides: Overrides,
        overlap_seconds: u64,
    ) -> Result<(u64, Manifest), PublishError> {
        let (standing, history) = self.read_log(name)?;
        let past = Past::new(&standing, &history, overrides);
        let (latest, earlier) =
            past.versions.split_last().ok_or_else(|| PublishError::Unlisted(name.clone()))?;
        let wanted = earlier.iter().rfind(|it| to.is_none_or(|to| it.manifest.version == to));
        let wanted = wanted
            .ok_or_else(|| PublishError::NoSuchVersion(name.clone(), latest.manifest.version))?;
        past.check_rollback(wanted)?;

        let content = &wanted.manifest;
        let (key, backup) = (self.read_key(content)?, Backup::new(&self.store, content)?);
        let manifest = self.log_version(&standing, content.clone(), overlap_seconds)?;
        self.replace_pruned(&manifest, key.as_ref(), || backup.restore(&self.store))?;
        Ok((content.version, manifest))
    }

    fn read_key(&self, manifest: &Manifest) -> Result<Option<Key>, PublishError> {
        let key = oprf_key(manifest).map(|key| self.oprf.key(key)).transpose();
        key.map_err(|error| match error.cause.kind() {
            io::ErrorKind::NotFound => PublishError::Pruned(manifest.version, "OPRF key was"),
            _ => PublishError::OprfKeyGone(error),
        })
    }
}

impl Backup {
    fn new(store: &Store, manifest: &Manifest) -> Result<Self, PublishError> {
        let gone = |error: StoreError| match error.is_not_found() {
            true => PublishError::Pruned(manifest.version, "rows were"),
            false => PublishError::RowsGone(error),
        };
        let (files, rows) = (store.files_of(manifest).map_err(gone)?, tempfile::tempfile()?);
        for file in &files.shards {
            store.copy(file, BufWriter::new(&rows)).map_err(gone)?;
        }
        Ok(Self { files, rows })
    }

    fn restore(&self, store: &Store) -> Result<(), PublishError> {
        let (mut rows, mut start) = (&self.rows, 0);
        for file in &self.files.shards {
            if Missing::Perhaps.includes(store, file.shard.root) {
                rows.seek(SeekFrom::Start(start))?;
                store.put(file.shard.root, rows.take(file.bytes()))?;
            }
            start += file.bytes();
        }
        let list = self.files.list.as_ref();
        let lost = list.filter(|list| Missing::Perhaps.includes(store, list.root()));
        Ok(lost.map_or(Ok(()), |list| store.put_partitions(list))?)
    }
}
