//! A file's records, read once and kept on disk.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use quoth_ingest::{LeftOut, Purpose, Reading, Tally};
use quoth_merkle_commit::{Digest, Manifest};
use quoth_records::{Columns, Duplicates, Normalization, Schema};
use quoth_rows::Layout;
use quoth_spool::Spool;

use crate::duplicates::{Sample, Unresolved};
use crate::keyed::KeyedRecords;
use crate::{Applied, Files, Plan, Record, SourceError};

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
    /// Whether a file with no records is taken.
    pub(crate) may_be_empty: bool,
}

/// A file's records, or one partition's, with one for each key. Clones share the records.
#[derive(Clone)]
pub struct Content {
    /// How they were read, and how they are stored.
    pub schema: Schema,
    /// How clients query them.
    pub mode: Mode,
    /// The hash of the file, or of several files' hashes laid end to end. Records that come from
    /// changes to a live version have none.
    pub sha256: Option<Digest>,
    /// Where they came from.
    pub files: Files,
    /// How many rows were bad, and passed over.
    pub rejected: u64,
    /// The lines that were neither records nor bad.
    pub left_out: Tally,
    /// What changes did to the live version, if that is where the records come from.
    pub applied: Option<Applied>,
    pub(crate) sample: Option<Sample>,
    pub(crate) stored: Stored,
}

/// Where the records are.
#[derive(Clone)]
pub(crate) enum Stored {
    Keyed(KeyedRecords),
    /// Records of this size, laid end to end.
    Raw(Arc<Spool>, usize),
}

/// A file's records, by partition.
pub struct Partitioned {
    whole: Content,
    records: KeyedRecords,
    count: u32,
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
    /// What `--upsert` and `--delete` did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Applied>,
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
            may_be_empty: mode == Mode::Set,
        }
    }

    /// Reads as the publisher of a manifest read their file.
    pub fn of(manifest: &Manifest) -> Result<Self, SourceError> {
        let schema = Schema::from_json(&manifest.records).map_err(SourceError::unknown);
        let is_index = schema.as_ref().is_ok_and(|it| it.normalization == Normalization::Index);
        let raw_size = schema.as_ref().ok().and_then(|it| it.record_bytes);
        let for_lookups = |layout| match layout {
            Layout::Index { record_bytes, .. } => Mode::Fixed(record_bytes),
            Layout::Microsoft { record_bytes, .. } => Mode::Microsoft(record_bytes),
            Layout::Keyword { .. } if is_index => raw_size.map_or(Mode::Index, Mode::Fixed),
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

    pub(crate) fn reading(&self, purpose: Purpose) -> Reading {
        let Self { columns, normalization, max_bytes, is_encoding_inherited, .. } = self.clone();
        Reading { purpose, columns, normalization, max_bytes, is_encoding_inherited }
    }
}

impl Content {
    /// The number of records, or of a set's items.
    pub fn count(&self) -> u64 {
        match &self.stored {
            Stored::Keyed(records) => records.count(),
            Stored::Raw(bytes, size) => bytes.len() / (*size).max(1) as u64,
        }
    }

    /// The size of the longest value.
    pub fn longest_value(&self) -> usize {
        match &self.stored {
            Stored::Keyed(records) => records.longest_value(),
            Stored::Raw(_, size) => *size,
        }
    }

    /// The size of all the values.
    pub fn value_bytes(&self) -> u64 {
        match &self.stored {
            Stored::Keyed(records) => records.value_bytes(),
            Stored::Raw(bytes, _) => bytes.len(),
        }
    }

    /// How many records or items it holds, in words.
    pub fn summary(&self) -> String {
        let held = match (self.count(), self.mode) {
            (items, Mode::Set) if self.is_labeled() => format!("{items} items, with labels"),
            (items, Mode::Set) => format!("{items} items, without labels"),
            (records, _) => format!("{records} records"),
        };
        self.applied.map_or(held.clone(), |applied| format!("{held} ({applied})"))
    }

    /// Its counts.
    pub fn contents(&self) -> Contents {
        Contents {
            records: self.count(),
            summary: self.summary(),
            files: self.files.count(),
            rejected: self.rejected,
            changes: self.applied,
            left_out: self.left_out.iter().map(|(cause, count, _)| (cause, count)).collect(),
        }
    }

    /// A sentence for each kind of line that was left out.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.left_out.iter().map(|(cause, count, first)| {
            format!("left out {cause}: {count}, from {}", self.files.place(first))
        })
    }

    /// The record whose key comes first in the file, as its line, its key and its value, shortened.
    pub fn sample(&self) -> Option<Sample> {
        self.sample.clone()
    }

    /// Every record, in the order of their hashes. Raw records that were not partitioned come in
    /// the order of their numbers.
    pub fn records(&self) -> Box<dyn Iterator<Item = io::Result<Record>> + Send + '_> {
        match &self.stored {
            Stored::Keyed(records) => {
                let mut cursor = records.cursor();
                let own =
                    |(hash, line, value): (_, _, &[u8])| Record { hash, line, value: value.into() };
                Box::new(std::iter::from_fn(move || {
                    cursor.read().map(|it| it.map(own)).transpose()
                }))
            }
            Stored::Raw(bytes, size) => {
                let mut reader = bytes.reader(0..bytes.len());
                Box::new((0..self.count()).map(move |line| {
                    let hash = Digest::of(&Normalization::index_key(line));
                    Ok(Record { hash, line, value: reader.bytes(*size)?.to_vec() })
                }))
            }
        }
    }

    /// Gives `visit` the hash, the line and the value of each of [`Content::records`], without copying.
    pub fn scan<E: From<io::Error>>(
        &self,
        mut visit: impl FnMut(Digest, u64, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let Stored::Keyed(records) = &self.stored else {
            let mut visit = |it: Record| visit(it.hash, it.line, &it.value);
            return self.records().try_for_each(|record| visit(record?));
        };
        let mut cursor = records.cursor();
        while let Some((hash, line, value)) = cursor.read()? {
            visit(hash, line, value)?;
        }
        Ok(())
    }

    /// Cuts the records into so many partitions, a power of two. That costs nothing, except that
    /// raw records are first given their numbers as keys, and sorted.
    pub fn partitioned(&self, count: u32) -> Result<Partitioned, SourceError> {
        let mut whole = self.clone();
        let records = match &self.stored {
            _ if matches!(self.mode, Mode::Microsoft(_)) => {
                return Err(SourceError::MicrosoftPartitions);
            }
            Stored::Keyed(records) => records.clone(),
            Stored::Raw(bytes, size) => {
                let (mut reader, mut keyed) =
                    (bytes.reader(0..bytes.len()), Unresolved::new(Duplicates::First));
                for number in 0..quoth_rows::count_records(bytes.len(), *size)? {
                    keyed.push(number, &Normalization::index_key(number), reader.bytes(*size)?)?;
                }
                whole.schema.record_bytes = Some(*size);
                keyed.resolve(&self.schema.values, &self.files)?.0
            }
        };
        whole.stored = Stored::Keyed(records.clone());
        Ok(Partitioned { whole, records, count })
    }
}

impl Partitioned {
    /// The number of partitions.
    pub fn count(&self) -> u32 {
        self.count
    }

    /// One partition's records, of which there may be none.
    pub fn get(&self, number: u32) -> Content {
        let stored = Stored::Keyed(self.records.partition(number, self.count));
        Content { stored, ..self.whole.clone() }
    }

    /// Every partition's records, in order.
    pub fn iter(&self) -> impl Iterator<Item = Content> {
        (0..self.count).map(|number| self.get(number))
    }
}
