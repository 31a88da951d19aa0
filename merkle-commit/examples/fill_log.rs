//! `fill_log DIR SIZE` grows the log that `quoth init` made in DIR to SIZE entries, for `bench/log.py`.
//! They are versions of a hundred datasets, each a copy of a manifest that is there already.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use quoth_merkle_commit::io::{Draft, FolderLog, LocalWitness, now};
use quoth_merkle_commit::log::{SigningKey, Statement, Subject};
use quoth_merkle_commit::{Manifest, Name};

const DATASETS: u64 = 100;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, dir, size] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: fill_log DIR SIZE".into());
    };
    let (dir, size): (PathBuf, u64) = (dir.into(), size.parse()?);
    let read_key = |role: &str| -> Result<SigningKey, Box<dyn Error>> {
        Ok(fs::read_to_string(dir.join(format!("keys/{role}.key")))?.parse()?)
    };
    let (key, publisher) = (read_key("log")?, read_key("publisher")?);
    let log = FolderLog {
        folder: dir.join("log"),
        origin: key.public().name().to_owned(),
        key,
        root: read_key("root")?.public().clone(),
        witness: LocalWitness { key: read_key("witness")?, state: dir.join("witness.state") },
    };

    let writer = log.open()?;
    let registry = writer.registry();
    let first = registry.dataset_names().next().ok_or("publish a dataset first")?;
    let model = registry.live_versions(first, now())?.remove(0);
    let mut drafts = Vec::new();
    for number in 0..size.saturating_sub(writer.size()) {
        let name: Name = format!("dataset-{}", number % DATASETS).parse()?;
        let version = registry.next_version(&name) + number / DATASETS;
        let manifest = Manifest { name: name.clone(), version, ..model.manifest.clone() };
        let statement = Statement::Manifest(manifest.to_json());
        drafts.push(Draft { signer: &publisher, subject: Subject::Dataset(name), statement });
    }
    writer.append_all(drafts, now())?;
    Ok(())
}
