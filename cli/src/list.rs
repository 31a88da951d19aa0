//! `quoth list`

use anyhow::{Result, bail};
use quoth_apsi::KeyOwners;
use quoth_client::Config;
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::LoggedVersion;
use quoth_merkle_commit::{Digest, Manifest, Name};
use quoth_publish::{Mode, Plan, Source};
use serde::Serialize;

use crate::admin::date;
use crate::exit::Exit;
use crate::output;
use crate::publisher::verified_log;

#[derive(clap::Args)]
pub struct Arguments {
    /// List every version of this dataset [default: the latest of each]
    name: Option<Name>,
    /// List every version that is live, and no other.
    #[arg(long)]
    live: bool,
    /// Print one JSON object a line.
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Line<'a> {
    name: &'a Name,
    version: u64,
    state: &'static str,
    mode: &'static str,
    records: Option<u64>,
    shards: usize,
    published_at: u64,
    manifest: Digest,
    scheme: &'a Name,
    /// About the most memory that one shard's enclave takes.
    enclave_bytes: Option<u64>,
    /// For a set whose OPRF key is its own, the file that its servers need.
    oprf_key_file: Option<String>,
}

pub fn run(config: &Config, arguments: &Arguments) -> Result<Exit> {
    let (log, now) = (verified_log(config)?, now());
    let (history, registry) = (log.history(), log.registry(now)?);
    let owners = KeyOwners::new(history.manifests());
    let datasets = registry.dataset_names().map(|name| history.of(name));
    let versions = match &arguments.name {
        Some(name) => history.of(name),
        None if arguments.live => datasets.flatten().collect(),
        None => datasets.filter_map(|mut versions| versions.pop()).collect(),
    };
    if let (Some(name), []) = (&arguments.name, &versions[..]) {
        bail!("the dataset {name} is not in the log");
    }
    let width =
        versions.iter().map(|version| version.manifest.name.as_str().len()).fold(4, usize::max);
    if !arguments.json {
        output::print(&format!(
            "{:width$}  VERSION  STATE    MODE        RECORDS  SHARDS  PUBLISHED",
            "NAME"
        ))?;
    }
    for LoggedVersion { manifest, was_revoked, digest, .. } in versions {
        let live = registry.live_versions(&manifest.name, now);
        let state = match live.map(|live| live.iter().any(|live| live.digest == *digest)) {
            Ok(true) => "live",
            _ if *was_revoked => "revoked",
            Ok(false) => "retired",
            Err(_) => "lapsed",
        };
        if arguments.live && state != "live" {
            continue;
        }
        let plan = Plan::from_manifest(manifest).ok();
        let mode = match Source::of(manifest).map(|source| source.mode) {
            Ok(Mode::Keyword) => "keyword",
            Ok(Mode::Set) => "set",
            Ok(Mode::Index | Mode::Fixed(_) | Mode::Sealpir(_)) => "index",
            Err(_) => match plan {
                Some(Plan::Circuit(_)) => "circuit",
                Some(Plan::Outside(_)) => "outside",
                _ => "unknown",
            },
        };
        let records = plan.as_ref().and_then(Plan::records);
        let (&Manifest { ref name, version, published_at, .. }, shards) =
            (manifest, manifest.shards.len());
        let oprf_key = plan.as_ref().and_then(Plan::oprf_key);
        let own_key = oprf_key.filter(|&key| owners.belongs_to(key, name));
        output::print(&if arguments.json {
            serde_json::to_string(&Line {
                name,
                version,
                state,
                mode,
                records,
                shards,
                published_at,
                manifest: *digest,
                scheme: &manifest.scheme,
                enclave_bytes: plan.map(|it| it.cost().memory_bytes),
                oprf_key_file: own_key.map(|key| key.file_name()),
            })?
        } else {
            let (records, date) =
                (records.map_or("-".into(), |count| count.to_string()), date(published_at));
            format!(
                "{:width$}  {version:>7}  {state:7}  {mode:7}  {records:>10}  {shards:>6}  {date}",
                name.as_str()
            )
        })?;
    }
    Ok(Exit::Done)
}
