//! Records from the columns of delimited text.

use quoth_records::{Columns, Normalization, ValueFormat};

use crate::rows::{Delimited, Row};
use crate::{Fault, Record, SourceError};

/// The values of a record, if the publisher names none.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ByDefault {
    OtherColumns,
    Nothing,
}

/// Reads every record. Under [`Normalization::Index`] a record's key is its number.
pub(crate) fn read(
    text: &Delimited,
    columns: &Columns,
    normalization: Normalization,
    by_default: ByDefault,
) -> Result<(Vec<Record>, ValueFormat), SourceError> {
    let first = text.rows().find(|row| !row.is_blank()).ok_or(SourceError::Empty)?;
    let (names, mut next_line): (Vec<String>, u64) = if columns.no_header {
        ((1..=first.fields.len()).map(|number| number.to_string()).collect(), 1)
    } else {
        (first.fields.iter().map(|name| name.trim().to_owned()).collect(), first.next_line())
    };
    let key_column = match &columns.key {
        _ if normalization == Normalization::Index => None,
        Some(wanted) => Some(find_column(&names, wanted)?),
        None => Some(0),
    };
    let (value_columns, format) = value_columns(&names, &columns.values, key_column, by_default)?;

    // A numbered record counts even if it is blank, unless only blank ones follow.
    let numbered = key_column.is_none();
    let last_line = if numbered {
        text.rows().filter(|row| !row.is_blank()).last().map_or(0, |row| row.line)
    } else {
        0
    };
    let body = next_line..;
    let mut records = Vec::new();
    for row in text
        .rows()
        .filter(|row| body.contains(&row.line) && (!row.is_blank() || row.line < last_line))
    {
        if numbered && names.len() == 1 && row.line != next_line {
            return Err(SourceError::Line { line: next_line, fault: Fault::EmptyLine });
        }
        next_line = row.next_line();
        let Row { line, fields } = row;
        let refuse = |fault| Err(SourceError::Line { line, fault });
        if fields.len() != names.len() {
            return refuse(Fault::FieldCount { found: fields.len(), expected: names.len() });
        }
        let key = match key_column {
            Some(column) => normalization.apply(&fields[column]).unwrap_or_default(),
            None => Normalization::index_key(records.len() as u64),
        };
        let value = ValueFormat::encode(value_columns.iter().map(|&column| &fields[column]));
        records.push(Record::new(line, key, value)?);
    }
    if records.is_empty() { Err(SourceError::Empty) } else { Ok((records, format)) }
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
    by_default: ByDefault,
) -> Result<(Vec<usize>, ValueFormat), SourceError> {
    let columns: Vec<usize> = match wanted {
        [] if by_default == ByDefault::Nothing => Vec::new(),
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
