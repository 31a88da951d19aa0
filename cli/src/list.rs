//! `quoth list`

use anyhow::{Result, bail};
use quoth_client::Config;
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::{LoggedVersion, Registry};
use quoth_merkle_commit::{Digest, Name};
use quoth_publish::{Mode, Plan, Source};
use quoth_registry::{Engines, Kind};
use quoth_sets::KeyOwners;
use serde::Serialize;

use crate::admin::date;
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
    /// Of each partition.
    shards: usize,
    /// 1 if it is asked as a whole.
    partitions: u32,
    revealed_bits: u32,
    published_at: u64,
    manifest: Digest,
    scheme: &'a Name,
    /// `None` if this release cannot read the manifest.
    kind: Option<Kind>,
    /// The program that serves it. An outside scheme has none of Quoth's programs.
    server: Option<&'static str>,
    /// The program that answers this version's queries.
    enclave: Option<&'static str>,
    /// The program that clients give their keys to, if this version needs one. It may be `enclave` too.
    keyed_enclave: Option<&'static str>,
    /// The server's `--enclave`, which is the same for every engine of that server.
    default_enclave: Option<&'static str>,
    /// About the most memory that one shard's enclave takes, if it holds every partition.
    enclave_bytes: Option<u64>,
    /// The same, if the partitions are served in 1, 2, 4 and so on ranges.
    range_bytes: Vec<u64>,
    /// For a set whose OPRF key is its own, the file that its servers need.
    oprf_key_file: Option<String>,
}

pub fn run(config: &Config, arguments: &Arguments) -> Result<()> {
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
    let width = versions.iter().map(|it| it.manifest.name.as_str().len()).fold(4, usize::max);
    if !arguments.json {
        let headings =
            "VERSION  STATE    MODE        RECORDS  SHARDS  PUBLISHED             PARTITIONS  BITS";
        output::print(&format!("{:width$}  {headings}", "NAME"))?;
    }
    for version in versions {
        let state = state(version, registry, now);
        if arguments.live && state != "live" {
            continue;
        }
        let line = Line::new(version, state, &owners);
        output::print(&if arguments.json { output::json(&line) } else { line.text(width) })?;
    }
    Ok(())
}

/// `live`, `retired`, `revoked` or `lapsed`.
pub fn state(version: &LoggedVersion, registry: &Registry, now: u64) -> &'static str {
    let live = registry.live_versions(&version.manifest.name, now);
    match live.map(|live| live.iter().any(|live| live.digest == version.digest)) {
        Ok(true) => "live",
        _ if version.was_revoked => "revoked",
        Ok(false) => "retired",
        Err(_) => "lapsed",
    }
}

impl<'a> Line<'a> {
    fn new(version: &'a LoggedVersion, state: &'static str, owners: &KeyOwners) -> Self {
        let (manifest, engines) = (&version.manifest, Engines::BUILT_IN);
        let plan = Plan::from_manifest(manifest).ok();
        let kind = plan.as_ref().map(Plan::kind);
        let engine = kind.and(engines.get(manifest.scheme.as_str()));
        let oprf_key = plan.as_ref().and_then(Plan::oprf_key);
        let own_key = oprf_key.filter(|&key| owners.belongs_to(key, &manifest.name));
        let partitions = manifest.partitions.map_or(1, |partitions| partitions.count);
        let in_ranges = |plan: &Plan| {
            let cost = plan.cost();
            (0..=partitions.ilog2()).map(move |k| cost.memory_for(partitions >> k))
        };
        let range_bytes: Vec<_> = plan.iter().flat_map(in_ranges).collect();
        Self {
            name: &manifest.name,
            version: manifest.version,
            state,
            mode: match (Source::of(manifest).map(|source| source.mode), kind) {
                (Ok(Mode::Keyword), _) => "keyword",
                (Ok(Mode::Set), _) => "set",
                (Ok(Mode::Index | Mode::Fixed(_) | Mode::Microsoft(_)), _) => "index",
                (_, Some(Kind::Circuit)) => "circuit",
                (_, Some(Kind::Outside)) => "outside",
                _ => "unknown",
            },
            records: manifest
                .partitions
                .map_or(plan.as_ref().and_then(Plan::records), |it| it.records),
            shards: manifest.shards.len(),
            partitions,
            revealed_bits: manifest.revealed_bits(),
            published_at: manifest.published_at,
            manifest: version.digest,
            scheme: &manifest.scheme,
            kind,
            server: engine.and(kind).map(Kind::server),
            enclave: engine.map(|it| it.enclave),
            keyed_enclave: engine
                .filter(|_| plan.as_ref().is_some_and(Plan::is_keyed))
                .and_then(|it| it.keyed_enclave),
            default_enclave: kind.and_then(|kind| Some(engines.serving(kind).first()?.enclave)),
            enclave_bytes: range_bytes.first().copied(),
            range_bytes,
            oprf_key_file: own_key.map(|key| key.file_name()),
        }
    }

    fn text(&self, width: usize) -> String {
        let Self { name, version, state, mode, shards, partitions, revealed_bits, .. } = self;
        let records = self.records.map_or("-".into(), |count| count.to_string());
        let (name, date) = (name.as_str(), date(self.published_at));
        format!(
            "{name:width$}  {version:>7}  {state:7}  {mode:7}  {records:>10}  {shards:>6}  {date}  {partitions:>10}  {revealed_bits:>4}"
        )
    }
}
