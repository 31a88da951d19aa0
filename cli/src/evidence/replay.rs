//! `quoth replay`: runs the very enclave that a receipt names, on the committed data.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, anyhow, bail, ensure};
use quoth_client::{Config, Dataset, Partition, Proof, VerifiedBundle};
use quoth_merkle_commit::{Digest, Manifest};
use quoth_publish::{Build, Files, Leeway};
use quoth_store::Store;
use quoth_wire::{Channel, Control, Launch, Message, Outcome, WireError};
use serde::Serialize;

use super::deployment::{Shards, auditor};
use crate::exit::Exit;
use crate::progress;
use crate::report::{About, Format};

#[derive(clap::Args)]
pub struct Arguments {
    /// A bundle that `--save` wrote.
    file: PathBuf,
    /// The published shards [default: the configuration's]
    #[arg(long, value_name = "STORE")]
    store: Option<PathBuf>,
    /// Rebuild the shards from this file, as `quoth audit` does.
    #[arg(long, value_name = "FILE", conflicts_with = "store")]
    source: Option<PathBuf>,
    #[command(flatten)]
    leeway: Leeway,
    /// An enclave program that the receipts name [default: those beside this program]
    #[arg(long, value_name = "FILE")]
    enclave: Vec<PathBuf>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    about: About,
    status: &'static str,
    #[serde(flatten)]
    wrong: Option<WrongAnswer>,
}

#[derive(Serialize)]
struct WrongAnswer {
    node_key: String,
    enclave: Digest,
    shard: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    partition: Option<u32>,
}

pub fn run(config: Config, arguments: &Arguments) -> Result<Exit> {
    let bundle = super::open(&config, &arguments.file, arguments.format)?;
    let about = About::exchange(bundle.proof());
    arguments.format.or_failure(&about, replay(&config, &bundle, arguments))
}

fn replay(config: &Config, bundle: &VerifiedBundle, arguments: &Arguments) -> Result<Exit> {
    let Proof { dataset, receipts, .. } = bundle.proof();
    let Manifest { name, version, scheme, .. } = dataset.manifest();
    ensure!(
        !bundle.proof().key_shared,
        "this exchange cannot be replayed, since only the enclave that answered it could unwrap its key; `quoth verify` checks its receipts"
    );
    let rebuild = |file| rebuild(config, dataset, file, arguments.leeway);
    let rebuilt = arguments.source.as_deref().map(rebuild).transpose()?;
    let load = |program: &Path, partition: Option<&Partition>, shard: u32| {
        let own =
            partition.map(|it| it.proof().verify(dataset.manifest(), it.number())).transpose()?;
        let shards;
        let rows: Box<dyn Read> = match &rebuilt {
            Some(build) => build.shards[shard as usize].reader()?,
            None => {
                let manifest = own.as_ref().unwrap_or(dataset.manifest());
                shards = Shards::new(config, manifest, arguments.store.as_deref())?;
                Box::new(shards.open(shard).context("cannot replay without the rows or --source")?)
            }
        };
        match partition {
            Some(it) => Enclave::start(program, dataset, shard, Store::upload_of(it.proof(), rows)),
            None => Enclave::start(program, dataset, shard, rows),
        }
    };

    let (mut by_enclave, mut lies) = (BTreeMap::<_, Vec<_>>::new(), 0);
    for (call, attested) in bundle.calls().zip(receipts) {
        let held = (call.enclave, call.partition.map(Partition::number), call.shard);
        by_enclave.entry(held).or_default().push((call, attested));
    }
    for ((code, partition, shard), calls) in by_enclave {
        let program = find_program(code, &arguments.enclave)?;
        let held = partition
            .map_or(format!("shard {shard}"), |it| format!("shard {shard} of partition {it}"));
        let mut enclave = progress::step(&format!("loading {held}"), || {
            load(&program, calls[0].0.partition, shard)
        })?;
        for (call, attested) in calls {
            if !enclave.answer(&call.request)?.is_some_and(|replies| call.signed(&replies)) {
                lies += 1;
                let (node, key) = (&attested.node, hex::encode(&attested.receipt.key_name));
                let text = format!(
                    "WRONG ANSWER: node {node} (key {key}) signed replies that enclave {code} does not give on {held} of {name} version {version}"
                );
                let mut about = About::version(dataset.manifest(), dataset.digest());
                about.node = Some(node.clone());
                let wrong = Some(WrongAnswer { node_key: key, enclave: code, shard, partition });
                arguments.format.print(&Report { about, status: "mismatch", wrong }, &text)?;
            }
        }
    }
    if lies > 0 {
        if quoth_registry::Engines::BUILT_IN.get(scheme.as_str()).is_none() {
            eprintln!(
                "this proves a lie only if that enclave gives the same bytes on every machine"
            );
        }
        return Ok(Exit::Unverified);
    }
    let text = format!("every signed reply is the right one for {name} version {version}");
    let report = Report { about: About::exchange(bundle.proof()), status: "match", wrong: None };
    arguments.format.print(&report, &text)?;
    Ok(Exit::Done)
}

fn rebuild(config: &Config, dataset: &Dataset, file: &Path, leeway: Leeway) -> Result<Build> {
    ensure!(
        dataset.partitions() == 1,
        "a dataset with partitions is replayed from its shards; give a copy of them with --store"
    );
    let files = Files::new(&[file.to_owned()], config.tls_roots()?)?;
    let outcome = auditor(config, dataset.manifest(), None, leeway).compare(&files)?.outcome;
    let build = outcome.map_err(|mismatches| {
        anyhow!("{} is not the committed data: {}", files.name().display(), mismatches[0])
    })?;
    Ok(build.expect("only the rows of partitions are not kept"))
}

/// Finds the program with exactly this hash. Another build might give other bytes, which would
/// accuse an honest node.
fn find_program(code: Digest, given: &[PathBuf]) -> Result<PathBuf> {
    let this_program = std::env::current_exe()?;
    let beside = fs::read_dir(this_program.parent().unwrap_or(&this_program))?
        .flatten()
        .map(|file| file.path());
    let beside = beside.filter(|path| path.to_string_lossy().ends_with("-enclave"));
    let mut candidates = given.iter().cloned().chain(beside);
    let found =
        candidates.find(|path| fs::read(path).is_ok_and(|bytes| Digest::of(&bytes) == code));
    let missing =
        || format!("the receipt names the enclave {code}; give that program with --enclave");
    Ok(found.with_context(missing)?.canonicalize()?)
}

/// An enclave's process, which is killed when this is dropped.
struct Enclave {
    process: Child,
    pipes: Channel<ChildStdout, ChildStdin>,
}

impl Enclave {
    fn start(program: &Path, dataset: &Dataset, shard: u32, rows: impl Read) -> Result<Self> {
        let process =
            Command::new(program).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = process.with_context(|| format!("cannot run {}", program.display()))?;
        let (input, output) =
            process.stdout.take().zip(process.stdin.take()).expect("both are piped");
        let mut enclave = Self { process, pipes: Channel { input, output } };
        let threads = std::thread::available_parallelism()?.get().try_into().unwrap_or(u16::MAX);
        let pipes = &mut enclave.pipes;
        let upload = || {
            pipes.send(&Control::Launch(Launch { shard, threads }))?;
            pipes.send_data(dataset.manifest_json().as_bytes())?;
            pipes.send_rows(rows)
        };
        upload().map_err(|error| pipes.explain(error))?;
        let is_ready =
            matches!(pipes.receive_control()?, Control::Ready | Control::ReadyForGroups(_));
        ensure!(is_ready, WireError::Unexpected);
        Ok(enclave)
    }

    /// `None` if it rejects the request.
    fn answer(&mut self, request: &[(u8, &[u8])]) -> Result<Option<Vec<Message>>> {
        self.pipes.send_messages(request.iter().copied(), &Control::End)?;
        let (replies, Control::Done(outcome)) = self.pipes.receive_messages()? else {
            bail!(WireError::Unexpected)
        };
        Ok((outcome == Outcome::Answered).then_some(replies))
    }
}

impl Drop for Enclave {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}
