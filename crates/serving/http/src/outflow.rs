//! A reply counts against the server's memory until its last byte has been written.

use std::pin::Pin;
use std::task::{Context, Poll};

use axum::Extension;
use axum::body::Body;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use bytes::Bytes;
use http_body::{Frame, SizeHint};
use http_body_util::BodyExt;

use crate::connections::{Charge, Connection, OVERHEAD_BYTES_PER_CALL};

type Polled = Option<Result<Frame<Bytes>, axum::Error>>;

/// A body whose first frame has been read and charged for. That frame is the whole of a reply,
/// except for any trailers.
struct Started {
    first: Polled,
    rest: Body,
    /// The call itself is charged too, since a stream such as the health service's may stay open.
    _call: Charge,
}

struct Charged {
    bytes: Bytes,
    _charge: Charge,
}

/// A middleware, which belongs outside any that copies a reply.
pub async fn charge(
    Extension(connection): Extension<Connection>,
    request: Request,
    next: Next,
) -> Response {
    let (head, mut rest) = next.run(request).await.into_parts();
    let hold = |bytes| {
        let charge = connection.transfer();
        // The work is done, so the reply goes out even if that takes the server past its limit.
        charge.add(bytes).ok();
        charge
    };
    let charged = |bytes: Bytes| Bytes::from_owner(Charged { _charge: hold(bytes.len()), bytes });
    let first = rest.frame().await.map(|frame| Ok(frame?.map_data(charged)));
    let body = Started { first, rest, _call: hold(OVERHEAD_BYTES_PER_CALL) };
    Response::from_parts(head, Body::new(body))
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl http_body::Body for Started {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Polled> {
        match self.first.take() {
            None => Pin::new(&mut self.rest).poll_frame(context),
            first => Poll::Ready(first),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.first.is_none() && self.rest.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let first = self.first.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref());
        let first = first.map_or(0, Bytes::len) as u64;
        let rest = self.rest.size_hint().exact();
        rest.map_or_else(SizeHint::new, |rest| SizeHint::with_exact(first + rest))
    }
}
