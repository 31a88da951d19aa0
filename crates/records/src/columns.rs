//! How a publisher's file was read. It is in the manifest for auditors; clients do not use it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Normalization;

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
    /// What these options picked in the publisher's file. It has no say in how a file is read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found: Option<Found>,
}

/// What shows that a later file's columns have moved, and which options were the publisher's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Found {
    /// `None` in an index.
    pub key: Option<Column>,
    /// The value's column, if just one was chosen.
    pub value: Option<Column>,
    /// The options that the file could have settled, but that the publisher gave.
    #[serde(skip_serializing_if = "Given::is_empty")]
    pub given: Given,
}

/// Which options were given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs)]
pub struct Given {
    pub delimiter: bool,
    pub format: bool,
    pub encoding: bool,
    pub header_line: bool,
}

/// A column, by as much as is known of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Column {
    /// From 1.
    pub number: Option<usize>,
    /// Its name in the header.
    pub name: Option<String>,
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

    /// The options as the publisher gave them. Without [`Found`], those count as given that no file
    /// can have settled.
    pub fn as_given(&self) -> Self {
        let is_ever_detected = |name: &str| name.starts_with("utf-16") || name == "windows-1252";
        let given = self.found.as_ref().map(|found| found.given).unwrap_or(Given {
            delimiter: self.delimiter.is_some_and(|it| !"\n\t,;|".contains(it)),
            format: matches!(self.format, Some(Format::Csv | Format::Lines)),
            encoding: !self.encoding.as_deref().is_some_and(is_ever_detected),
            header_line: self.header_line == Some(1) || self.no_header,
        });
        Self {
            delimiter: self.delimiter.filter(|_| given.delimiter),
            format: self.format.filter(|_| given.format),
            encoding: self.encoding.clone().filter(|_| given.encoding),
            header_line: self.header_line.filter(|_| given.header_line),
            found: None,
            ..self.clone()
        }
    }
}

impl Given {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Column {
    /// As an option names it.
    pub fn given(text: &str) -> Self {
        let number = text.parse().ok();
        Self { number, name: number.is_none().then(|| text.to_owned()) }
    }

    /// By name if both have one, and otherwise by number.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (&self.name, &other.name) {
            (Some(one), Some(other)) => Self::is_same_name(one, other),
            _ => self.number == other.number,
        }
    }

    /// Letter case and outer spaces do not count.
    pub fn is_same_name(one: &str, other: &str) -> bool {
        Normalization::Casefold.apply(one) == Normalization::Casefold.apply(other)
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{name:?}"),
            None => write!(f, "column {}", self.number.unwrap_or(1)),
        }
    }
}
