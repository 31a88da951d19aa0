//! What can be wrong with a publisher's file. Text from the file is quoted with escapes.

use quoth_pir::{BuildError, MAX_VALUE_BYTES};

/// Why a file was not built.
#[derive(Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum SourceError {
    #[error("the file has no records")]
    Empty,
    #[error(
        "the file is not UTF-8 text; save it as UTF-8, or publish raw records with --record-size"
    )]
    NotText,
    #[error("the fields could be separated by {0:?} or by {1:?}; choose with --delimiter")]
    AmbiguousDelimiter(char, char),
    #[error("the delimiter must be one ASCII character, and not a quote or a line break")]
    BadDelimiter,
    #[error("{0}; choose fewer columns with --value")]
    Manifest(String),
    #[error("line {line}: {fault}")]
    Line { line: u64, fault: Fault },
    #[error("there is no column {wanted:?}; the columns are {present:?}")]
    NoSuchColumn { wanted: String, present: Vec<String> },
    #[error("more than one column is called {0:?}; choose one of them by its number")]
    AmbiguousColumn(String),
    #[error(
        "lines {first} and {second} give the key {key:?} different values; choose with --duplicates first, last or all"
    )]
    Conflict { key: String, first: u64, second: u64 },
    #[error(
        "the file has {0} columns; name the items' with --key and any labels' with --value, or give --lines"
    )]
    UnchosenColumns(usize),
    #[error(transparent)]
    Set(#[from] quoth_psi::BuildError),
    #[error(transparent)]
    Table(#[from] BuildError),
}

/// What is wrong with one line.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Fault {
    #[error("the text is not UTF-8; save the file as UTF-8")]
    NotUtf8,
    #[error("a quote opens a field here and does not close at the end of it")]
    UnclosedQuote,
    #[error("there are {found} fields, and the first line has {expected}")]
    FieldCount { found: usize, expected: usize },
    #[error(
        "an empty line could be a record or not, which changes the numbers after it; remove it, or write \"\""
    )]
    EmptyLine,
    #[error("the key is empty")]
    EmptyKey,
    #[error("the value is over {MAX_VALUE_BYTES} bytes")]
    ValueTooLong,
}
