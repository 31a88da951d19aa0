//! Where a publisher keeps OPRF keys and their outputs.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use quoth_merkle_commit::io::{FileError, write_secret};
use quoth_merkle_commit::{Manifest, Name};
use quoth_sets::oprf::{Key, PublicKey};
use zeroize::Zeroizing;

use super::cache::OutputFile;

/// Servers need `keys/`. `cache/` and `pending/` hold hashes of the items, and stay with the
/// publisher. Only the owner can read any of them.
#[derive(Clone)]
pub struct OprfFolder(pub PathBuf);

impl OprfFolder {
    /// The folder that a server is given.
    pub fn keys(&self) -> PathBuf {
        self.0.join("keys")
    }

    /// Reads the secret half of a key.
    pub fn key(&self, public: PublicKey) -> Result<Key, FileError> {
        let path = self.keys().join(public.file_name());
        let key = fs::read_to_string(&path).map(Zeroizing::new);
        let key = key.and_then(|text| public.secret_from_text(&text).map_err(io::Error::other));
        key.map_err(FileError::at(&path))
    }

    /// The work of a dataset's publications that did not finish.
    pub(crate) fn pending(&self, name: &Name) -> PathBuf {
        self.0.join("pending").join(name.as_str())
    }

    pub(crate) fn save_key(&self, key: &Key) -> Result<(), FileError> {
        make_private(&self.0)?;
        write_secret(&self.keys().join(key.public().file_name()), key.to_secret_text().as_bytes())
    }

    pub(crate) fn caches(&self) -> PathBuf {
        self.0.join("cache")
    }

    pub(crate) fn cache_name(public: PublicKey) -> String {
        format!("{public}.outputs")
    }

    /// Whether the key's cache was written for this version's rows. One of version 1 does not say.
    pub(crate) fn is_cache_of(&self, public: PublicKey, manifest: &Manifest) -> bool {
        let file = fs::File::open(self.cache(public)).ok();
        file.and_then(|it| OutputFile::open(it, public)).is_some_and(|it| it.is_of(manifest))
    }

    pub(super) fn cache(&self, public: PublicKey) -> PathBuf {
        self.caches().join(Self::cache_name(public))
    }
}

/// Makes a folder, and any above it, that only the owner can open.
pub(super) fn make_private(folder: &Path) -> Result<(), FileError> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(FileError::at(folder))
}

/// Deletes a file, unless it is gone already.
pub(super) fn remove(path: &Path) -> Result<(), FileError> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome.map_err(FileError::at(path)),
    }
}
