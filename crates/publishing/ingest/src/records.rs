//! The stream of records.

use std::ops::Range;
use std::path::Path;

use encoding_rs::UTF_8;
use quoth_merkle_commit::Digest;
use quoth_records::{Columns, Found, Normalization, ValueFormat};

use crate::cells::{Cells, Sampled};
use crate::input::HashedFile;
use crate::layout::Layout;
use crate::{
    Bytes, Fault, MAX_KEY_BYTES, MAX_VALUE_BYTES, Purpose, ReadError, Reading, Rejected, formats,
};

/// The rows of a file, in its order. The iterator ends after an error.
pub struct Records {
    given: HashedFile,
    rows: Sampled,
    layout: Layout,
    reading: Reading,
    row: Cells,
    /// The number of rows given out so far. A rejected row keeps its number, so that no other row's
    /// changes.
    count: u64,
    /// In an index, the lines of the blank records that come before `row`.
    blanks: Range<u64>,
    is_held: bool,
    is_done: bool,
}

/// One row of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Row {
    /// A row that can be published.
    Record {
        /// The line on which it starts, from 1.
        line: u64,
        /// The normalised key. In an index, [`Normalization::index_key`] of the record's number.
        key: Vec<u8>,
        /// The value, as [`ValueFormat::encode`] stores it.
        value: Vec<u8>,
    },
    /// A row that cannot be published. The rows after it can still be read.
    Rejected(Rejected),
}

impl Records {
    /// Opens a file, or standard input for `-`, and settles how to read it from its first rows.
    pub fn open(path: &Path, reading: Reading) -> Result<Self, ReadError> {
        Self::new(Bytes::open(path, reading.max_bytes, true)?, reading)
    }

    /// Reads a stream that is open already, and settles how to read it from its first rows.
    pub fn new(file: Bytes, mut reading: Reading) -> Result<Self, ReadError> {
        let given = file.given();
        let (source, shape) = formats::open(file, &mut reading)?;
        let mut rows = Sampled::new(source, reading.columns.header_line.unwrap_or(1))?;
        let layout = Layout::settle(&mut rows, shape, &mut reading)?;
        let (row, count, blanks, is_held, is_done) = Default::default();
        let mut records =
            Self { given, rows, layout, reading, row, count, blanks, is_held, is_done };
        records.note_encoding();
        Ok(records)
    }

    /// What every value holds. `Fields` of no names if there are no values.
    pub fn values(&self) -> &ValueFormat {
        &self.layout.format
    }

    /// The publisher's choices and what was detected in the file, for the manifest. The encoding
    /// may not be known until the last row.
    pub fn columns(&self) -> &Columns {
        &self.reading.columns
    }

    /// The columns that the publisher's choices picked in this file.
    pub fn found(&self) -> &Found {
        &self.layout.found
    }

    /// The SHA-256 of the file as it was given.
    pub fn finish(self) -> Result<Digest, ReadError> {
        self.given.finish()
    }

    fn note_encoding(&mut self) {
        let encoding = self.rows.source.encoding();
        self.reading.columns.encoding = (encoding != UTF_8).then(|| encoding.name().to_lowercase());
    }

    fn read(&mut self) -> Result<Option<Row>, ReadError> {
        if !self.is_held && !self.advance()? {
            self.note_encoding();
            let may_end = self.count > 0 || self.reading.purpose == Purpose::Set;
            return if may_end { Ok(None) } else { Err(ReadError::Empty) };
        }
        let mut blank = Cells::default();
        let blank = self.blanks.next().map(|line| {
            blank.start(line);
            blank
        });
        self.is_held = blank.is_some();
        let row = blank.as_ref().unwrap_or(&self.row);
        let outcome = self.record(row).unwrap_or_else(|fault| {
            let fields = row.iter().map(str::to_owned).collect();
            Row::Rejected(Rejected { line: row.line, fault, fields })
        });
        self.count += 1;
        Ok(Some(outcome))
    }

    /// Moves to the next row that is not blank. In an index, blank rows count as records, except at
    /// the end of the file.
    fn advance(&mut self) -> Result<bool, ReadError> {
        let is_index = self.layout.key.is_none();
        let (mut blanks, mut empty_line) = (0, None);
        while self.rows.read(&mut self.row)? {
            let line = self.row.line;
            if !self.row.is_blank() {
                self.blanks = line - blanks..line;
                return empty_line.map_or(Ok(true), |line| Err(Fault::EmptyLine.at(line)));
            } else if is_index && self.row.len() > 0 {
                blanks += 1;
            } else if is_index && self.layout.width == 1 {
                empty_line.get_or_insert(line);
            }
        }
        Ok(false)
    }

    fn record(&self, row: &Cells) -> Result<Row, Fault> {
        if let Some(fault) = &row.fault {
            return Err(fault.clone());
        }
        let value = self.layout.value(row)?;
        if value.len() > MAX_VALUE_BYTES {
            return Err(Fault::ValueTooLong);
        }
        let key = match self.layout.key {
            None => Normalization::index_key(self.count),
            Some(column) if row.inexact.contains(&column) => return Err(Fault::InexactKey),
            Some(column) => self.key(row.get(column))?,
        };
        Ok(Row::Record { line: row.line, key, value })
    }

    fn key(&self, cell: &str) -> Result<Vec<u8>, Fault> {
        let rule = self.reading.normalization;
        match if rule == Normalization::Exact { cell } else { cell.trim_start() } {
            "" => Err(Fault::EmptyKey),
            key if key.len() > MAX_KEY_BYTES => Err(Fault::KeyTooLong),
            key => Ok(rule.apply_to_listed(key)?),
        }
    }
}

impl Iterator for Records {
    type Item = Result<Row, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_done {
            return None;
        }
        let next = self.read().transpose();
        self.is_done = !matches!(next, Some(Ok(_)));
        next
    }
}
