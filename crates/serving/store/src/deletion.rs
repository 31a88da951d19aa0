//! Listing a store's files, and deleting them in two steps.
//!
//! A file is first set aside, which hides it from readers, and only then erased. In between, the
//! caller can find that the file is needed after all, and put it back.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use quoth_merkle_commit::Digest;

use crate::{Place, Store, StoreError};

/// Ends the name of a file that has been set aside.
const ASIDE: &str = ".pruning";

/// What a store holds.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Listing {
    /// Every file, including those that are set aside, or are left only in a bucket's old versions.
    pub files: BTreeSet<String>,
    /// The files that were set aside, and have been neither erased nor put back.
    pub set_aside: Vec<Aside>,
    /// Writes that were cut short, or are still under way.
    pub unfinished: Vec<Unfinished>,
}

/// A place to set one file aside, `NAME.TAG.pruning`. The tag is random, so that one prune never
/// erases what another has set aside and must still put back.
#[derive(Clone, Debug)]
pub struct Aside {
    /// The file's own name.
    pub name: String,
    tag: String,
}

/// A temporary file, or an S3 upload.
#[derive(Debug)]
pub struct Unfinished {
    /// The file's name.
    pub name: String,
    pub(crate) upload_id: Option<String>,
}

impl Aside {
    /// A place that nobody else uses.
    pub fn new(name: &str) -> Self {
        let tag = getrandom::u64().expect("the system has a source of randomness");
        Self { name: name.to_owned(), tag: format!("{tag:016x}") }
    }

    fn parse(file: &str) -> Option<Self> {
        let (name, tag) = file.strip_suffix(ASIDE)?.rsplit_once('.')?;
        Some(Self { name: name.to_owned(), tag: tag.to_owned() })
    }

    fn file(&self) -> String {
        format!("{}.{}{ASIDE}", self.name, self.tag)
    }
}

impl Store {
    /// Lists the store.
    pub fn list(&self) -> Result<Listing, StoreError> {
        let listed = match &self.0 {
            Place::Folder(folder) => names_in(folder).map(|names| (names, Vec::new())),
            Place::Remote(remote) => remote.list(),
        };
        let (names, unfinished) = listed.map_err(self.about(""))?;
        let mut listing = Listing { unfinished, ..Listing::default() };
        for name in names {
            if is_temporary(&name) {
                listing.unfinished.push(Unfinished { name, upload_id: None });
            } else if let Some(aside) = Aside::parse(&name) {
                listing.files.insert(aside.name.clone());
                listing.set_aside.push(aside);
            } else {
                listing.files.insert(name);
            }
        }
        Ok(listing)
    }

    /// Hides a file from readers, if it exists.
    pub fn set_aside(&self, aside: &Aside) -> Result<(), StoreError> {
        self.rename(&aside.name, &aside.file()).map_err(self.about(&aside.name))
    }

    /// Undoes [`Store::set_aside`].
    pub fn put_back(&self, aside: &Aside) -> Result<(), StoreError> {
        self.rename(&aside.file(), &aside.name).map_err(self.about(&aside.name))
    }

    /// Deletes a file that was set aside, and a bucket's old versions of it. A file that has been
    /// written under the same name since then stays.
    pub fn erase(&self, aside: &Aside) -> Result<(), StoreError> {
        let erased =
            self.delete(&aside.file()).and_then(|()| self.delete_old_versions(&aside.name));
        erased.map_err(self.about(&aside.name))
    }

    /// Deletes a file at once. That is safe only for one that no version can come to need.
    pub fn remove(&self, root: Digest) -> Result<(), StoreError> {
        let name = Self::file_name(root);
        let removed = self.delete(&name).and_then(|()| self.delete_old_versions(&name));
        removed.map_err(self.about(&name))
    }

    /// Deletes an unfinished write. If its writer is still running, that write fails.
    pub fn discard(&self, Unfinished { name, upload_id }: &Unfinished) -> Result<(), StoreError> {
        let discarded = match (&self.0, upload_id) {
            (Place::Remote(remote), Some(id)) => unless_missing(remote.abort_upload(name, id)),
            _ => self.delete(name),
        };
        discarded.map_err(self.about(name))
    }

    fn delete_old_versions(&self, name: &str) -> io::Result<()> {
        match &self.0 {
            Place::Folder(_) => Ok(()),
            Place::Remote(remote) => remote.delete_old_versions(name),
        }
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        unless_missing(match &self.0 {
            Place::Folder(folder) => {
                fs::rename(folder.join(from), folder.join(to)).and_then(|()| sync(folder))
            }
            Place::Remote(remote) => remote.rename(from, to),
        })
    }

    fn delete(&self, name: &str) -> io::Result<()> {
        unless_missing(match &self.0 {
            Place::Folder(folder) => fs::remove_file(folder.join(name)).and_then(|()| sync(folder)),
            Place::Remote(remote) => remote.delete(name),
        })
    }
}

/// A file is written under `.tmp` and six random characters, and then renamed. `quoth-store` writes
/// under `.upload-` and a number.
fn is_temporary(name: &str) -> bool {
    name.strip_prefix(".tmp").is_some_and(|random| random.len() == 6)
        || name.strip_prefix(".upload-").is_some_and(|random| random.parse::<u64>().is_ok())
}

fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into());
    fs::read_dir(folder)?.map(name).collect()
}

/// Without this, a power cut could bring a deleted file back.
fn sync(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}
