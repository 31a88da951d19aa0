//! The OPRF work of a publication that is not yet logged, kept so that it survives a kill.
//!
//! A run writes its outputs, and its key if that is new, to the dataset's pending folder. They are
//! deleted if the run is given up, and the outputs become the key's cache once the version is logged.
//! Until then the old cache stays, since changes to the live version start from it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use quoth_merkle_commit::io::{FileError, write_secret};
use quoth_merkle_commit::{Manifest, Name};
use quoth_sets::oprf::{Key, PublicKey};
use zeroize::Zeroizing;

use super::cache::OutputFile;
use super::oprf_folder::{make_private, remove};
use crate::OprfFolder;

const OUTPUTS: &str = ".outputs";

/// One run's use of a dataset's pending folder. Dropping it deletes what it wrote, unless it is kept.
pub(super) struct Pending {
    oprf: OprfFolder,
    folder: PathBuf,
    /// If this is false, the run only reads what others left.
    writes: bool,
    /// The folders that were not there at the start, innermost first.
    new_folders: Vec<PathBuf>,
    key_file: Option<PathBuf>,
    outputs_file: Option<PathBuf>,
    is_kept: AtomicBool,
}

impl Pending {
    pub(super) fn new(oprf: &OprfFolder, name: &Name, writes: bool) -> Self {
        let folder = oprf.pending(name);
        let missing = folder.ancestors().take_while(|it| writes && !it.exists());
        Self {
            oprf: oprf.clone(),
            new_folders: missing.map(Path::to_owned).collect(),
            folder,
            writes,
            key_file: None,
            outputs_file: None,
            is_kept: AtomicBool::new(false),
        }
    }

    /// The key that an interrupted run drew for this version, or else a fresh one.
    ///
    /// It is not taken once any version has been logged, or the `previous` one has been revoked,
    /// since a key from before either may be the very one that is to be replaced.
    pub(super) fn new_key(
        &mut self,
        version: u64,
        previous: Option<u64>,
    ) -> Result<Key, FileError> {
        let path = self.folder.join(format!("{version}-after-{}.key", previous.unwrap_or(0)));
        let text = fs::read_to_string(&path).map(Zeroizing::new);
        if let Some(key) = text.ok().and_then(|text| Key::from_secret_text(&text).ok()) {
            return Ok(key);
        }
        let key = Key::generate();
        if self.writes {
            make_private(&self.folder)?;
            write_secret(&path, key.to_secret_text().as_bytes())?;
            self.key_file = Some(path);
        }
        Ok(key)
    }

    /// The files of outputs that runs have left under a key.
    pub(super) fn outputs(&self, key: PublicKey) -> Vec<PathBuf> {
        let is_wanted = |name: &str| name.starts_with(&key.to_string()) && name.ends_with(OUTPUTS);
        let files = self.files().into_iter();
        files
            .filter(|it| it.file_name().and_then(|it| it.to_str()).is_some_and(is_wanted))
            .collect()
    }

    /// An empty file for this run's outputs, and its path. `None` if the run writes nothing here.
    pub(super) fn start_outputs(
        &mut self,
        key: PublicKey,
    ) -> Result<Option<(File, PathBuf)>, FileError> {
        let created = self.writes.then(|| self.create(key)).transpose()?;
        self.outputs_file = created.as_ref().map(|(_, path)| path.clone());
        Ok(created)
    }

    /// From now on a failure leaves the work for the next run. This run's outputs are complete, so
    /// they replace those of earlier ones, which would otherwise pile up while a fault lasts.
    pub(super) fn keep(&self, key: PublicKey) {
        if !self.is_kept.swap(true, Ordering::Relaxed)
            && let Some(own) = &self.outputs_file
        {
            for earlier in self.outputs(key).iter().filter(|it| *it != own) {
                remove(earlier).ok();
            }
        }
    }

    /// Undoes [`Pending::keep`].
    pub(super) fn discard(&self) {
        self.is_kept.store(false, Ordering::Relaxed);
    }

    /// Makes these outputs the key's cache, and deletes all of the dataset's pending work.
    pub(super) fn finish(
        &self,
        key: PublicKey,
        outputs: &OutputFile,
        logged: &Manifest,
    ) -> Result<(), FileError> {
        let (caches, cache) = (self.oprf.caches(), self.oprf.cache(key));
        make_private(&caches)?;
        outputs.mark_as(logged).map_err(FileError::at(&cache))?;
        let move_own = |own| outputs.sync().and_then(|()| fs::rename(own, &cache));
        // A prune or another publisher may have deleted the file's name, but it is still open.
        if self.outputs_file.as_ref().is_none_or(|own| move_own(own).is_err()) {
            let mut copy =
                tempfile::NamedTempFile::new_in(&caches).map_err(FileError::at(&caches))?;
            let copied =
                outputs.copy_to(copy.as_file_mut()).and_then(|()| copy.as_file().sync_all());
            copied.and_then(|()| Ok(copy.persist(&cache)?)).map_err(FileError::at(&cache))?;
        }
        File::open(&caches).and_then(|it| it.sync_all()).map_err(FileError::at(&caches))?;
        self.files().iter().try_for_each(|file| remove(file))?;
        remove_if_empty(self.folder.ancestors().take(2));
        Ok(())
    }

    fn create(&self, key: PublicKey) -> Result<(File, PathBuf), FileError> {
        make_private(&self.folder)?;
        let file = (tempfile::Builder::new().prefix(&format!("{key}.")).suffix(OUTPUTS))
            .tempfile_in(&self.folder);
        let (file, path) =
            file.and_then(|it| Ok(it.keep()?)).map_err(FileError::at(&self.folder))?;
        // The temporary file's path is absolute, and must compare equal to the listed one.
        Ok((file, self.folder.join(path.file_name().expect("it was given a name"))))
    }

    fn files(&self) -> Vec<PathBuf> {
        fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|it| it.path()).collect()
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if !*self.is_kept.get_mut() {
            for file in self.outputs_file.iter().chain(&self.key_file) {
                remove(file).ok();
            }
            remove_if_empty(self.new_folders.iter().map(PathBuf::as_path));
        }
    }
}

fn remove_if_empty<'a>(folders: impl Iterator<Item = &'a Path>) {
    for folder in folders {
        fs::remove_dir(folder).ok();
    }
}
