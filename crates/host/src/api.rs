//! The API's methods, which gRPC and REST both call.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use quoth_merkle_commit::{Digest, Name};
use quoth_proto::v1::exchange_request::Keys;
use quoth_proto::v1::quoth_server::Quoth;
use quoth_proto::v1::{
    EvaluateOprfRequest, EvaluateOprfResponse, ExchangeRequest, ExchangeResponse,
    ListDatasetsRequest, ListDatasetsResponse,
};
use quoth_wire::{Outcome, kind};
use tokio::sync::Semaphore;
use tonic::{Request, Response, Status};

use crate::catalog::{Catalog, Served, ShardId};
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
    served: Arc<Served>,
    nonce: [u8; 32],
    keys: Bytes,
    keys_are_new: bool,
    context: Bytes,
    queries: Vec<Bytes>,
}

#[tonic::async_trait]
impl Quoth for Api {
    async fn exchange(
        &self,
        request: Request<ExchangeRequest>,
    ) -> Result<Response<ExchangeResponse>, Status> {
        let outcome = self.relay(request.into_inner()).await;
        self.metrics.count_exchange(code(&outcome));
        outcome.map(Response::new)
    }

    async fn evaluate_oprf(
        &self,
        request: Request<EvaluateOprfRequest>,
    ) -> Result<Response<EvaluateOprfResponse>, Status> {
        let outcome = self.oprf(request.into_inner()).await;
        self.metrics.count_oprf(code(&outcome));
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
        let (keys, metrics) = (self.keys.clone(), self.metrics.clone());
        self.work(move || {
            metrics.exchanges_in_flight.inc();
            let outcome = admitted.run(&keys, &metrics);
            metrics.exchanges_in_flight.dec();
            outcome
        })
        .await
    }

    async fn oprf(&self, request: EvaluateOprfRequest) -> Result<EvaluateOprfResponse, Status> {
        let EvaluateOprfRequest { dataset, version, blinded } = request;
        let (served, metrics) =
            (self.catalog.any_shard(name(&dataset)?, version)?, self.metrics.clone());
        self.work(move || {
            let oprf = served
                .oprf
                .as_ref()
                .ok_or_else(|| Status::invalid_argument("the dataset is not a set"))?;
            let started = Instant::now();
            let evaluated =
                oprf(&blinded).map_err(|error| Status::invalid_argument(error.to_string()))?;
            metrics.observe_oprf(blinded.len(), started.elapsed().as_secs_f64());
            Ok(EvaluateOprfResponse { evaluated: evaluated.into() })
        })
        .await
    }

    async fn work<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Status> + Send + 'static,
    ) -> Result<T, Status> {
        let permit = self.admissions.clone().try_acquire_owned();
        let permit =
            permit.map_err(|_| Status::resource_exhausted("too many exchanges are waiting"))?;
        // The permit goes with the work, which outlives a caller that hangs up.
        let running = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            work()
        });
        running.await.map_err(|_| Status::internal("the request was interrupted"))?
    }

    fn admit(&self, request: ExchangeRequest) -> Result<Admitted, Status> {
        let ExchangeRequest { dataset, version, shard, nonce, keys, queries, context } = request;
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
        let served = self.catalog.shard(&ShardId { dataset: name(&dataset)?, version, shard })?;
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
        Ok(Admitted { served, nonce, keys, keys_are_new, context, queries })
    }
}

fn name(dataset: &str) -> Result<Name, Status> {
    dataset.parse().map_err(|error| Status::invalid_argument(format!("bad dataset: {error}")))
}

fn code<T>(outcome: &Result<T, Status>) -> tonic::Code {
    outcome.as_ref().map_or_else(Status::code, |_| tonic::Code::Ok)
}

impl Admitted {
    fn run(self, cache: &KeyCache, metrics: &Metrics) -> Result<ExchangeResponse, Status> {
        // Cached or not, the keys are the first message, so the receipt covers them.
        let queries = self.queries.iter().map(|query| (kind::QUERY, &query[..]));
        let context = (!self.context.is_empty()).then_some((kind::CONTEXT, &self.context[..]));
        let request = [(kind::KEYS, &self.keys[..])].into_iter().chain(context).chain(queries);
        let (replies, attestation) = self
            .served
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
