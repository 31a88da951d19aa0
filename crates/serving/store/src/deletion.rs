//! Listing a store's files, and deleting them in two steps.
//!
//! A file is first set aside, which hides it from readers, and only then erased. In between, the
//! caller can find that the file is needed after all, and put it back.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;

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
    pub set_aside: BTreeSet<String>,
    /// Writes that were cut short, or are still under way.
    pub unfinished: Vec<Unfinished>,
}

/// A temporary file, or an S3 upload.
#[derive(Debug)]
pub struct Unfinished {
    /// The file's name.
    pub name: String,
    pub(crate) upload_id: Option<String>,
}

impl Store {
    /// Lists the store. A folder that does not exist is empty.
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
            } else if let Some(name) = name.strip_suffix(ASIDE) {
                listing.files.insert(name.to_owned());
                listing.set_aside.insert(name.to_owned());
            } else {
                listing.files.insert(name);
            }
        }
        Ok(listing)
    }

    /// Hides a file from readers, if it exists.
    pub fn set_aside(&self, name: &str) -> Result<(), StoreError> {
        self.rename(name, &aside(name)).map_err(self.about(name))
    }

    /// Undoes [`Store::set_aside`].
    pub fn put_back(&self, name: &str) -> Result<(), StoreError> {
        self.rename(&aside(name), name).map_err(self.about(name))
    }

    /// Deletes a file that was set aside, and a bucket's old versions of it. A file that has been
    /// written under the same name since then stays.
    pub fn erase(&self, name: &str) -> Result<(), StoreError> {
        let erased = self.delete(&aside(name)).and_then(|()| match &self.0 {
            Place::Folder(_) => Ok(()),
            Place::Remote(remote) => remote.delete_old_versions(name),
        });
        erased.map_err(self.about(name))
    }

    /// Deletes an unfinished write. If its writer is still running, that write fails.
    pub fn discard(&self, Unfinished { name, upload_id }: &Unfinished) -> Result<(), StoreError> {
        let discarded = match (&self.0, upload_id) {
            (Place::Remote(remote), Some(id)) => unless_missing(remote.abort_upload(name, id)),
            _ => self.delete(name),
        };
        discarded.map_err(self.about(name))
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

fn aside(name: &str) -> String {
    format!("{name}{ASIDE}")
}

/// A file is written under `.tmp` and six random characters, and then renamed.
fn is_temporary(name: &str) -> bool {
    name.strip_prefix(".tmp").is_some_and(|random| random.len() == 6)
}

fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into());
    unless_missing(fs::read_dir(folder).and_then(|entries| entries.map(name).collect()))
}

/// Without this, a power cut could bring a deleted file back.
fn sync(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

fn unless_missing<T: Default>(outcome: io::Result<T>) -> io::Result<T> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
        outcome => outcome,
    }
}
