//! The command-line options of every command that reads a publisher's file.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use quoth_records::{Columns, Format, Normalization, Totals};
use serde::de::DeserializeOwned;

use crate::{DEFAULT_MAX_BYTES, Purpose, Reading};

/// To be flattened into a command's arguments.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct FileOptions {
    /// The key's column: a header name or a number from 1. Repeat it for a key of several columns [default: the first]
    #[arg(long, value_name = "COLUMN")]
    pub key: Vec<String>,
    /// A column to return. One gives a string, and several an object [default: all but the key; for a set, none]
    #[arg(long, value_name = "COLUMN")]
    pub value: Vec<String>,
    /// The kind of file [default: told from its content]
    #[arg(long, value_parser = one_of::<Format>(&["csv", "lines", "hash-count", "jsonl", "parquet", "xlsx"]))]
    pub format: Option<Format>,
    /// Each line is one key, whatever it holds.
    #[arg(long, conflicts_with_all = ["key", "value", "delimiter", "format"])]
    pub lines: bool,
    /// The character between fields, or `tab` [default: whichever of tab , ; | fits]
    #[arg(long, value_name = "CHARACTER", value_parser = parse_delimiter)]
    pub delimiter: Option<char>,
    /// The first line is a record.
    #[arg(long)]
    pub no_header: bool,
    /// The line of the header, or of the first record if there is none [default: the first below any title]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub header_line: Option<u64>,
    /// Skip lines that start with this.
    #[arg(long, value_name = "CHARACTER")]
    pub comment: Option<char>,
    /// The text's encoding, such as windows-1252 or shift_jis [default: UTF-8, unless a byte order mark names another]
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
    /// What to do with a row that looks like a table's totals [default: reject it]
    #[arg(long, value_parser = one_of::<Totals>(&["skip", "keep"]))]
    pub totals: Option<Totals>,
    /// A workbook's sheet: a name or a number from 1 [default: the only one with content]
    #[arg(long)]
    pub sheet: Option<String>,
    /// Refuse a file that holds more than this once decompressed [default: 16 GiB]
    #[arg(long, value_name = "BYTES")]
    pub max_bytes: Option<u64>,
}

impl FileOptions {
    /// The publisher's choices. With no option given, they equal `Columns::default()`.
    pub fn columns(&self) -> Columns {
        Columns {
            delimiter: self.delimiter,
            no_header: self.no_header,
            keys: self.key.clone(),
            values: self.value.clone(),
            format: if self.lines { Some(Format::Lines) } else { self.format },
            encoding: self.encoding.clone(),
            sheet: self.sheet.clone(),
            header_line: self.header_line,
            comment: self.comment,
            totals: self.totals,
            ..Columns::default()
        }
    }

    /// How to read a file with these options.
    pub fn reading(&self, purpose: Purpose, normalization: Normalization) -> Reading {
        let (columns, max_bytes) = (self.columns(), self.max_bytes.unwrap_or(DEFAULT_MAX_BYTES));
        Reading { purpose, columns, normalization, max_bytes, is_encoding_inherited: false }
    }
}

/// Parses an option whose values are these words, which name an enum's variants as manifests do.
pub fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    words: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(words).try_map(|word| serde_json::from_value(word.into()))
}

fn parse_delimiter(text: &str) -> Result<char, std::char::ParseCharError> {
    if matches!(text, "tab" | "\\t") { Ok('\t') } else { text.parse() }
}
