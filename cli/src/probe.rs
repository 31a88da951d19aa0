//! `quoth probe`

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use quoth_client::{Client, Config};
use quoth_publish::{Plan, Source};

use crate::{block_on, output};

/// Every rule for keys takes one of these.
const SAMPLE_KEYS: [&str; 3] = ["00", "probe@example.org", "+12025550100"];

#[derive(clap::Args)]
pub struct Arguments {
    /// The datasets.
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
    /// A file that holds a bearer token, in place of the configuration's.
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

pub fn run(mut config: Config, arguments: &Arguments) -> Result<()> {
    if let Some(file) = &arguments.token_file {
        config.token_file = Some(std::path::absolute(file)?);
    }
    // A probe shows that a dataset is served, and uses no answer.
    config.trust_node_root = true;
    for name in &arguments.names {
        let report = probe(&config, name).with_context(|| name.clone())?;
        output::print(&report)?;
    }
    Ok(())
}

fn probe(config: &Config, name: &str) -> Result<String> {
    let client = Client::new(config.clone())?;
    let versions = block_on(client.versions(name))?;
    let latest = versions.first().context("no version is live")?.manifest();
    let sample_key = || {
        let rule = Source::of(latest)?.normalization;
        SAMPLE_KEYS.into_iter().find(|key| rule.apply(key).is_ok()).context("no sample key fits")
    };
    let proof = match Plan::from_manifest(latest)? {
        Plan::Lookup(_) => block_on(client.get(name, sample_key()?))?.proof,
        Plan::Set(_) => block_on(client.intersect(name, &[sample_key()?]))?.proof,
        Plan::Circuit(_) => block_on(client.probe_circuit(name))?,
        Plan::Outside(_) => {
            bail!("the dataset has a scheme of its own, whose queries only its client can make")
        }
    };
    let nodes: Vec<_> = proof.receipts.iter().map(|receipt| receipt.node.as_str()).collect();
    let (version, level) = (proof.version(), proof.level);
    Ok(format!("{name} version {version} verified at level {level}, from {}", nodes.join(", ")))
}
