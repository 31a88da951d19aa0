//! Where publishers leave shards and servers find them: a folder, an S3 bucket, or a web server.
//!
//! A shard is named by its root. No store is trusted, since an enclave recomputes the root.
//! Everything here blocks, and must not be called from asynchronous code.

mod authorities;
mod bucket;
mod deletion;
mod files;
mod partitions;
mod remote;
mod source;
mod web;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use quoth_merkle_commit::io::{TlsRoots, copy_atomically};
use quoth_merkle_commit::{Digest, Manifest};

pub use deletion::{Aside, Listing, Unfinished};
pub use files::{ShardFile, VersionFiles};
use remote::Remote;
pub use source::{download, objects_under, printable_url};

const HEADER: &[u8; 15] = b"quoth/v1/shard\n";

/// A place for shards.
pub struct Store(Place);

enum Place {
    Folder(PathBuf),
    Remote(Box<Remote>),
}

/// What it takes to reach a store over the network.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// The authorities to trust.
    pub roots: TlsRoots,
    /// A file with a bearer token, which a web server gets with every request. Without one, a web
    /// store is read-only.
    pub token_file: Option<PathBuf>,
}

/// An error, with the shard or the store that it concerns.
#[derive(Debug, thiserror::Error)]
#[error("{location}: {cause}")]
pub struct StoreError {
    location: String,
    cause: io::Error,
}

impl Store {
    /// `s3://BUCKET/PREFIX`, an `http://` or `https://` prefix, or else a folder relative to `base`.
    /// S3 takes its endpoint and credentials from the usual `AWS_` variables.
    pub fn new(location: &Path, base: &Path, access: Access) -> Result<Self, StoreError> {
        match location.to_str().filter(|location| location.contains("://")) {
            None => Ok(Self::folder(base.join(location))),
            Some(url) => match Remote::new(url, access) {
                Ok(remote) => Ok(Self(Place::Remote(remote.into()))),
                Err(cause) => Err(StoreError { location: remote::without_credentials(url), cause }),
            },
        }
    }

    /// A folder, which is made when it is first written to.
    pub fn folder(path: PathBuf) -> Self {
        Self(Place::Folder(path))
    }

    /// The name of a shard's file.
    pub fn file_name(root: Digest) -> String {
        format!("{root}.shard")
    }

    /// Saves a shard's rows, laid end to end. Readers see all of them or none.
    pub fn put(&self, root: Digest, rows: impl Read) -> Result<(), StoreError> {
        let (name, content) = (Self::file_name(root), HEADER.chain(rows));
        let saved = match &self.0 {
            Place::Folder(folder) => {
                copy_atomically(&folder.join(&name), content).map_err(|error| error.cause)
            }
            Place::Remote(remote) => remote.put(&name, content),
        };
        saved.map_err(self.about(&name))
    }

    /// Opens a shard, positioned at its first row.
    pub fn open(&self, root: Digest) -> Result<impl Read, StoreError> {
        let name = Self::file_name(root);
        let opened = || {
            let mut file: Box<dyn Read> = match &self.0 {
                Place::Folder(folder) => Box::new(File::open(folder.join(&name))?),
                Place::Remote(remote) => Box::new(remote.get(&name)?),
            };
            let mut header = Vec::new();
            file.by_ref().take(HEADER.len() as u64).read_to_end(&mut header)?;
            let unknown = || damaged("not a shard file of a format that this release knows");
            (header == HEADER).then_some(file).ok_or_else(unknown)
        };
        opened().map_err(self.about(&name))
    }

    /// Every shard's rows, once they hash to their roots.
    pub fn read(&self, manifest: &Manifest) -> Result<Vec<Vec<u8>>, StoreError> {
        let read = |file| {
            let mut rows = Vec::new();
            self.copy(file, &mut rows).map(|()| rows)
        };
        self.files_of(manifest)?.shards.iter().map(read).collect()
    }

    fn about(&self, name: &str) -> impl FnOnce(io::Error) -> StoreError + use<> {
        let location = match &self.0 {
            Place::Folder(folder) => folder.join(name).display().to_string(),
            Place::Remote(remote) => format!("{}/{name}", remote.url),
        };
        move |cause| StoreError { location, cause }
    }
}

impl StoreError {
    /// Whether the location itself is unusable, so that trying again will not help.
    pub fn is_bad_location(&self) -> bool {
        self.cause.kind() == io::ErrorKind::InvalidInput
    }

    /// Whether the store answered, and has no such shard, or its folder does not exist.
    pub fn is_not_found(&self) -> bool {
        self.cause.kind() == io::ErrorKind::NotFound
    }

    /// Whether the store answered, and lacks the file or has other bytes under its name.
    pub fn is_missing_or_damaged(&self) -> bool {
        self.is_not_found() || self.cause.kind() == io::ErrorKind::InvalidData
    }

    fn in_partition(self, partition: Option<u32>) -> Self {
        let Some(number) = partition else { return self };
        Self { location: format!("partition {number}: {}", self.location), ..self }
    }
}

/// An error for a file that is not what its name promises.
fn damaged(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

/// An error for which [`StoreError::is_bad_location`] is true.
fn bad_setting(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, cause.to_string())
}
