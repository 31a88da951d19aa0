//! `quoth publish` and `quoth rollback`

mod engines;
mod going_live;
pub mod plan;

use anyhow::Result;
use quoth_client::Config;
use quoth_merkle_commit::{Digest, Manifest, Name};
use quoth_publish::{Contents, NextVersion, Overrides, Request};
use serde::Serialize;

use crate::output;
use crate::progress::Stderr;
use crate::publisher::publisher;
use crate::report::{self, About, Format};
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
    format: Format,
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
    format: Format,
    #[command(flatten)]
    going_live: GoingLive,
}

/// What `--json` prints, once any wait is over.
#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    about: About,
    status: Status,
    shards: usize,
    #[serde(flatten)]
    contents: Option<Contents>,
    #[serde(skip_serializing_if = "Option::is_none")]
    restored_version: Option<u64>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Published,
    Unchanged,
    DryRun,
}

pub fn run(config: Config, arguments: Arguments) -> Result<()> {
    let Arguments { mut request, dry_run, format, going_live } = arguments;
    reported(format, About::dataset(&request.name), |about| {
        request.options.roots = config.tls_roots()?;
        let publisher = publisher(&config)?;
        let publication = publisher.prepare(request, &Stderr)?;
        let manifest = if dry_run {
            publication.manifest()
        } else {
            publication.commit(going_live.overlap)?
        };
        *about = about_version(&manifest);
        let status = match dry_run {
            _ if publication.is_unchanged() => Status::Unchanged,
            true => {
                // A manifest holds the time at which it is logged, so its digest is not known yet.
                about.commitment = None;
                Status::DryRun
            }
            false => Status::Published,
        };
        let next = publication.next();
        if format.json {
            eprintln!("{}", next.settings.readers());
        } else {
            print_outcome(status, next, &manifest)?;
        }
        if !next.build.plan.has_paths() {
            eprintln!("{UNPROVEN}");
        }
        if !dry_run {
            going_live.wait_for(config, &manifest)?;
        }
        let (shards, contents) = (manifest.shards.len(), next.contents.clone());
        Ok(Report { about: about.clone(), status, shards, contents, restored_version: None })
    })
}

pub fn rollback(config: Config, arguments: RollbackArguments) -> Result<()> {
    let RollbackArguments { name, to, overrides, format, going_live } = arguments;
    reported(format, About::dataset(&name), |about| {
        let (restored, manifest) =
            publisher(&config)?.rollback(&name, to, overrides, going_live.overlap)?;
        *about = about_version(&manifest);
        if !format.json {
            let version = manifest.version;
            output::print(&format!(
                "published {name} version {version}, with the content of version {restored}"
            ))?;
        }
        going_live.wait_for(config, &manifest)?;
        let (shards, restored_version) = (manifest.shards.len(), Some(restored));
        Ok(Report {
            about: about.clone(),
            status: Status::Published,
            shards,
            contents: None,
            restored_version,
        })
    })
}

/// With `--json`, prints one object for the job. If it fails after logging a version, that names it.
fn reported(
    format: Format,
    mut about: About,
    job: impl FnOnce(&mut About) -> Result<Report>,
) -> Result<()> {
    let outcome = job(&mut about);
    let report = format.or_failure(&about, outcome)?;
    if format.json {
        output::print(&report::json(&report))?;
    }
    Ok(())
}

fn about_version(manifest: &Manifest) -> About {
    About::version(manifest, Digest::of(manifest.to_json().as_bytes()))
}

fn print_outcome(status: Status, next: &NextVersion, manifest: &Manifest) -> Result<()> {
    let Manifest { name, version, .. } = manifest;
    match status {
        Status::Published => print_version("published", next, manifest)?,
        Status::DryRun => print_version("would publish", next, manifest)?,
        Status::Unchanged => output::print(&format!(
            "unchanged: {name} version {version} already holds these records"
        ))?,
    }
    Ok(output::print(&format!("{}\n{}", next.settings, next.settings.readers()))?)
}

fn print_version(done: &str, next: &NextVersion, manifest: &Manifest) -> Result<()> {
    let summary = next.contents.as_ref().map(|contents| contents.summary.clone());
    let contents = summary.unwrap_or_else(|| plan::whole_contents(&next.build.plan));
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
