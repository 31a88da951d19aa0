//! From a publisher's file to a stream of records, in bounded memory. Start at [`Records::open`].
//!
//! Bytes are hashed and decompressed (`input`), split into rows of cells (`formats`), matched to
//! columns (`header`, `layout`), and then normalised and encoded (`records`). A client's file
//! is split in the same way, by [`items()`].

mod cells;
mod error;
mod formats;
mod header;
mod input;
mod items;
mod keys;
mod layout;
mod left_out;
mod options;
mod records;
mod rejects;
mod text;
mod totals;

use std::path::Path;

pub use error::{Fault, ReadError};
pub use input::Bytes;
pub use items::{Item, ItemsError, items};
pub use left_out::{LeftOut, Tally};
pub use options::{FileOptions, one_of};
use quoth_records::{Columns, Normalization};
pub use records::{Records, Row};
pub use rejects::{REJECTS_STARTS, Rejected, RejectsFile};

/// The longest key, before it is normalised.
pub const MAX_KEY_BYTES: usize = 16 << 10;
/// The longest value, as it is stored.
pub const MAX_VALUE_BYTES: usize = 1 << 20;
/// The longest line, or row with quoted line breaks.
pub const MAX_LINE_BYTES: usize = 4 << 20;
/// The most columns, which is as many as Excel has.
pub const MAX_COLUMNS: usize = 16_384;
/// The usual limit on a file once it is decompressed.
pub const DEFAULT_MAX_BYTES: u64 = 16 << 30;

/// What the records are for, which decides what is read when no column is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The first column is the key and the others are the value.
    Keyword,
    /// A record's key is its number from 0, and every column is the value.
    Index,
    /// The file is a list, or APSI's `item,label` pairs, and may be empty.
    Set,
}

/// How to read a file.
#[derive(Clone, Debug)]
pub struct Reading {
    /// What the records are for.
    pub purpose: Purpose,
    /// The publisher's choices. The file settles the rest.
    pub columns: Columns,
    /// What is done to keys. An index has none.
    pub normalization: Normalization,
    /// The most that the file may hold once decompressed.
    pub max_bytes: u64,
    /// The encoding in `columns` was given for an earlier file, so UTF-8 must not be read in it.
    pub is_encoding_inherited: bool,
}

impl Reading {
    pub(crate) fn is_for_passwords(&self) -> bool {
        matches!(self.normalization, Normalization::Sha1 | Normalization::Ntlm)
    }
}

/// The lines of a list that are not blank, as they are, each with its number from 1. A list of over
/// `max_bytes` once decompressed is refused.
pub fn lines(path: impl AsRef<Path>, max_bytes: u64) -> Result<Vec<(u64, String)>, ReadError> {
    let mut lines = text::Lines::new(Bytes::open(path, max_bytes, true)?, None)?;
    let (mut line, mut kept) = (text::Line::default(), Vec::new());
    while lines.read(&mut line)? {
        if !line.is_blank() {
            kept.push((line.number, line.text.clone()));
        }
    }
    Ok(kept)
}
