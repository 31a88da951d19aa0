//! Reads a request's body under limits of size, progress and total memory, before anything decodes it.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, Version};
use futures_util::TryStreamExt;
use tokio::time::{Instant, timeout, timeout_at};
use tonic::Status;

use crate::{Charge, OVERHEAD_BYTES_PER_CALL};

const MIN_PROGRESS_BYTES: usize = 16 << 10;
const DISCARD_TIMEOUT: Duration = Duration::from_secs(10);

/// A body that has not been read.
pub struct Incoming {
    body: BodyDataStream,
    is_http1: bool,
}

/// What a body may take.
#[derive(Clone, Copy)]
pub struct Limits {
    /// Its length.
    pub bytes: usize,
    /// The length in its header, which for gRPC-Web may be that of its base64.
    pub declared_bytes: usize,
    /// It may take any time, as long as 16 KiB arrive in each such period. Without that, a caller
    /// could hold memory while sending almost nothing.
    pub period: Duration,
}

/// Whether the request is gRPC or gRPC-Web, and not REST.
pub fn is_grpc(headers: &HeaderMap) -> bool {
    let kind = headers.get(CONTENT_TYPE);
    kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

impl Incoming {
    /// Takes the body of a request of this version.
    pub fn new(body: Body, version: Version) -> Self {
        Self { body: body.into_data_stream(), is_http1: version < Version::HTTP_2 }
    }

    /// The bytes are added to the charge as they arrive.
    pub async fn read(&mut self, limits: Limits, charge: &Charge) -> Result<Vec<u8>, Status> {
        let (Limits { bytes: limit, declared_bytes, period }, body) = (limits, &mut self.body);
        // A request with no body, such as a health probe, is answered even when no memory is left.
        if body.is_end_stream() {
            return Ok(Vec::new());
        }
        let too_large = || Status::out_of_range(format!("the request is over {limit} bytes"));
        if body.size_hint().lower() > declared_bytes as u64 {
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
        Ok(bytes)
    }

    /// For a request that is refused. Closing on unread bytes resets the connection, and a caller
    /// who is still sending would never see why (RFC 9112, section 9.6).
    pub fn discard(mut self) {
        if self.is_http1 {
            let to_the_end = async move { while let Ok(Some(_)) = self.body.try_next().await {} };
            tokio::spawn(timeout(DISCARD_TIMEOUT, to_the_end));
        }
    }
}

#[cfg(test)]
mod tests {
    use tonic::Code;

    use super::*;
    use crate::{Connection, Connections};

    const MEMORY: usize = 64 << 20;
    const LIMITS: Limits =
        Limits { bytes: 1 << 20, declared_bytes: 2 << 20, period: Duration::from_millis(100) };

    async fn length(body: impl Into<Body>, connection: &Connection) -> Result<usize, Code> {
        let mut incoming = Incoming::new(body.into(), Version::HTTP_2);
        let outcome = incoming.read(LIMITS, &connection.transfer()).await;
        outcome.map(|bytes| bytes.len()).map_err(|status| status.code())
    }

    #[tokio::test]
    async fn a_body_is_refused_for_its_size_or_the_memory_in_use() {
        let (connection, _open) = Connections::new(1, MEMORY).admit().unwrap();
        let read = async |bytes: usize| length(vec![0; bytes], &connection).await;
        assert_eq!(read(LIMITS.bytes).await, Ok(LIMITS.bytes));
        assert_eq!(read(LIMITS.bytes + 1).await, Err(Code::OutOfRange));
        let others = connection.transfer();
        others.add(MEMORY - OVERHEAD_BYTES_PER_CALL - 10).unwrap();
        assert_eq!(read(10).await, Ok(10));
        assert_eq!(read(11).await, Err(Code::ResourceExhausted));
        others.add(OVERHEAD_BYTES_PER_CALL + 11).unwrap_err();
        assert_eq!(read(0).await, Ok(0));
    }

    #[tokio::test]
    async fn a_slow_body_is_read_to_its_end_and_one_that_trickles_is_refused() {
        let (connection, _open) = Connections::new(1, MEMORY).admit().unwrap();
        let over_four_periods = async |chunk_bytes: usize| {
            let chunks = futures_util::stream::unfold(0, move |sent| async move {
                tokio::time::sleep(LIMITS.period / 10).await;
                (sent < 40).then(|| (Ok::<_, Status>(vec![b' '; chunk_bytes]), sent + 1))
            });
            length(Body::from_stream(chunks), &connection).await
        };
        assert_eq!(over_four_periods(MIN_PROGRESS_BYTES).await, Ok(40 * MIN_PROGRESS_BYTES));
        assert_eq!(over_four_periods(100).await, Err(Code::DeadlineExceeded));
    }
}
