//! `quoth intersect`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use quoth_client::{Client, Config, Membership};

use crate::{block_on, evidence, output, progress};

/// Fewer items are answered too soon for progress to be worth showing.
const ITEMS_WORTH_PROGRESS: usize = 1000;

#[derive(clap::Args)]
pub struct Arguments {
    /// The set.
    name: String,
    /// One item a line, or `-` for standard input. Blank lines are skipped.
    file: PathBuf,
    /// Print one JSON object for each item, and not only the items that are found.
    #[arg(long)]
    json: bool,
    /// Say what the proofs and receipts proved, on standard error.
    #[arg(long)]
    explain: bool,
    /// Write a bundle that proves the answers offline. It names the items.
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
}

pub fn run(config: Config, arguments: &Arguments) -> Result<()> {
    let Arguments { name, file, json, explain, save } = arguments;
    let (lines, items) = read_list(file)?;
    let client = Client::new(config)?;
    let ask = || match save {
        Some(path) => evidence::save(path, client.intersect_and_save(name, &items)),
        None => block_on(client.intersect(name, &items)),
    };
    let doing = format!("intersecting {} items", items.len());
    let matches = progress::step_if(items.len() >= ITEMS_WORTH_PROGRESS, &doing, ask)?;

    for ((item, outcome), line) in items.iter().zip(&matches.items).zip(lines) {
        if *json || matches!(outcome, Membership::Found(_)) {
            output::answer(item, outcome, &matches.proof, *json)?;
        } else if *outcome == Membership::Unresolved {
            eprintln!("line {line} is unresolved: the query had no room for it");
        }
    }
    if *explain {
        output::explain(output::BEFORE_DECRYPTING, &matches.proof);
    }
    Ok(())
}

/// The numbers of the lines that are not blank, and their text. The file `-` is standard input.
pub fn read_list(file: &Path) -> Result<(Vec<u64>, Vec<String>)> {
    let name = || if file == "-" { "standard input".into() } else { file.display().to_string() };
    let lines = quoth_ingest::lines(file, quoth_ingest::DEFAULT_MAX_BYTES);
    Ok(lines.with_context(name)?.into_iter().unzip())
}
