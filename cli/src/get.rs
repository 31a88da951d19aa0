//! `quoth get`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use quoth_client::{Config, Kind};
use quoth_client_json::Answer;

use crate::exit::Exit;
use crate::{asking, block_on, evidence, progress};

/// Fewer keys are answered too soon for progress to be worth showing.
const KEYS_WORTH_PROGRESS: usize = 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// The dataset.
    name: String,
    /// The keys, or `-` to read them from standard input. Those of an index dataset are numbers from 0.
    #[arg(required_unless_present = "file", value_name = "KEY")]
    keys: Vec<String>,
    /// Read the keys from a list, a table or an address book.
    #[arg(long, conflicts_with = "keys")]
    file: Option<PathBuf>,
    #[command(flatten)]
    options: asking::Options,
}

pub fn run(config: &Config, arguments: &Arguments) -> Result<Exit> {
    let Arguments { name, keys, file, options } = arguments;
    // Other users of a machine can read a command line, but not standard input.
    let stdin = keys.iter().any(|key| key == "-").then_some(Path::new("-"));
    ensure!(
        stdin.is_none() || keys.len() == 1,
        "`-` reads every key from standard input, so give no other"
    );
    let client = options.client(config)?;
    let keys = &match file.as_deref().or(stdin) {
        Some(path) => options.items_of_file(path, config, &client, name, Kind::Lookup)?,
        None => options.items_of_arguments(keys)?,
    };
    ensure!(
        !keys.is_empty(),
        "{} holds no key",
        if file.is_some() { "the file" } else { "standard input" }
    );
    let ask = || match &options.save {
        Some(path) => evidence::save(path, client.get_batch_and_save(name, keys)),
        None => block_on(client.get_batch(name, keys)),
    };
    let doing = format!("looking up {} keys", keys.len());
    let matches = progress::step_if(keys.len() >= KEYS_WORTH_PROGRESS, &doing, ask)?;

    let answers = options.print(keys, &matches, |_| true)?;
    Ok(if !answers.iter().all(Answer::is_answered) {
        // Not `Unavailable`, which invites a retry that depends on the keys.
        Exit::BadInput
    } else if answers.iter().all(Answer::is_found) {
        Exit::Done
    } else {
        Exit::Absent
    })
}
