//! `quoth probe`

use std::path::PathBuf;

use anyhow::{Context, Result};
use quoth_client::{Client, Config};

use crate::admin::names;
use crate::exit::Exit;
use crate::report::{About, Format, Verified};
use crate::{block_on, complain};

#[derive(clap::Args)]
pub struct Arguments {
    /// The datasets.
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
    /// A file that holds a bearer token, in place of the configuration's.
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

/// Probes every dataset, and exits with the code of the first that failed.
pub fn run(mut config: Config, arguments: &Arguments) -> Result<Exit> {
    if let Some(file) = &arguments.token_file {
        config.token_file = Some(std::path::absolute(file)?);
    }
    // A probe shows that a dataset is served, and uses no answer.
    config.trust_node_root = true;
    let mut failure = None;
    for name in &arguments.names {
        let report = probe(&config, name).with_context(|| name.clone());
        match arguments.format.or_failure(&About::dataset(name), report) {
            Ok((report, text)) => arguments.format.print(&report, &text)?,
            Err(error) => failure = failure.or(Some(complain(&error))),
        }
    }
    Ok(failure.unwrap_or(Exit::Done))
}

fn probe(config: &Config, name: &str) -> Result<(Verified, String)> {
    let proof = block_on(Client::new(config.clone())?.probe(name))?;
    let (report, version, level) = (Verified::new(&proof), proof.version(), proof.level);
    let nodes = names(&report.about.nodes);
    let text = format!("{name} version {version} verified at level {level}, from {nodes}");
    Ok((report, text))
}
