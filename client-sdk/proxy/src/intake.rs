//! Refuses web pages and oversized requests, before anything decodes a body.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::header::{HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use quoth_http::{Connection, Incoming, Limits, is_grpc};
use tonic::Status;

use crate::address::loopback;
use crate::calls::Calls;

const MAX_BODY_BYTES: usize = 1 << 20;
pub const MAX_BUNDLE_BYTES: usize = 32 << 20;
const PROGRESS_PERIOD: Duration = Duration::from_secs(10);

pub async fn admit(
    State(calls): State<Arc<Calls>>,
    Extension(connection): Extension<Connection>,
    request: Request,
    next: Next,
) -> Response {
    let (mut head, body) = request.into_parts();
    let (mut body, charge) = (Incoming::new(body, head.version), Arc::new(connection.transfer()));
    let admitted = async {
        ensure_local(&head)?;
        let has_bundle = matches!(head.uri.path(), "/v1/verify" | "/quoth.proxy.v1.Proxy/Verify");
        let bytes = if has_bundle { MAX_BUNDLE_BYTES } else { MAX_BODY_BYTES };
        body.read(Limits { bytes, declared_bytes: bytes, period: PROGRESS_PERIOD }, &charge).await
    };
    match admitted.await {
        Ok(bytes) => {
            charge.arrived();
            head.extensions.insert(charge.clone());
            next.run(Request::from_parts(head, bytes.into())).await
        }
        Err(status) => {
            body.discard();
            let refusal = calls.refuse(status);
            if is_grpc(&head.headers) {
                Status::from(refusal).into_http()
            } else {
                refusal.into_response()
            }
        }
    }
}

/// A page can reach loopback in two ways. From its own origin, the browser says so in a header.
/// By pointing its own name at loopback, it leaves that name in the request.
fn ensure_local(head: &Parts) -> Result<(), Status> {
    let is_from_a_site = head.headers.get("sec-fetch-site").is_some_and(|site| site != "none");
    if is_from_a_site || head.headers.contains_key(ORIGIN) {
        return Err(Status::permission_denied("the proxy does not answer web pages"));
    }
    let hosts = head.headers.get_all(HOST).iter().map(|it| Authority::try_from(it.as_bytes()).ok());
    let names = Vec::from_iter(hosts.chain(head.uri.authority().cloned().map(Some)));
    let is_local =
        |name: &Option<Authority>| name.as_ref().and_then(|it| loopback(it.host())).is_some();
    if names.is_empty() || !names.iter().all(is_local) {
        return Err(Status::permission_denied("the host must be localhost or a loopback address"));
    }
    Ok(())
}
