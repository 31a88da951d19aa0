//! `quoth publish` and `quoth rollback`

mod engines;
mod going_live;
pub mod plan;

use anyhow::Result;
use quoth_client::Config;
use quoth_merkle_commit::{Manifest, Name};
use quoth_publish::{NextVersion, Options, Overrides, Request, Rollback};

use crate::exit::Exit;
use crate::output;
use crate::progress::Stderr;
use crate::publisher::publisher;
use going_live::GoingLive;

#[derive(clap::Args)]
pub struct Arguments {
    /// The dataset.
    #[arg(long)]
    name: Name,
    #[command(flatten)]
    options: Options,
    /// Use this option's default instead of inheriting it from the latest version.
    #[arg(long, value_name = "OPTION", value_delimiter = ',', value_parser = Options::UNSETTABLE)]
    unset: Vec<String>,
    /// Allow another mode, rule or set of columns than the latest version has.
    #[arg(long)]
    change_settings: bool,
    /// For a set: use a new OPRF key, which makes all outputs of the old one useless.
    #[arg(long)]
    rotate_key: bool,
    /// Publish even if nothing has changed, or over half of the records would be lost.
    #[arg(long)]
    force: bool,
    /// Build it and say what would be published, but store and log nothing.
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    going_live: GoingLive,
}

#[derive(clap::Args)]
pub struct RollbackArguments {
    /// The dataset.
    name: Name,
    /// The version whose content comes back [default: the one before the latest]
    #[arg(long, value_name = "N")]
    to: Option<u64>,
    /// Bring back content from before a revocation, or a set under an OPRF key that was rotated.
    #[arg(long)]
    force: bool,
    /// Allow another mode, rule or set of columns than the latest version has.
    #[arg(long)]
    change_settings: bool,
    #[command(flatten)]
    going_live: GoingLive,
}

pub fn run(config: Config, arguments: Arguments) -> Result<Exit> {
    let Arguments { name, options, force, change_settings, dry_run, going_live, .. } = arguments;
    let mut request = Request::new(name, options);
    request.unset = arguments.unset;
    request.rotate_key = arguments.rotate_key;
    request.overrides = Overrides { force, change_settings };

    let publisher = publisher(&config)?;
    let publication = publisher.prepare(request, &Stderr)?;
    let manifest =
        if dry_run { publication.manifest() } else { publication.commit(going_live.overlap)? };
    let (next, Manifest { name, version, .. }) = (publication.version(), &manifest);
    if publication.is_unchanged() {
        output::print(&format!("unchanged: {name} version {version} already holds these records"))?;
    } else {
        print_version(if dry_run { "would publish" } else { "published" }, next, &manifest)?;
    }
    output::print(&format!("{}\n{}", next.settings, next.settings.readers()))?;
    if !dry_run {
        going_live.wait_for(config, &manifest)?;
    }
    Ok(Exit::Done)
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

pub fn rollback(config: Config, arguments: RollbackArguments) -> Result<Exit> {
    let RollbackArguments { name, to, force, change_settings, going_live } = arguments;
    let overrides = Overrides { force, change_settings };
    let Rollback { manifest, restored, .. } =
        publisher(&config)?.rollback(&name, to, overrides, going_live.overlap)?;
    output::print(&format!(
        "published {name} version {}, with the content of version {restored}",
        manifest.version
    ))?;
    going_live.wait_for(config, &manifest)?;
    Ok(Exit::Done)
}
