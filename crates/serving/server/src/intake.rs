//! Reads request bodies under limits of size, progress and total memory, before anything decodes them.
//! The body of a call that the gate refuses is never held.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::{BodyDataStream, HttpBody};
use axum::extract::{Request, State};
use axum::http::Version;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use prost::encoding::{DecodeContext, decode_key, skip_field};
use quoth_proto::MAX_REQUEST_BYTES;
use tokio::time::{Instant, timeout, timeout_at};
use tonic::Status;

use crate::access::{Gate, is_open};
use crate::api::{MAX_QUERIES, bad_query_count};
use crate::connections::{Charge, Connection, OVERHEAD_BYTES_PER_CALL};
use crate::deadline::Deadline;
use crate::refusal::Refusal;

/// A body may take any time, as long as this many bytes arrive in each `PROGRESS_PERIOD`. Without
/// that, a caller could hold memory while sending almost nothing.
const MIN_PROGRESS_BYTES: usize = 16 << 10;
const PROGRESS_PERIOD: Duration = Duration::from_secs(60);
const DISCARD_TIMEOUT: Duration = Duration::from_secs(10);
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
    let (mut body, is_http1) = (body.into_data_stream(), head.version < Version::HTTP_2);
    let is_grpc = head
        .headers
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"));
    let deadline = Deadline::of(&head.headers);
    head.extensions.insert(deadline);
    let answer = async {
        if let Some(gate) = gate {
            gate.admit(&mut head).await?;
        }
        let charge = connection.transfer();
        let limit = if is_open(&head) { MAX_PROBE_BYTES } else { max_bytes(is_grpc) };
        let bytes = read(&mut body, is_grpc, limit, &charge, PROGRESS_PERIOD).await?;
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
    if outcome.is_err() && is_http1 {
        tokio::spawn(timeout(DISCARD_TIMEOUT, discard(body)));
    }
    match outcome {
        Ok(response) => response,
        Err(status) if is_grpc => status.into_http(),
        Err(status) => Refusal::from(status).into_response(),
    }
}

/// Closing on unread bytes resets the connection, and a caller who is still sending would never
/// see why it was refused (RFC 9112, section 9.6).
async fn discard(mut body: BodyDataStream) {
    while let Ok(Some(_)) = body.try_next().await {}
}

fn max_bytes(is_grpc: bool) -> usize {
    if is_grpc { GRPC_PREFIX_BYTES + MAX_REQUEST_BYTES } else { MAX_TEXT_BYTES }
}

async fn read(
    body: &mut BodyDataStream,
    is_grpc: bool,
    limit: usize,
    charge: &Charge,
    period: Duration,
) -> Result<Vec<u8>, Status> {
    // A request with no body, such as a health probe, is answered even when no memory is left.
    if body.is_end_stream() {
        return Ok(Vec::new());
    }
    let too_large = || Status::out_of_range(format!("the request is over {limit} bytes"));
    // The length that gRPC-Web declares may be that of its base64.
    if body.size_hint().lower() > MAX_TEXT_BYTES as u64 {
        return Err(too_large());
    }
    charge.add(OVERHEAD_BYTES_PER_CALL)?;
    let stalled = |_| Status::deadline_exceeded("the request's body stopped arriving");
    let cut_short = |_| Status::cancelled("the request was cut short");
    let (mut bytes, mut counted, mut period_end) = (Vec::new(), 0, Instant::now() + period);
    while let Some(chunk) =
        timeout_at(period_end, body.try_next()).await.map_err(stalled)?.map_err(cut_short)?
    {
        if bytes.len() + chunk.len() > limit {
            return Err(too_large());
        }
        charge.add(chunk.len())?;
        bytes.extend_from_slice(&chunk);
        if bytes.len() - counted >= MIN_PROGRESS_BYTES {
            (counted, period_end) = (bytes.len(), Instant::now() + period);
        }
    }
    let fields = if is_grpc {
        protobuf_fields(&bytes)
    } else {
        bytes.iter().filter(|&&byte| byte == b',').count()
    };
    if fields > MAX_FIELDS {
        return Err(bad_query_count());
    }
    Ok(bytes)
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
    const MEMORY: usize = 64 << 20;
    let (connection, _open) = crate::connections::Connections::new(1, MEMORY).admit().unwrap();
    let code = async |body: Vec<u8>, is_grpc| {
        let mut body = axum::body::Body::from(body).into_data_stream();
        read(&mut body, is_grpc, max_bytes(is_grpc), &connection.transfer(), PROGRESS_PERIOD)
            .await
            .err()
            .map(|status| status.code())
    };
    let empty_queries = |count| [vec![0; GRPC_PREFIX_BYTES], [0x3a, 0].repeat(count)].concat();

    assert_eq!(code(empty_queries(MAX_QUERIES), true).await, None);
    assert_eq!(code(empty_queries(1 << 20), true).await, Some(tonic::Code::InvalidArgument));
    assert_eq!(code(b"\"\",".repeat(1 << 20), false).await, Some(tonic::Code::InvalidArgument));
    assert_eq!(code(vec![0; 2 * MAX_REQUEST_BYTES], false).await, Some(tonic::Code::OutOfRange));
    let others = connection.transfer();
    others.add(MEMORY - OVERHEAD_BYTES_PER_CALL - 10).unwrap();
    assert_eq!(code(vec![0; 10], false).await, None);
    assert_eq!(code(vec![0; 11], false).await, Some(tonic::Code::ResourceExhausted));
    others.add(OVERHEAD_BYTES_PER_CALL + 11).unwrap_err();
    assert_eq!(code(vec![], false).await, None);
}

#[tokio::test]
async fn a_slow_body_is_read_to_its_end_and_one_that_trickles_is_refused() {
    const PERIOD: Duration = Duration::from_millis(100);
    let (connection, _open) = crate::connections::Connections::new(1, 64 << 20).admit().unwrap();
    let over_four_periods = async |chunk_bytes: usize| {
        let chunks = futures_util::stream::unfold(0, move |sent| async move {
            tokio::time::sleep(PERIOD / 10).await;
            (sent < 40).then(|| (Ok::<_, Status>(vec![b' '; chunk_bytes]), sent + 1))
        });
        let mut body = axum::body::Body::from_stream(chunks).into_data_stream();
        let outcome = read(&mut body, false, MAX_TEXT_BYTES, &connection.transfer(), PERIOD).await;
        outcome.map(|bytes| bytes.len()).map_err(|status| status.code())
    };
    assert_eq!(over_four_periods(MIN_PROGRESS_BYTES).await, Ok(40 * MIN_PROGRESS_BYTES));
    assert_eq!(over_four_periods(100).await, Err(tonic::Code::DeadlineExceeded));
}
