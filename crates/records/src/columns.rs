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
    /// The columns that make up the key. By default the first.
    #[serde(rename = "key", with = "one_or_more")]
    pub keys: Vec<String>,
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
    /// What was done with rows that look like totals. By default they are rejected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub totals: Option<Totals>,
    /// The version of the rules for reading. A manifest that names none was read by the first.
    #[serde(default = "Reader::first", skip_serializing_if = "Reader::is_first")]
    pub reader: Reader,
    /// What these options picked in the publisher's file. It has no say in how a file is read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found: Option<Found>,
}

/// A version of the rules for reading files. An audit reads a file by those of its manifest.
///
/// The first version took a repeated header, a row of totals and a count of 0 for records, and a
/// formula with no result for an empty cell. It knew no range files, hosts files or filter lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reader(u32);

/// What to do with a row that looks like a table's totals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Totals {
    /// Leave it out.
    Skip,
    /// Take it for a record.
    Keep,
}

/// What shows that a later file's columns have moved, and which options were the publisher's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Found {
    /// The key's columns. An index has none.
    #[serde(rename = "key", with = "one_or_more")]
    pub keys: Vec<Column>,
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
    /// A list of domains, a hosts file or an Adblock filter list.
    Domains,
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
            keys: self.keys.clone(),
            values: self.values.clone(),
            format: self.format.filter(|&format| format == Format::Lines),
            sheet: self.sheet.clone(),
            comment: self.comment,
            totals: self.totals,
            reader: self.reader,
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

impl Reader {
    fn first() -> Self {
        Self(1)
    }

    /// Whether these are the rules of the first release.
    pub fn is_first(&self) -> bool {
        *self == Self::first()
    }
}

/// The current version.
impl Default for Reader {
    fn default() -> Self {
        Self(2)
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

/// A list that is written as `null` if it is empty, and as its item if it has one.
mod one_or_more {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Written<T> {
        More(Vec<T>),
        One(Option<T>),
    }

    pub fn serialize<T: Serialize, S: Serializer>(list: &[T], to: S) -> Result<S::Ok, S::Error> {
        if list.len() > 1 { list.serialize(to) } else { list.first().serialize(to) }
    }

    pub fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Vec<T>, D::Error> {
        Ok(match Written::deserialize(from)? {
            Written::More(list) => list,
            Written::One(item) => Vec::from_iter(item),
        })
    }
}
