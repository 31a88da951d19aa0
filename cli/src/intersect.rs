//! `quoth intersect`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use quoth_client::{Config, Kind};

use crate::{asking, block_on, evidence, progress};

/// Fewer items are answered too soon for progress to be worth showing.
const ITEMS_WORTH_PROGRESS: usize = 1000;

#[derive(clap::Args)]
pub struct Arguments {
    /// The set.
    name: String,
    /// A list with an item on each line, a table or an address book, or `-` for standard input.
    file: PathBuf,
    #[command(flatten)]
    options: asking::Options,
}

pub fn run(config: &Config, arguments: &Arguments) -> Result<()> {
    let Arguments { name, file, options } = arguments;
    let client = options.client(config)?;
    let items = &options.items_of_file(file, config, &client, name, Kind::Set)?;
    if items.is_empty() {
        // A failed export leaves an empty file, whose result must not pass for "none was found".
        eprintln!("there is no item to ask");
    }
    let ask = || match &options.save {
        Some(path) => evidence::save(path, client.intersect_and_save(name, items)),
        None => block_on(client.intersect(name, items)),
    };
    let doing = format!("intersecting {} items", items.len());
    let matches = progress::step_if(items.len() >= ITEMS_WORTH_PROGRESS, &doing, ask)?;

    let answers = options.print(items, &matches, |answer| options.json || answer.is_found())?;
    // Most address books have a few invalid entries. If all are, the file or the options are wrong.
    ensure!(
        answers.is_empty() || answers.iter().any(|it| it.cause.is_none()),
        "every item is invalid"
    );
    Ok(())
}
