//! The items of a client's file: a list, a column of a table, or an address book.
//!
//! The formats are those that publishers use. Items stay as they were typed, since the client applies
//! the dataset's rule, and a row that is at fault spoils no other.

mod list;
mod table;
mod vcard;

use quoth_records::{Columns, Format, Normalization};

use crate::formats::{self, hashes};
use crate::text::Lines;
use crate::{Bytes, Fault, FileOptions, Purpose, ReadError};
pub(crate) use list::looks_like_a_table;

/// One thing to ask.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    /// The line on which it starts, from 1.
    pub line: u64,
    /// As it was typed. A key of several columns is [joined](quoth_records::join_key).
    pub text: String,
    /// Why the text may not be what was meant, so that its answer must not be used.
    pub fault: Option<Fault>,
}

/// Why a client's file gives no items.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum ItemsError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(
        "this looks like a table; name the items' column with --key, or give --lines if each whole line is one item"
    )]
    UnchosenColumn,
    #[error("a key of this dataset has {0} parts, so give --key {0} times")]
    KeyCount(usize),
    #[error("this is an address book; name the property to ask with --key, such as TEL or EMAIL")]
    UnchosenProperty,
    #[error("no card of the address book has the property {0}")]
    NoSuchProperty(String),
}

/// Reads the items for a dataset whose keys follow this rule and have so many parts.
pub fn items(
    mut file: Bytes,
    options: &FileOptions,
    rule: Normalization,
    key_parts: usize,
) -> Result<Vec<Item>, ItemsError> {
    let mut reading = options.reading(Purpose::Set, rule);
    let Columns { format, delimiter, header_line, ref keys, .. } = reading.columns;
    let format = if format.is_none() { formats::binary_format(&file.peek(10)?)? } else { format };
    let is_list = format == Some(Format::Lines);
    let is_table = !is_list && (format.is_some() || delimiter.is_some() || header_line.is_some());
    if is_table {
        if keys.is_empty() {
            return Err(ItemsError::UnchosenColumn);
        }
        return table::items(formats::open(file, &mut reading)?, reading, key_parts);
    }
    let hashes = hashes::Dialect::of(&file.name, &reading);
    let mut lines = Lines::of(file, &reading)?;
    if !is_list && vcard::recognises(&mut lines)? {
        vcard::items(lines, &reading)
    } else if is_list || keys.is_empty() {
        list::items(lines, &reading, key_parts)
    } else {
        table::items(formats::open_text(lines, hashes, &mut reading)?, reading, key_parts)
    }
}

impl Item {
    fn new(line: u64, text: impl Into<String>) -> Self {
        Self { line, text: text.into(), fault: None }
    }
}

/// Spaces are a password like any other, and under most rules they are nothing.
fn is_nothing(text: &str, rule: Normalization) -> bool {
    if rule.is_verbatim() { text.is_empty() } else { text.trim_start().is_empty() }
}
