//! The options of `quoth publish`, and which of them go together.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use quoth_merkle_commit::Name;
use quoth_publish::{Set, Source};
use quoth_records::{Columns, Duplicates, Normalization};

#[derive(clap::Args)]
pub struct Arguments {
    /// Delimited UTF-8 text, such as CSV; for a set, also a list; with --record-size, raw records.
    pub file: PathBuf,
    /// The dataset.
    #[arg(long)]
    pub name: Name,
    /// What records are looked up by, or `set` for intersections [default: keyword, or index with --record-size]
    #[arg(long, value_enum)]
    mode: Option<Mode>,
    /// The key's column: a header name or a number from 1 [default: 1]
    #[arg(long, value_name = "COLUMN")]
    key: Option<String>,
    /// A column to return. One gives a string, and several an object [default: all but the key; for a set, none]
    #[arg(long, value_name = "COLUMN")]
    value: Vec<String>,
    /// The character between fields, or `tab` [default: whichever of tab , ; | fits]
    #[arg(long, value_name = "CHARACTER", value_parser = parse_delimiter)]
    delimiter: Option<char>,
    /// The first line is a record.
    #[arg(long)]
    no_header: bool,
    /// What is done to keys, here and in every client [default: text]
    #[arg(long, value_enum, value_name = "RULE")]
    normalize: Option<Rule>,
    /// What to do with records that share a key and differ [default: error]
    #[arg(long, value_enum)]
    duplicates: Option<Policy>,
    /// The file is raw records of this size.
    #[arg(long, value_name = "BYTES", conflicts_with_all = ["value", "no_header", "delimiter"])]
    record_size: Option<usize>,
    /// Pack raw records for Microsoft's SealPIR clients, without Merkle paths.
    #[arg(long, value_enum, requires = "record_size")]
    layout: Option<Layout>,
    /// The number of sides of the matrix, 1 or 2 [default: by size]
    #[arg(long)]
    pub dimensions: Option<usize>,
    /// How many enclaves share the rows.
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub shards: usize,
    /// The scheme that answers lookups.
    #[arg(long, value_enum, default_value = "sealpir")]
    engine: Engine,
    /// For a set: the number of client items that one query is sized for [default: up to 1024]
    #[arg(long, value_name = "N")]
    pub batch: Option<NonZeroUsize>,
    /// For a set: use this parameter file of Microsoft's APSI.
    #[arg(long, value_name = "FILE")]
    pub params: Option<PathBuf>,
    /// For a set: each line is one item, whatever it holds.
    #[arg(long, conflicts_with_all = ["key", "value", "delimiter"])]
    lines: bool,
    /// For a set: use a new OPRF key, which makes all outputs of the old one useless.
    #[arg(long)]
    pub rotate_key: bool,
    /// How long earlier versions stay live, so that servers can load this one.
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    pub overlap: u64,
    /// Return only once the server holds the new version.
    #[arg(long)]
    pub wait: bool,
    /// Give up waiting after this long.
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    pub wait_timeout: u64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    Keyword,
    Index,
    Set,
}

#[derive(Clone, Copy, ValueEnum)]
enum Rule {
    /// Unicode NFC, without outer spaces.
    Text,
    /// As it is.
    Exact,
}

#[derive(Clone, Copy, ValueEnum)]
enum Policy {
    Error,
    First,
    Last,
    All,
}

#[derive(Clone, Copy, ValueEnum)]
enum Layout {
    Sealpir,
}

#[derive(Clone, Copy, ValueEnum)]
enum Engine {
    Sealpir,
}

impl Arguments {
    pub fn is_set(&self) -> bool {
        self.mode == Some(Mode::Set)
    }

    /// How to read a set.
    pub fn set_reading(&self) -> Result<(Columns, Normalization, Duplicates)> {
        ensure!(
            self.record_size.is_none() && self.dimensions.is_none(),
            "--record-size and --dimensions are not for sets"
        );
        Ok((self.columns(), self.normalization(), self.duplicates()))
    }

    /// How to read any other dataset.
    pub fn source(&self) -> Result<Source> {
        let (columns, Engine::Sealpir) = (self.columns(), self.engine);
        if self.batch.is_some() || self.params.is_some() || self.lines || self.rotate_key {
            bail!("--batch, --params, --lines and --rotate-key are for --mode set");
        }
        if self.mode == Some(Mode::Index) || self.record_size.is_some() {
            ensure!(
                self.mode != Some(Mode::Keyword),
                "raw records are looked up by index, not by keyword"
            );
            if self.key.is_some() || self.normalize.is_some() || self.duplicates.is_some() {
                bail!("--key, --normalize and --duplicates are for keyword datasets");
            }
            return Ok(match (self.record_size, self.layout) {
                (Some(size), Some(Layout::Sealpir)) => Source::Sealpir(size),
                (Some(size), None) => Source::Fixed(size),
                (None, _) => Source::Index(columns),
            });
        }
        Ok(Source::Keyword {
            columns,
            normalization: self.normalization(),
            duplicates: self.duplicates(),
        })
    }

    fn columns(&self) -> Columns {
        Columns {
            delimiter: if self.lines { Some(Set::LINES) } else { self.delimiter },
            no_header: self.no_header,
            key: self.key.clone(),
            values: self.value.clone(),
            ..Columns::default()
        }
    }

    fn normalization(&self) -> Normalization {
        match self.normalize {
            None | Some(Rule::Text) => Normalization::Text,
            Some(Rule::Exact) => Normalization::Exact,
        }
    }

    fn duplicates(&self) -> Duplicates {
        match self.duplicates {
            None | Some(Policy::Error) => Duplicates::Error,
            Some(Policy::First) => Duplicates::First,
            Some(Policy::Last) => Duplicates::Last,
            Some(Policy::All) => Duplicates::All,
        }
    }
}

fn parse_delimiter(text: &str) -> Result<char, std::char::ParseCharError> {
    if matches!(text, "tab" | "\\t") { Ok('\t') } else { text.parse() }
}
