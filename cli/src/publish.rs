//! `quoth publish`

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use quoth_client::{Client, Config, Error, Serving};
use quoth_merkle_commit::{Manifest, Name};
use quoth_pir::Options;
use quoth_publish::{Build, Source};
use quoth_records::{Columns, Duplicates, Normalization};

use crate::exit::Exit;
use crate::publisher::publisher;
use crate::{block_on, output, progress};

const WAIT_POLL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Arguments {
    /// Delimited UTF-8 text, such as CSV; or, with --record-size, raw records.
    file: PathBuf,
    /// The dataset.
    #[arg(long)]
    name: Name,
    /// What records are looked up by [default: keyword, or index with --record-size]
    #[arg(long, value_enum)]
    mode: Option<Mode>,
    /// The key's column: a header name or a number from 1 [default: 1]
    #[arg(long, value_name = "COLUMN")]
    key: Option<String>,
    /// A column to return. One gives a string, and several an object [default: all but the key]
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
    dimensions: Option<usize>,
    /// How many enclaves share the rows.
    #[arg(long, value_name = "N", default_value_t = 1)]
    shards: usize,
    /// The scheme that answers lookups.
    #[arg(long, value_enum, default_value = "sealpir")]
    engine: Engine,
    /// How long earlier versions stay live, so that servers can load this one.
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    overlap: u64,
    /// Return only once the server holds the new version.
    #[arg(long)]
    wait: bool,
    /// Give up waiting after this long.
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    wait_timeout: u64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    Keyword,
    Index,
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

pub fn run(config: Config, arguments: Arguments) -> Result<Exit> {
    let (source, publisher) = (arguments.source()?, publisher(&config)?);
    let Arguments {
        file,
        name,
        dimensions,
        shards,
        engine: Engine::Sealpir,
        overlap,
        wait,
        wait_timeout,
        ..
    } = arguments;

    let build = progress::step(
        &format!("reading and committing to {}", file.display()),
        || -> Result<_> {
            Ok(Build::new(&fs::read(&file)?, source, Options { shards, dimensions })?)
        },
    );
    let build = build.with_context(|| file.display().to_string())?;
    let manifest = progress::step("storing the rows and logging the manifest", || {
        build.publish(&publisher, name, overlap)
    })?;

    let plan = &build.table.plan;
    let sides: Vec<String> = plan.sides().iter().map(usize::to_string).collect();
    output::print(&format!(
        "published {} version {}: {} records",
        manifest.name, manifest.version, build.records
    ))?;
    for (shard, root) in plan.roots().iter().enumerate() {
        output::print(&format!(
            "shard {shard}: {} rows, matrix {}, root {root}",
            plan.rows(),
            sides.join(" x ")
        ))?;
    }
    if wait {
        let client = Client::new(config)?;
        let waiting =
            || block_on(await_serving(&client, &manifest, Duration::from_secs(wait_timeout)));
        progress::step("waiting for the server to load it", waiting)
            .context("the version is published, but is not being served")?;
    }
    Ok(Exit::Done)
}

impl Arguments {
    fn source(&self) -> Result<Source> {
        let columns = Columns {
            delimiter: self.delimiter,
            no_header: self.no_header,
            key: self.key.clone(),
            values: self.value.clone(),
        };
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
        let normalization = match self.normalize {
            None | Some(Rule::Text) => Normalization::Text,
            Some(Rule::Exact) => Normalization::Exact,
        };
        let duplicates = match self.duplicates {
            None | Some(Policy::Error) => Duplicates::Error,
            Some(Policy::First) => Duplicates::First,
            Some(Policy::Last) => Duplicates::Last,
            Some(Policy::All) => Duplicates::All,
        };
        Ok(Source::Keyword { columns, normalization, duplicates })
    }
}

fn parse_delimiter(text: &str) -> Result<char, std::char::ParseCharError> {
    if matches!(text, "tab" | "\\t") { Ok('\t') } else { text.parse() }
}

async fn await_serving(client: &Client, manifest: &Manifest, limit: Duration) -> Result<(), Error> {
    let poll = async {
        loop {
            match client.serving(manifest).await? {
                Serving::Ready => return Ok(()),
                Serving::Failed(reason) => return Err(Error::Unavailable(reason)),
                Serving::Loading => tokio::time::sleep(WAIT_POLL).await,
            }
        }
    };
    let late =
        |_| Error::Unavailable(format!("the server has not loaded it in {} s", limit.as_secs()));
    tokio::time::timeout(limit, poll).await.map_err(late)?
}
