//! `quoth rollback`: a new version with an earlier one's content.

use anyhow::{Context, Result, ensure};
use quoth_client::Config;
use quoth_merkle_commit::{Manifest, Name};
use quoth_publish::{Plan, Settings};

use super::{GoingLive, Past, SettingsGuard, oprf_folder};
use crate::exit::Exit;
use crate::output;
use crate::publisher::publisher;

#[derive(clap::Args)]
pub struct Arguments {
    /// The dataset.
    name: Name,
    /// The version whose content comes back [default: the one before the latest]
    #[arg(long, value_name = "N")]
    to: Option<u64>,
    /// Bring back content from before a revocation, or a set under an OPRF key that was rotated.
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    settings: SettingsGuard,
    #[command(flatten)]
    going_live: GoingLive,
}

pub fn run(config: Config, arguments: &Arguments) -> Result<Exit> {
    let Arguments { name, to, force, settings, going_live } = arguments;
    let publisher = publisher(&config)?;
    let past = Past::of(name, &publisher, &config)?;
    let unlisted = || format!("the dataset {name} is not in the log");
    let (latest, earlier) = past.versions.split_last().with_context(unlisted)?;
    let wanted =
        earlier.iter().rev().find(|earlier| to.is_none_or(|to| earlier.manifest.version == to));
    let wanted = wanted.with_context(|| {
        format!("{name} has no such version before its latest, {}", latest.manifest.version)
    })?;
    let content = &wanted.manifest;

    ensure!(
        *force || !wanted.was_revoked,
        "version {}, or the key that signed it, was revoked; give --force to bring it back",
        content.version
    );
    settings.check(&past, &Settings::of(content))?;
    let oprf_key = |manifest: &Manifest| Plan::from_manifest(manifest).ok()?.oprf_key();
    if let Some(key) = oprf_key(content) {
        ensure!(past.owns(key), "that version's OPRF key belongs to another dataset");
        let is_retired = oprf_key(&latest.manifest).is_some_and(|latest| latest != key);
        ensure!(
            *force || !is_retired,
            "the OPRF key has been rotated since; publish the old file again, or give --force"
        );
        oprf_folder(&config).key(key).context("that version's OPRF key is gone")?;
    }
    for shard in &content.shards {
        publisher.store.check(content, shard).context("that version's rows are gone")?;
    }
    let manifest = publisher.list(&past.standing, content, going_live.overlap)?;
    output::print(&format!(
        "published {name} version {}, with the content of version {}",
        manifest.version, content.version
    ))?;
    going_live.wait_for(config, &manifest)?;
    Ok(Exit::Done)
}
