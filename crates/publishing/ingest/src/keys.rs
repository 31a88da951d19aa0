//! A file that names some of a dataset's keys: a bare list, or a table that has the key's columns.
//!
//! Taking a list for a table would lose its first key, and taking a table for a list would match no
//! key. So the file's first lines decide, and a file that fits neither is refused.

use std::io::Cursor;

use quoth_records::{Column, Columns, Format};

use crate::cells::SAMPLE_BYTES;
use crate::formats::{self, hashes};
use crate::items::looks_like_a_table;
use crate::text::Lines;
use crate::{Bytes, Fault, MAX_LINE_BYTES, Purpose, ReadError, Reading, Records};

impl Records {
    /// Reads keys for a dataset whose source had the `dataset` columns. `reading` is how a further
    /// source of that dataset would be read. The rows' values mean nothing.
    pub fn keys(mut file: Bytes, reading: Reading, dataset: &Columns) -> Result<Self, ReadError> {
        let start = file.peek((SAMPLE_BYTES + MAX_LINE_BYTES) as u64)?;
        let start_again = || -> Result<Bytes, ReadError> {
            let bytes = Bytes::from_reader(Cursor::new(start.clone()), u64::MAX, false)?;
            Ok(bytes.named(file.name.as_ref()))
        };
        let Columns { format, delimiter, ref keys, .. } = reading.columns;
        let list =
            only_keys(&reading, Columns { format: Some(Format::Lines), ..Columns::default() });
        let named = key_names(keys, dataset)
            .map(|keys| only_keys(&reading, Columns { keys, delimiter, ..Columns::default() }));

        let chosen = if format == Some(Format::Lines) {
            list
        } else if formats::binary_format(&start)?.is_some() {
            named.unwrap_or_else(|| like_the_source(reading))
        } else if let Some(named) = named.as_ref()
            && Self::new(start_again()?, named.clone()).is_ok()
        {
            named.clone()
        } else if keys.len() <= 1 && is_list(start_again()?, &reading, dataset)? {
            list
        } else if named.is_some() || (keys.is_empty() && is_unsplit(dataset)) {
            return Err(ReadError::NoKeyColumns(named.map_or_else(Vec::new, |it| it.columns.keys)));
        } else {
            like_the_source(reading)
        };
        let is_on_first_line = chosen.columns.header_line.is_some();
        let records = Self::new(file, chosen)?;
        // What passes for a title may be keys, whose records would then stay.
        match records.columns().header_line.filter(|_| !is_on_first_line) {
            Some(line) => Err(Fault::AboveHeader.at(line)),
            None => Ok(records),
        }
    }
}

/// The names of the key's columns, as they were given or else as the source's header had them.
fn key_names(given: &[String], dataset: &Columns) -> Option<Vec<String>> {
    let are_names = |names: &Vec<String>| {
        !names.is_empty() && names.iter().all(|name| Column::given(name).name.is_some())
    };
    let found = dataset.found.as_ref().filter(|_| given == dataset.keys);
    let found = found.and_then(|found| found.keys.iter().map(|key| key.name.clone()).collect());
    Some(given.to_vec()).filter(are_names).or(found.filter(are_names))
}

/// Keeps the options that hold for any file of keys. Where the source's header was does not.
fn only_keys(reading: &Reading, columns: Columns) -> Reading {
    let Columns { encoding, sheet, comment, totals, .. } = reading.columns.clone();
    let columns = Columns { encoding, sheet, comment, totals, ..columns };
    Reading { purpose: Purpose::Set, columns, ..reading.clone() }
}

/// For a dataset whose key has no name, a table must have the key where the source had it.
fn like_the_source(mut reading: Reading) -> Reading {
    if !reading.columns.values.is_empty() && reading.columns.keys.is_empty() {
        reading.columns.keys.push("1".into());
    }
    reading.columns.values.clear();
    // The lines that were a title in the source may be keys here.
    reading.columns.header_line.take_if(|line| *line > 1);
    reading
}

/// Whether the source was a list, whose lines were not split.
fn is_unsplit(dataset: &Columns) -> bool {
    dataset.delimiter == Some(Columns::LINES) || dataset.format == Some(Format::Lines)
}

fn is_list(start: Bytes, reading: &Reading, dataset: &Columns) -> Result<bool, ReadError> {
    let hashes = hashes::Dialect::of(&start.name, reading);
    let is_comment =
        |text: &str| reading.columns.comment.is_some_and(|it| text.trim_start().starts_with(it));
    let mut lines = Lines::of(start, reading)?;
    let sample = lines.sample(|line| !is_comment(&line.text))?;
    let sample: Vec<&str> = sample.iter().map(|line| &line.text[..]).collect();
    // One row of a table would match no key either, so it is judged as two of them are.
    let sample = if sample.len() == 1 { sample.repeat(2) } else { sample };
    let split = sample.iter().filter(|line| dataset.delimiter.is_some_and(|it| line.contains(it)));
    let is_table = 2 * split.count() > sample.len()
        || hashes.recognises(&sample)
        || looks_like_a_table(&sample, 1);
    Ok(!is_table || dataset.format == Some(Format::Domains))
}
