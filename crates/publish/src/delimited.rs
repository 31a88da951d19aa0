//! UTF-8 text separated by commas, semicolons, tabs or bars.

use std::io::Read;

use csv::{ReaderBuilder, StringRecord};
use quoth_pir::MAX_VALUE_BYTES;
use quoth_records::{Columns, Normalization, ValueFormat};

use crate::{Fault, Record, SourceError};

/// In order of preference, when a file reads equally well with several.
const SEPARATORS: [u8; 4] = *b"\t,;|";
const LINES_TO_SNIFF: usize = 50;

/// A line added after the file. The parser forgives a quote that never closes, but such a quote
/// swallows this line too. No text holds it, as files with NUL bytes are refused.
const END_MARK: &str = "\0";

/// Reads every record. Under [`Normalization::Index`] a record's key is its number.
pub(crate) fn read(
    file: &[u8],
    columns: &Columns,
    normalization: Normalization,
) -> Result<(Vec<Record>, ValueFormat), SourceError> {
    if file.contains(&0) {
        return Err(SourceError::NotText);
    }
    if let Err(error) = std::str::from_utf8(file) {
        return Err(SourceError::Line {
            line: 1 + line_breaks(&file[..error.valid_up_to()]),
            fault: Fault::NotUtf8,
        });
    }
    let mut rows = rows(file, separator(file)).peekable();
    let names: Vec<String> = match rows.peek() {
        Some(Ok((_, first))) if columns.no_header => {
            (1..=first.len()).map(|number| number.to_string()).collect()
        }
        _ => rows
            .next()
            .ok_or(SourceError::Empty)??
            .1
            .iter()
            .map(|name| name.trim().to_owned())
            .collect(),
    };
    let key_column = match &columns.key {
        _ if normalization == Normalization::Index => None,
        Some(wanted) => Some(find_column(&names, wanted)?),
        None => Some(0),
    };
    let (value_columns, format) = value_columns(&names, &columns.values, key_column)?;

    let mut records = Vec::new();
    for row in rows {
        let (line, fields) = row?;
        let refuse = |fault| Err(SourceError::Line { line, fault });
        if fields.len() != names.len() {
            return refuse(Fault::FieldCount { found: fields.len(), expected: names.len() });
        }
        let key = match key_column {
            Some(column) => normalization.apply(&fields[column]).unwrap_or_default(),
            None => Normalization::index_key(records.len() as u64),
        };
        let value = ValueFormat::encode(value_columns.iter().map(|&column| &fields[column]));
        if key.is_empty() {
            return refuse(Fault::EmptyKey);
        }
        if value.len() > MAX_VALUE_BYTES {
            return refuse(Fault::ValueTooLong);
        }
        records.push(Record { line, key, value });
    }
    if records.is_empty() { Err(SourceError::Empty) } else { Ok((records, format)) }
}

/// The rows that are not blank, each with the line where it starts.
fn rows(
    file: &[u8],
    separator: u8,
) -> impl Iterator<Item = Result<(u64, StringRecord), SourceError>> {
    let marked = file.chain(&b"\n"[..]).chain(END_MARK.as_bytes());
    let reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(marked);
    // The parser's own count is off after CRLF and blank lines.
    let (mut counted, mut line) = (0, 1);
    reader.into_records().filter_map(move |row| {
        let Ok(row) = row else { return Some(Err(SourceError::NotText)) };
        let offset = row.position().map_or(0, |position| position.byte() as usize).min(file.len());
        let start =
            offset + file[offset..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        line += line_breaks(&file[counted..start]);
        counted = start;
        match row.as_slice() {
            text if text == END_MARK || text.trim().is_empty() => None,
            text if text.ends_with(END_MARK) => {
                Some(Err(SourceError::Line { line, fault: Fault::UnclosedQuote }))
            }
            _ => Some(Ok((line, row))),
        }
    })
}

fn line_breaks(text: &[u8]) -> u64 {
    let ends_a_line =
        |&i: &usize| text[i] == b'\n' || (text[i] == b'\r' && text.get(i + 1) != Some(&b'\n'));
    (0..text.len()).filter(ends_a_line).count() as u64
}

/// Of the separators that split the first line, the one under which the most lines agree with it.
fn separator(file: &[u8]) -> u8 {
    let score = |&separator: &u8| {
        let widths: Vec<usize> = rows(file, separator)
            .take(LINES_TO_SNIFF)
            .flatten()
            .map(|(_, row)| row.len())
            .collect();
        let first = widths.first().copied().filter(|&first| first > 1)?;
        Some((widths.iter().filter(|&&width| width == first).count(), first))
    };
    SEPARATORS
        .into_iter()
        .rev()
        .filter(|separator| score(separator).is_some())
        .max_by_key(score)
        .unwrap_or(b',')
}

/// By exact name, then by name in any letter case, then by number.
fn find_column(names: &[String], wanted: &str) -> Result<usize, SourceError> {
    let matching = |same: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..names.len()).filter(|&i| same(&names[i])).collect()
    };
    let mut found = matching(&|name| name == wanted);
    if found.is_empty() {
        found = matching(&|name| name.to_lowercase() == wanted.trim().to_lowercase());
    }
    match (&found[..], wanted.parse::<usize>()) {
        (&[column], _) => Ok(column),
        ([], Ok(number)) if (1..=names.len()).contains(&number) => Ok(number - 1),
        ([], _) => {
            let present =
                names.iter().take(20).map(|name| name.chars().take(60).collect()).collect();
            Err(SourceError::NoSuchColumn { wanted: wanted.to_owned(), present })
        }
        _ => Err(SourceError::AmbiguousColumn(wanted.to_owned())),
    }
}

fn value_columns(
    names: &[String],
    wanted: &[String],
    key: Option<usize>,
) -> Result<(Vec<usize>, ValueFormat), SourceError> {
    let columns: Vec<usize> = match wanted {
        [] => (0..names.len()).filter(|&column| Some(column) != key).collect(),
        [one] => return Ok((vec![find_column(names, one)?], ValueFormat::Text)),
        several => {
            several.iter().map(|wanted| find_column(names, wanted)).collect::<Result<_, _>>()?
        }
    };
    let name = |&column: &usize| {
        if names[column].is_empty() { (column + 1).to_string() } else { names[column].clone() }
    };
    let fields: Vec<String> = columns.iter().map(name).collect();
    let mut seen = std::collections::HashSet::new();
    match fields.iter().find(|field| !seen.insert(*field)) {
        Some(repeated) => Err(SourceError::AmbiguousColumn(repeated.clone())),
        None => Ok((columns, ValueFormat::Fields(fields))),
    }
}
