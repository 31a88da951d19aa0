//! An error, as REST and gRPC write it.

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use quoth_client::Error;
use quoth_client_json::{Ended, Failure, Fault};
use quoth_merkle_commit::io::now;
use quoth_proto::refusal::{QUOTA_RESETS_AT, RETRY_AFTER};
use tonic::metadata::MetadataMap;
use tonic::{Code, Status};

pub struct Refusal {
    code: Code,
    failure: Box<Failure>,
}

/// A retry after a failed check would show the server which forgery hit. Clients and meshes retry
/// many codes by themselves, but neither `DATA_LOSS` nor 422.
impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        let code = match failure.kind {
            Fault::BadInput => Code::InvalidArgument,
            Fault::Unavailable if failure.resets_at.is_some() => Code::ResourceExhausted,
            Fault::Unavailable => Code::Unavailable,
            Fault::Unverified => Code::DataLoss,
        };
        Self { code, failure: Box::new(failure) }
    }
}

/// The proxy's own refusal, before a call has begun.
impl From<Status> for Refusal {
    fn from(status: Status) -> Self {
        let error = match status.code() {
            Code::ResourceExhausted => Error::unavailable(status.message()),
            _ => Error::BadInput(status.message().to_owned()),
        };
        Self { code: status.code(), failure: Box::new(error.into()) }
    }
}

impl Refusal {
    fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        let resets_at = self.failure.resets_at;
        if self.code == Code::ResourceExhausted {
            let seconds = resets_at.unwrap_or_default().saturating_sub(now()).max(1);
            headers.insert(RETRY_AFTER, seconds.into());
        }
        if let Some(time) = resets_at {
            headers.insert(QUOTA_RESETS_AT, time.into());
        }
        if let Some(check) = self.failure.check {
            headers.insert("quoth-check", axum::http::HeaderValue::from_static(check));
        }
        headers
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        let metadata = MetadataMap::from_headers(refusal.headers());
        Self::with_metadata(refusal.code, refusal.failure.message, metadata)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.code {
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::Unimplemented => StatusCode::METHOD_NOT_ALLOWED,
            Code::OutOfRange => StatusCode::PAYLOAD_TOO_LARGE,
            Code::DataLoss => StatusCode::UNPROCESSABLE_ENTITY,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        (status, self.headers(), Json(<Ended>::Error(*self.failure))).into_response()
    }
}
