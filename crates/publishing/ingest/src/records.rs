//! The stream of records.

use std::ops::Range;
use std::path::Path;

use quoth_merkle_commit::Digest;
use quoth_records::{Columns, Found, Normalization, Totals, ValueFormat, join_key};

use crate::cells::{Cells, Sampled};
use crate::formats::Shape;
use crate::input::HashedFile;
use crate::layout::Layout;
use crate::totals::{Likeness, Sums};
use crate::{
    Bytes, Fault, LeftOut, MAX_KEY_BYTES, MAX_VALUE_BYTES, Purpose, ReadError, Reading, Rejected,
    Tally, formats,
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
    /// `None` if no row can be totals.
    sums: Option<Sums>,
    left_out: Tally,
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
        let is_grid = matches!(shape, Shape::Grid);
        let layout = Layout::settle(&mut rows, shape, &mut reading)?;
        let Columns { totals, reader, .. } = reading.columns;
        let may_have_totals = is_grid && layout.width > 1 && totals != Some(Totals::Keep);
        let sums = (may_have_totals && !reader.is_first()).then(Sums::default);
        let (row, count, blanks, left_out, is_held, is_done) = Default::default();
        Ok(Self {
            given,
            rows,
            layout,
            reading,
            row,
            count,
            blanks,
            sums,
            left_out,
            is_held,
            is_done,
        })
    }

    /// What every value holds. `Fields` of no names if there are no values.
    pub fn values(&self) -> &ValueFormat {
        &self.layout.format
    }

    /// The publisher's choices and what was detected in the file, for the manifest.
    pub fn columns(&self) -> &Columns {
        &self.reading.columns
    }

    /// The columns that the publisher's choices picked in this file.
    pub fn found(&self) -> &Found {
        &self.layout.found
    }

    /// The lines so far that were neither records nor rejected, apart from comments and blank ones.
    pub fn left_out(&self) -> Tally {
        let mut tally = self.rows.source.left_out();
        tally.append(&self.left_out, 0);
        tally
    }

    /// The SHA-256 of the file as it was given.
    pub fn finish(self) -> Result<Digest, ReadError> {
        self.given.finish()
    }

    fn read(&mut self) -> Result<Option<Row>, ReadError> {
        if !self.is_held && !self.advance()? {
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
        let is_index = self.layout.keys.is_empty();
        let (mut blanks, mut empty_line) = (0, None);
        while self.rows.read(&mut self.row)? {
            let line = self.row.line;
            if !self.row.is_blank() || self.layout.uncomputed(&self.row).is_some() {
                if let Some(cause) = self.screen()? {
                    self.left_out.add(cause, line);
                    continue;
                }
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

    /// Says why the current row is to be left out, if it is. Unless the publisher has said what to
    /// do with totals, it marks them as a fault.
    fn screen(&mut self) -> Result<Option<LeftOut>, ReadError> {
        let Self { rows, layout, reading, row, sums, .. } = self;
        let is_checked = !reading.columns.reader.is_first();
        if is_checked && layout.is_header(row).map_err(|fault| fault.at(row.line))? {
            sums.iter_mut().for_each(Sums::end_section);
            return Ok(Some(LeftOut::RepeatedHeader));
        }
        let Some(sums) = sums else { return Ok(None) };
        let is_totals = match sums.judge(row) {
            Likeness::None => false,
            Likeness::AddsUp => true,
            // A blank row, a footer, more totals or the next header may end a table.
            Likeness::IfLast => rows.peek()?.is_none_or(|next| {
                next.extent() <= 1
                    || layout.is_header(next) != Ok(false)
                    || sums.judge(next) != Likeness::None
            }),
        };
        if !is_totals {
            sums.add(row);
            return Ok(None);
        }
        sums.end_section();
        row.fault = Some(Fault::Totals);
        Ok((reading.columns.totals == Some(Totals::Skip)).then_some(LeftOut::Totals))
    }

    fn record(&self, row: &Cells) -> Result<Row, Fault> {
        if let Some(fault) = &row.fault {
            return Err(fault.clone());
        }
        if let Some(column) = self.layout.uncomputed(row) {
            return Err(Fault::Uncomputed(column + 1));
        }
        let value = self.layout.value(row)?;
        if value.len() > MAX_VALUE_BYTES {
            return Err(Fault::ValueTooLong);
        }
        let key = match &self.layout.keys[..] {
            [] => Normalization::index_key(self.count),
            keys if keys.iter().any(|key| row.inexact.contains(key)) => {
                return Err(Fault::InexactKey);
            }
            &[column] => self.key(row.get(column))?,
            keys => self.joined_key(keys.iter().map(|&column| row.get(column)).collect())?,
        };
        Ok(Row::Record { line: row.line, key, value })
    }

    fn joined_key(&self, cells: Vec<&str>) -> Result<Vec<u8>, Fault> {
        let part =
            |cell| Ok(String::from_utf8(self.key(cell)?).expect("only an index has binary keys"));
        let parts = cells.into_iter().map(part).collect::<Result<Vec<_>, Fault>>()?;
        Ok(join_key(&parts).into_bytes())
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
