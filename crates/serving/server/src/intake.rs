//! Holds a request's body before anything decodes it, unless the gate refuses the call.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prost::encoding::{DecodeContext, decode_key, skip_field};
use quoth_http::{Connection, Deadline, Incoming, Limits};
use quoth_proto::MAX_REQUEST_BYTES;
use tokio::time::timeout_at;
use tonic::Status;

use crate::access::{Gate, is_open};
use crate::api::{MAX_QUERIES, bad_query_count};
use crate::refusal::Refusal;

const PROGRESS_PERIOD: Duration = Duration::from_secs(60);
/// Base64 makes a request a third larger.
const MAX_TEXT_BYTES: usize = MAX_REQUEST_BYTES / 3 * 4;
const GRPC_PREFIX_BYTES: usize = 5;
/// Anyone may send a probe, and the longest holds only a service's name.
const MAX_PROBE_BYTES: usize = 1 << 10;

/// An empty query takes two bytes to send and thirty-two to hold, so fields are counted first.
const MAX_FIELDS: usize = MAX_QUERIES + 16;

/// Dropping the handler, as a deadline or a closed connection does, cancels its work.
pub async fn buffer(
    State(gate): State<Option<Arc<Gate>>>,
    Extension(connection): Extension<Connection>,
    request: Request,
    next: Next,
) -> Response {
    let (mut head, body) = request.into_parts();
    let (mut body, is_grpc) =
        (Incoming::new(body, head.version), quoth_http::is_grpc(&head.headers));
    let deadline = Deadline::of(&head.headers);
    head.extensions.insert(deadline);
    let answer = async {
        if let Some(gate) = gate {
            gate.admit(&mut head).await?;
        }
        let charge = connection.transfer();
        let limit = if is_open(&head) { MAX_PROBE_BYTES } else { max_bytes(is_grpc) };
        let limits =
            Limits { bytes: limit, declared_bytes: MAX_TEXT_BYTES, period: PROGRESS_PERIOD };
        let bytes = body.read(limits, &charge).await?;
        if fields(&bytes, is_grpc) > MAX_FIELDS {
            return Err(bad_query_count());
        }
        charge.arrived();
        Ok(next.run(Request::from_parts(head, bytes.into())).await)
    };
    let outcome = match deadline {
        Some(Deadline(time)) => {
            let late = |_| Err(Status::deadline_exceeded("the call's deadline passed"));
            timeout_at(time.into(), answer).await.unwrap_or_else(late)
        }
        None => answer.await,
    };
    if outcome.is_err() {
        body.discard();
    }
    match outcome {
        Ok(response) => response,
        Err(status) if is_grpc => status.into_http(),
        Err(status) => Refusal::from(status).into_response(),
    }
}

fn max_bytes(is_grpc: bool) -> usize {
    if is_grpc { GRPC_PREFIX_BYTES + MAX_REQUEST_BYTES } else { MAX_TEXT_BYTES }
}

fn fields(body: &[u8], is_grpc: bool) -> usize {
    if is_grpc { protobuf_fields(body) } else { body.iter().filter(|&&byte| byte == b',').count() }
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

#[test]
fn fields_are_counted_without_decoding_them() {
    let empty_queries = |count| [vec![0; GRPC_PREFIX_BYTES], [0x3a, 0].repeat(count)].concat();
    assert_eq!(fields(&empty_queries(MAX_QUERIES), true), MAX_QUERIES);
    assert!(fields(&empty_queries(1 << 20), true) > MAX_FIELDS);
    assert!(fields(&b"\"\",".repeat(1 << 20), false) > MAX_FIELDS);
}
