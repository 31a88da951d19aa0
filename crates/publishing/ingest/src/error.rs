//! What can be wrong with a publisher's file. Text from the file is quoted with escapes.

use std::io;

use quoth_printable::excerpt;
use quoth_records::BadKey;

use crate::{MAX_COLUMNS, MAX_KEY_BYTES, MAX_LINE_BYTES, MAX_VALUE_BYTES, Rejected};

/// Why a file cannot be read any further. The caller adds the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum ReadError {
    #[error("{0}")]
    Io(String),
    #[error("the file is not valid {format}, or is cut short: {cause}")]
    Damaged { format: &'static str, cause: String },
    #[error("the file is {0}")]
    Unsupported(&'static str),
    #[error("the file holds over {0} bytes once decompressed; raise the limit with --max-bytes")]
    TooLarge(u64),
    #[error(transparent)]
    Parquet(#[from] crate::formats::parquet::Oversized),
    #[error("the file has no records")]
    Empty,
    #[error("line {line}: {fault}")]
    Line { line: u64, fault: Fault },
    #[error("there is no encoding {0:?}; give one such as utf-8, utf-16le or windows-1252")]
    UnknownEncoding(String),
    #[error("the fields could be separated by {0:?} or by {1:?}; choose with --delimiter")]
    AmbiguousDelimiter(char, char),
    #[error("the delimiter must be one ASCII character, and not a quote or a line break")]
    BadDelimiter,
    #[error("there is no column {wanted:?}; the columns are {present:?}")]
    NoSuchColumn { wanted: String, present: Vec<String> },
    #[error(
        "the first row has no column {0:?}, and is not shown as it may hold a password; if it is no header, give --no-header and the column's number"
    )]
    NoSuchSecretColumn(String),
    #[error("more than one column is called {0:?}; choose one of them by its number")]
    AmbiguousColumn(String),
    #[error(
        "the file has {0} columns; choose the items with --key and any labels with --value, or give --lines"
    )]
    UnchosenColumns(usize),
    #[error(
        "this looks like a table, but has no header that names the key's columns{}; add one, name other columns with --key, or give --lines if each whole line is a key",
        if .0.is_empty() { String::new() } else { format!(" {:?}", .0) }
    )]
    NoKeyColumns(Vec<String>),
    #[error("--key names column {0} twice")]
    RepeatedKey(usize),
    #[error("the objects do not all start with the same field; choose the key with --key")]
    UnchosenKey,
    #[error("choose one of the sheets {0:?} with --sheet")]
    UnchosenSheet(Vec<String>),
}

/// What is wrong with one line, or one row of a sheet or of a Parquet file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Fault {
    #[error(
        "a NUL byte shows that this is not text, or is UTF-16; for raw records give --record-size, and for UTF-16 give --encoding utf-16le or utf-16be"
    )]
    NotText,
    #[error("the text is not all in {0}; name its encoding with --encoding, or save it as UTF-8")]
    Encoding(&'static str),
    #[error(
        "this looks like UTF-8, but the last version was read as {0}; give --encoding utf-8, or --encoding {0}"
    )]
    InheritedEncoding(&'static str),
    #[error("the line is over {MAX_LINE_BYTES} bytes")]
    LineTooLong,
    #[error("there are over {MAX_COLUMNS} fields")]
    TooManyFields,
    #[error("there are too many blank lines in a row")]
    TooManyBlanks,
    #[error("a quote opens a field here and does not close at the end of it")]
    UnclosedQuote,
    #[error("this could be a title or the header; give the header's line with --header-line")]
    TitleOrHeader,
    #[error(
        "this looks like the header, but the lines above it may be keys; remove them, or this line if the file is a list"
    )]
    AboveHeader,
    #[error(
        "this could be the header or a record; give --header-line for a header, or --no-header for a record"
    )]
    HeaderOrRecord,
    #[error(
        "an empty line could be a record or not, which changes the numbers after it; remove it, or write \"\""
    )]
    EmptyLine,
    #[error(
        "the header is repeated with its columns in another order; give each table as a file of its own"
    )]
    ReorderedHeader,
    #[error(
        "this looks like a row of totals; give --totals skip to leave such rows out, or --totals keep if it is a record"
    )]
    Totals,
    #[error(
        "column {0} holds a formula that was never computed; recalculate the workbook in a spreadsheet and save it"
    )]
    Uncomputed(usize),
    #[error("there are {found} fields, and the table has {expected}")]
    FieldCount { found: usize, expected: usize },
    #[error("the file ends in a short row, so it may be cut off; if it is whole, add a line break")]
    CutShort,
    #[error("column {0} has no name in the header; name it, or choose columns with --value")]
    UnnamedColumn(usize),
    #[error("this is not one JSON object: {0}")]
    NotJson(String),
    #[error("the first objects have no field {0:?}; choose fields with --value")]
    NewField(String),
    #[error("the field {0:?} is there twice")]
    RepeatedField(String),
    #[error("this is not HASH:count")]
    NotHashCount,
    #[error(
        "the hash lacks its first five digits, as in a range file; such a file must be named for them, as 5BAA6.txt is"
    )]
    UnnamedRange,
    #[error("the last card has no END:VCARD, so the file may be cut off")]
    UnendedCard,
    #[error("the value is not text in the CHARSET that it names, or in UTF-8 if it names none")]
    Undecodable,
    #[error("the key is empty")]
    EmptyKey,
    #[error("the key is over {MAX_KEY_BYTES} bytes")]
    KeyTooLong,
    #[error("the key is stored as a rounded or formatted number, or as an error; store it as text")]
    InexactKey,
    #[error(transparent)]
    BadKey(#[from] BadKey),
    #[error("the value is over {MAX_VALUE_BYTES} bytes")]
    ValueTooLong,
}

impl Fault {
    pub(crate) fn at(self, line: u64) -> ReadError {
        ReadError::Line { line, fault: self }
    }
}

impl ReadError {
    /// A library's message may quote the file.
    pub(crate) fn damaged(format: &'static str, cause: impl ToString) -> Self {
        Self::Damaged { format, cause: excerpt(&cause.to_string()) }
    }
}

impl From<Rejected> for ReadError {
    fn from(rejected: Rejected) -> Self {
        rejected.fault.at(rejected.line)
    }
}

/// Recovers an error that had to pass through `Read`.
impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|other: io::Error| Self::Io(excerpt(&other.to_string())))
    }
}
