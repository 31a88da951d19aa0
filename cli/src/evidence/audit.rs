//! `quoth audit` and `quoth diff`

use std::path::PathBuf;

use anyhow::{Context, Result};
use quoth_client::{Config, Dataset};
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::{Audit, Statement, Subject};
use quoth_publish::{FileRecords, Leeway};

use super::deployment::{auditor, client, store};
use crate::exit::Exit;
use crate::{block_on, output, publisher};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    compared: Compared,
    /// If they match, sign an audit into the log with this auditor's key.
    #[arg(long, value_name = "KEY")]
    sign: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Compared {
    /// The dataset.
    name: String,
    /// The file to compare it with.
    file: PathBuf,
    /// A version that is still live [default: the latest]
    #[arg(long, value_name = "N")]
    version: Option<u64>,
    /// The published shards, to say which records differ [default: publish.store]
    #[arg(long, value_name = "STORE")]
    store: Option<PathBuf>,
    #[command(flatten)]
    leeway: Leeway,
}

pub fn run(config: &Config, Arguments { compared, sign }: &Arguments) -> Result<Exit> {
    let signer = sign.as_deref().map(publisher::read_key).transpose()?;
    let dataset = compared.dataset(config)?;
    let auditor = auditor(config, &dataset, compared.store.as_deref(), compared.leeway);
    let comparison = auditor.compare(&compared.file)?;
    let is_match = comparison.outcome.is_ok();
    let details = match &comparison.records {
        Some(records) if is_match => describe(records, &dataset)?,
        _ => auditor.explain(&comparison),
    };
    output::print(&format!(
        "{} {} version {}, manifest {}",
        if is_match { "the file matches" } else { "MISMATCH with" },
        auditor.manifest.name,
        auditor.manifest.version,
        dataset.digest()
    ))?;
    details.iter().try_for_each(|line| output::print(&format!("  {line}")))?;
    if !is_match {
        return Ok(Exit::Unverified);
    }
    if let Some(signer) = signer {
        let subject = Subject::Audit(dataset.digest(), signer.public().label());
        let statement = Statement::Audit(Audit { audited_at: now() });
        publisher::append(config, &signer, subject, &statement)?;
        output::print(&format!("logged an audit by {}", signer.public().label()))?;
    }
    Ok(Exit::Done)
}

pub fn diff(config: &Config, compared: &Compared) -> Result<()> {
    let dataset = compared.dataset(config)?;
    if dataset.is_set() {
        // Comparing may spend the server's quota, so a missing store is reported first.
        store(config, compared.store.as_deref())?;
    }
    let auditor = auditor(config, &dataset, compared.store.as_deref(), compared.leeway);
    let mut lines = auditor.diff(&compared.file)?;
    if lines.is_empty() {
        lines.push(format!("no difference from version {}", dataset.manifest().version));
    }
    Ok(output::print(&lines.join("\n"))?)
}

/// The publisher chose how the file is read, and an auditor vouches for that too.
fn describe(records: &FileRecords, dataset: &Dataset) -> Result<Vec<String>> {
    let content = &records.content;
    let mut lines = vec![
        format!("read as {}", output::json(&content.schema)),
        format!("{} records; {}", content.count(), output::first_record(content)?),
    ];
    lines.extend(records.skipped());
    if dataset.manifest().source_sha256.is_some_and(|published| published != content.sha256) {
        lines.push("its bytes are not those that the manifest names, only its records".into());
    }
    Ok(lines)
}

impl Compared {
    fn dataset(&self, config: &Config) -> Result<Dataset> {
        let mut live = block_on(client(config)?.versions(&self.name))?.into_iter();
        let dataset =
            live.find(|live| self.version.is_none_or(|version| live.manifest().version == version));
        dataset.with_context(|| format!("that version of {} is not live", self.name))
    }
}
