//! How a publisher's file was read. It is in the manifest for auditors; clients do not use it.

use serde::{Deserialize, Serialize};

/// The options for reading a file. A column is a header name or a number from 1.
///
/// Unknown fields are ignored, so that a new way to read files needs no new clients.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Columns {
    /// The ASCII character between fields, or [`Columns::LINES`]. A manifest of delimited text or
    /// of a list always names the one that was used.
    pub delimiter: Option<char>,
    /// The first line is a record, not a header.
    pub no_header: bool,
    /// By default the first.
    pub key: Option<String>,
    /// By default all but the key; for a set, none.
    pub values: Vec<String>,
    /// By default told from the content. A manifest omits it where the delimiter implies it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<Format>,
    /// A label of the WHATWG Encoding Standard. A manifest omits UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// A workbook's sheet, by name or number. By default the only visible one with content.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    /// The line of the header, or of the first record if there is none. Earlier ones are skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header_line: Option<u64>,
    /// Lines of text that start with this are skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<char>,
}

/// A kind of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// Delimited text, with any delimiter.
    Csv,
    /// A list: each line is one key, whatever it holds.
    Lines,
    /// Lines of `HASH:count`.
    HashCount,
    /// JSON Lines, with one object on each.
    Jsonl,
    /// Apache Parquet.
    Parquet,
    /// An Excel workbook.
    Xlsx,
    /// One that a later release added.
    #[serde(other)]
    Unknown,
}

impl Columns {
    /// The delimiter that stands for a list.
    pub const LINES: char = '\n';

    /// Only the choices that define the records, without what depends on how one file was saved.
    pub fn unsettled(&self) -> Self {
        Self {
            no_header: self.no_header,
            key: self.key.clone(),
            values: self.values.clone(),
            format: self.format.filter(|&format| format == Format::Lines),
            sheet: self.sheet.clone(),
            comment: self.comment,
            ..Self::default()
        }
    }
}
