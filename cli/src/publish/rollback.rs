//! `quoth rollback`: a new version with an earlier one's content.

use anyhow::{Context, Result, ensure};
use quoth_client::Config;
use quoth_merkle_commit::{Manifest, Name};

use super::{GoingLive, oprf_folder};
use crate::exit::Exit;
use crate::list::history;
use crate::output;
use crate::publisher::{publisher, verified_log};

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
    going_live: GoingLive,
}

pub fn run(config: Config, arguments: &Arguments) -> Result<Exit> {
    let Arguments { name, to, force, going_live } = arguments;
    let (publisher, versions) = (publisher(&config)?, history(&verified_log(&config)?));
    let versions =
        versions.get(name).with_context(|| format!("the dataset {name} is not in the log"))?;
    let (latest, earlier) = versions.split_last().expect("a history has a version");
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
    let oprf_key = |manifest: &Manifest| {
        quoth_psi::Plan::from_manifest(manifest).ok().map(|plan| plan.oprf_key())
    };
    if let Some(key) = oprf_key(content) {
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
    let manifest = publisher.list(content, going_live.overlap)?;
    output::print(&format!(
        "published {name} version {}, with the content of version {}",
        manifest.version, content.version
    ))?;
    going_live.wait_for(config, &manifest)?;
    Ok(Exit::Done)
}
