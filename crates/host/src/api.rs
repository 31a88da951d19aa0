//! The API's two methods, which gRPC and REST both call.

use std::sync::Arc;

use bytes::Bytes;
use quoth_merkle_commit::Digest;
use quoth_proto::v1::exchange_request::Keys;
use quoth_proto::v1::quoth_server::Quoth;
use quoth_proto::v1::{
    ExchangeRequest, ExchangeResponse, ListDatasetsRequest, ListDatasetsResponse,
};
use quoth_wire::{Outcome, RunningEnclave, kind};
use tokio::sync::Semaphore;
use tonic::{Request, Response, Status};

use crate::catalog::{Catalog, ShardId};
use crate::key_cache::KeyCache;
use crate::metrics::Metrics;

/// Above any scheme's own limit, and below the attester's.
pub const MAX_QUERIES: usize = 1000;

pub struct Api {
    pub catalog: Arc<Catalog>,
    pub metrics: Arc<Metrics>,
    keys: Arc<KeyCache>,
    admissions: Arc<Semaphore>,
}

/// A request that has passed the server's own checks.
struct Admitted {
    enclave: Arc<RunningEnclave>,
    nonce: [u8; 32],
    keys: Bytes,
    keys_are_new: bool,
    queries: Vec<Bytes>,
}

#[tonic::async_trait]
impl Quoth for Api {
    async fn exchange(
        &self,
        request: Request<ExchangeRequest>,
    ) -> Result<Response<ExchangeResponse>, Status> {
        let outcome = self.relay(request.into_inner()).await;
        self.metrics
            .count_exchange(outcome.as_ref().map_or_else(Status::code, |_| tonic::Code::Ok));
        outcome.map(Response::new)
    }

    async fn list_datasets(
        &self,
        _: Request<ListDatasetsRequest>,
    ) -> Result<Response<ListDatasetsResponse>, Status> {
        Ok(Response::new(ListDatasetsResponse { shards: self.catalog.statuses() }))
    }
}

impl Api {
    pub fn new(key_cache_bytes: usize, max_exchanges: usize) -> Self {
        let metrics = Arc::new(Metrics::new());
        Self {
            catalog: Arc::default(),
            keys: Arc::new(KeyCache::new(key_cache_bytes, metrics.key_cache_bytes.clone())),
            admissions: Arc::new(Semaphore::new(max_exchanges)),
            metrics,
        }
    }

    async fn relay(&self, request: ExchangeRequest) -> Result<ExchangeResponse, Status> {
        let admitted = self.admit(request)?;
        let permit = self.admissions.clone().try_acquire_owned();
        let permit =
            permit.map_err(|_| Status::resource_exhausted("too many exchanges are waiting"))?;
        let (keys, metrics) = (self.keys.clone(), self.metrics.clone());
        // The permit goes with the work, which outlives a caller that hangs up.
        let work = tokio::task::spawn_blocking(move || {
            metrics.exchanges_in_flight.inc();
            let outcome = admitted.run(&keys, &metrics);
            metrics.exchanges_in_flight.dec();
            drop(permit);
            outcome
        });
        work.await.map_err(|_| Status::internal("the exchange was interrupted"))?
    }

    fn admit(&self, request: ExchangeRequest) -> Result<Admitted, Status> {
        let ExchangeRequest { dataset, version, shard, nonce, keys, queries } = request;
        let thirty_two = |bytes: &[u8], what| {
            <[u8; 32]>::try_from(bytes)
                .map_err(|_| Status::invalid_argument(format!("{what} must be 32 bytes")))
        };
        let nonce = thirty_two(&nonce, "the nonce")?;
        if !(1..=MAX_QUERIES).contains(&queries.len()) {
            return Err(Status::invalid_argument(format!(
                "a request holds 1 to {MAX_QUERIES} queries"
            )));
        }
        let dataset = dataset
            .parse()
            .map_err(|error| Status::invalid_argument(format!("bad dataset: {error}")))?;
        let enclave = self.catalog.enclave(&ShardId { dataset, version, shard })?;
        let (keys, keys_are_new) = match keys {
            None => {
                return Err(Status::invalid_argument(
                    "a request needs evaluation keys, or their digest",
                ));
            }
            Some(Keys::EvaluationKeys(keys)) => (keys, true),
            Some(Keys::EvaluationKeysSha256(digest)) => {
                let cached = self.keys.get(Digest(thirty_two(&digest, "the digest of the keys")?));
                self.metrics.count_key_lookup(cached.is_some());
                (
                    cached.ok_or_else(|| {
                        Status::failed_precondition("this replica does not have those keys")
                    })?,
                    false,
                )
            }
        };
        Ok(Admitted { enclave, nonce, keys, keys_are_new, queries })
    }
}

impl Admitted {
    fn run(self, cache: &KeyCache, metrics: &Metrics) -> Result<ExchangeResponse, Status> {
        // Cached or not, the keys are the first message, so the receipt covers them.
        let queries = self.queries.iter().map(|query| (kind::QUERY, &query[..]));
        let request = std::iter::once((kind::KEYS, &self.keys[..])).chain(queries);
        let (replies, attestation) = self
            .enclave
            .exchange(self.nonce, request)
            .map_err(|error| Status::unavailable(format!("the attester failed: {error}")))?;
        metrics.observe(&attestation.timings);
        if let Outcome::Rejected(reason) = attestation.outcome {
            return Err(Status::invalid_argument(reason));
        }
        if self.keys_are_new {
            cache.insert(&self.keys);
        }
        let replies = replies.into_iter().map(|reply| reply.bytes.into()).collect();
        Ok(ExchangeResponse { replies, receipt: attestation.receipt.into() })
    }
}
