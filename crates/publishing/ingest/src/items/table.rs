//! The items in some columns of a client's table.

use quoth_records::{Column, Normalization, join_key};

use super::{Item, ItemsError, is_nothing};
use crate::cells::{Cells, Sampled};
use crate::formats::{Opened, Shape};
use crate::layout::Layout;
use crate::{Fault, Reading};

/// Google Contacts exports a person's numbers or addresses in one cell, with this between them.
const BETWEEN_CONTACTS: &str = " ::: ";

/// Each chosen column gives its own items, unless the dataset's keys have several parts.
pub(super) fn items(
    (source, shape): Opened,
    mut reading: Reading,
    key_parts: usize,
) -> Result<Vec<Item>, ItemsError> {
    if key_parts > 1 && reading.columns.keys.len() != key_parts {
        return Err(ItemsError::KeyCount(key_parts));
    }
    let mut rows = Sampled::new(source, reading.columns.header_line.unwrap_or(1))?;
    if let Some(first) = rows.sample.iter().find(|row| !row.is_blank())
        && matches!(shape, Shape::Grid)
        && is_header_in_doubt(&reading)
    {
        return Err(Fault::HeaderOrRecord.at(first.line).into());
    }
    let layout = Layout::settle(&mut rows, shape, &mut reading)?;
    let (mut row, mut items) = (Cells::default(), Vec::new());
    while rows.read(&mut row)? {
        if !layout.is_header(&row).map_err(|fault| fault.at(row.line))? {
            for columns in layout.keys.chunks(key_parts) {
                items.extend(in_columns(&row, columns, &layout, reading.normalization));
            }
        }
    }
    Ok(items)
}

/// If nothing shows that the first row is a header, taking it for one could lose an item.
fn is_header_in_doubt(Reading { columns, normalization, .. }: &Reading) -> bool {
    use Normalization::*;
    let is_stated = columns.no_header || columns.header_line.is_some();
    let is_named = columns.keys.iter().any(|key| Column::given(key).name.is_some());
    !is_stated && !is_named && !matches!(normalization, Email | Domain | E164(_) | Hex | Index)
}

fn in_columns(row: &Cells, columns: &[usize], layout: &Layout, rule: Normalization) -> Vec<Item> {
    let cells: Vec<&str> = columns.iter().map(|&column| row.get(column)).collect();
    let among = |marked: &[usize]| columns.iter().copied().find(|it| marked.contains(it));
    let fault = (row.fault.clone().or_else(|| layout.value(row).err()))
        .or(among(&row.uncomputed).map(|column| Fault::Uncomputed(column + 1)))
        .or(among(&row.inexact).map(|_| Fault::InexactKey));
    match cells[..] {
        _ if fault.is_some() => vec![Item { fault, ..Item::new(row.line, join_key(&cells)) }],
        _ if cells.iter().all(|cell| is_nothing(cell, rule)) => Vec::new(),
        [cell] if matches!(rule, Normalization::Email | Normalization::E164(_)) => {
            cell.split(BETWEEN_CONTACTS).map(|text| Item::new(row.line, text)).collect()
        }
        _ => vec![Item::new(row.line, join_key(&cells))],
    }
}
