//! The server's ports, from the first connection to the last answer after a signal.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::Result;
use axum::http::HeaderValue;
use axum::middleware::from_fn;
use quoth_http::{Connections, Listener, bind, monitoring, outflow, signalled};
use quoth_proto::v1::quoth_server::QuothServer;
use tokio::sync::watch;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::access::Gate;
use crate::api::Api;
use crate::{browsers, rest};

#[derive(clap::Args)]
pub struct Ports {
    /// The address to listen on.
    #[arg(long, env = "QUOTH_LISTEN", default_value = "127.0.0.1:7878")]
    listen: SocketAddr,
    /// Also serve /metrics, the probes and the list of shards, and nothing else, on this address. It asks for no token.
    #[arg(long, value_name = "ADDRESS")]
    metrics_listen: Option<SocketAddr>,
    /// A web origin whose pages may call this server, or * for any.
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<HeaderValue>,
    /// Connections that may be open. The one that has been idle longest makes room for another.
    #[arg(long, default_value = "4096")]
    max_connections: NonZeroUsize,
    /// Memory for the requests and replies under way. Decoding them takes up to as much again.
    #[arg(long, value_name = "MIB", default_value_t = 1024, value_parser = clap::value_parser!(u32).range(64..))]
    request_memory: u32,
}

impl Ports {
    pub async fn serve(self, api: Arc<Api>, gate: Option<Arc<Gate>>) -> Result<()> {
        let signalled = signalled()?;
        let (health, health_service) = tonic_health::server::health_reporter();
        health.set_service_status("", ServingStatus::NotServing).await;
        let grpc = QuothServer::from_arc(api.clone())
            .max_decoding_message_size(quoth_proto::MAX_REQUEST_BYTES);
        let grpc = Routes::new(grpc).add_service(health_service).into_axum_router();
        let router = browsers::admit(rest::router(grpc, api.clone(), gate), self.allow_origin);
        // This layer is outermost, since gRPC-Web copies a reply and the copy is what stays in memory.
        let router = router.layer(from_fn(outflow::charge));

        if let Some(address) = self.metrics_listen {
            monitoring::spawn(address, rest::monitoring(api.clone()))?;
        }
        let port = bind(self.listen)?;
        println!("listening on {}", port.local_addr()?);
        let connections =
            Connections::new(self.max_connections.get(), (self.request_memory as usize) << 20);
        let stop = async {
            tokio::select! {
                () = report(api.catalog.ready.subscribe(), &health) => {}
                () = signalled => {}
            }
            tracing::info!("stopping once the exchanges under way are answered");
            health.set_service_status("", ServingStatus::NotServing).await;
        };
        if !Listener::Tcp(port).serve(router, connections, stop).await {
            tracing::warn!("some connections were still open");
        }
        Ok(())
    }
}

async fn report(mut ready: watch::Receiver<bool>, health: &HealthReporter) {
    loop {
        let is_ready = *ready.borrow_and_update();
        let status = if is_ready { ServingStatus::Serving } else { ServingStatus::NotServing };
        health.set_service_status("", status).await;
        ready.wait_for(|&now| now != is_ready).await.ok();
    }
}
