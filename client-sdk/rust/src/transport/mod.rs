//! Calls to a server. Whatever is retried here is retried before anything is decrypted.

mod grpc;
mod rest;

use std::collections::BTreeSet;
use std::error::Error as _;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use quoth_client_core::{Call, Exchange, Response};
use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::io::{LogSource, TlsRoots};
use quoth_proto::header;
use quoth_proto::v1::exchange_request::Keys;
use quoth_proto::v1::shard_status::State;
use quoth_proto::v1::{
    EvaluateOprfRequest, EvaluateOprfResponse, ExchangeRequest, ExchangeResponse,
    ListDatasetsRequest, ListDatasetsResponse,
};
use tonic::codegen::Bytes;
use tonic::metadata::MetadataMap;
use tonic::{Code, Extensions, Request, Status};

use crate::backoff::Backoff;
use crate::token::Token;
use crate::{Config, Error, Protocol, QuotaSpent, deadline};
use grpc::Grpc;
use rest::Rest;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// An enclave answers one call at a time, so more would only spend their timeouts in its queue.
const CALLS_IN_FLIGHT_PER_SHARD: usize = 2;
const MAX_CALLS_IN_FLIGHT: usize = 64;

/// Room for a receipt, a proof and protobuf's framing, beside the bytes that are expected.
const RESPONSE_SLACK_BYTES: usize = 16 << 10;

pub(crate) struct Transport {
    url: String,
    link: Link,
    token: Arc<Token>,
    timeout: Duration,
}

enum Link {
    Grpc(Box<Grpc>),
    Rest(Rest),
}

/// A server's own, unverified, word on a version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Serving {
    /// Every shard is ready.
    Ready,
    /// Some shard is not, yet.
    Loading,
    /// A shard could not be loaded, for this reason.
    Failed(String),
}

impl Transport {
    pub(crate) fn new(
        url: &str,
        config: &Config,
        roots: &TlsRoots,
        token: Arc<Token>,
    ) -> Result<Self, Error> {
        let bad = |cause: &dyn std::fmt::Display| {
            Error::BadInput(format!("the server's URL {url:?} is unusable: {cause}"))
        };
        if !LogSource::is_url(url) {
            return Err(bad(&"it must start with http:// or https://"));
        }
        let link = match config.protocol {
            Protocol::Grpc => Link::Grpc(Grpc::new(url, roots).map_err(|it| bad(&it))?.into()),
            Protocol::Rest => Link::Rest(Rest::new(url, roots).map_err(|it| bad(&it))?),
        };
        let timeout = Duration::from_secs(config.timeout_seconds.into());
        Ok(Self { url: url.to_owned(), link, token, timeout })
    }

    /// A transport to the same server, which shares no connection or TLS session with this one.
    pub(crate) fn unconnected(&self, config: &Config, roots: &TlsRoots) -> Result<Self, Error> {
        Self::new(&self.url, config, roots, self.token.clone())
    }

    /// Returns the responses in the order of the calls.
    pub(crate) async fn send(&self, exchange: &Exchange) -> Result<Vec<Response>, Status> {
        let calls: Vec<_> =
            exchange.calls().iter().map(|call| patiently(|| self.call(exchange, call))).collect();
        let in_flight = CALLS_IN_FLIGHT_PER_SHARD * exchange.dataset().manifest().shards.len();
        stream::iter(calls).buffered(in_flight.min(MAX_CALLS_IN_FLIGHT)).try_collect().await
    }

    /// Returns the responses in the order of the requests.
    pub(crate) async fn oprf(
        &self,
        manifest: &Manifest,
        requests: &[Vec<u8>],
    ) -> Result<Vec<Vec<u8>>, Status> {
        let calls: Vec<_> =
            requests.iter().map(|blinded| patiently(|| self.evaluate(manifest, blinded))).collect();
        stream::iter(calls).buffered(CALLS_IN_FLIGHT_PER_SHARD).try_collect().await
    }

    /// Behind a gateway each replica knows its own shard only, so the others are asked for in turn.
    pub(crate) async fn serving(&self, manifest: &Manifest) -> Result<Serving, Status> {
        let mut ready = BTreeSet::new();
        for shard in 0..manifest.shards.len() as u32 {
            if ready.contains(&shard) {
                continue;
            }
            let listed = match self.list(manifest, shard).await {
                // A gateway's answer while the dataset has no pod. A failed connection has a source.
                Err(status) if status.code() == Code::Unavailable && status.source().is_none() => {
                    Vec::new()
                }
                outcome => outcome?.shards,
            };
            let ours = listed.iter().filter(|status| {
                status.dataset == manifest.name.as_str() && status.version == manifest.version
            });
            if let Some(failed) = ours.clone().find(|status| status.state() == State::Failed) {
                return Ok(Serving::Failed(printable(&failed.error)));
            }
            ready.extend(ours.filter(|it| it.state() == State::Ready).map(|it| it.shard));
            if !ready.contains(&shard) {
                return Ok(Serving::Loading);
            }
        }
        Ok(Serving::Ready)
    }

    /// A token that is missing or refused is the caller's to fix.
    pub(crate) fn error(&self, status: &Status) -> Error {
        match status.code() {
            Code::Unauthenticated | Code::PermissionDenied => {
                Error::BadInput(format!("not authorised: {}", printable(status.message())))
            }
            _ => match QuotaSpent::of(status) {
                Some(spent) => spent.into_error(&self.describe(status)),
                None => Error::Unavailable(self.describe(status)),
            },
        }
    }

    /// The server's words, made safe to print.
    pub(crate) fn describe(&self, status: &Status) -> String {
        let root_cause = std::iter::successors(status.source(), |&cause| cause.source()).last();
        match root_cause {
            Some(cause) => format!(
                "cannot reach the server at {}: {}",
                self.url,
                printable(&cause.to_string())
            ),
            None => format!("the server said: {}", printable(status.message())),
        }
    }

    async fn list(&self, manifest: &Manifest, shard: u32) -> Result<ListDatasetsResponse, Status> {
        let (headers, limit) =
            (self.headers(manifest, Some(shard))?, quoth_proto::MAX_RESPONSE_BYTES);
        self.in_time(async {
            match &self.link {
                Link::Grpc(grpc) => {
                    let request = request(headers, ListDatasetsRequest {});
                    Ok(grpc.stub(limit).list_datasets(request).await?.into_inner())
                }
                Link::Rest(rest) => rest.get("/v1/datasets", headers, limit).await,
            }
        })
        .await
    }

    async fn evaluate(&self, manifest: &Manifest, blinded: &[u8]) -> Result<Vec<u8>, Status> {
        let message = EvaluateOprfRequest {
            dataset: manifest.name.to_string(),
            version: manifest.version,
            blinded: Bytes::copy_from_slice(blinded),
        };
        let request = request(self.headers(manifest, None)?, message);
        let limit = blinded.len() + RESPONSE_SLACK_BYTES;
        let call = async {
            match &self.link {
                Link::Grpc(grpc) => Ok(grpc.stub(limit).evaluate_oprf(request).await?.into_inner()),
                Link::Rest(rest) => {
                    rest.post(&format!("/v1/datasets/{}/oprf", manifest.name), request, limit).await
                }
            }
        };
        let EvaluateOprfResponse { evaluated } = self.in_time(call).await?;
        Ok(evaluated.into())
    }

    async fn call(&self, exchange: &Exchange, call: &Call) -> Result<Response, Status> {
        let keys = exchange.keys();
        let send = |keys| self.exchange(exchange, call, keys);
        if keys.are_uploaded_to(call.shard) {
            let outcome = send(Keys::EvaluationKeysSha256(Bytes::from_owner(keys.digest()))).await;
            if !outcome.as_ref().is_err_and(|status| status.code() == Code::FailedPrecondition) {
                return outcome;
            }
        }
        let response = send(Keys::EvaluationKeys(Bytes::from_owner(keys.bytes().clone()))).await?;
        keys.note_upload(call.shard);
        Ok(response)
    }

    async fn exchange(
        &self,
        exchange: &Exchange,
        call: &Call,
        keys: Keys,
    ) -> Result<Response, Status> {
        let (manifest, shard) = (exchange.dataset().manifest(), call.shard);
        let message = ExchangeRequest {
            dataset: manifest.name.to_string(),
            version: manifest.version,
            shard,
            nonce: Bytes::copy_from_slice(&call.nonce),
            keys: Some(keys),
            context: exchange.context().map(Bytes::from_owner).unwrap_or_default(),
            queries: call.queries.iter().cloned().map(Bytes::from_owner).collect(),
        };
        let mut headers = self.headers(manifest, Some(shard))?;
        // With no keys every client has the same digest, and a gateway would pick one replica for all.
        if !exchange.keys().bytes().is_empty() {
            let digest = exchange.keys().digest().to_string();
            headers.insert(header::KEYS, digest.parse().expect("a digest is written in hex"));
        }
        let request = request(headers, message);
        // Responses are held until all have come, so none may be much larger than expected.
        let limit = call.queries.len() * exchange.dataset().reply_bytes() + RESPONSE_SLACK_BYTES;
        let call = async {
            match &self.link {
                Link::Grpc(grpc) => Ok(grpc.stub(limit).exchange(request).await?.into_inner()),
                Link::Rest(rest) => {
                    let path = format!("/v1/datasets/{}/shards/{shard}/exchange", manifest.name);
                    rest.post(&path, request, limit).await
                }
            }
        };
        let ExchangeResponse { replies, receipt } = self.in_time(call).await?;
        Ok(Response {
            replies: replies.into_iter().map(Vec::from).collect(),
            receipt: receipt.into(),
        })
    }

    fn headers(&self, manifest: &Manifest, shard: Option<u32>) -> Result<MetadataMap, Status> {
        let mut headers = MetadataMap::new();
        headers.insert(header::DATASET, manifest.name.as_str().parse().expect("a name is ASCII"));
        let timeout = deadline::grpc_timeout(self.timeout);
        headers.insert(header::TIMEOUT, timeout.parse().expect("it is digits and a letter"));
        if let Some(shard) = shard {
            headers.insert(header::SHARD, shard.into());
        }
        if let Some(token) = self.token.header()? {
            headers.insert("authorization", token);
        }
        Ok(headers)
    }

    /// A channel's own timeout would not cover a body that stalls after its headers.
    async fn in_time<T>(&self, call: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
        let late =
            || Status::deadline_exceeded(format!("nothing, in {} s", self.timeout.as_secs()));
        let started = Instant::now();
        let outcome = tokio::time::timeout(self.timeout, call).await.map_err(|_| late())?;
        // tonic calls its own timeout a cancellation, which would be tried again.
        outcome.map_err(|status| if started.elapsed() < self.timeout { status } else { late() })
    }
}

fn request<T>(headers: MetadataMap, message: T) -> Request<T> {
    Request::from_parts(headers, Extensions::default(), message)
}

async fn patiently<T, Call: Future<Output = Result<T, Status>>>(
    call: impl Fn() -> Call,
) -> Result<T, Status> {
    // A connection that breaks in the middle of a call shows as one of the last two.
    let passing = [Code::Unavailable, Code::ResourceExhausted, Code::Cancelled, Code::Unknown];
    let may_pass =
        |status: &Status| passing.contains(&status.code()) && QuotaSpent::of(status).is_none();
    let mut backoff = Backoff::default();
    loop {
        match call().await {
            Err(status) if may_pass(&status) && backoff.pause_after(&status).await => {}
            outcome => return outcome,
        }
    }
}

fn printable(text: &str) -> String {
    text.chars()
        .take(400)
        .map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c })
        .collect()
}
