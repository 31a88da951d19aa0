//! gRPC to a server. Whatever it retries, it retries before anything is decrypted.

use std::error::Error as _;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use quoth_client_core::{Call, Exchange, Response};
use quoth_merkle_commit::{Digest, Manifest};
use quoth_proto::v1::exchange_request::Keys;
use quoth_proto::v1::quoth_client::QuothClient;
use quoth_proto::v1::shard_status::State;
use quoth_proto::v1::{EvaluateOprfRequest, ExchangeRequest, ListDatasetsRequest};
use tonic::codegen::Bytes;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Status};

use crate::Error;
use crate::backoff::Backoff;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// An enclave answers one call at a time, so more would only spend their timeouts in its queue.
const CALLS_IN_FLIGHT_PER_SHARD: usize = 2;
const MAX_CALLS_IN_FLIGHT: usize = 64;

/// Room for a receipt, a proof and protobuf's framing, beside the bytes that are expected.
const RESPONSE_SLACK_BYTES: usize = 16 << 10;

pub(crate) struct Transport {
    endpoint: Endpoint,
    timeout: Duration,
    /// Made on first use, since that needs a runtime.
    channel: OnceLock<Channel>,
    /// The keys that the server was last seen to have.
    uploaded: Mutex<Option<Digest>>,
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
    pub(crate) fn new(url: &str, timeout: Duration) -> Result<Self, Error> {
        let bad = |cause: &dyn std::fmt::Display| {
            Error::BadInput(format!("the server's URL {url:?} is unusable: {cause}"))
        };
        let endpoint = Endpoint::from_shared(url.to_owned()).map_err(|error| bad(&error))?;
        let endpoint = match endpoint.uri().scheme_str() {
            Some("http") => endpoint,
            Some("https") => endpoint
                .tls_config(ClientTlsConfig::new().with_native_roots())
                .map_err(|error| bad(&error))?,
            _ => return Err(bad(&"it must start with http:// or https://")),
        };
        let endpoint = endpoint.connect_timeout(CONNECT_TIMEOUT);
        Ok(Self { endpoint, timeout, channel: OnceLock::new(), uploaded: Mutex::default() })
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

    pub(crate) async fn serving(&self, manifest: &Manifest) -> Result<Serving, Status> {
        let mut shards = self
            .in_time(
                self.stub(quoth_proto::MAX_RESPONSE_BYTES).list_datasets(ListDatasetsRequest {}),
            )
            .await?
            .shards;
        shards.retain(|shard| {
            shard.dataset == manifest.name.as_str() && shard.version == manifest.version
        });
        let ready = shards.iter().filter(|shard| shard.state() == State::Ready).count();
        Ok(match shards.iter().find(|shard| shard.state() == State::Failed) {
            Some(failed) => Serving::Failed(printable(&failed.error)),
            None if ready == manifest.shards.len() => Serving::Ready,
            None => Serving::Loading,
        })
    }

    /// The server's words, made safe to print.
    pub(crate) fn describe(&self, status: &Status) -> String {
        let root_cause = std::iter::successors(status.source(), |&cause| cause.source()).last();
        match root_cause {
            Some(cause) => format!(
                "cannot reach the server at {}: {}",
                self.endpoint.uri(),
                printable(&cause.to_string())
            ),
            None => format!("the server said: {}", printable(status.message())),
        }
    }

    async fn evaluate(&self, manifest: &Manifest, blinded: &[u8]) -> Result<Vec<u8>, Status> {
        let request = EvaluateOprfRequest {
            dataset: manifest.name.to_string(),
            version: manifest.version,
            blinded: Bytes::copy_from_slice(blinded),
        };
        Ok(self.in_time(self.stub(blinded.len()).evaluate_oprf(request)).await?.evaluated.into())
    }

    async fn call(&self, exchange: &Exchange, call: &Call) -> Result<Response, Status> {
        let (manifest, keys) = (exchange.dataset().manifest(), exchange.keys());
        let send = async |keys| {
            let request = ExchangeRequest {
                dataset: manifest.name.to_string(),
                version: manifest.version,
                shard: call.shard,
                nonce: Bytes::copy_from_slice(&call.nonce),
                keys: Some(keys),
                context: exchange.context().map(Bytes::from_owner).unwrap_or_default(),
                queries: call.queries.iter().cloned().map(Bytes::from_owner).collect(),
            };
            let expected = call.queries.len() * exchange.dataset().reply_bytes();
            let response = self.in_time(self.stub(expected).exchange(request)).await?;
            Ok(Response {
                replies: response.replies.into_iter().map(Vec::from).collect(),
                receipt: response.receipt.into(),
            })
        };
        let uploaded = || self.uploaded.lock().unwrap_or_else(PoisonError::into_inner);
        if *uploaded() == Some(keys.digest()) {
            let outcome: Result<_, Status> =
                send(Keys::EvaluationKeysSha256(Bytes::from_owner(keys.digest()))).await;
            if !outcome.as_ref().is_err_and(|status| status.code() == Code::FailedPrecondition) {
                return outcome;
            }
        }
        let response = send(Keys::EvaluationKeys(Bytes::from_owner(keys.bytes().clone()))).await?;
        *uploaded() = Some(keys.digest());
        Ok(response)
    }

    /// A channel's own timeout would not cover a body that stalls after its headers.
    async fn in_time<T>(
        &self,
        call: impl Future<Output = Result<tonic::Response<T>, Status>>,
    ) -> Result<T, Status> {
        let late =
            |_| Status::deadline_exceeded(format!("nothing, in {} s", self.timeout.as_secs()));
        Ok(tokio::time::timeout(self.timeout, call).await.map_err(late)??.into_inner())
    }

    /// Responses are held until all have come, so none may be much larger than expected.
    fn stub(&self, expected_bytes: usize) -> QuothClient<Channel> {
        let channel = self.channel.get_or_init(|| self.endpoint.connect_lazy());
        QuothClient::new(channel.clone())
            .max_decoding_message_size(expected_bytes + RESPONSE_SLACK_BYTES)
    }
}

async fn patiently<T, Call: Future<Output = Result<T, Status>>>(
    call: impl Fn() -> Call,
) -> Result<T, Status> {
    // A connection that breaks in the middle of a call shows as one of the last two.
    let passing = [Code::Unavailable, Code::ResourceExhausted, Code::Cancelled, Code::Unknown];
    let mut backoff = Backoff::default();
    loop {
        match call().await {
            Err(status) if passing.contains(&status.code()) && backoff.pause().await => {}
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
