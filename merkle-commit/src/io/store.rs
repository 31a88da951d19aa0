//! Where publishers leave shards and servers find them.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use super::files::{FileError, write_atomically};
use crate::Digest;

const HEADER: &[u8; 15] = b"quoth/v1/shard\n";

/// A folder of shards, each named by its root. It is not trusted: an enclave recomputes the root.
#[derive(Clone, Debug)]
pub struct Store(pub PathBuf);

impl Store {
    /// Saves a shard's rows, laid end to end.
    pub fn put(&self, root: Digest, rows: &[u8]) -> Result<(), FileError> {
        write_atomically(&self.path(root), [&HEADER[..], rows])
    }

    /// Opens a shard, positioned at its first row.
    pub fn open(&self, root: Digest) -> Result<File, FileError> {
        let path = self.path(root);
        let opened = || {
            let mut file = File::open(&path)?;
            let mut header = [0; HEADER.len()];
            match file.read_exact(&mut header) {
                Ok(()) if header == *HEADER => Ok(file),
                _ => Err(io::Error::other("not a shard file of a format that this release knows")),
            }
        };
        opened().map_err(FileError::at(&path))
    }

    fn path(&self, root: Digest) -> PathBuf {
        self.0.join(format!("{root}.shard"))
    }
}
