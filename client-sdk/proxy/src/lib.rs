//! `quoth proxy`: the Rust SDK behind plain REST and gRPC, for an app on the same machine.
//!
//! Each request is one operation of the SDK, and no two are merged. Nothing about one is logged.

mod address;
mod calls;
mod grpc;
mod intake;
mod metrics;
mod refusal;
mod rest;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::middleware::{from_fn, from_fn_with_state};
use quoth_client::{Client, Config, Error};
use quoth_http::{Connections, monitoring, outflow, signalled};

use address::Address;
use calls::Calls;

const MAX_CONNECTIONS: usize = 4096;
/// Far less than the SDK's default, since many calls run at once.
const STEP_BYTES: usize = 8 << 20;

/// The command's options.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Settings {
    /// A loopback address and a port, or unix:PATH.
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7870")]
    listen: Address,
    /// Also serve /healthz and /metrics, and nothing else, on this address, which may be any.
    #[arg(long, value_name = "ADDRESS")]
    metrics_listen: Option<SocketAddr>,
    /// Calls that run at once.
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    max_calls: u16,
    /// Calls that may wait for their turn. More are refused with 429.
    #[arg(long, default_value_t = 512)]
    max_waiting: u16,
    /// Memory for the requests and replies under way.
    #[arg(long, value_name = "MIB", default_value_t = 64, value_parser = clap::value_parser!(u32).range(64..))]
    request_memory: u32,
}

/// Serves until SIGTERM or SIGINT, and then until the calls under way are answered.
pub fn run(config: Config, settings: &Settings) -> Result<(), Error> {
    let client = Client::new(config)?.with_step_bytes(STEP_BYTES);
    let calls = Calls::new(client, settings.max_calls.into(), settings.max_waiting.into());
    let runtime = tokio::runtime::Runtime::new().map_err(Error::unavailable)?;
    let outcome = runtime.block_on(serve(Arc::new(calls), settings));
    runtime.shutdown_background();
    outcome.map_err(Error::unavailable)
}

async fn serve(calls: Arc<Calls>, settings: &Settings) -> io::Result<()> {
    let signalled = signalled()?;
    let (listener, url) = settings.listen.bind()?;
    let mut greeting = format!("ready {url}");
    if let Some(address) = settings.metrics_listen {
        let address = monitoring::spawn(address, rest::monitoring(calls.clone()))?;
        greeting += &format!("\nmetrics on http://{address}");
    }
    let router = rest::router(grpc::router(calls.clone()), calls.clone())
        .layer(from_fn_with_state(calls, intake::admit))
        .layer(from_fn(outflow::charge));
    let connections = Connections::new(MAX_CONNECTIONS, (settings.request_memory as usize) << 20);
    println!("{greeting}");
    listener.serve(router, connections, signalled).await;
    Ok(())
}
