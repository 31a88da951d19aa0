//! What probes and Prometheus are served with.

use std::future::pending;
use std::io;
use std::net::SocketAddr;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};

use crate::{Connections, Listener, bind};

const MAX_CONNECTIONS: usize = 256;

/// Serves these routes on a port of their own until the process ends, and gives its address.
pub fn spawn(address: SocketAddr, routes: Router) -> io::Result<SocketAddr> {
    let (port, few) = (bind(address)?, Connections::new(MAX_CONNECTIONS, 0));
    let address = port.local_addr()?;
    tokio::spawn(Listener::Tcp(port).serve(routes, few, pending()));
    Ok(address)
}

/// The response that carries rendered metrics.
pub fn metrics(text: String) -> Response {
    let content_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(CONTENT_TYPE, content_type)], text).into_response()
}
