//! The API over REST, for networks that do not carry gRPC.

use std::sync::Arc;

use quoth_merkle_commit::io::TlsRoots;
use quoth_proto::refusal;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Certificate, RequestBuilder, StatusCode, redirect};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tonic::metadata::MetadataMap;
use tonic::{Code, Request, Status};

use super::CONNECT_TIMEOUT;

pub(super) struct Rest {
    client: reqwest::Client,
    base: String,
}

#[derive(Deserialize)]
struct Failure {
    code: i32,
    message: String,
}

impl Rest {
    pub(super) fn new(url: &str, roots: &TlsRoots) -> reqwest::Result<Self> {
        let mut builder = reqwest::Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(redirect::Policy::none());
        if let Some(pem) = roots.pem() {
            builder = Certificate::from_pem_bundle(pem)?
                .into_iter()
                .fold(builder.tls_built_in_root_certs(false), |it, root| {
                    it.add_root_certificate(root)
                });
        }
        let client = builder.build()?;
        client.get(url).build()?;
        Ok(Self { client, base: url.trim_end_matches('/').to_owned() })
    }

    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        headers: MetadataMap,
        max_response_bytes: usize,
    ) -> Result<T, Status> {
        let request = self.client.get(format!("{}{path}", self.base));
        send(request.headers(headers.into_headers()), max_response_bytes).await
    }

    pub(super) async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        request: Request<impl Serialize>,
        max_response_bytes: usize,
    ) -> Result<T, Status> {
        let (headers, _, message) = request.into_parts();
        let body = serde_json::to_vec(&message).expect("a message has only string keys");
        let request = self.client.post(format!("{}{path}", self.base)).body(body);
        let request =
            request.headers(headers.into_headers()).header(CONTENT_TYPE, "application/json");
        send(request, max_response_bytes).await
    }
}

async fn send<T: DeserializeOwned>(request: RequestBuilder, max_bytes: usize) -> Result<T, Status> {
    let broken = |error: reqwest::Error| {
        let mut status = Status::unavailable("the connection failed");
        status.set_source(Arc::new(error));
        status
    };
    let (mut response, mut body) = (request.send().await.map_err(broken)?, Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        body.extend(chunk);
        // Base64 makes a message a third larger.
        if body.len() > max_bytes / 3 * 4 {
            return Err(Status::internal("the response is larger than the manifest allows"));
        }
    }
    if response.status() != StatusCode::OK {
        let mut status = failure(response.status(), &body);
        for name in refusal::ALL {
            let header = response.headers().get(name);
            if let Some(value) = header.and_then(|it| it.to_str().ok()?.parse().ok()) {
                status.metadata_mut().insert(name, value);
            }
        }
        return Err(status);
    }
    serde_json::from_slice(&body).map_err(|_| Status::internal("the response is malformed"))
}

/// A proxy on the way answers in words of its own, and then only the HTTP status says what happened.
fn failure(status: StatusCode, body: &[u8]) -> Status {
    if let Ok(Failure { code, message }) = serde_json::from_slice(body) {
        return Status::new(code.into(), message);
    }
    let code = match status.as_u16() {
        401 => Code::Unauthenticated,
        403 => Code::PermissionDenied,
        413 => Code::OutOfRange,
        429 => Code::ResourceExhausted,
        502..=504 => Code::Unavailable,
        _ => Code::Internal,
    };
    Status::new(code, format!("{status}: {}", String::from_utf8_lossy(body)))
}
