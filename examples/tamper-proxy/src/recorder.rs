//! Records every request, whole.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::get;
use axum::serve::IncomingStream;
use axum::{Json, Router};
use base64::prelude::*;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::Mutex;

/// A connection's number. Unlike a port, it is never used twice.
#[derive(Clone)]
pub struct Connection(u64);

type Recording = Arc<Mutex<Vec<Value>>>;

impl Connected<IncomingStream<'_, TcpListener>> for Connection {
    fn connect_info(_: IncomingStream<'_, TcpListener>) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self(COUNT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Adds `GET /recording`, which gives the requests since it was last asked. Each has its
/// `connection`, its `head` as lines of text, and its `body` in base64.
pub fn around(router: Router) -> Router {
    let recording = Recording::default();
    let router = router.layer(from_fn_with_state(recording.clone(), record));
    let take = async |State(all): State<Recording>| Json(std::mem::take(&mut *all.lock().await));
    router.route("/recording", get(take).with_state(recording))
}

async fn record(
    State(recording): State<Recording>,
    ConnectInfo(Connection(connection)): ConnectInfo<Connection>,
    request: Request,
    next: Next,
) -> Result<Response, StatusCode> {
    let (parts, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.or(Err(StatusCode::BAD_REQUEST))?;
    let mut head = format!("{} {}\n", parts.method, parts.uri);
    for (name, value) in &parts.headers {
        head += &format!("{name}: {}\n", value.as_bytes().escape_ascii());
    }
    let seen =
        json!({ "connection": connection, "head": head, "body": BASE64_STANDARD.encode(&body) });
    recording.lock().await.push(seen);
    Ok(next.run(Request::from_parts(parts, body.into())).await)
}
