//! `quoth publish` and `quoth rollback`

mod engines;
pub mod going_live;
mod partitioning;
pub mod plan;
mod reporting;
mod worker;

use anyhow::Result;
use quoth_client::Config;
use quoth_merkle_commit::{Digest, Manifest, Name};
use quoth_publish::{NextVersion, Overrides, Plan, Request, Share};
use serde::Serialize;

use crate::output;
use crate::progress::Stderr;
use crate::publisher::publisher;
use crate::report::About;
use going_live::GoingLive;
use partitioning::Partitioning;
use reporting::{Counts, Reporting};

const FORCE_ROLLBACK: &str =
    "Bring back content from before a revocation, or a set under an OPRF key that was rotated";

const UNPROVEN: &str = "its answers carry no proof, so clients take them only from sealed nodes, unless they set trust_node_root";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    request: Request,
    /// As worker I of W, counted from 0: store a share of the partitions, print the digest of that part, and log nothing.
    #[arg(long, value_name = "I/W", conflicts_with_all = ["dry_run", "rotate_key"])]
    worker: Option<Share>,
    /// In place of a file and its options: log the version whose parts the workers have stored.
    #[arg(long, value_name = "DIGEST", value_delimiter = ',', conflicts_with_all = worker::not_for_gathering())]
    gather: Vec<Digest>,
    #[command(flatten)]
    reporting: Reporting,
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
    reporting: Reporting,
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
    partitioning: Partitioning,
    #[serde(flatten)]
    counts: Option<Counts>,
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
    let Arguments { mut request, worker, gather, reporting, going_live } = arguments;
    let dry_run = request.dry_run;
    if let Some(share) = worker {
        return worker::run(&config, request, share, &reporting);
    }
    reporting.run(About::dataset(&request.name), |about| {
        request.options.roots = config.tls_roots()?;
        let publisher = publisher(&config)?;
        let publication = match gather.is_empty() {
            true => publisher.prepare(request, &Stderr)?,
            false => publisher.gather(&request.name, &gather, request.overrides, &Stderr)?,
        };
        let manifest = if dry_run {
            publication.dry_run()?
        } else {
            publication.commit(going_live.logged_overlap())?
        };
        *about = about_version(&manifest);
        let status = match dry_run {
            _ if publication.is_unchanged(&manifest) => Status::Unchanged,
            true => {
                // A manifest holds the time at which it is logged, so its digest is not known yet.
                about.commitment = None;
                Status::DryRun
            }
            false => Status::Published,
        };
        let (next, plan) = (publication.next(), Plan::from_manifest(&manifest)?);
        if reporting.format.json {
            eprintln!("{}", next.settings.readers());
        } else {
            print_outcome(status, next, &manifest, &plan)?;
        }
        if !plan.has_paths() && !plan.is_keyed() {
            eprintln!("{UNPROVEN}");
        }
        if !dry_run {
            going_live.take_over(
                config,
                &publisher,
                &manifest,
                matches!(status, Status::Published),
            )?;
            worker::remove_reports(&publisher.store, &gather);
        }
        let gathered = next.gathered_records().map(|records| Counts::Only { records });
        let counts = next.contents.clone().map(Counts::Read).or(gathered);
        Ok(Report { counts, ..Report::new(about, status, &manifest) })
    })
}

pub fn rollback(config: Config, arguments: RollbackArguments) -> Result<()> {
    let RollbackArguments { name, to, overrides, reporting, going_live } = arguments;
    reporting.run(About::dataset(&name), |about| {
        let publisher = publisher(&config)?;
        let (restored, manifest) =
            publisher.rollback(&name, to, overrides, going_live.logged_overlap())?;
        *about = about_version(&manifest);
        if !reporting.format.json {
            let version = manifest.version;
            output::print(&format!(
                "published {name} version {version}, with the content of version {restored}"
            ))?;
        }
        going_live.take_over(config, &publisher, &manifest, true)?;
        let report = Report::new(about, Status::Published, &manifest);
        Ok(Report { restored_version: Some(restored), ..report })
    })
}

impl Report {
    fn new(about: &About, status: Status, manifest: &Manifest) -> Self {
        Self {
            about: about.clone(),
            status,
            shards: manifest.shards.len(),
            partitioning: Partitioning::of(manifest),
            counts: None,
            restored_version: None,
        }
    }
}

fn about_version(manifest: &Manifest) -> About {
    About::version(manifest, Digest::of(manifest.to_json().as_bytes()))
}

fn print_outcome(
    status: Status,
    next: &NextVersion,
    manifest: &Manifest,
    plan: &Plan,
) -> Result<()> {
    let Manifest { name, version, .. } = manifest;
    match status {
        Status::Published => print_version("published", next, manifest, plan)?,
        Status::DryRun => print_version("would publish", next, manifest, plan)?,
        Status::Unchanged => output::print(&format!(
            "unchanged: {name} version {version} already holds these records"
        ))?,
    }
    Ok(output::print(&format!("{}\n{}", next.settings, next.settings.readers()))?)
}

fn print_version(done: &str, next: &NextVersion, manifest: &Manifest, plan: &Plan) -> Result<()> {
    let contents = match (&next.contents, next.gathered_records()) {
        (Some(contents), _) => contents.summary.clone(),
        (None, Some(items)) if next.settings.is_set() => format!("{items} items"),
        (None, Some(records)) => format!("{records} records"),
        (None, None) => plan::whole_contents(plan),
    };
    output::print(&format!("{done} {} version {}: {contents}", manifest.name, manifest.version))?;
    if let Some(oprf) = &next.oprf {
        let (key, cached) = (oprf.public_key(), oprf.cached());
        output::print(&format!("OPRF key {key}; {cached} outputs came from the cache"))?;
    }
    Partitioning::of(manifest).print()?;
    plan::print_plan(plan)?;
    if let Some(partitions) = manifest.partitions {
        return Ok(output::print(&format!("all partitions: root {}", partitions.root))?);
    }
    for (index, shard) in manifest.shards.iter().enumerate() {
        output::print(&format!("shard {index}: root {}", shard.root))?;
    }
    Ok(())
}
