//! Where a dataset's records come from: files, folders and URLs, read as one source.

use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use quoth_ingest::{Bytes, ReadError};
use quoth_merkle_commit::io::TlsRoots;
use quoth_store::{download, objects_under, printable_url};

use crate::{PublishError, SourceError};

/// A source's lines are numbered as if each of its files had this many, so that one number gives
/// both the file and the line.
const LINES_PER_FILE: u64 = 1 << 40;
pub(crate) const PLACES_SHOWN: usize = 10;
/// What people, Windows, Spark and Pwned Passwords' downloader leave in a folder besides its data.
const NOT_DATA: [&str; 12] = [
    "readme",
    "readme.md",
    "readme.txt",
    "license",
    "license.md",
    "license.txt",
    "sha256sums",
    "thumbs.db",
    "desktop.ini",
    "_success",
    "sha1.index",
    "ntlm.index",
];

/// The files of one source, in the order in which they are read.
#[derive(Clone)]
pub struct Files {
    named: Arc<[PathBuf]>,
    /// The same, with each folder replaced by its files.
    listed: Arc<[PathBuf]>,
    roots: TlsRoots,
}

/// Where a row starts.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(untagged)]
#[allow(missing_docs)]
pub enum Place {
    /// A line of a source that is a single file.
    Line(u64),
    /// A line of one of several files.
    InFile { file: String, line: u64 },
}

impl Files {
    /// Takes files, folders, `https://` and `s3://` URLs, and `-` for standard input. An `s3://` URL
    /// that ends in a slash is a folder. URLs are fetched under these authorities.
    pub fn new(named: &[PathBuf], roots: TlsRoots) -> Result<Self, SourceError> {
        let mut listed = Vec::new();
        for path in named {
            let files = match as_url(path).and_then(|url| objects_under(url, &roots)) {
                Some(names) => in_bucket(path, names),
                None if path.is_dir() => in_folder(path),
                None => Ok(vec![path.clone()]),
            };
            listed.extend(files.map_err(|error| error.in_file(&shown(path)))?);
        }
        if listed.is_empty() {
            return Err(SourceError::NoFiles);
        }
        Ok(Self { named: named.into(), listed: listed.into(), roots })
    }

    /// One file, folder or URL, under the system's authorities.
    pub fn at(path: &Path) -> Result<Self, SourceError> {
        Self::new(&[path.to_owned()], TlsRoots::default())
    }

    /// Whether a location is fetched over the network.
    pub fn is_url(location: &Path) -> bool {
        as_url(location).is_some()
    }

    /// How many files there are.
    pub fn count(&self) -> usize {
        self.listed.len()
    }

    /// What to call the source in a message. It holds none of a URL's secrets.
    pub fn name(&self) -> PathBuf {
        match &self.named[..] {
            [only] => shown(only),
            all => format!("{} and {} more", shown(&all[0]).display(), all.len() - 1).into(),
        }
    }

    /// The content of a source that is one file or one URL.
    pub fn open_only(&self, max_bytes: u64) -> Result<Bytes, SourceError> {
        if self.are_several() {
            return Err(SourceError::SeveralFiles);
        }
        self.open(&self.listed[0], max_bytes, true)
    }

    /// The place that one of the source's numbers stands for.
    pub fn place(&self, number: u64) -> Place {
        match self.are_several() {
            true => self.named_place(number),
            false => Place::Line(number % LINES_PER_FILE),
        }
    }

    /// The same, with the file's name even if there is only one.
    pub(crate) fn named_place(&self, number: u64) -> Place {
        let file = shown(&self.listed[(number / LINES_PER_FILE) as usize]);
        Place::InFile { file: file.to_string_lossy().into(), line: number % LINES_PER_FILE }
    }

    /// The first few of these places, as `line 3, 4`.
    pub(crate) fn places(&self, numbers: &[u64]) -> String {
        let show = |(at, &number): (usize, &u64)| match at > 0 && !self.are_several() {
            true => number.to_string(),
            false => self.place(number).to_string(),
        };
        let shown: Vec<String> = numbers.iter().take(PLACES_SHOWN).enumerate().map(show).collect();
        shown.join(", ") + if numbers.len() > shown.len() { ", …" } else { "" }
    }

    /// Whether messages must name the file as well as the line.
    pub(crate) fn are_several(&self) -> bool {
        self.named.len() > 1 || self.listed.len() > 1 || self.named[0] != self.listed[0]
    }

    /// Whether a second reading is possible, which it is not from a pipe.
    pub(crate) fn can_be_read_again(&self) -> bool {
        self.listed.iter().all(|path| path.is_file() || Self::is_url(path))
    }

    /// Whether writing this file would change the source, now or in the next run.
    pub(crate) fn include(&self, path: &Path) -> bool {
        let folder =
            std::path::absolute(path).ok().and_then(|path| path.parent()?.canonicalize().ok());
        let places = [path.canonicalize().ok(), folder];
        self.named
            .iter()
            .any(|named| named.canonicalize().is_ok_and(|it| places.contains(&Some(it))))
    }

    /// The path, for content that is published whole.
    pub(crate) fn only_local(&self) -> Result<&Path, SourceError> {
        let is_one = !self.are_several() && !Self::is_url(&self.listed[0]);
        is_one.then_some(&*self.listed[0]).ok_or(SourceError::NotOneFile)
    }

    /// Opens each file in turn, and gives it to `read` with the number before its first line.
    /// `is_compressed` judges by a file's name whether it may be.
    pub(crate) fn read_each(
        &self,
        max_bytes: u64,
        is_compressed: impl Fn(&Path) -> bool,
        mut read: impl FnMut(Bytes, u64) -> Result<(), SourceError>,
    ) -> Result<(), SourceError> {
        for (path, index) in self.listed.iter().zip(0..) {
            let name = shown(path);
            let opened = self.open(path, max_bytes, is_compressed(&name));
            let outcome = opened.and_then(|bytes| read(bytes.named(&name), index * LINES_PER_FILE));
            outcome.map_err(|mut error| {
                if let SourceError::Read(ReadError::Line { line, .. }) = &mut error {
                    *line %= LINES_PER_FILE;
                }
                if self.are_several() { error.in_file(&name) } else { error }
            })?;
        }
        Ok(())
    }

    /// Names the file that an error is about, or else the whole source.
    pub(crate) fn blame(&self, error: SourceError) -> PublishError {
        match error {
            error @ SourceError::InFile { .. } => error.into(),
            error => PublishError::in_file(&self.name())(error),
        }
    }

    /// A download is finished before any of it is read, into a file that has no name.
    fn open(&self, path: &Path, max_bytes: u64, decompress: bool) -> Result<Bytes, SourceError> {
        let Some(url) = as_url(path) else { return Ok(Bytes::open(path, max_bytes, decompress)?) };
        let mut copy = tempfile::tempfile()?;
        download(url, &self.roots, max_bytes, &mut copy).map_err(ReadError::from)?;
        copy.rewind()?;
        Ok(Bytes::from_reader(copy, max_bytes, decompress)?)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::InFile { file, line } => {
                write!(f, "{} line {line}", quoth_printable::escape(file))
            }
        }
    }
}

/// A folder's data files, in the order of their names.
fn in_folder(folder: &Path) -> Result<Vec<PathBuf>, SourceError> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).map_err(ReadError::from)? {
        let path = entry.map_err(ReadError::from)?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if !is_data(&name) {
            continue;
        }
        if !fs::metadata(&path).is_ok_and(|it| it.is_file()) {
            return Err(SourceError::NotAFile(name.into()));
        }
        files.push(path);
    }
    in_order(files)
}

/// The data files among the objects under a prefix, in the order of their names.
fn in_bucket(prefix: &Path, names: io::Result<Vec<String>>) -> Result<Vec<PathBuf>, SourceError> {
    let names = names.map_err(ReadError::from)?;
    in_order(names.iter().filter(|name| is_data(name)).map(|name| prefix.join(name)).collect())
}

fn in_order(mut files: Vec<PathBuf>) -> Result<Vec<PathBuf>, SourceError> {
    files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    if files.is_empty() { Err(SourceError::NoFiles) } else { Ok(files) }
}

/// Any text passes for a set's items, and an editor's backup would bring deleted records back.
fn is_data(name: &str) -> bool {
    let is_hidden_or_lock = name.starts_with('.') || name.starts_with("~$");
    let is_backup = name.ends_with('~') || name.ends_with(".bak");
    !is_hidden_or_lock && !is_backup && !NOT_DATA.iter().any(|it| it.eq_ignore_ascii_case(name))
}

fn as_url(location: &Path) -> Option<&str> {
    location.to_str().filter(|location| location.contains("://"))
}

fn shown(location: &Path) -> PathBuf {
    as_url(location).map_or_else(|| location.to_owned(), |url| printable_url(url).into())
}
