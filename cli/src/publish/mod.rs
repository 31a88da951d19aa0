//! `quoth publish` and `quoth rollback`

mod engines;
mod going_live;
pub mod plan;

use anyhow::Result;
use quoth_client::Config;
use quoth_merkle_commit::{Manifest, Name};
use quoth_publish::{NextVersion, Overrides, Request};

use crate::output;
use crate::progress::Stderr;
use crate::publisher::publisher;
use going_live::GoingLive;

const FORCE_ROLLBACK: &str =
    "Bring back content from before a revocation, or a set under an OPRF key that was rotated";

const UNPROVEN: &str = "its answers carry no proof, so clients take them only from sealed nodes, unless they set trust_node_root";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    request: Request,
    /// Build it and say what would be published, but store and log nothing.
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    going_live: GoingLive,
}

#[derive(clap::Args)]
#[command(mut_arg("force", |force| force.help(FORCE_ROLLBACK)))]
pub struct RollbackArguments {
    /// The dataset.
    name: Name,
    /// The version whose content comes back [default: the one before the latest]
    #[arg(long, value_name = "N")]
    to: Option<u64>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    going_live: GoingLive,
}

pub fn run(config: Config, Arguments { request, dry_run, going_live }: Arguments) -> Result<()> {
    let publisher = publisher(&config)?;
    let publication = publisher.prepare(request, &Stderr)?;
    let manifest =
        if dry_run { publication.manifest() } else { publication.commit(going_live.overlap)? };
    let (next, Manifest { name, version, .. }) = (publication.next(), &manifest);
    if publication.is_unchanged() {
        output::print(&format!("unchanged: {name} version {version} already holds these records"))?;
    } else {
        print_version(if dry_run { "would publish" } else { "published" }, next, &manifest)?;
    }
    output::print(&format!("{}\n{}", next.settings, next.settings.readers()))?;
    if !next.build.plan.has_paths() {
        eprintln!("{UNPROVEN}");
    }
    if !dry_run {
        going_live.wait_for(config, &manifest)?;
    }
    Ok(())
}

fn print_version(done: &str, next: &NextVersion, manifest: &Manifest) -> Result<()> {
    let contents = next.contents.clone().unwrap_or_else(|| plan::whole_contents(&next.build.plan));
    output::print(&format!("{done} {} version {}: {contents}", manifest.name, manifest.version))?;
    if let Some(oprf) = &next.oprf {
        let (key, cached) = (oprf.public_key(), oprf.cached());
        output::print(&format!("OPRF key {key}; {cached} outputs came from the cache"))?;
    }
    plan::print_plan(&next.build.plan)?;
    for (index, shard) in manifest.shards.iter().enumerate() {
        output::print(&format!("shard {index}: root {}", shard.root))?;
    }
    Ok(())
}

pub fn rollback(config: Config, arguments: RollbackArguments) -> Result<()> {
    let RollbackArguments { name, to, overrides, going_live } = arguments;
    let (restored, manifest) =
        publisher(&config)?.rollback(&name, to, overrides, going_live.overlap)?;
    let version = manifest.version;
    output::print(&format!(
        "published {name} version {version}, with the content of version {restored}"
    ))?;
    going_live.wait_for(config, &manifest)
}
