//! The API's three methods: what each call holds, and how many are in flight.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::task::Poll;

use prost::bytes::Bytes;
use quoth_merkle_commit::Manifest;
use quoth_proto::header;
use quoth_proto::v1::exchange_request::Keys;
use quoth_proto::v1::shard_status::State;
use quoth_proto::v1::{
    EvaluateOprfRequest, EvaluateOprfResponse, ExchangeRequest, ExchangeResponse,
    ListDatasetsRequest, ListDatasetsResponse,
};

use super::Operation;
use super::encoding::Method;
use super::setback::{Remedy, Setback};
use super::transport::Route;
use crate::{Call, Error, Exchange, Response, VerifyError};

/// An enclave answers one call at a time, so more would only wait in its queue.
const CALLS_IN_FLIGHT_PER_SHARD: usize = 2;
const OPRF_CALLS_IN_FLIGHT: usize = 6;

/// A driver cannot see small uploads move once buffers have swallowed them. This bounds those, so
/// that answers keep coming on a slow link. A few calls may always be in flight, whatever their size.
const UPLOAD_BYTES_IN_FLIGHT: usize = 12 << 20;
const CALLS_OF_ANY_SIZE_IN_FLIGHT: usize = 8;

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

impl Operation {
    /// Returns the responses in the order of the calls.
    pub(super) async fn send(&self, exchange: &Exchange) -> Result<Vec<Response>, Setback> {
        let (first, shards) = (&exchange.calls()[0], exchange.dataset().manifest().shards.len());
        let bytes: usize = exchange.messages(first).map(|(_, bytes)| bytes.len()).sum();
        let in_flight = (UPLOAD_BYTES_IN_FLIGHT / bytes.max(1))
            .max(CALLS_OF_ANY_SIZE_IN_FLIGHT)
            .min(CALLS_IN_FLIGHT_PER_SHARD * shards)
            .min(self.session.host.max_requests);
        let calls = exchange.calls().iter().map(|call| self.send_call(exchange, call)).collect();
        side_by_side(in_flight, calls).await
    }

    /// Returns the responses in the order of the requests.
    pub(super) async fn send_to_oprf(
        &self,
        manifest: &Manifest,
        requests: &[Vec<u8>],
    ) -> Result<Vec<Vec<u8>>, Setback> {
        let calls = requests.iter().map(|blinded| self.evaluate(manifest, blinded)).collect();
        side_by_side(OPRF_CALLS_IN_FLIGHT, calls).await
    }

    /// Behind a gateway each replica knows its own shard only, so the others are asked for in turn.
    pub(super) async fn ask_if_serving(&self, manifest: &Manifest) -> Result<Serving, Error> {
        let mut ready = BTreeSet::new();
        for shard in 0..manifest.shards.len() as u32 {
            if ready.contains(&shard) {
                continue;
            }
            let listed = match self.list(manifest, shard).await {
                // This is a gateway's answer while the dataset has no pod.
                Err(Setback { remedy: Remedy::AwaitServer, .. }) => Vec::new(),
                outcome => outcome.map_err(|setback| setback.error)?.shards,
            };
            let ours = listed.iter().filter(|status| {
                status.dataset == manifest.name.as_str() && status.version == manifest.version
            });
            if let Some(failed) = ours.clone().find(|status| status.state() == State::Failed) {
                return Ok(Serving::Failed(quoth_printable::excerpt(&failed.error)));
            }
            ready.extend(ours.filter(|it| it.state() == State::Ready).map(|it| it.shard));
            if !ready.contains(&shard) {
                return Ok(Serving::Loading);
            }
        }
        Ok(Serving::Ready)
    }

    async fn send_call(&self, exchange: &Exchange, call: &Call) -> Result<Response, Setback> {
        let keys = exchange.keys();
        if keys.are_uploaded_to(call.shard) {
            let digest = Keys::EvaluationKeysSha256(Bytes::from_owner(keys.digest()));
            match self.send_with(digest, exchange, call).await {
                Err(Setback { remedy: Remedy::SendKeys, .. }) => {}
                outcome => return outcome,
            }
        }
        let whole = Keys::EvaluationKeys(Bytes::from_owner(keys.bytes().clone()));
        let response = self.send_with(whole, exchange, call).await?;
        keys.note_upload(call.shard);
        Ok(response)
    }

    async fn send_with(
        &self,
        keys: Keys,
        exchange: &Exchange,
        call: &Call,
    ) -> Result<Response, Setback> {
        let (manifest, shard) = (exchange.dataset().manifest(), call.shard);
        let message = ExchangeRequest {
            partition: None,
            dataset: manifest.name.to_string(),
            version: manifest.version,
            shard,
            nonce: Bytes::copy_from_slice(&call.nonce),
            keys: Some(keys),
            context: exchange.context().map(Bytes::from_owner).unwrap_or_default(),
            queries: call.queries.iter().cloned().map(Bytes::from_owner).collect(),
        };
        let mut headers = vec![(header::SHARD, shard.to_string())];
        // With no keys every client has the same digest, and a gateway would pick one replica for all.
        if !exchange.keys().bytes().is_empty() {
            headers.push((header::KEYS, exchange.keys().digest().to_string()));
        }
        let rest_path = format!("/v1/datasets/{}/shards/{shard}/exchange", manifest.name);
        let method = Method { grpc_name: "Exchange", rest_path, is_post: true };
        let response_bytes = call.queries.len() * exchange.dataset().reply_bytes();
        let route = Route { manifest, method, headers, response_bytes };
        let ExchangeResponse { replies, receipt } = self.call_patiently(&route, &message).await?;
        // A flood of empty replies is small to send and large to hold.
        if replies.len() > call.queries.len() {
            return Err(VerifyError::ReplyCount.into());
        }
        let replies = replies.into_iter().map(Vec::from).collect();
        Ok(Response { replies, receipt: receipt.into() })
    }

    async fn evaluate(&self, manifest: &Manifest, blinded: &[u8]) -> Result<Vec<u8>, Setback> {
        let message = EvaluateOprfRequest {
            dataset: manifest.name.to_string(),
            version: manifest.version,
            blinded: Bytes::copy_from_slice(blinded),
        };
        let rest_path = format!("/v1/datasets/{}/oprf", manifest.name);
        let method = Method { grpc_name: "EvaluateOprf", rest_path, is_post: true };
        let route = Route { manifest, method, headers: Vec::new(), response_bytes: blinded.len() };
        let EvaluateOprfResponse { evaluated } = self.call_patiently(&route, &message).await?;
        Ok(evaluated.into())
    }

    async fn list(&self, manifest: &Manifest, shard: u32) -> Result<ListDatasetsResponse, Setback> {
        let rest_path = "/v1/datasets".to_owned();
        let route = Route {
            manifest,
            method: Method { grpc_name: "ListDatasets", rest_path, is_post: false },
            headers: vec![(header::SHARD, shard.to_string())],
            response_bytes: quoth_proto::MAX_RESPONSE_BYTES,
        };
        self.call(&route, &ListDatasetsRequest {}).await
    }
}

/// Runs at most `limit` tasks at a time, and gives their outputs in order. The first to fail ends
/// the others. Starting a task is a piece of work of its own.
async fn side_by_side<T, E>(
    limit: usize,
    tasks: Vec<impl Future<Output = Result<T, E>>>,
) -> Result<Vec<T>, E> {
    let mut outputs: Vec<Option<T>> = tasks.iter().map(|_| None).collect();
    let (mut waiting, mut running) = (tasks.into_iter().enumerate(), Vec::new());
    poll_fn(|context| {
        if running.len() < limit {
            running.extend(waiting.next().map(|(index, task)| (index, Box::pin(task))));
        }
        for (index, mut task) in std::mem::take(&mut running) {
            match task.as_mut().poll(context) {
                Poll::Ready(output) => outputs[index] = Some(output?),
                Poll::Pending => running.push((index, task)),
            }
        }
        match waiting.len() {
            0 if running.is_empty() => return Poll::Ready(Ok(())),
            1.. if running.len() < limit => context.waker().wake_by_ref(),
            _ => {}
        }
        Poll::Pending
    })
    .await?;
    Ok(outputs.into_iter().flatten().collect())
}
