//! What Quoth's servers share. A server follows the log, keeps an enclave running for every shard
//! of every live version, and relays exchanges to them through the attester.
//!
//! None of it is trusted: a mistake here makes a receipt fail, and never makes a wrong answer pass.

mod access;
mod api;
mod boot;
mod browsers;
mod catalog;
mod chain;
mod follower;
mod intake;
mod key_cache;
mod key_source;
mod loading;
mod metrics;
mod ports;
mod queue;
mod quota;
mod refusal;
mod rest;
mod share;
mod succession;

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::io::{LogSource, TlsRoots};
use quoth_merkle_commit::log::{Reader, VerifiedLog};
use quoth_store::{Access, Store};
use quoth_wire::Attester;

use crate::access::{AccessOptions, Gate};
use crate::api::Api;
use crate::follower::Follower;
use crate::key_source::KeySource;
use crate::ports::Ports;
use crate::quota::Quota;
pub use crate::quota::QuotaOptions;
use crate::share::Share;

/// The part of a server that is particular to a scheme. Its fields are extra command-line options.
pub trait Scheme: clap::Args + Send + 'static {
    /// The schemes to serve, as manifests name them, each with its enclave. `given` is `--enclave`.
    /// If a scheme is listed twice, its last enclave counts.
    fn enclaves(&self, given: &Path) -> Vec<(&str, PathBuf)>;

    /// Whether a dataset of one of those schemes is for this server, since two may share a scheme.
    fn serves(_: &Manifest) -> bool {
        true
    }

    /// About the most memory that an enclave takes for one shard of so many partitions. A scheme that cannot tell says 0.
    fn enclave_bytes(_: &Manifest, _partitions: u32) -> Result<u64> {
        Ok(0)
    }

    /// The enclave that refreshes ciphertexts, if this server has one. `given` is `--enclave`.
    fn refresh_enclave(&self, _given: &Path) -> Option<PathBuf> {
        None
    }

    /// The stages of a dataset that needs that enclave between them.
    fn stages(_: &Manifest) -> Result<Option<Stages>> {
        Ok(None)
    }

    /// The limits on its OPRF, if it has one.
    fn quota(&self) -> Option<QuotaOptions> {
        None
    }

    /// The OPRF that clients of this version use before they query, if the scheme has one.
    fn oprf(&self, _: &Manifest, _: &VerifiedLog) -> Result<Option<Oprf>> {
        Ok(None)
    }
}

/// Takes schemes with the names of their enclaves. The first one's enclave is the `given` file, and
/// each other scheme is served if its own lies beside that.
pub fn enclaves_beside<'a>(
    given: &Path,
    mut schemes: impl Iterator<Item = (&'a str, &'a str)>,
) -> Vec<(&'a str, PathBuf)> {
    let first = schemes.next().map(|(scheme, _)| (scheme, given.to_owned()));
    let others = schemes.map(|(scheme, enclave)| (scheme, given.with_file_name(enclave)));
    first.into_iter().chain(others.filter(|(_, path)| path.exists())).collect()
}

/// How a circuit is cut up.
#[derive(Clone, Copy)]
pub struct Stages {
    /// How many there are.
    pub count: u32,
    /// The most bytes that one query becomes on its way through them.
    pub peak_bytes: usize,
}

/// An OPRF under one key.
pub struct Oprf {
    /// The public key, by which quotas are counted.
    pub public_key: String,
    /// Answers a request, or says why it is malformed.
    pub evaluate: Box<Evaluate>,
}

type Evaluate = dyn Fn(&[u8]) -> Result<Vec<u8>> + Send + Sync;

/// Serves Quoth's datasets over gRPC and REST, with /healthz, /readyz and /metrics, on one port.
#[derive(Parser)]
#[command(name = "quoth-server", version)]
struct Arguments<S: Scheme> {
    #[command(flatten)]
    ports: Ports,
    #[command(flatten)]
    access: AccessOptions,
    /// The attester's socket, or the HOST:PORT of a sealed node.
    #[arg(long, env = "QUOTH_ATTESTER_SOCKET")]
    attester: PathBuf,
    /// The enclave's executable.
    #[arg(long, env = "QUOTH_ENCLAVE")]
    enclave: PathBuf,
    /// The log: a folder or a URL.
    #[arg(long, env = "QUOTH_LOG")]
    log: String,
    /// A TOML file with the log's origin and keys.
    #[arg(long, env = "QUOTH_TRUST")]
    trust: PathBuf,
    /// The shards: a folder, s3://BUCKET/PREFIX, or a web server's URL.
    #[arg(long, env = "QUOTH_STORE")]
    store: PathBuf,
    /// A file with the bearer token that the store's web server asks for.
    #[arg(long, env = "QUOTH_STORE_TOKEN_FILE", value_name = "FILE")]
    store_token: Option<PathBuf>,
    /// A PEM file of the authorities to trust for the log, the store, --keys-from and --jwks [default: the system's]
    #[arg(long, env = "QUOTH_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
    #[command(flatten)]
    share: Share,
    /// Threads in each enclave [default: one for each core]
    #[arg(long, env = "QUOTH_THREADS")]
    threads: Option<NonZeroU16>,
    /// How often to look at the log.
    #[arg(long, value_name = "MS", default_value_t = 2000)]
    poll_interval: u64,
    /// Memory for clients' evaluation keys.
    #[arg(long, value_name = "MIB", default_value_t = 256)]
    key_cache: u32,
    /// A gateway, or the server of shard 0, to ask for evaluation keys that a client sent there.
    #[arg(long, env = "QUOTH_KEYS_FROM", value_name = "URL")]
    keys_from: Option<String>,
    /// Exchanges and OPRF requests that may be under way or waiting. More are refused.
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(u16).range(1..=512))]
    max_exchanges: u16,
    #[command(flatten)]
    scheme: S,
}

/// Runs a server for the datasets of one scheme until SIGTERM or SIGINT.
pub fn main<S: Scheme>() -> Result<()> {
    let arguments = Arguments::<S>::parse();
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
    let quota = arguments.scheme.quota().map(Quota::new).transpose()?.flatten();
    let roots = arguments.ca_file.as_deref().map(TlsRoots::load).transpose()?.unwrap_or_default();
    let key_source = arguments.keys_from.map(|url| KeySource::new(&url, &roots)).transpose()?;
    let api = Api::new(
        (arguments.key_cache as usize) << 20,
        key_source,
        arguments.max_exchanges.into(),
        quota,
    );

    let read = |path: &Path| {
        std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
    };
    let trust = toml::from_slice(&read(&arguments.trust)?);
    let mut executables = BTreeMap::new();
    for (scheme, path) in arguments.scheme.enclaves(&arguments.enclave) {
        executables.insert(scheme.to_owned(), read(&path)?.into());
    }
    let refresher = arguments.scheme.refresh_enclave(&arguments.enclave);
    let refresher = refresher.as_deref().map(read).transpose()?.map(Arc::from);
    let trust =
        trust.with_context(|| format!("{} is not a trust file", arguments.trust.display()))?;
    let checks = api.metrics.token_checks.clone();
    let gate = Gate::new(arguments.access, &roots, checks)?.map(Arc::new);
    let access = Access { roots: roots.clone(), token_file: arguments.store_token };
    let follower = Follower {
        scheme: arguments.scheme,
        share: arguments.share,
        log: LogSource::with_roots(&arguments.log, Path::new(""), &roots),
        reader: Reader::new(trust),
        store: Store::new(&arguments.store, Path::new(""), access)?.into(),
        attester: Attester(arguments.attester),
        boot: Default::default(),
        executables,
        refresher,
        threads: arguments.threads.map_or(cores().try_into().unwrap_or(u16::MAX), NonZeroU16::get),
        catalog: api.catalog.clone(),
        metrics: api.metrics.clone(),
        background: Vec::new(),
    };
    let awaited = gate.clone();
    std::thread::spawn(move || {
        // A replica that could admit nobody must not turn ready, and so replace one that can.
        if let Some(gate) = awaited {
            gate.await_keys();
        }
        follower.run(Duration::from_millis(arguments.poll_interval))
    });

    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(arguments.ports.serve(Arc::new(api), gate));
    runtime.shutdown_background();
    outcome
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}
