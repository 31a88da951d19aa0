//! `quoth publish --worker`, and what `--gather` has to do with its parts.

use anyhow::Result;
use clap::{Args, Command, Id};
use quoth_client::Config;
use quoth_merkle_commit::Digest;
use quoth_merkle_commit::io::now;
use quoth_publish::{Part, Progress, Request, Share, Worker};
use quoth_store::Store;
use serde::Serialize;

use super::{Partitioning, Reporting};
use crate::progress::Stderr;
use crate::report::About;
use crate::{output, publisher};

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    about: About,
    status: &'static str,
    worker: u32,
    workers: u32,
    part: Digest,
    #[serde(flatten)]
    partitioning: Partitioning,
}

pub fn run(
    config: &Config,
    mut request: Request,
    share: Share,
    reporting: &Reporting,
) -> Result<()> {
    let name = request.name.clone();
    reporting.run(About::dataset(&name), |about| {
        request.options.roots = config.tls_roots()?;
        let (log, store) = (publisher::verified_log(config)?, publisher::own_store(config)?);
        let (history, oprf) = (&log.history(), &publisher::oprf_folder(config));
        let registry = log.registry(now())?;
        let worker = Worker { registry, history, store: &store, oprf, progress: &Stderr };
        let Part { digest, version, partitions, built, .. } = worker.build(request, share)?;
        if !reporting.format.json {
            let (first, last) = (built.start, built.end - 1);
            output::print(&format!(
                "stored partitions {first} to {last} of {name} version {version}, as the part {digest}"
            ))?;
        }
        Ok(Report {
            about: About { version: Some(version), ..about.clone() },
            status: "built",
            worker: share.worker(),
            workers: share.workers(),
            part: digest,
            partitioning: Partitioning::new(partitions),
        })
    })
}

/// The arguments that say what to build. The workers have settled that.
pub fn not_for_gathering() -> Vec<Id> {
    let request = Request::augment_args(Command::new("request"));
    let ids = request.get_arguments().map(|argument| argument.get_id().clone());
    let for_workers =
        ids.filter(|id| !["name", "force", "change_settings", "dry_run"].contains(&id.as_str()));
    for_workers.chain(["worker".into()]).collect()
}

/// This comes last, so that a gathering that fails can be run again.
pub fn remove_reports(store: &Store, parts: &[Digest]) {
    if let Err(error) = parts.iter().try_for_each(|&part| store.remove(part)) {
        Stderr.note(&format!(
            "warning: the workers' reports are left for `quoth prune --orphans`: {error}"
        ));
    }
}
