//! `quoth prune`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use quoth_client::Config;
use quoth_publish::{PruneRequest, Pruned, Pruner};
use quoth_store::{Access, Store};
use serde::Serialize;

use crate::progress::Stderr;
use crate::report::{self, About, Format};
use crate::{output, publisher};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    request: PruneRequest,
    /// The store to delete from [default: publish.store]
    #[arg(long, value_name = "LOCATION")]
    store: Option<PathBuf>,
    /// A file with the token for that store.
    #[arg(long, value_name = "FILE", requires = "store")]
    store_token: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
    /// Write what is printed to this file too. The operator reads it.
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

pub fn run(config: &Config, arguments: &Arguments) -> Result<()> {
    arguments.format.or_failure(&About::dataset(&arguments.request.name), prune(config, arguments))
}

fn prune(config: &Config, arguments: &Arguments) -> Result<()> {
    let (store, log) = (arguments.store(config)?, publisher::checked_log(config)?);
    let oprf = publisher::oprf_folder(config);
    let pruner = Pruner { log: &log, store: &store, oprf: &oprf, progress: &Stderr };
    let mut files = Vec::new();
    let outcome = pruner.prune(&arguments.request, &mut files);

    let reason = |it: &Pruned| it.left.as_ref().map(ToString::to_string);
    files.sort_by_cached_key(|it| (it.version.is_none(), it.version, reason(it), it.kind));
    let groups = files.chunk_by(|a, b| (a.version, reason(a)) == (b.version, reason(b)));
    let mut lines: Vec<_> = groups.map(|group| arguments.describe(group)).collect();
    if outcome.is_ok() && !arguments.format.json && files.iter().all(|it| it.left.is_some()) {
        lines.push("nothing to delete".into());
    }
    lines.iter().try_for_each(|line| output::print(line))?;
    outcome?;
    if let Some(path) = &arguments.report {
        std::fs::write(path, lines.join("\n")).with_context(|| path.display().to_string())?;
    }
    Ok(())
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
