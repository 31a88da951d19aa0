//! `quoth audit`

use std::path::PathBuf;

use anyhow::Result;
use quoth_client::{Config, Dataset};
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::{Audit, Statement, Subject};

use super::comparison::{Comparison, Subjects};
use crate::exit::Exit;
use crate::{output, publisher};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    subjects: Subjects,
    /// If they match, sign an audit into the log with this auditor's key.
    #[arg(long, value_name = "KEY")]
    sign: Option<PathBuf>,
}

pub fn run(config: &Config, Arguments { subjects, sign }: &Arguments) -> Result<Exit> {
    let signer = sign.as_deref().map(publisher::read_key).transpose()?;
    let dataset = subjects.dataset(config)?;
    let manifest = dataset.manifest();
    let (is_match, details) = match super::whole::differences(config, &dataset, subjects)? {
        Some(differences) => (differences.is_empty(), differences),
        None => compare_records(config, &dataset, subjects)?,
    };
    output::print(&format!(
        "{} {} version {}, manifest {}",
        if is_match { "the file matches" } else { "MISMATCH with" },
        manifest.name,
        manifest.version,
        dataset.digest()
    ))?;
    details.iter().try_for_each(|line| output::print(&format!("  {line}")))?;
    if !is_match {
        return Ok(Exit::Unverified);
    }
    if let Some(signer) = signer {
        let subject = Subject::Audit(dataset.digest(), signer.public().label());
        publisher::append(
            config,
            &signer,
            subject,
            &Statement::Audit(Audit { audited_at: now() }),
        )?;
        output::print(&format!("logged an audit by {}", signer.public().label()))?;
    }
    Ok(Exit::Done)
}

/// Whether the file matches, and what there is to say of it.
fn compare_records(
    config: &Config,
    dataset: &Dataset,
    subjects: &Subjects,
) -> Result<(bool, Vec<String>)> {
    let comparison = Comparison::new(config, dataset, &subjects.file, &subjects.leeway)?;
    if let Err(mismatches) = &comparison.outcome {
        let (mut lines, store) =
            (mismatches.clone(), super::store(config, subjects.store.as_deref()));
        match store.and_then(|store| comparison.records(&store, dataset)) {
            Ok(records) => lines.extend(records),
            Err(error) => eprintln!("cannot say which records differ: {error:#}"),
        }
        return Ok((false, lines));
    }
    // The publisher chose how the file is read, and an auditor vouches for that too.
    let content = &comparison.content;
    let mut lines = vec![
        format!("read as {}", output::json(&content.schema)),
        format!("{} records; {}", content.count(), output::first_record(content)?),
    ];
    lines.extend(comparison.list("bad, and NOT published", &comparison.skipped));
    if dataset.manifest().source_sha256.is_some_and(|published| published != content.sha256) {
        lines.push("its bytes are not those that the manifest names, only its records".into());
    }
    Ok((true, lines))
}
