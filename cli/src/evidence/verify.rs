//! `quoth verify`

use std::path::PathBuf;

use anyhow::Result;
use quoth_client::Config;

use crate::admin::date;
use crate::output;
use crate::report::Format;

#[derive(clap::Args)]
pub struct Arguments {
    /// A bundle that `--save` wrote.
    file: PathBuf,
    #[command(flatten)]
    format: Format,
}

pub fn run(config: Config, arguments: &Arguments) -> Result<()> {
    let bundle = super::open(&config, &arguments.file, arguments.format)?;
    for (key, outcome) in &bundle.answers {
        output::Answer::new(key, outcome).print(bundle.proof(), arguments.format.json)?;
    }
    let heading = format!("Verified as of {}:", date(bundle.saved_at));
    output::explain(&heading, bundle.proof());
    if bundle.answers.is_empty() {
        eprintln!("The bundle proves the exchange, and says nothing of what was asked or found.");
    }
    Ok(())
}
