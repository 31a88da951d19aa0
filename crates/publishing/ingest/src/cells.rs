//! Rows of text cells, which is what every format is turned into.

use std::collections::VecDeque;

use crate::{Fault, ReadError, Tally};

/// How much of a file's start decides how it is read.
pub(crate) const SAMPLE_ROWS: usize = 100;
pub(crate) const SAMPLE_BYTES: usize = 8 << 20;

/// One row. An empty line has no cells, which is not the same as having blank ones.
#[derive(Clone, Default)]
pub(crate) struct Cells {
    /// The line on which the row starts, from 1.
    pub(crate) line: u64,
    text: String,
    ends: Vec<usize>,
    /// The columns whose text may not be what was typed, and so cannot be a key.
    pub(crate) inexact: Vec<usize>,
    /// The columns that hold a formula for which the workbook has no result.
    pub(crate) uncomputed: Vec<usize>,
    /// Why the format rejects the row, if it does.
    pub(crate) fault: Option<Fault>,
    /// The file ends here with no line break.
    pub(crate) is_unended: bool,
}

impl Cells {
    pub(crate) fn start(&mut self, line: u64) {
        self.text.clear();
        self.ends.clear();
        self.inexact.clear();
        self.uncomputed.clear();
        (self.line, self.fault, self.is_unended) = (line, None, false);
    }

    pub(crate) fn push(&mut self, cell: &str) {
        self.text.push_str(cell);
        self.ends.push(self.text.len());
    }

    /// Keeps a line that could not be split, for the file of rejected rows.
    pub(crate) fn reject(&mut self, line: &str, fault: Fault) {
        self.push(line);
        self.fault = Some(fault);
    }

    /// Adds empty cells until there are this many.
    pub(crate) fn widen(&mut self, count: usize) {
        self.ends.resize(count.max(self.len()), self.text.len());
    }

    pub(crate) fn text_bytes(&self) -> usize {
        self.text.len()
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    /// Roughly the memory that it takes.
    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>() + self.text.len() + size_of_val(&self.ends[..])
    }

    /// Cells past the end of a short row are empty.
    pub(crate) fn get(&self, column: usize) -> &str {
        let Some(&end) = self.ends.get(column) else { return "" };
        &self.text[column.checked_sub(1).map_or(0, |before| self.ends[before])..end]
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|column| self.get(column))
    }

    pub(crate) fn has(&self, column: usize) -> bool {
        !self.get(column).trim_start().is_empty()
    }

    /// The number of columns up to the last that is not blank.
    pub(crate) fn extent(&self) -> usize {
        (0..self.len()).rfind(|&column| self.has(column)).map_or(0, |last| last + 1)
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.fault.is_none() && self.text.trim_start().is_empty()
    }
}

/// The reader of one format.
pub(crate) trait Source {
    /// Overwrites `row`, and says whether there was one.
    fn read(&mut self, row: &mut Cells) -> Result<bool, ReadError>;

    /// The lines that it has passed over so far, apart from comments and blank ones.
    fn left_out(&self) -> Tally {
        Tally::default()
    }
}

/// A source whose first rows can be looked at before they are read.
pub(crate) struct Sampled {
    pub(crate) source: Box<dyn Source>,
    pub(crate) sample: VecDeque<Cells>,
}

impl Sampled {
    pub(crate) fn new(mut source: Box<dyn Source>, first_line: u64) -> Result<Self, ReadError> {
        let (mut sample, mut row) = (VecDeque::new(), Cells::default());
        let (mut count, mut bytes) = (0, 0);
        while count < SAMPLE_ROWS && source.read(&mut row)? {
            if row.line < first_line {
                continue;
            }
            count += usize::from(!row.is_blank());
            bytes += row.bytes();
            sample.push_back(std::mem::take(&mut row));
            if bytes > SAMPLE_BYTES {
                if count == 0 {
                    return Err(Fault::TooManyBlanks.at(first_line));
                }
                break;
            }
        }
        Ok(Self { source, sample })
    }

    /// The next row, which will still be read.
    pub(crate) fn peek(&mut self) -> Result<Option<&Cells>, ReadError> {
        let mut row = Cells::default();
        if self.sample.is_empty() && self.source.read(&mut row)? {
            self.sample.push_back(row);
        }
        Ok(self.sample.front())
    }

    pub(crate) fn read(&mut self, row: &mut Cells) -> Result<bool, ReadError> {
        let Some(sampled) = self.sample.pop_front() else { return self.source.read(row) };
        *row = sampled;
        Ok(true)
    }
}
