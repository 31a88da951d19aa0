//! Publishes an earlier version's content again.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;

use quoth_merkle_commit::{Manifest, Name, PartitionList};
use quoth_sets::oprf::Key;
use quoth_store::{Store, StoreError};

use crate::guards::{Past, oprf_key};
use crate::side_by_side::ask_about_each;
use crate::storing::{Missing, StoredVersion, TableFile};
use crate::{Overrides, PublishError, Publisher};

/// A version's files, checked, and kept in case a prune deletes them before it is logged again.
struct Backup {
    /// Each file, and where it starts in `content`.
    files: Vec<(TableFile, u64)>,
    list: Option<PartitionList>,
    content: File,
}

/// A position of its own in a file that threads share.
struct At<'a>(&'a File, u64);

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
        let StoredVersion { files, list } = StoredVersion::read(store, manifest).map_err(gone)?;
        let (content, mut end) = (tempfile::tempfile()?, 0u64);
        let place = |file: TableFile| {
            let start = end;
            end = end.saturating_add(file.bytes());
            (file, start)
        };
        let placed: Vec<_> = files.into_iter().map(place).collect();
        let copied = ask_about_each(placed.len(), |number| {
            let (file, start) = placed[number];
            let is_copied = match file.copy(store, BufWriter::new(At(&content, start))) {
                // A version is served without its list of keys, and may never have had one.
                Err(_) if matches!(file, TableFile::Keys { .. }) => false,
                outcome => outcome.map_err(gone)?,
            };
            Ok(is_copied.then_some((file, start)))
        })?;
        Ok(Self { files: copied.into_iter().flatten().collect(), list, content })
    }

    fn restore(&self, store: &Store) -> Result<(), PublishError> {
        ask_about_each(self.files.len(), |number| {
            let (file, start) = self.files[number];
            if Missing::Perhaps.includes(store, file.root()) {
                store.put(file.root(), At(&self.content, start).take(file.bytes()))?;
            }
            Ok(())
        })?;
        let lost = self.list.as_ref().filter(|list| Missing::Perhaps.includes(store, list.root()));
        Ok(lost.map_or(Ok(()), |list| store.put_partitions(list))?)
    }
}

impl Read for At<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(buffer, self.1).inspect(|&length| self.1 += length as u64)
    }
}

impl Write for At<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_at(bytes, self.1).inspect(|&length| self.1 += length as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
