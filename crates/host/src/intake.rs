//! Reads request bodies under limits of size, time and total memory, before anything decodes them.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use prost::encoding::{DecodeContext, decode_key, skip_field};
use quoth_proto::MAX_REQUEST_BYTES;
use tokio::sync::{Semaphore, SemaphorePermit};
use tonic::Status;

use crate::api::MAX_QUERIES;
use crate::rest::Failure;

const BODY_TIMEOUT: Duration = Duration::from_secs(60);
const BUDGET_BYTES: usize = 1 << 30;
const GRPC_PREFIX_BYTES: usize = 5;

/// An empty query takes two bytes to send and thirty-two to hold, so fields are counted first.
const MAX_FIELDS: usize = MAX_QUERIES + 16;

/// Bytes for all the requests under way. A slow sender holds only what it has sent.
pub struct Budget(Semaphore);

impl Default for Budget {
    fn default() -> Self {
        Self(Semaphore::new(BUDGET_BYTES))
    }
}

pub async fn buffer(State(budget): State<Arc<Budget>>, request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let is_grpc = head
        .headers
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"));
    let late = |_| Status::deadline_exceeded("the request's body took too long to arrive");
    match tokio::time::timeout(BODY_TIMEOUT, read(body, is_grpc, &budget))
        .await
        .map_err(late)
        .flatten()
    {
        Ok((bytes, _held)) => next.run(Request::from_parts(head, bytes.into())).await,
        Err(status) if is_grpc => status.into_http(),
        Err(status) => Failure::from(status).into_response(),
    }
}

async fn read(
    body: Body,
    is_grpc: bool,
    budget: &Budget,
) -> Result<(Vec<u8>, SemaphorePermit<'_>), Status> {
    // Base64 makes a request a third larger.
    let limit =
        if is_grpc { GRPC_PREFIX_BYTES + MAX_REQUEST_BYTES } else { MAX_REQUEST_BYTES / 3 * 4 };
    let reserve = |bytes: usize| {
        budget
            .0
            .try_acquire_many(bytes as u32)
            .map_err(|_| Status::resource_exhausted("too many requests are being received"))
    };
    let (mut chunks, mut bytes, mut held) = (body.into_data_stream(), Vec::new(), reserve(0)?);
    while let Some(chunk) =
        chunks.try_next().await.map_err(|_| Status::cancelled("the request was cut short"))?
    {
        if bytes.len() + chunk.len() > limit {
            return Err(Status::out_of_range(format!("the request is over {limit} bytes")));
        }
        held.merge(reserve(chunk.len())?);
        bytes.extend_from_slice(&chunk);
    }
    let fields = if is_grpc {
        protobuf_fields(&bytes)
    } else {
        bytes.iter().filter(|&&byte| byte == b',').count()
    };
    if fields > MAX_FIELDS {
        return Err(Status::invalid_argument(format!(
            "a request holds 1 to {MAX_QUERIES} queries"
        )));
    }
    Ok((bytes, held))
}

/// Stops at the first malformed field, where the decoder will too.
fn protobuf_fields(grpc_body: &[u8]) -> usize {
    let mut message = grpc_body.get(GRPC_PREFIX_BYTES..).unwrap_or_default();
    let skip_one = || {
        let (tag, wire_type) = decode_key(&mut message).ok()?;
        skip_field(wire_type, tag, &mut message, DecodeContext::default()).ok()
    };
    std::iter::from_fn(skip_one).take(MAX_FIELDS + 1).count()
}

#[tokio::test]
async fn a_body_is_refused_for_its_size_its_fields_or_the_memory_in_use() {
    let budget = Budget::default();
    let code = async |body: Vec<u8>, is_grpc| {
        read(body.into(), is_grpc, &budget).await.err().map(|status| status.code())
    };
    let empty_queries = |count| [vec![0; GRPC_PREFIX_BYTES], [0x3a, 0].repeat(count)].concat();

    assert_eq!(code(empty_queries(MAX_QUERIES), true).await, None);
    assert_eq!(code(empty_queries(1 << 20), true).await, Some(tonic::Code::InvalidArgument));
    assert_eq!(code(b"\"\",".repeat(1 << 20), false).await, Some(tonic::Code::InvalidArgument));
    assert_eq!(code(vec![0; 2 * MAX_REQUEST_BYTES], false).await, Some(tonic::Code::OutOfRange));
    let _others = budget.0.try_acquire_many(BUDGET_BYTES as u32 - 10).unwrap();
    assert_eq!(code(vec![0; 10], false).await, None);
    assert_eq!(code(vec![0; 11], false).await, Some(tonic::Code::ResourceExhausted));
}
