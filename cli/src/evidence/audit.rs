//! `quoth audit`

use std::path::PathBuf;

use anyhow::Result;
use quoth_client::Config;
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
    let comparison = Comparison::new(config, &dataset, &subjects.file, &subjects.leeway)?;
    let title =
        format!("{} version {}, manifest {}", manifest.name, manifest.version, dataset.digest());
    let print =
        |lines: &[String]| lines.iter().try_for_each(|line| output::print(&format!("  {line}")));

    if let Err(mismatches) = &comparison.outcome {
        output::print(&format!("MISMATCH with {title}"))?;
        print(mismatches)?;
        let store = super::store(config, subjects.store.as_deref());
        match store.and_then(|store| comparison.records(&store, &dataset)) {
            Ok(records) => print(&records)?,
            Err(error) => eprintln!("cannot say which records differ: {error:#}"),
        }
        return Ok(Exit::Unverified);
    }
    // The publisher chose how the file is read, and an auditor vouches for that too.
    let content = &comparison.content;
    output::print(&format!("the file matches {title}"))?;
    print(&[
        format!("read as {}", output::json(&content.schema)),
        format!("{} records; {}", content.count(), output::first_record(content)?),
    ])?;
    print(comparison.list("bad, and NOT published", &comparison.skipped).as_slice())?;
    if manifest.source_sha256.is_some_and(|published| published != content.sha256) {
        print(&["its bytes are not those that the manifest names, only its records".into()])?;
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
