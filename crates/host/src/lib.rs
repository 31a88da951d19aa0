//! What Quoth's servers share. A server follows the log, keeps an enclave running for every shard
//! of every live version, and relays exchanges to them through the attester.
//!
//! None of it is trusted: a mistake here makes a receipt fail, and never makes a wrong answer pass.

mod api;
mod catalog;
mod follower;
mod intake;
mod key_cache;
mod metrics;
mod rest;

use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use clap::Parser;
use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::io::LogSource;
use quoth_merkle_commit::log::Reader;
use quoth_proto::v1::quoth_server::QuothServer;
use quoth_store::Store;
use quoth_wire::Attester;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tonic::service::Routes;
use tonic_health::ServingStatus;

use crate::api::Api;
use crate::follower::Follower;

/// Just under the time that Kubernetes gives a pod to stop.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);

/// The part of a server that is particular to a scheme. Its fields are extra command-line options.
pub trait Scheme: clap::Args + Send + 'static {
    /// The scheme, as manifests name it.
    const NAME: &'static str;

    /// The OPRF that clients of this version use before they query, if the scheme has one.
    fn oprf(&self, _: &Manifest) -> Result<Option<Oprf>> {
        Ok(None)
    }
}

/// From a request to its response, or to why it is malformed.
pub type Oprf = Box<dyn Fn(&[u8]) -> Result<Vec<u8>> + Send + Sync>;

/// Serves Quoth's datasets over gRPC and REST, with /healthz, /readyz and /metrics, on one port.
#[derive(Parser)]
#[command(name = "quoth-server", version)]
struct Arguments<S: Scheme> {
    /// The address to listen on.
    #[arg(long, env = "QUOTH_LISTEN", default_value = "127.0.0.1:7878")]
    listen: SocketAddr,
    /// The attester's socket.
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
    /// Threads in each enclave [default: one for each core]
    #[arg(long, env = "QUOTH_THREADS")]
    threads: Option<NonZeroU16>,
    /// How often to look at the log.
    #[arg(long, value_name = "MS", default_value_t = 2000)]
    poll_interval: u64,
    /// Memory for clients' evaluation keys.
    #[arg(long, value_name = "MIB", default_value_t = 256)]
    key_cache: u32,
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
    let api = Api::new((arguments.key_cache as usize) << 20, arguments.max_exchanges.into());

    let read = |path: &Path| {
        std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
    };
    let trust = toml::from_slice(&read(&arguments.trust)?);
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let follower = Follower {
        scheme: arguments.scheme,
        log: LogSource::new(&arguments.log, Path::new("")),
        reader: Reader::new(
            trust.with_context(|| format!("{} is not a trust file", arguments.trust.display()))?,
        ),
        store: Store::new(&arguments.store, Path::new(""))?,
        attester: Attester(arguments.attester),
        executable: read(&arguments.enclave)?,
        threads: arguments.threads.map_or(cores.try_into().unwrap_or(u16::MAX), NonZeroU16::get),
        catalog: api.catalog.clone(),
        metrics: api.metrics.clone(),
    };
    std::thread::spawn(move || follower.run(Duration::from_millis(arguments.poll_interval)));

    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(serve(arguments.listen, Arc::new(api)));
    runtime.shutdown_background();
    outcome
}

async fn serve(address: SocketAddr, api: Arc<Api>) -> Result<()> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (health, health_service) = tonic_health::server::health_reporter();
    health.set_service_status("", ServingStatus::NotServing).await;
    let grpc = QuothServer::from_arc(api.clone())
        .max_decoding_message_size(quoth_proto::MAX_REQUEST_BYTES);
    let router =
        rest::router(Routes::new(grpc).add_service(health_service).into_axum_router(), api.clone());

    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    println!("listening on {}", listener.local_addr()?);
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let server =
        axum::serve(listener, router).with_graceful_shutdown(async { drop(stopped.await) });
    let server = tokio::spawn(server.into_future());

    let report_health = async {
        let mut ready = api.catalog.ready.subscribe();
        loop {
            let status = if *ready.borrow_and_update() {
                ServingStatus::Serving
            } else {
                ServingStatus::NotServing
            };
            health.set_service_status("", status).await;
            ready.wait_for(|&ready| ready != (status == ServingStatus::Serving)).await.ok();
        }
    };
    tokio::select! {
        () = report_health => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("stopping once the exchanges under way are answered");
    health.set_service_status("", ServingStatus::NotServing).await;
    drop(stop);
    match tokio::time::timeout(DRAIN_TIMEOUT, server).await {
        Ok(finished) => finished??,
        Err(_) => tracing::warn!("some connections were still open"),
    }
    Ok(())
}
