//! CSV and its relatives. The parser forgives a stray quote, and lets it swallow the records up to
//! the next one. So it is given one row at a time, once that row's quotes are known to pair up.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use super::Text;
use super::delimiter::Dialect;
use crate::cells::{Cells, Source};
use crate::{Fault, MAX_COLUMNS, MAX_LINE_BYTES, ReadError};

pub(super) struct Delimited {
    text: Text,
    dialect: Dialect,
    parser: Reader,
    /// One row, with LF for every line break and without padding.
    checked: String,
    fields: Vec<u8>,
    ends: Vec<usize>,
}

impl Delimited {
    pub(super) fn new(text: Text, dialect: Dialect) -> Self {
        let parser = ReaderBuilder::new().delimiter(dialect.delimiter).build();
        let (checked, fields) = Default::default();
        Self { text, dialect, parser, checked, fields, ends: vec![0; MAX_COLUMNS] }
    }

    /// Gathers the row that starts on the current line.
    fn gather(&mut self) -> Result<(), ReadError> {
        let Self { text: Text { lines, line, .. }, dialect, checked, .. } = self;
        let unclosed = Fault::UnclosedQuote.at(line.number);
        checked.clear();
        let mut is_quoted = false;
        loop {
            match check(&line.text, *dialect, is_quoted, checked) {
                Some(still_quoted) => is_quoted = still_quoted,
                None => return Err(unclosed),
            }
            checked.push('\n');
            if !is_quoted {
                return Ok(());
            }
            if checked.len() > MAX_LINE_BYTES || !lines.read(line)? {
                return Err(unclosed);
            }
        }
    }
}

impl Source for Delimited {
    fn read(&mut self, row: &mut Cells) -> Result<bool, ReadError> {
        if !self.text.advance()? {
            return Ok(false);
        }
        row.start(self.text.line.number);
        if self.text.line.is_blank()
            && !self.text.line.text.contains(self.dialect.delimiter as char)
        {
            return Ok(true);
        }
        self.gather()?;
        row.is_unended = !self.text.line.is_ended;
        self.fields.resize(self.checked.len(), 0);
        let (result, _, written, count) =
            self.parser.read_record(self.checked.as_bytes(), &mut self.fields, &mut self.ends);
        if result != ReadRecordResult::Record {
            return Err(Fault::TooManyFields.at(row.line));
        }
        let fields = str::from_utf8(&self.fields[..written]).expect("only ASCII was taken out");
        let mut start = 0;
        for &end in &self.ends[..count] {
            row.push(&fields[start..end]);
            start = end;
        }
        Ok(true)
    }
}

/// Copies a line without its padding, and says whether it ends inside quotes. `None` if a closing
/// quote is not at the end of its field.
fn check(mut rest: &str, dialect: Dialect, mut is_quoted: bool, to: &mut String) -> Option<bool> {
    if !is_quoted && !dialect.is_padded && !rest.contains('"') {
        to.push_str(rest);
        return Some(false);
    }
    let delimiter = char::from(dialect.delimiter);
    let is_space = |c: char| c == ' ' && c != delimiter;
    let is_padding = |c: char| dialect.is_padded && is_space(c);
    loop {
        if !is_quoted {
            rest = rest.trim_start_matches(is_padding);
            if let Some(inside) = rest.strip_prefix('"') {
                to.push('"');
                (rest, is_quoted) = (inside, true);
            }
        }
        let was_quoted = is_quoted;
        while is_quoted {
            let Some(quote) = rest.find('"') else {
                to.push_str(rest);
                return Some(true);
            };
            is_quoted = rest[quote + 1..].starts_with('"');
            let (inside, after) = rest.split_at(quote + 1 + usize::from(is_quoted));
            to.push_str(inside);
            rest = after;
        }
        let (bare, after) = rest.split_at(rest.find(delimiter).unwrap_or(rest.len()));
        if !was_quoted {
            to.push_str(bare.trim_end_matches(is_padding));
        } else if !bare.chars().all(is_space) {
            return None;
        }
        let Some(next) = after.strip_prefix(delimiter) else { return Some(false) };
        to.push(delimiter);
        rest = next;
    }
}
