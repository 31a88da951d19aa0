//! The outputs of a set's OPRF that earlier runs have left.

mod file;
mod version_1;

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use quoth_merkle_commit::{Digest, Partitions};
use quoth_sets::oprf::PublicKey;

use crate::OprfFolder;
pub(super) use file::{OutputFile, OutputWriter, Pair};

/// Files of outputs under one key, read as one. They may overlap, and have items of any version.
#[derive(Default)]
pub(super) struct Cache(pub(super) Vec<Arc<OutputFile>>);

impl Cache {
    /// The key's cache, and the files of `unfinished` runs. What cannot be read is left out.
    pub(super) fn open(folder: &OprfFolder, key: PublicKey, unfinished: Vec<PathBuf>) -> Self {
        let open = |path| OutputFile::open(File::open(path).ok()?, key).map(Arc::new);
        Self(unfinished.into_iter().chain([folder.cache(key)]).filter_map(open).collect())
    }

    /// Adds what a cache of version 1, if the key has one, holds for the items with these hashes.
    pub(super) fn or_version_1(
        mut self,
        folder: &OprfFolder,
        key: PublicKey,
        items: impl Iterator<Item = io::Result<Digest>>,
    ) -> Self {
        let file = File::open(folder.cache(key));
        self.0.extend(file.and_then(|file| version_1::convert(file, key, items)).map(Arc::new));
        self
    }

    /// Each item of one partition once, in the order of their hashes.
    pub(super) fn pairs_in(
        &self,
        partitions: Partitions,
        number: u32,
    ) -> impl Iterator<Item = io::Result<Pair>> {
        let mut first = Digest([0; 32]);
        first.0[..2].copy_from_slice(&partitions.prefix(number).to_be_bytes());
        let is_past =
            move |(hash, _): &Pair| Partitions::number_of(hash, partitions.count) != number;
        self.pairs_from(first).take_while(move |pair| !pair.as_ref().is_ok_and(is_past))
    }

    /// Each item once, in the order of their hashes, from this one on.
    pub(super) fn pairs_from(&self, first: Digest) -> impl Iterator<Item = io::Result<Pair>> {
        let mut files: Vec<_> = self.0.iter().map(|it| it.pairs_from(first).peekable()).collect();
        std::iter::from_fn(move || {
            if let Some(error) = files.iter_mut().find_map(|it| it.next_if(Result::is_err)) {
                return Some(error);
            }
            let heads = files.iter_mut().filter_map(|it| it.peek()?.as_ref().ok().copied());
            let least = heads.min_by_key(|&(hash, _)| hash)?;
            for file in &mut files {
                file.next_if(|it| it.as_ref().is_ok_and(|&(hash, _)| hash == least.0));
            }
            Some(Ok(least))
        })
    }
}
