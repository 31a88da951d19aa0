//! `quoth verify`

use std::path::PathBuf;

use anyhow::Result;
use quoth_client::{Client, Config};

use crate::admin::date;
use crate::output;

#[derive(clap::Args)]
pub struct Arguments {
    /// A bundle that `--save` wrote.
    file: PathBuf,
    /// Print one JSON object for each key or item.
    #[arg(long)]
    json: bool,
}

pub fn run(config: Config, arguments: &Arguments) -> Result<()> {
    let bundle = super::open(&Client::new(config)?, &arguments.file)?;
    for (key, outcome) in &bundle.answers {
        output::answer(key, outcome, bundle.proof(), arguments.json)?;
    }
    let heading = format!("Verified as of {}:", date(bundle.saved_at));
    output::explain(&heading, bundle.proof());
    if bundle.answers.is_empty() {
        eprintln!("The bundle proves the exchange, and says nothing of what was asked or found.");
    }
    Ok(())
}
