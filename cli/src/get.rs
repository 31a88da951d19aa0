//! `quoth get`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use quoth_client::{Client, Config, Membership};

use crate::exit::Exit;
use crate::{block_on, evidence, intersect, output, progress};

/// Fewer keys are answered too soon for progress to be worth showing.
const KEYS_WORTH_PROGRESS: usize = 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// The dataset.
    name: String,
    /// The keys, or `-` to read one a line from standard input. Those of an index dataset are numbers from 0.
    #[arg(required = true, value_name = "KEY")]
    keys: Vec<String>,
    /// Print one JSON object a line.
    #[arg(long)]
    json: bool,
    /// Say what the receipts proved, on standard error.
    #[arg(long)]
    explain: bool,
    /// Write a bundle that proves the answers offline. It names the keys.
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
}

pub fn run(config: Config, arguments: &Arguments) -> Result<Exit> {
    let Arguments { name, keys, json, explain, save } = arguments;
    let (keys, client) = (&read_keys(keys)?, Client::new(config)?);
    let ask = || match save {
        Some(path) => evidence::save(path, client.get_batch_and_save(name, keys)),
        None => block_on(client.get_batch(name, keys)),
    };
    let doing = format!("looking up {} keys", keys.len());
    let answers = progress::step_if(keys.len() >= KEYS_WORTH_PROGRESS, &doing, ask)?;

    for (key, outcome) in keys.iter().zip(&answers.items) {
        output::answer(key, outcome, &answers.proof, *json)?;
    }
    if *explain {
        output::explain(output::BEFORE_DECRYPTING, &answers.proof);
    }
    if let Some(index) = answers.items.iter().position(|it| *it == Membership::Unresolved) {
        let warning = "the server would see a second lookup";
        eprintln!("key {} is unresolved: the batch had no room for it; {warning}", index + 1);
        // Not `Unavailable`, which invites a retry that depends on the keys.
        return Ok(Exit::BadInput);
    }
    Ok(if answers.items.contains(&Membership::Absent) { Exit::Absent } else { Exit::Done })
}

/// Other users of a machine can read a command line, but not standard input.
fn read_keys(arguments: &[String]) -> Result<Vec<String>> {
    if !arguments.iter().any(|key| key == "-") {
        return Ok(arguments.to_vec());
    }
    ensure!(arguments.len() == 1, "`-` reads every key from standard input, so give no other");
    let (_, keys) = intersect::read_list("-".as_ref())?;
    ensure!(!keys.is_empty(), "standard input holds no key");
    Ok(keys)
}
