//! A file held against a published version, as its publisher read theirs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use quoth_apsi::oprf::{Input, Output};
use quoth_client::{Client, Config, Dataset};
use quoth_merkle_commit::Manifest;
use quoth_publish::{Build, Content, Differences, Mode, Plan, Source, SourceError};
use quoth_store::Store;

use crate::publish::oprf_folder;
use crate::{block_on, progress};

const INPUTS_AT_A_TIME: usize = 1 << 15;
const PLACES_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Subjects {
    /// The dataset.
    name: String,
    /// The file to compare it with.
    pub file: PathBuf,
    /// A version that is still live [default: the latest]
    #[arg(long, value_name = "N")]
    version: Option<u64>,
    /// The published shards, to say which records differ [default: publish.store]
    #[arg(long, value_name = "STORE")]
    pub store: Option<PathBuf>,
    #[command(flatten)]
    pub leeway: Leeway,
}

/// What a publisher may have allowed that a manifest does not record.
#[derive(clap::Args)]
pub struct Leeway {
    /// Leave out rows that are bad, as `publish --rejects` does.
    #[arg(long)]
    skip_bad_rows: bool,
    /// Refuse a file that holds more than this once decompressed.
    #[arg(long, value_name = "BYTES", default_value_t = quoth_ingest::DEFAULT_MAX_BYTES)]
    max_bytes: u64,
}

pub struct Comparison {
    pub content: Content,
    /// The file's commitment if it is the published one, or else how they differ.
    pub outcome: Result<Build, Vec<String>>,
    /// The lines of the bad rows that were left out.
    pub skipped: Vec<u64>,
    plan: Plan,
    outputs: Vec<Output>,
}

/// A client that does not wait for audits, since those start here.
pub fn client(config: &Config) -> Result<Client> {
    let mut config = config.clone();
    config.required_auditors.clear();
    Ok(Client::new(config)?)
}

impl Subjects {
    pub fn dataset(&self, config: &Config) -> Result<Dataset> {
        let mut live = block_on(client(config)?.versions(&self.name))?.into_iter();
        let dataset =
            live.find(|live| self.version.is_none_or(|version| live.manifest().version == version));
        dataset.with_context(|| format!("that version of {} is not live", self.name))
    }
}

impl Comparison {
    /// The file may have been saved otherwise than the publisher's, so it gets a second reading.
    pub fn new(config: &Config, dataset: &Dataset, file: &Path, leeway: &Leeway) -> Result<Self> {
        let (manifest, plan) = (dataset.manifest(), Plan::from_manifest(dataset.manifest())?);
        let read = |source: &Source| {
            let mut skipped = Vec::new();
            let content = progress::step(&format!("reading {}", file.display()), || {
                match leeway.skip_bad_rows {
                    true => Content::read_with(file, source, |rejected| {
                        skipped.push(rejected.line);
                        Ok(())
                    }),
                    false => Content::read(file, source),
                }
            });
            content.map(|content| (content, skipped))
        };
        let compare =
            |(content, skipped): (Content, Vec<u64>), earlier: Option<&Self>| -> Result<Self> {
                let outputs = match (&plan, earlier) {
                    (
                        Plan::Lookups(_) | Plan::Stateless(_) | Plan::Circuit(_) | Plan::Outside(_),
                        _,
                    ) => Vec::new(),
                    (_, Some(earlier)) if earlier.content.inputs() == content.inputs() => {
                        earlier.outputs.clone()
                    }
                    (Plan::Set(set), _) => apply_oprf(config, dataset, set, &content.inputs())?,
                };
                let outcome = match progress::step("rebuilding the commitment", || {
                    content.rebuild(&plan, &outputs)
                }) {
                    Ok(build) => matching(build, manifest),
                    Err(error @ SourceError::Scratch(_)) => return Err(error.into()),
                    Err(error) => {
                        Err(vec![format!("the file does not fit the published shape: {error}")])
                    }
                };
                Ok(Self { content, outcome, skipped, plan: plan.clone(), outputs })
            };

        let mut source = Source::of(manifest)?;
        source.max_bytes = leeway.max_bytes;
        let first = match read(&source) {
            Ok(content) => Ok(compare(content, None)?),
            Err(error) => Err(anyhow::Error::from(error).context(file.display().to_string())),
        };
        if first.as_ref().is_ok_and(|first| first.outcome.is_ok()) || !file.is_file() {
            return first;
        }
        source.columns = source.columns.unsettled();
        match read(&source) {
            Ok(content)
                if !first.as_ref().is_ok_and(|first| first.content.schema == content.0.schema) =>
            {
                compare(content, first.as_ref().ok())
            }
            _ => first,
        }
    }

    /// Says which records differ.
    pub fn records(&self, store: &Store, dataset: &Dataset) -> Result<Vec<String>> {
        let shards = store.read(dataset.manifest())?;
        let Differences { added, changed, removed, .. } =
            self.content.differences(&self.plan, &self.outputs, &shards)?;

        let removed = (removed > 0).then(|| format!("{removed} published but not in the file"));
        let lines = [
            self.list("in the file but not published", &added),
            self.list("published with another value", &changed),
            removed,
        ];
        let mut lines: Vec<String> = lines.into_iter().flatten().collect();
        if lines.is_empty() {
            lines.push(
                "all of the file is published, but the rows were built by other rules".into(),
            );
        }
        Ok(lines)
    }

    /// Counts some places in the file, and names the first few.
    pub fn list(&self, what: &str, places: &[u64]) -> Option<String> {
        let unit = if matches!(self.content.mode, Mode::Fixed(_) | Mode::Sealpir(_)) {
            "record"
        } else {
            "line"
        };
        let shown: Vec<String> = places.iter().take(PLACES_SHOWN).map(u64::to_string).collect();
        let more = if places.len() > shown.len() { ", …" } else { "" };
        (!places.is_empty())
            .then(|| format!("{} {what}: {unit} {}{more}", places.len(), shown.join(", ")))
    }
}

/// With the key if it is here. Otherwise through the server, which sees none of the items.
fn apply_oprf(
    config: &Config,
    dataset: &Dataset,
    set: &quoth_apsi::Plan,
    inputs: &[Input],
) -> Result<Vec<Output>> {
    let folder = oprf_folder(config);
    if let Ok(key) = folder.key(set.oprf_key()) {
        return Ok(progress::counted("applying the OPRF", inputs.len(), |done| {
            folder.evaluate(&key, inputs, done)
        })
        .outputs);
    }
    let client = client(config)?;
    let has_the_key = |live: &Dataset| {
        quoth_apsi::Plan::from_manifest(live.manifest())
            .is_ok_and(|live| live.oprf_key() == set.oprf_key())
    };
    let (parts, mut outputs) = (inputs.chunks(INPUTS_AT_A_TIME), Vec::new());
    progress::counted("applying the server's OPRF", parts.len(), |done| {
        block_on(async {
            let live = client.versions(dataset.manifest().name.as_str()).await?;
            let served = live.iter().find(|live| has_the_key(live)).unwrap_or(dataset);
            for part in parts {
                outputs.extend(client.oprf(served, part.to_vec()).await?);
                done();
            }
            Ok(())
        })
    })?;
    Ok(outputs)
}

/// The build, or how it differs from the manifest.
pub fn matching(build: Build, manifest: &Manifest) -> Result<Build, Vec<String>> {
    let mismatches = build.mismatches(manifest);
    if mismatches.is_empty() { Ok(build) } else { Err(mismatches) }
}
