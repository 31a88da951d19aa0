//! A file's records, read once and kept on disk.

use std::collections::BTreeMap;
use std::io;

use quoth_ingest::{LeftOut, Tally};
use quoth_merkle_commit::{Digest, Manifest};
use quoth_records::{Columns, Duplicates, Normalization, Schema};
use quoth_rows::Layout;

use crate::spool::{Record, Spool, shown};
use crate::{Files, Plan, SourceError};

/// How clients query a dataset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Lookups by a column.
    Keyword,
    /// Lookups by record number. The columns name no key.
    Index,
    /// Intersections.
    Set,
    /// Lookups by number, in raw records of this many bytes.
    Fixed(usize),
    /// Lookups by number, in raw records of this many bytes, packed in Microsoft's layout.
    Microsoft(usize),
}

/// How to read a file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Source {
    /// How clients query the dataset.
    pub mode: Mode,
    /// The key, the values, and how the file was saved.
    pub columns: Columns,
    /// What is done to keys.
    pub normalization: Normalization,
    /// What is done with records that then share a key.
    pub duplicates: Duplicates,
    /// The most bytes that the file may decompress to.
    pub max_bytes: u64,
    /// The encoding was given for the dataset's last file, and may not be this one's.
    pub is_encoding_inherited: bool,
}

/// A file's records, with one for each key.
pub struct Content {
    /// How they were read, and how they are stored.
    pub schema: Schema,
    /// How clients query them.
    pub mode: Mode,
    /// The hash of the file, or of several files' hashes laid end to end.
    pub sha256: Digest,
    /// Where they came from.
    pub files: Files,
    /// How many rows were bad, and passed over.
    pub rejected: u64,
    /// The lines that were neither records nor bad.
    pub left_out: Tally,
    pub(crate) spool: Spool,
}

/// What reading a source came to.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Contents {
    /// The number of records, or of a set's items.
    pub records: u64,
    /// The same in words.
    #[serde(skip)]
    pub summary: String,
    /// The number of files.
    pub files: usize,
    /// The number of bad rows that were passed over.
    pub rejected: u64,
    /// The numbers of lines that were neither records nor bad.
    pub left_out: BTreeMap<LeftOut, u64>,
}

impl Source {
    /// Reads in this mode, with the default for everything else.
    pub fn new(mode: Mode) -> Self {
        let normalization = if matches!(mode, Mode::Keyword | Mode::Set) {
            Normalization::Text
        } else {
            Normalization::Index
        };
        let (columns, duplicates) = Default::default();
        Self {
            mode,
            columns,
            normalization,
            duplicates,
            max_bytes: quoth_ingest::DEFAULT_MAX_BYTES,
            is_encoding_inherited: false,
        }
    }

    /// Reads as the publisher of a manifest read their file.
    pub fn of(manifest: &Manifest) -> Result<Self, SourceError> {
        let schema = Schema::from_json(&manifest.records).map_err(SourceError::unknown);
        let is_index = schema.as_ref().is_ok_and(|it| it.normalization == Normalization::Index);
        let for_lookups = |layout| match layout {
            Layout::Index { record_bytes, .. } => Mode::Fixed(record_bytes),
            Layout::Microsoft { record_bytes, .. } => Mode::Microsoft(record_bytes),
            Layout::Keyword { .. } if is_index => Mode::Index,
            Layout::Keyword { .. } => Mode::Keyword,
        };
        let mode = match Plan::from_manifest(manifest)? {
            Plan::Circuit(_) | Plan::Outside(_) => return Err(SourceError::NoRecords),
            Plan::Set(_) => Mode::Set,
            Plan::Lookup(plan) => for_lookups(plan.table().layout()),
        };
        let Schema { normalization, duplicates, columns, .. } = schema?;
        Ok(Self { columns, normalization, duplicates, ..Self::new(mode) })
    }
}

impl Content {
    pub(crate) fn empty(mode: Mode, files: Files) -> io::Result<Self> {
        let (schema, sha256, spool) = (Schema::raw(), Digest::of(&[]), Spool::new()?);
        Ok(Self { schema, mode, sha256, files, rejected: 0, left_out: Tally::default(), spool })
    }

    /// The number of records, or of a set's items.
    pub fn count(&self) -> u64 {
        match self.mode {
            Mode::Fixed(size) | Mode::Microsoft(size) => self.spool.length / size.max(1) as u64,
            _ => self.spool.records.len() as u64,
        }
    }

    /// How many records or items it holds, in words.
    pub fn summary(&self) -> String {
        match (self.count(), self.mode) {
            (items, Mode::Set) if self.is_labeled() => format!("{items} items, with labels"),
            (items, Mode::Set) => format!("{items} items, without labels"),
            (records, _) => format!("{records} records"),
        }
    }

    /// Its counts.
    pub fn contents(&self) -> Contents {
        Contents {
            records: self.count(),
            summary: self.summary(),
            files: self.files.count(),
            rejected: self.rejected,
            left_out: self.left_out.iter().map(|(cause, count, _)| (cause, count)).collect(),
        }
    }

    /// A sentence for each kind of line that was left out.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.left_out.iter().map(|(cause, count, first)| {
            format!("left out {cause}: {count}, from {}", self.files.place(first))
        })
    }

    /// The record that comes first in the file, as its line, its key and its value, shortened.
    pub fn sample(&self) -> io::Result<Option<(u64, String, String)>> {
        let first = self.spool.records.iter().min_by_key(|keyed| keyed.start);
        let first = first.map(|keyed| self.spool.record(keyed)).transpose()?;
        Ok(first.map(|Record { line, key, value }| (line, shown(&key), shown(&value))))
    }

    /// Every record. A set's come in the order of its OPRF inputs.
    pub(crate) fn records(&self) -> impl Iterator<Item = io::Result<Record>> {
        (0..self.count()).map(|number| match self.mode {
            Mode::Fixed(size) | Mode::Microsoft(size) => {
                let (key, mut value) = (Normalization::index_key(number), vec![0; size]);
                self.spool.read(number * size as u64, &mut value).map(|()| Record {
                    line: number,
                    key,
                    value,
                })
            }
            _ => self.spool.record(&self.spool.records[number as usize]),
        })
    }
}
