//! `quoth plan`

use std::io;

use anyhow::Result;
use bytesize::ByteSize;
use quoth_publish::{Content, Cost, Mode};

use super::SourceArguments;
use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: SourceArguments,
    /// Ignored, so that a `publish` command can be tried as it is.
    #[arg(long, hide = true)]
    name: Option<String>,
    /// Print one JSON object.
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Report {
    records: u64,
    #[serde(flatten)]
    cost: Cost,
}

pub fn run(arguments: &Arguments) -> Result<Exit> {
    let source = &arguments.source;
    let (options, content) = (source.set_options()?, source.read()?);
    let cost = source.in_file(match source.is_set() {
        true => content.size_set(source.sizing(), &options).map(|(_, cost)| cost),
        false => content.pack(source.sizing(), source.dimensions).map(|(_, cost)| cost),
    })?;
    if arguments.json {
        output::print(&serde_json::to_string(&Report { records: content.count(), cost })?)?;
    } else {
        output::print(&contents(&content))?;
        output::print(&output::first_record(&content)?)?;
        print_cost(&cost)?;
    }
    Ok(Exit::Done)
}

pub(super) fn contents(content: &Content) -> String {
    match (content.count(), content.mode) {
        (items, Mode::Set) if content.is_labeled() => format!("{items} items, with labels"),
        (items, Mode::Set) => format!("{items} items, without labels"),
        (records, _) => format!("{records} records"),
    }
}

pub(super) fn print_cost(cost: &Cost) -> io::Result<()> {
    let Cost { shards, rows, row_bytes, batch, .. } = *cost;
    let to_all = |bytes: usize| ByteSize((shards * bytes) as u64);
    output::print(&format!(
        "shards: {shards}, each with {rows} rows of {row_bytes} bytes, in about {} of memory",
        ByteSize(cost.memory_bytes)
    ))?;
    output::print(&format!(
        "a query for {batch}: {} up, after {} of keys; {} down; roughly {:.0} ms of one core for each shard",
        to_all(cost.query_bytes),
        to_all(cost.keys_bytes),
        to_all(cost.reply_bytes),
        (cost.seconds * 1000.0).ceil()
    ))
}
