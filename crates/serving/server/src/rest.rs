//! The API over REST, and the routes for probes and Prometheus.

use std::sync::Arc;

use axum::extract::rejection::PathRejection;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::from_fn_with_state;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use bytes::Bytes;
use quoth_merkle_commit::Digest;
use quoth_proto::v1::quoth_server::Quoth;
use quoth_proto::v1::{
    DescribePartitionRequest, DescribePartitionResponse, EvaluateOprfRequest, EvaluateOprfResponse,
    ExchangeRequest, ExchangeResponse, ListDatasetsResponse, UploadKeysRequest, UploadKeysResponse,
};
use serde::de::DeserializeOwned;
use tonic::Status;
use tonic::metadata::MetadataMap;

use crate::access::Gate;
use crate::api::Api;
use crate::intake;
use crate::refusal::Refusal;

/// Adds the REST routes to the gRPC ones.
pub fn router(grpc: Router, api: Arc<Api>, gate: Option<Arc<Gate>>) -> Router {
    let rest = Router::new()
        .route("/v1/datasets/{dataset}/shards/{shard}/exchange", post(exchange))
        .route("/v1/datasets/{dataset}/oprf", post(evaluate_oprf))
        .route("/v1/datasets/{dataset}/partition", post(describe_partition))
        .route("/v1/datasets/{dataset}/keys", post(upload_keys))
        .route("/v1/datasets/{dataset}/keys/{digest}", get(cached_keys))
        .layer(DefaultBodyLimit::disable());
    grpc.merge(rest.with_state(api.clone()))
        .merge(monitoring(api))
        .fallback(unknown_route)
        .layer(from_fn_with_state(gate, intake::buffer))
}

pub fn monitoring(api: Arc<Api>) -> Router {
    Router::new()
        .route("/v1/datasets", get(list_datasets))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .with_state(api)
}

async fn exchange(
    State(api): State<Arc<Api>>,
    path: Result<Path<(String, u32)>, PathRejection>,
    head: Parts,
    body: Bytes,
) -> Result<Json<ExchangeResponse>, Refusal> {
    let ((dataset, shard), request) = parse(path, body, "an ExchangeRequest")?;
    let request = as_grpc(head, ExchangeRequest { dataset, shard, ..request });
    Ok(Json(api.exchange(request).await?.into_inner()))
}

async fn evaluate_oprf(
    State(api): State<Arc<Api>>,
    path: Result<Path<String>, PathRejection>,
    head: Parts,
    body: Bytes,
) -> Result<Json<EvaluateOprfResponse>, Refusal> {
    let (dataset, request) = parse(path, body, "an EvaluateOprfRequest")?;
    let request = as_grpc(head, EvaluateOprfRequest { dataset, ..request });
    Ok(Json(api.evaluate_oprf(request).await?.into_inner()))
}

async fn describe_partition(
    State(api): State<Arc<Api>>,
    path: Result<Path<String>, PathRejection>,
    head: Parts,
    body: Bytes,
) -> Result<Json<DescribePartitionResponse>, Refusal> {
    let (dataset, request) = parse(path, body, "a DescribePartitionRequest")?;
    let request = as_grpc(head, DescribePartitionRequest { dataset, ..request });
    Ok(Json(api.describe_partition(request).await?.into_inner()))
}

async fn upload_keys(
    State(api): State<Arc<Api>>,
    path: Result<Path<String>, PathRejection>,
    head: Parts,
    body: Bytes,
) -> Result<Json<UploadKeysResponse>, Refusal> {
    let (dataset, request) = parse(path, body, "an UploadKeysRequest")?;
    let request = as_grpc(head, UploadKeysRequest { dataset, ..request });
    Ok(Json(api.upload_keys(request).await?.into_inner()))
}

async fn cached_keys(
    State(api): State<Arc<Api>>,
    path: Result<Path<(String, Digest)>, PathRejection>,
) -> Result<Bytes, Refusal> {
    let keys = path.ok().and_then(|Path((_, digest))| api.keys.peek(digest));
    Ok(keys.ok_or_else(|| Status::not_found("this replica does not have those keys"))?)
}

fn as_grpc<Message>(head: Parts, message: Message) -> tonic::Request<Message> {
    tonic::Request::from_parts(MetadataMap::from_headers(head.headers), head.extensions, message)
}

fn parse<Segments, Message: DeserializeOwned>(
    path: Result<Path<Segments>, PathRejection>,
    body: Bytes,
    expected: &str,
) -> Result<(Segments, Message), Status> {
    let Path(parts) = path.map_err(|rejection| Status::invalid_argument(rejection.body_text()))?;
    let message = serde_json::from_slice(&body).map_err(|error| {
        // The error is cut short, since it may quote the body.
        let cause = error.to_string();
        Status::invalid_argument(format!("the body is not {expected}: {cause:.200}"))
    })?;
    Ok((parts, message))
}

async fn list_datasets(State(api): State<Arc<Api>>) -> Result<Json<ListDatasetsResponse>, Refusal> {
    Ok(Json(api.list_datasets(tonic::Request::new(Default::default())).await?.into_inner()))
}

async fn readiness(State(api): State<Arc<Api>>) -> (StatusCode, String) {
    if *api.catalog.ready.borrow() {
        (StatusCode::OK, "ready\n".into())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, api.catalog.why_not_ready())
    }
}

async fn metrics(State(api): State<Arc<Api>>) -> impl IntoResponse {
    quoth_http::monitoring::metrics(api.metrics.render(api.catalog.statuses()))
}

/// gRPC clients read a 404 as UNIMPLEMENTED, so one answer serves both.
async fn unknown_route() -> Refusal {
    Status::not_found("no such route").into()
}
