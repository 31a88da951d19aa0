//! `quoth verify`

use std::path::PathBuf;

use anyhow::Result;
use quoth_client::Config;
use quoth_client_json::Answer;
use serde::Serialize;

use crate::admin::date;
use crate::output;
use crate::report::{self, About, Format, Verified};

#[derive(clap::Args)]
pub struct Arguments {
    /// A bundle that `--save` wrote.
    file: PathBuf,
    #[command(flatten)]
    format: Format,
}

/// An answer as `get` prints it, and where it came from.
#[derive(Serialize)]
struct Answered<'a, T> {
    #[serde(flatten)]
    about: &'a About,
    #[serde(flatten)]
    answer: T,
}

pub fn run(config: Config, arguments: &Arguments) -> Result<()> {
    let bundle = super::open(&config, &arguments.file, arguments.format)?;
    let proof = bundle.proof();
    if arguments.format.json && bundle.answers.is_empty() {
        output::print(&report::json(&Verified::new(proof)))?;
    }
    // An answer has the version among its own fields.
    let about = &About { version: None, ..About::exchange(proof) };
    for (key, outcome) in &bundle.answers {
        let answer = Answer::new(key, outcome);
        match arguments.format.json {
            true => output::print(&report::json(&Answered { about, answer: answer.fields(proof) })),
            false => output::print_answer(&answer, proof, false),
        }?;
    }
    let heading = format!("Verified as of {}:", date(bundle.saved_at));
    output::explain(&heading, proof);
    if bundle.answers.is_empty() {
        eprintln!("The bundle proves the exchange, and says nothing of what was asked or found.");
    }
    Ok(())
}
