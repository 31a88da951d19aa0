//! `quoth prune`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use quoth_client::Config;
use quoth_merkle_commit::io::{Log, now};
use quoth_publish::{Progress, PruneRequest, Pruned, Pruner};
use quoth_store::{Access, Store};
use serde::Serialize;

use crate::exit::Exit;
use crate::progress::Stderr;
use crate::report::{self, About, Format};
use crate::{output, publisher};

/// A cosignature this recent will do, so that a prune just after a publication need not wait.
const SLACK_SECONDS: u64 = 10;
const POLL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    request: PruneRequest,
    /// First wait until the overlap of earlier versions has ended.
    #[arg(long)]
    wait: bool,
    /// The store to delete from [default: publish.store]
    #[arg(long, value_name = "LOCATION")]
    store: Option<PathBuf>,
    /// A file with the token for that store.
    #[arg(long, value_name = "FILE", requires = "store")]
    store_token: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
    /// Write what is printed to this file too, and exit with 0 even if files are left. The operator
    /// reads it, and would try a failed Job again.
    #[arg(long, value_name = "FILE", hide = true)]
    report: Option<PathBuf>,
}

/// The files of one version that were deleted, or were left for one reason.
#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    about: About,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    files: Vec<&'a str>,
}

pub fn run(config: &Config, arguments: &Arguments) -> Result<Exit> {
    arguments.format.or_failure(&About::dataset(&arguments.request.name), prune(config, arguments))
}

fn prune(config: &Config, arguments: &Arguments) -> Result<Exit> {
    let (store, log) = (arguments.store(config)?, publisher::checked_log(config)?);
    let oprf = publisher::oprf_folder(config);
    let pruner = Pruner { log: &log, store: &store, oprf: &oprf, progress: &Stderr };
    if arguments.wait {
        pruner.await_retirement(&arguments.request)?;
    }
    let (now, mut files) = (now(), Vec::new());
    // A folder log cannot lag, and its witness has no clock but this machine's.
    if matches!(log, Log::Server(_)) && !arguments.request.dry_run {
        await_cosignature(config, now)?;
    }
    let outcome = pruner.prune(&arguments.request, now, &mut files);

    let reason = |it: &Pruned| it.left.as_ref().map(ToString::to_string);
    files.sort_by_cached_key(|it| (it.version.is_none(), it.version, reason(it), it.kind));
    let groups = files.chunk_by(|a, b| (a.version, reason(a)) == (b.version, reason(b)));
    let mut lines: Vec<_> = groups.map(|group| arguments.describe(group)).collect();
    let is_complete = outcome.is_ok() && !files.iter().any(Pruned::is_outstanding);
    if is_complete && !arguments.format.json && files.iter().all(|it| it.left.is_some()) {
        lines.push("nothing to delete".into());
    }
    lines.iter().try_for_each(|line| output::print(line))?;
    outcome?;
    if let Some(path) = &arguments.report {
        std::fs::write(path, lines.join("\n")).with_context(|| path.display().to_string())?;
        return Ok(Exit::Done);
    }
    Ok(if is_complete { Exit::Done } else { Exit::LEFT })
}

/// Waits until witnesses have cosigned the log at `time` or later. Otherwise a log that lags could
/// hide a live version, and a clock that is ahead could end an overlap early.
fn await_cosignature(config: &Config, time: u64) -> Result<()> {
    let mut waiting = None;
    loop {
        let fresh_until = publisher::verified_log(config)?.fresh_until();
        let cosigned_at = fresh_until.saturating_sub(config.trust.max_age_seconds);
        if time.saturating_sub(cosigned_at) <= SLACK_SECONDS {
            return Ok(());
        }
        waiting.get_or_insert_with(|| Stderr.start("waiting for the log's next cosignature", None));
        std::thread::sleep(POLL);
    }
}

impl Arguments {
    fn store(&self, config: &Config) -> Result<Store> {
        match (&self.store, self.store_token.clone()) {
            (Some(given), token_file @ Some(_)) => {
                let access = Access { roots: config.tls_roots()?, token_file };
                Ok(Store::new(given, Path::new(""), access)?)
            }
            (Some(given), None) => publisher::store(config, given, Path::new("")),
            (None, _) => publisher::own_store(config),
        }
    }

    fn describe(&self, group: &[Pruned]) -> String {
        let (name, Pruned { version, left, .. }) = (&self.request.name, &group[0]);
        let (version, commitment) = version.unzip();
        let (status, done) = match left {
            Some(_) => ("left", "left"),
            None if self.request.dry_run => ("dry_run", "would delete"),
            None => ("deleted", "deleted"),
        };
        let line = Line {
            about: About { version, commitment, ..About::dataset(name) },
            status,
            reason: left.as_ref().map(ToString::to_string),
            files: group.iter().map(|it| it.file.as_str()).collect(),
        };
        if self.format.json {
            return report::json(&line);
        }
        let count = |files: &[Pruned]| match files.len() {
            1 => format!("1 {}", files[0].kind.noun()),
            count => format!("{count} {}s", files[0].kind.noun()),
        };
        let counts: Vec<_> = group.chunk_by(|a, b| a.kind == b.kind).map(count).collect();
        let whose = version.map_or("in no manifest".into(), |it| format!("{name} version {it}"));
        let reason = line.reason.map(|it| format!(" ({it})")).unwrap_or_default();
        format!("{whose}: {done} {}{reason}", counts.join(", "))
    }
}
