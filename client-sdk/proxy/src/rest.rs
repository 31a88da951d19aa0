//! The calls over REST, and the routes for probes and Prometheus.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use quoth_client_json::{Call, Reply, parse};
use serde::de::DeserializeOwned;
use tonic::Status;

use crate::calls::Calls;
use crate::refusal::Refusal;

const OPENAPI: &str = include_str!("../../../proto/proxy.openapi.yaml");

type Shared = State<Arc<Calls>>;

/// Adds the REST routes to the gRPC ones.
pub fn router(grpc: Router, calls: Arc<Calls>) -> Router {
    let wrong_method =
        async || Refusal::from(Status::unimplemented("the route takes another method"));
    let rest = Router::new()
        .route("/v1/get", with_body(Call::Get))
        .route("/v1/intersect", with_body(Call::Intersect))
        .route("/v1/eval", with_body(Call::Eval))
        .route("/v1/verify", with_body(Call::Verify))
        .route("/v1/normalize", with_body(Call::Normalize))
        .route("/v1/datasets", get(|calls, head| answer(calls, head, Call::Datasets {})))
        .route("/v1/rotate-keys", post(|calls, head| answer(calls, head, Call::RotateKeys {})))
        .route("/openapi.yaml", get(([(CONTENT_TYPE, "application/yaml")], OPENAPI)))
        .method_not_allowed_fallback(wrong_method)
        .layer(DefaultBodyLimit::disable());
    // gRPC clients read a 404 as UNIMPLEMENTED, so one answer serves both.
    let unknown = async || Refusal::from(Status::not_found("no such route; see /openapi.yaml"));
    grpc.merge(rest.with_state(calls.clone())).merge(monitoring(calls)).fallback(unknown)
}

pub fn monitoring(calls: Arc<Calls>) -> Router {
    Router::new().route("/healthz", get("ok\n")).route("/metrics", get(metrics)).with_state(calls)
}

/// The body is JSON whatever its declared type, so `curl --data` needs no header.
fn with_body<T: DeserializeOwned + 'static>(call: fn(T) -> Call) -> MethodRouter<Arc<Calls>> {
    post(async move |calls: Shared, head: Parts, body: Bytes| {
        let parsed = parse(&body).map(call);
        drop(body);
        let call = parsed.map_err(|it| calls.refuse(Status::invalid_argument(it.to_string())))?;
        answer(calls, head, call).await
    })
}

async fn answer(calls: Shared, head: Parts, call: Call) -> Result<Json<Reply>, Refusal> {
    calls.answer(call, &head.headers, &head.extensions).await.map(Json)
}

async fn metrics(calls: Shared) -> impl IntoResponse {
    quoth_http::monitoring::metrics(calls.metrics.render())
}
