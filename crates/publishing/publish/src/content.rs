//! A file's records, read once and kept on disk.

use std::io::{self, Read, Write};
use std::path::Path;

use quoth_ingest::{Bytes, Purpose, ReadError, Reading, Records, Rejected, Row};
use quoth_merkle_commit::{Digest, Manifest};
use quoth_records::{Columns, Duplicates, Found, Given, Normalization, Schema};
use quoth_rows::Layout;

use crate::spool::{Record, Spool, shown};
use crate::{Plan, SourceError};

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
    /// The hash of the file.
    pub sha256: Digest,
    pub(crate) spool: Spool,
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
    /// Reads a file, or standard input for `-`. The first bad row is an error.
    pub fn read(path: &Path, source: &Source) -> Result<Self, SourceError> {
        Self::read_with(path, source, |rejected| Err(ReadError::from(rejected).into()))
    }

    /// Reads a file, and lets `on_rejected` decide what to do with each bad row.
    pub fn read_with(
        path: &Path,
        source: &Source,
        mut on_rejected: impl FnMut(Rejected) -> Result<(), SourceError>,
    ) -> Result<Self, SourceError> {
        let Source { mode, columns, normalization, duplicates, max_bytes, is_encoding_inherited } =
            source.clone();
        let mut spool = Spool::new()?;
        let purpose = match mode {
            Mode::Keyword => Purpose::Keyword,
            Mode::Index => Purpose::Index,
            Mode::Set => Purpose::Set,
            Mode::Fixed(_) | Mode::Microsoft(_) => {
                let sha256 = copy_raw(path, max_bytes, &mut spool)?;
                return Self { schema: Schema::raw(), mode, sha256, spool }.unless_empty();
            }
        };
        let given = Given {
            delimiter: columns.delimiter.is_some(),
            format: columns.format.is_some(),
            encoding: columns.encoding.is_some(),
            header_line: columns.header_line.is_some(),
        };
        let mut rows = Records::open(
            path,
            Reading { purpose, columns, normalization, max_bytes, is_encoding_inherited },
        )?;
        for row in &mut rows {
            match row? {
                Row::Record { line, key, value } => spool.push(&Record { line, key, value })?,
                Row::Rejected(rejected) => on_rejected(rejected)?,
            }
        }
        let found = Some(Found { given, ..rows.found().clone() });
        let columns = Columns { found, ..rows.columns().clone() };
        let (values, key_parts) = (rows.values().clone(), columns.keys.len().max(1));
        let (schema, sha256) =
            (Schema { normalization, key_parts, values, duplicates, columns }, rows.finish()?);
        spool.resolve(duplicates, &schema.values)?;
        Self { schema, mode, sha256, spool }.unless_empty()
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

    fn unless_empty(self) -> Result<Self, SourceError> {
        if self.spool.length == 0 && self.mode != Mode::Set {
            Err(SourceError::Empty)
        } else {
            Ok(self)
        }
    }
}

/// Raw bytes may start like anything, so only a file's name says that it is compressed.
fn copy_raw(path: &Path, max_bytes: u64, spool: &mut Spool) -> Result<Digest, SourceError> {
    let is_compressed =
        path.extension().is_some_and(|extension| extension == "gz" || extension == "zst");
    let (mut bytes, mut buffer) = (Bytes::open(path, max_bytes, is_compressed)?, vec![0; 1 << 20]);
    while let length @ 1.. = bytes.read(&mut buffer).map_err(ReadError::from)? {
        spool.write_all(&buffer[..length])?;
    }
    spool.flush()?;
    Ok(bytes.finish()?)
}
