//! Finds the header among the first rows of delimited text or of a sheet, and a column in a header.

use quoth_records::{Column, Normalization};

use crate::cells::Cells;
use crate::{Fault, Purpose, ReadError, Reading};

/// The position in `sample` of the header, or `None` if the file is a list that has none. The
/// sample must have a row that is not blank.
pub(crate) fn find(sample: &[Cells], reading: &Reading) -> Result<Option<usize>, ReadError> {
    let columns = &reading.columns;
    let rows: Vec<usize> = (0..sample.len()).filter(|&row| !sample[row].is_blank()).collect();
    if columns.header_line.is_some() {
        return Ok(Some(rows[0]));
    }
    let wanted = columns.keys.iter().chain(&columns.values);
    let named: Vec<&String> = wanted.clone().filter(|name| name.parse::<u64>().is_err()).collect();
    if !named.is_empty() {
        return Ok(Some(by_name(sample, &rows, &named).unwrap_or(rows[0])));
    }
    let header = below_title(sample, &rows)?;
    let row = &sample[header];
    if sample.get(header + 1).is_some_and(|below| is_above_header(row, below)) {
        return Err(Fault::TitleOrHeader.at(row.line));
    }
    let first_filled = (0..row.len()).find(|&column| row.has(column)).unwrap_or(0);
    let key_number = columns.keys.first().and_then(|key| key.parse::<usize>().ok());
    let key = row.get(key_number.map_or(first_filled, |number| number.saturating_sub(1)));
    let singles = rows.iter().filter(|&&other| filled(&sample[other]) == 1).count();
    let is_alone = filled(row) == 1 && 2 * singles > rows.len() && wanted.count() == 0;
    match (is_a_key(key, reading), is_a_name(key), is_alone) {
        // A damaged first key must be rejected, not taken for a name.
        (Some(true), _, true) | (Some(false), false, true) => Ok(None),
        (Some(false), true, _) | (None, true, false) => Ok(Some(header)),
        _ => Err(Fault::HeaderOrRecord.at(row.line)),
    }
}

/// Whether this is a row such as `Name,,Values`, which groups the columns of the header below it.
fn is_above_header(row: &Cells, below: &Cells) -> bool {
    let has_gap = (1..below.extent()).any(|column| below.has(column) && !row.has(column));
    has_gap && below.iter().all(|cell| cell.is_empty() || is_a_name(cell))
}

/// The first row that has all the names, if what is above it can only be a title.
fn by_name(sample: &[Cells], rows: &[usize], named: &[&String]) -> Option<usize> {
    let has_names = |&row: &usize| {
        let names: Vec<String> = sample[row].iter().map(|name| name.trim().to_owned()).collect();
        let is_absent =
            |name| matches!(find_column(&names, name), Err(ReadError::NoSuchColumn { .. }));
        !named.iter().any(|name| is_absent(name))
    };
    let is_below_title = |&row: &usize| {
        let is_narrower = |above: &Cells| filled(above) < filled(&sample[row]);
        sample[..row].iter().all(is_narrower) || sample[row - 1].is_blank()
    };
    rows.iter().copied().filter(has_names).find(is_below_title).or_else(|| {
        // The error should list the names of the likely header.
        below_title(sample, rows).ok()
    })
}

/// Finds the header below any title. A title is narrower than the table, but so is a header that
/// lacks its last names. So a narrow row counts as a title only if something else marks it too.
fn below_title(sample: &[Cells], rows: &[usize]) -> Result<usize, ReadError> {
    let first = &sample[rows[0]];
    let is_wide = |position: &usize| {
        let row = &sample[rows[*position]];
        let later = &rows[position + 1..];
        let wider = later.iter().filter(|&&other| sample[other].extent() > row.extent()).count();
        2 * wider <= later.len()
    };
    let position = (0..rows.len()).find(is_wide).expect("no row is wider than the last");
    if position == 0 {
        return Ok(rows[0]);
    }
    let (title, header) = (&rows[..position], rows[position]);
    let is_prose = |&row: &usize| {
        filled(&sample[row]) == 1 && sample[row].iter().any(|cell| cell.trim().contains(' '))
    };
    let is_set_apart = sample[header - 1].is_blank() || title.iter().all(is_prose);
    let has_names = sample[header].iter().filter(|cell| is_a_name(cell)).count();
    if is_set_apart && 2 * has_names > filled(&sample[header]) {
        Ok(header)
    } else if position + 1 == rows.len() && first.len() < sample[header].len() {
        // A single long row is reported as a bad row.
        Ok(rows[0])
    } else {
        Err(Fault::TitleOrHeader.at(first.line))
    }
}

fn filled(row: &Cells) -> usize {
    (0..row.len()).filter(|&column| row.has(column)).count()
}

/// Whether the cell is a key under the rule. `None` if the rule cannot tell a key from a name.
fn is_a_key(cell: &str, reading: &Reading) -> Option<bool> {
    use Normalization::*;
    match reading.normalization {
        _ if reading.purpose == Purpose::Index => None,
        Text | Exact | Casefold | Index => None,
        // One word is a domain too, such as `localhost` or `zip`.
        Domain if !cell.contains('.') => {
            let word = cell.trim().to_lowercase();
            (word.contains("domain") || word.starts_with("host")).then_some(false)
        }
        rule => Some(rule.apply_to_listed(cell).is_ok()),
    }
}

/// Whether it starts with a letter, and is no address or hash.
fn is_a_name(cell: &str) -> bool {
    let cell = cell.trim().trim_end_matches('.');
    cell.trim_start_matches(['#', '_', ' ']).starts_with(char::is_alphabetic)
        && !cell.contains(['@', '.'])
        && cell.bytes().filter(u8::is_ascii_digit).count() <= 4
}

/// Finds a column by exact name, then by name in any letter case, then by number.
pub(crate) fn find_column(names: &[String], wanted: &str) -> Result<usize, ReadError> {
    let matching = |same: fn(&str, &str) -> bool| -> Vec<usize> {
        (0..names.len()).filter(|&column| same(&names[column], wanted)).collect()
    };
    let mut found = matching(|name, wanted| name == wanted);
    if found.is_empty() {
        found = matching(Column::is_same_name);
    }
    match (&found[..], wanted.parse::<usize>()) {
        (&[column], _) => Ok(column),
        ([], Ok(number)) if (1..=names.len()).contains(&number) => Ok(number - 1),
        ([], _) => {
            let shown = |(number, name): (usize, &String)| match &name[..] {
                "" => number.to_string(),
                name => name.chars().take(60).collect(),
            };
            let present = (1..).zip(names).take(20).map(shown).collect();
            Err(ReadError::NoSuchColumn { wanted: wanted.to_owned(), present })
        }
        _ => Err(ReadError::AmbiguousColumn(wanted.to_owned())),
    }
}
