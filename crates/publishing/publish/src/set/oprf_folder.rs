//! A publisher's OPRF keys, and a cache of their outputs.

use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::{fs, io};

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::io::{FileError, write_secret};
use quoth_sets::oprf::{Input, Key, Output, PublicKey};
use rayon::prelude::*;
use zeroize::Zeroizing;

const CACHE_HEADER: &[u8] = b"quoth/v1/oprf-cache\n";

/// An input and its output.
type Pair = [[u8; 32]; 2];

/// Servers need `keys/`. `cache/` holds hashes of the items, and stays with the publisher. Only the
/// owner can read either.
pub struct OprfFolder(pub PathBuf);

/// The OPRF's outputs for some inputs.
#[non_exhaustive]
pub struct Evaluated {
    /// One output for each input.
    pub outputs: Vec<Output>,
    /// How many of the outputs came from the cache.
    pub cached: usize,
}

impl OprfFolder {
    /// The folder that a server is given.
    pub fn keys(&self) -> PathBuf {
        self.0.join("keys")
    }

    /// Where an unfinished build of a dataset keeps its work.
    pub(crate) fn pending(&self, name: &quoth_merkle_commit::Name) -> PathBuf {
        self.0.join("pending").join(name.as_str())
    }

    pub(crate) fn caches(&self) -> PathBuf {
        self.0.join("cache")
    }

    pub(crate) fn cache_name(public: PublicKey) -> String {
        format!("{public}.outputs")
    }

    /// Reads the secret half of a key.
    pub fn key(&self, public: PublicKey) -> Result<Key, FileError> {
        let path = self.keys().join(public.file_name());
        let key = fs::read_to_string(&path).map(Zeroizing::new);
        let key = key.and_then(|text| public.secret_from_text(&text).map_err(io::Error::other));
        key.map_err(FileError::at(&path))
    }

    /// Keeps a key, and its outputs for these inputs in place of any earlier ones.
    pub fn save(&self, key: &Key, inputs: &[Input], outputs: &[Output]) -> Result<(), FileError> {
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0)
            .map_err(FileError::at(&self.0))?;
        self.save_key(key)?;
        let mut pairs: Vec<Pair> =
            inputs.iter().zip(outputs).map(|(input, output)| [input.0, output.0]).collect();
        pairs.par_sort_unstable();
        let body = pairs.as_flattened().as_flattened();
        write_secret(
            &self.cache(key.public()),
            &[CACHE_HEADER, &checksum(key.public(), body).0, body].concat(),
        )
    }

    pub(crate) fn save_key(&self, key: &Key) -> Result<(), FileError> {
        write_secret(&self.keys().join(key.public().file_name()), key.to_secret_text().as_bytes())
    }

    /// Drops a retired key's outputs. The key stays, for servers that still hold its versions.
    pub fn forget_outputs(&self, public: PublicKey) -> Result<(), FileError> {
        match fs::remove_file(self.cache(public)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome.map_err(FileError::at(&self.cache(public))),
        }
    }

    /// Applies the OPRF on every core, and calls `done` for each input. A cache that is missing or
    /// damaged only costs time.
    pub fn evaluate(&self, key: &Key, inputs: &[Input], done: impl Fn() + Sync) -> Evaluated {
        let file = self.read_cache(key.public()).unwrap_or_default();
        let pairs: &[Pair] =
            file.get(CACHE_HEADER.len() + 32..).unwrap_or_default().as_chunks().0.as_chunks().0;
        let output = |input: &Input| {
            let found = pairs.binary_search_by_key(&input.0, |pair| pair[0]);
            let output =
                found.map_or_else(|_| key.evaluate(input), |index| Output(pairs[index][1]));
            done();
            (output, found.is_ok())
        };
        let (outputs, hits): (Vec<_>, Vec<bool>) = inputs.par_iter().map(output).unzip();
        Evaluated { outputs, cached: hits.into_iter().filter(|&hit| hit).count() }
    }

    /// Reads a cache file: the header, a checksum of the rest, and the pairs in order.
    fn read_cache(&self, public: PublicKey) -> Option<Vec<u8>> {
        let file = fs::read(self.cache(public)).ok()?;
        let (stored, body) = file.strip_prefix(CACHE_HEADER)?.split_first_chunk()?;
        (*stored == checksum(public, body).0).then_some(file)
    }

    fn cache(&self, public: PublicKey) -> PathBuf {
        self.caches().join(Self::cache_name(public))
    }
}

fn checksum(key: PublicKey, body: &[u8]) -> Digest {
    Digest::tagged("oprf-cache", &[key.to_string().as_bytes(), body])
}
