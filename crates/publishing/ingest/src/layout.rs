//! Which cells of a row are its key and its value.

use std::collections::HashSet;

use quoth_records::{Column, Columns, Format, Found, ValueFormat};

use crate::cells::{Cells, Sampled};
use crate::formats::Shape;
use crate::header::{self, find_column};
use crate::{Fault, Purpose, ReadError, Reading};

pub(crate) struct Layout {
    /// The key's columns. An index has none.
    pub(crate) keys: Vec<usize>,
    value: Value,
    pub(crate) format: ValueFormat,
    pub(crate) width: usize,
    /// Columns with no name and nothing in the first rows. Spreadsheets leave these behind.
    spare: Vec<usize>,
    pub(crate) found: Found,
    /// The header's cells, if it was a row of the file.
    header: Vec<String>,
}

enum Value {
    Columns(Vec<usize>),
    /// As APSI reads a label: all that follows the first delimiter, without outer spaces.
    Rest(char),
}

impl Layout {
    /// Takes any title and header out of `rows`.
    pub(crate) fn settle(
        rows: &mut Sampled,
        shape: Shape,
        reading: &mut Reading,
    ) -> Result<Self, ReadError> {
        let columns = &reading.columns;
        let is_unchosen_set =
            reading.purpose == Purpose::Set && columns.keys.is_empty() && columns.values.is_empty();
        let sample = &*rows.sample.make_contiguous();
        let Some(first) = sample.iter().position(|row| !row.is_blank()) else {
            let list = Self::list(&Reading { columns: Columns::default(), ..reading.clone() })?;
            return Ok(Self { found: Found::default(), ..list });
        };
        let header = match shape {
            Shape::List => return Self::list(reading),
            Shape::Named(names) => {
                if is_unchosen_set && names.len() > 1 && columns.format != Some(Format::HashCount) {
                    return Err(ReadError::UnchosenColumns(names.len()));
                }
                return Self::choose(&names, Vec::new(), reading);
            }
            Shape::Grid if is_unchosen_set && columns.header_line.is_none() => {
                return Self::pairs(rows, first, reading);
            }
            Shape::Grid if columns.no_header => None,
            Shape::Grid => header::find(sample, reading)?,
        };
        let top = header.unwrap_or(first);
        let width = width(&sample[top..], columns);
        let name = |column| header.map_or("", |row| sample[row].get(column).trim()).to_owned();
        let names: Vec<String> = (0..width).map(name).collect();
        let is_spare = |&column: &usize| !sample[top..].iter().any(|row| row.has(column));
        let spare = match header {
            Some(_) => (0..width).filter(is_spare).collect(),
            None => (0..width).take_while(is_spare).collect(),
        };
        if top != first {
            reading.columns.header_line = Some(sample[top].line);
        }
        rows.sample.drain(..header.map_or(0, |row| row + 1));
        let layout = Self::choose(&names, spare, reading).map_err(|error| match error {
            ReadError::NoSuchColumn { wanted, .. } if reading.is_for_passwords() => {
                ReadError::NoSuchSecretColumn(wanted)
            }
            error => error,
        })?;
        Ok(if header.is_some() { Self { header: names, ..layout } } else { layout })
    }

    fn list(reading: &Reading) -> Result<Self, ReadError> {
        let list = Self::choose(&[String::new()], Vec::new(), reading)?;
        Ok(if list.keys.is_empty() { Self { format: ValueFormat::Text, ..list } } else { list })
    }

    fn pairs(rows: &mut Sampled, first: usize, reading: &Reading) -> Result<Self, ReadError> {
        let sample = &*rows.sample.make_contiguous();
        let delimiter = reading.columns.delimiter;
        match width(&sample[first..], &reading.columns) {
            1 if delimiter.is_none() => return Self::list(reading),
            width @ 3.. => return Err(ReadError::UnchosenColumns(width)),
            _ => {}
        }
        let names = sample[first].iter().map(|name| name.trim().to_lowercase());
        let mut header = Vec::new();
        if !reading.columns.no_header && names.eq(["item", "label"]) {
            header = vec!["item".into(), "label".into()];
            rows.sample.drain(..=first);
        }
        let value = Value::Rest(delimiter.unwrap_or(','));
        let (spare, found) = Default::default();
        Ok(Self { keys: vec![0], value, format: ValueFormat::Text, width: 2, spare, found, header })
    }

    fn choose(
        names: &[String],
        mut spare: Vec<usize>,
        reading: &Reading,
    ) -> Result<Self, ReadError> {
        let mut used = (0..names.len()).filter(|column| spare.binary_search(column).is_err());
        let keys: Vec<usize> = match &reading.columns.keys[..] {
            _ if reading.purpose == Purpose::Index => Vec::new(),
            [] => Vec::from_iter(used.next()),
            wanted => {
                wanted.iter().map(|name| find_column(names, name)).collect::<Result<_, _>>()?
            }
        };
        if let Some(at) = (0..keys.len()).find(|&at| keys[..at].contains(&keys[at])) {
            return Err(ReadError::RepeatedKey(keys[at] + 1));
        }
        let wanted = &reading.columns.values;
        let columns: Vec<usize> = match wanted[..] {
            [] if reading.purpose == Purpose::Set => Vec::new(),
            [] => used.filter(|column| !keys.contains(column)).collect(),
            _ => wanted.iter().map(|name| find_column(names, name)).collect::<Result<_, _>>()?,
        };
        // A field is spelt as the publisher gave it, whatever letter case this file uses.
        let field = |(position, &column): (usize, &usize)| match wanted.get(position) {
            Some(name) if Column::is_same_name(name, &names[column]) => name.trim().to_owned(),
            _ if names[column].is_empty() => (column + 1).to_string(),
            _ => names[column].clone(),
        };
        let fields: Vec<String> = columns.iter().enumerate().map(field).collect();
        let mut seen = HashSet::new();
        if let Some(repeated) = fields.iter().find(|&field| !seen.insert(field)) {
            return Err(ReadError::AmbiguousColumn(repeated.clone()));
        }
        let format =
            if wanted.len() == 1 { ValueFormat::Text } else { ValueFormat::Fields(fields) };
        if !wanted.is_empty() || reading.purpose == Purpose::Set {
            spare.clear();
        }
        spare.retain(|column| !keys.contains(column));
        let found = found(names, &keys, &columns, reading);
        let (value, width, header) = (Value::Columns(columns), names.len(), Vec::new());
        Ok(Self { keys, value, format, width, spare, found, header })
    }

    /// Whether a row is the header again, as in files that were joined. In another order, it would
    /// put the rows below it in the wrong columns.
    pub(crate) fn is_header(&self, row: &Cells) -> Result<bool, Fault> {
        let names = &self.header;
        let cells = || (0..names.len()).map(|column| row.get(column).trim());
        // In a list under the header "Word", "word" is an item.
        let is_same = |one: &str, other: &str| {
            if names.len() > 1 { one.eq_ignore_ascii_case(other) } else { one == other }
        };
        let first = cells().find(|cell| !cell.is_empty());
        let may_be = first.is_some_and(|first| names.iter().any(|name| is_same(name, first)));
        if !may_be || row.extent() > names.len() {
            return Ok(false);
        }
        if cells().zip(names).all(|(cell, name)| is_same(cell, name)) {
            return Ok(true);
        }
        let are_names = sorted(cells()) == sorted(names.iter().map(String::as_str));
        if are_names { Err(Fault::ReorderedHeader) } else { Ok(false) }
    }

    /// The first of the published columns in which the row has a formula with no result.
    pub(crate) fn uncomputed(&self, row: &Cells) -> Option<usize> {
        row.uncomputed.iter().copied().find(|column| match &self.value {
            Value::Columns(values) => values.contains(column) || self.keys.contains(column),
            Value::Rest(_) => true,
        })
    }

    /// The stored value of a row that fits the table.
    pub(crate) fn value(&self, row: &Cells) -> Result<Vec<u8>, Fault> {
        let columns = match &self.value {
            Value::Columns(columns) => columns,
            Value::Rest(delimiter) => {
                let rest: Vec<&str> = row.iter().skip(1).collect();
                return Ok(rest.join(&delimiter.to_string()).trim().into());
            }
        };
        if row.len() > self.width && row.extent() > self.width {
            return Err(Fault::FieldCount { found: row.len(), expected: self.width });
        }
        if row.len() < self.width && row.is_unended {
            return Err(Fault::CutShort);
        }
        // This is most likely a line that was saved with another delimiter.
        if row.len() == 1 && self.width > 1 && row.get(0).contains(['\t', ',', ';', '|']) {
            return Err(Fault::FieldCount { found: 1, expected: self.width });
        }
        match self.spare.iter().find(|&&column| row.has(column)) {
            Some(column) => Err(Fault::UnnamedColumn(column + 1)),
            None => Ok(ValueFormat::encode(columns.iter().map(|&column| row.get(column)))),
        }
    }
}

fn sorted<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut names: Vec<String> = names.map(str::to_ascii_lowercase).collect();
    names.sort_unstable();
    names
}

/// Describes the chosen columns for the manifest.
fn found(names: &[String], keys: &[usize], values: &[usize], reading: &Reading) -> Found {
    let given = &reading.columns;
    // A set's first row may be a member that was taken for a header, unless a name was found in it.
    let may_show_names = reading.purpose != Purpose::Set
        || given.keys.iter().chain(&given.values).any(|it| Column::given(it).name.is_some());
    let column = |index: usize, number| Column {
        number: Some(number),
        name: Some(names[index].clone()).filter(|name| may_show_names && !name.is_empty()),
    };
    Found {
        // The default key is the first column, however many empty ones come before it.
        keys: keys
            .iter()
            .map(|&key| column(key, if given.keys.is_empty() { 1 } else { key + 1 }))
            .collect(),
        value: (given.values.len() == 1).then(|| column(values[0], values[0] + 1)),
        ..Found::default()
    }
}

/// The number of columns. A sheet does not store the empty cells at the end of a row.
fn width(table: &[Cells], columns: &Columns) -> usize {
    match columns.format {
        Some(Format::Xlsx) => table.iter().map(Cells::extent).max().unwrap_or(0),
        _ => table[0].len(),
    }
}
