//! `quoth audit`

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use quoth_client::{Client, Config, Dataset};
use quoth_merkle_commit::io::{Store, now};
use quoth_merkle_commit::log::{self, Statement, Subject};
use quoth_merkle_commit::tree::{Tree, leaf_hash};
use quoth_merkle_commit::{Digest, Manifest, Shard};
use quoth_psi::oprf::Output;
use quoth_publish::{Audit, Differences, Rebuilt};

use crate::exit::Exit;
use crate::{block_on, output, progress, publisher};

const INPUTS_AT_A_TIME: usize = 1 << 15;
const PLACES_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// The dataset.
    name: String,
    /// The file that it is said to hold.
    file: PathBuf,
    /// A version that is still live [default: the latest]
    #[arg(long, value_name = "N")]
    version: Option<u64>,
    /// If they match, sign an audit into the log with this auditor's key.
    #[arg(long, value_name = "KEY")]
    sign: Option<PathBuf>,
    /// The published shards, to say which records differ [default: publish.store]
    #[arg(long, value_name = "FOLDER")]
    store: Option<PathBuf>,
}

pub fn run(mut config: Config, arguments: &Arguments) -> Result<Exit> {
    let Arguments { name, file, version, sign, store } = arguments;
    let signer = sign.as_deref().map(publisher::read_key).transpose()?;
    // The audits that a client waits for start here.
    config.required_auditors.clear();
    let client = Client::new(config.clone())?;
    let mut live = block_on(client.versions(name))?.into_iter();
    let dataset =
        live.find(|live| version.is_none_or(|version| live.manifest().version == version));
    let dataset = dataset.with_context(|| format!("that version of {name} is not live"))?;
    let manifest = dataset.manifest();

    let content = fs::read(file).with_context(|| file.display().to_string())?;
    let (audit, outputs) = read(&client, &dataset, file, &content)?;
    let title =
        format!("{} version {}, manifest {}", manifest.name, manifest.version, dataset.digest());
    if let Rebuilt::Different(mut reasons) =
        progress::step("rebuilding the commitment", || audit.rebuild(&outputs))
    {
        let shards =
            super::store(&config, store.as_deref()).and_then(|store| shards(&store, manifest));
        match shards {
            Some(shards) => {
                reasons.extend(describe(&audit.differences(&outputs, &shards), manifest))
            }
            None => reasons
                .push("give the published shards with --store to see which records differ".into()),
        }
        output::print(&format!("MISMATCH with {title}"))?;
        reasons.iter().try_for_each(|reason| output::print(&format!("  {reason}")))?;
        return Ok(Exit::Unverified);
    }
    output::print(&format!("the file matches {title}"))?;
    if manifest.source_sha256.is_some_and(|published| published != Digest::of(&content)) {
        output::print(
            "its records are the same, but its bytes are not those that the manifest names",
        )?;
    }
    if let Some(signer) = signer {
        let subject = Subject::Audit(dataset.digest(), signer.public().label());
        publisher::append(
            &config,
            &signer,
            subject,
            &Statement::Audit(log::Audit { audited_at: now() }),
        )?;
        output::print(&format!("logged an audit by {}", signer.public().label()))?;
    }
    Ok(Exit::Done)
}

/// Reads a source, and for a set has the server apply its OPRF, which shows it none of the items.
pub fn read<'a>(
    client: &Client,
    dataset: &'a Dataset,
    file: &Path,
    content: &'a [u8],
) -> Result<(Audit<'a>, Vec<Output>)> {
    let audit =
        Audit::new(dataset.manifest(), content).with_context(|| file.display().to_string())?;
    let (inputs, mut outputs) = (audit.inputs(), Vec::new());
    if dataset.is_set() {
        let parts = inputs.chunks(INPUTS_AT_A_TIME);
        progress::counted("applying the server's OPRF", parts.len(), |done| {
            block_on(async {
                for part in parts {
                    outputs.extend(client.oprf(dataset, part.to_vec()).await?);
                    done();
                }
                Ok(())
            })
        })?;
    }
    Ok((audit, outputs))
}

/// `None` unless all are there and hash to their roots.
fn shards(store: &Store, manifest: &Manifest) -> Option<Vec<Vec<u8>>> {
    let read = |shard: &Shard| {
        let (mut rows, size) = (Vec::new(), shard.rows * u64::from(manifest.row_bytes));
        store.open(shard.root).ok()?.take(size).read_to_end(&mut rows).ok()?;
        let tree = Tree::new(rows.chunks(manifest.row_bytes as usize).map(leaf_hash).collect());
        (rows.len() as u64 == size && tree.root() == shard.root).then_some(rows)
    };
    manifest.shards.iter().map(read).collect()
}

fn describe(differences: &Differences, manifest: &Manifest) -> Vec<String> {
    let is_raw = manifest.records == quoth_records::Schema::raw().to_json();
    let list = |what: &str, places: &[u64]| {
        let shown: Vec<String> = places.iter().take(PLACES_SHOWN).map(u64::to_string).collect();
        let (unit, more) = (
            if is_raw { "record" } else { "line" },
            if places.len() > shown.len() { ", …" } else { "" },
        );
        (!places.is_empty())
            .then(|| format!("{} {what}: {unit} {}{more}", places.len(), shown.join(", ")))
    };
    let extra = differences
        .extra
        .filter(|&count| count > 0)
        .map(|count| format!("{count} published but not in the file"));
    let lines = [
        list("in the file but not published", &differences.missing),
        list("published with another value", &differences.changed),
        extra,
    ];
    let lines: Vec<String> = lines.into_iter().flatten().collect();
    if lines.is_empty() {
        return vec![
            "all of the file is published, so the rows hold more, or were built by other rules"
                .into(),
        ];
    }
    lines
}
