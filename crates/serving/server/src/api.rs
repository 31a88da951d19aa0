//! The API's methods, which gRPC and REST both call.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use quoth_http::Deadline;
use quoth_merkle_commit::{Digest, Name};
use quoth_proto::v1::exchange_request::Keys;
use quoth_proto::v1::quoth_server::Quoth;
use quoth_proto::v1::{
    DescribePartitionRequest, DescribePartitionResponse, EvaluateOprfRequest, EvaluateOprfResponse,
    ExchangeRequest, ExchangeResponse, ListDatasetsRequest, ListDatasetsResponse,
    UploadKeysRequest, UploadKeysResponse,
};
use quoth_wire::Cancellation;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::{Code, Request, Response, Status};

use crate::catalog::{Catalog, Served, ShardId};
use crate::chain::Call;
use crate::key_cache::KeyCache;
use crate::key_source::KeySource;
use crate::metrics::{Calls, Metrics};
use crate::queue::Queue;
use crate::quota::Quota;

/// The most queries in a request. This is above any scheme's own limit, and below the attester's.
pub const MAX_QUERIES: usize = 1000;

const OPRF_ELEMENT_BYTES: usize = 32;
/// How many bytes of OPRF elements are evaluated at a time. A request can still be
/// cancelled while it waits for its turn.
const OPRF_WINDOW_BYTES_PER_CORE: usize = 512 << 10;

pub struct Api {
    pub catalog: Arc<Catalog>,
    pub metrics: Arc<Metrics>,
    pub keys: Arc<KeyCache>,
    key_source: Option<KeySource>,
    admissions: Arc<Semaphore>,
    oprf_queue: Arc<Queue>,
    quota: Option<Arc<Quota>>,
}

/// A request that has passed the server's own checks.
struct Admitted {
    served: Arc<Served>,
    call: Call,
    keys_are_new: bool,
}

#[tonic::async_trait]
impl Quoth for Api {
    async fn exchange(
        &self,
        request: Request<ExchangeRequest>,
    ) -> Result<Response<ExchangeResponse>, Status> {
        counted(self.relay(request), &self.metrics.exchanges).await
    }

    async fn evaluate_oprf(
        &self,
        request: Request<EvaluateOprfRequest>,
    ) -> Result<Response<EvaluateOprfResponse>, Status> {
        counted(self.oprf(request), &self.metrics.oprf_requests).await
    }

    async fn describe_partition(
        &self,
        request: Request<DescribePartitionRequest>,
    ) -> Result<Response<DescribePartitionResponse>, Status> {
        let DescribePartitionRequest { dataset, version, partition } = request.into_inner();
        let served = self.catalog.any_shard(name(&dataset)?, version)?;
        let proof = served.list_with(partition)?.prove(partition).expect("it holds the partition");
        Ok(Response::new(DescribePartitionResponse { proof: proof.to_bytes().into() }))
    }

    async fn upload_keys(
        &self,
        request: Request<UploadKeysRequest>,
    ) -> Result<Response<UploadKeysResponse>, Status> {
        let UploadKeysRequest { dataset, version, evaluation_keys } = request.into_inner();
        self.catalog.any_shard(name(&dataset)?, version)?;
        let (place, cache) = (self.place()?, self.keys.clone());
        blocking(move || {
            let _held_even_if_cancelled = place;
            cache.insert_ahead(&evaluation_keys);
            Ok(Response::new(UploadKeysResponse {}))
        })
        .await
    }

    async fn list_datasets(
        &self,
        _: Request<ListDatasetsRequest>,
    ) -> Result<Response<ListDatasetsResponse>, Status> {
        Ok(Response::new(ListDatasetsResponse { shards: self.catalog.statuses() }))
    }
}

impl Api {
    pub fn new(
        key_cache_bytes: usize,
        key_source: Option<KeySource>,
        max_exchanges: usize,
        quota: Option<Quota>,
    ) -> Self {
        let metrics = Arc::new(Metrics::new());
        Self {
            catalog: Arc::default(),
            keys: Arc::new(KeyCache::new(key_cache_bytes, metrics.key_cache_bytes.clone())),
            key_source,
            admissions: Arc::new(Semaphore::new(max_exchanges)),
            oprf_queue: Queue::new(OPRF_WINDOW_BYTES_PER_CORE * crate::cores()),
            quota: quota.map(Arc::new),
            metrics,
        }
    }

    async fn relay(&self, request: Request<ExchangeRequest>) -> Result<ExchangeResponse, Status> {
        let (deadline, arrived) = (deadline(&request), Instant::now());
        let (_place, admitted) = (self.place()?, self.admit(request.into_inner()).await?);
        let mut ticket = admitted.served.queue.join(admitted.call.queries.len(), deadline)?;
        self.metrics.exchanges_in_flight.inc();
        let cancellation = scopeguard::guard(Arc::new(Cancellation::default()), |cancellation| {
            cancellation.cancel();
            self.metrics.exchanges_in_flight.dec();
        });
        ticket.await_turn(admitted.call.bytes(&admitted.served)).await;
        let (keys, metrics, cancellation) =
            (self.keys.clone(), self.metrics.clone(), Arc::clone(&cancellation));
        blocking(move || {
            let response = admitted.run(&cancellation, arrived.elapsed(), &keys, &metrics)?;
            ticket.answered();
            Ok(response)
        })
        .await
    }

    async fn oprf(
        &self,
        request: Request<EvaluateOprfRequest>,
    ) -> Result<EvaluateOprfResponse, Status> {
        let account =
            self.quota.clone().map(|quota| quota.identity(&request).map(|it| (quota, it)));
        let (account, deadline) = (account.transpose()?, deadline(&request));
        let EvaluateOprfRequest { dataset, version, blinded } = request.into_inner();
        let served = self.catalog.any_shard(name(&dataset)?, version)?;
        let oprf = served.oprf.clone();
        let oprf = oprf.ok_or_else(|| Status::invalid_argument("the dataset is not a set"))?;
        let (items, place) = (blinded.len().div_ceil(OPRF_ELEMENT_BYTES), Arc::new(self.place()?));
        let mut ticket = self.oprf_queue.join(items, deadline)?;
        if let Some((quota, identity)) = account {
            let (place, oprf) = (place.clone(), oprf.clone());
            let charging = blocking(move || {
                let _held_even_if_cancelled = place;
                quota.charge(&identity, &oprf.public_key, items as u64)
            });
            let charged = charging.await;
            self.metrics.quota_checks.count(code(&charged));
            charged?;
        }
        ticket.await_turn(blinded.len()).await;
        let metrics = self.metrics.clone();
        blocking(move || {
            let (started, _held_even_if_cancelled) = (Instant::now(), place);
            let evaluated = (oprf.evaluate)(&blinded)
                .map_err(|error| Status::invalid_argument(error.to_string()))?;
            metrics.observe_oprf(blinded.len(), started.elapsed().as_secs_f64());
            ticket.answered();
            Ok(EvaluateOprfResponse { evaluated: evaluated.into() })
        })
        .await
    }

    fn place(&self) -> Result<OwnedSemaphorePermit, Status> {
        let place = self.admissions.clone().try_acquire_owned();
        place.map_err(|_| Status::resource_exhausted("too many exchanges are waiting"))
    }

    async fn admit(&self, request: ExchangeRequest) -> Result<Admitted, Status> {
        let ExchangeRequest {
            dataset,
            version,
            shard,
            nonce,
            keys,
            queries,
            context,
            partition,
            wrapped_key,
        } = request;
        let nonce = exactly_32_bytes(&nonce, "the nonce")?;
        if !(1..=MAX_QUERIES).contains(&queries.len()) {
            return Err(bad_query_count());
        }
        let id = ShardId { dataset: name(&dataset)?, version, shard };
        let served = self.catalog.shard(&id)?;
        partition.map(|number| served.list_with(number)).transpose()?;
        let partition = partition.map(u32::to_be_bytes);
        let no_keys =
            || Status::invalid_argument("a request needs evaluation keys, or their digest");
        let (keys, keys_are_new) = match keys.ok_or_else(no_keys)? {
            Keys::EvaluationKeys(keys) => (keys, true),
            Keys::EvaluationKeysSha256(digest) => {
                (self.cached_keys(&id.dataset, &digest).await?, false)
            }
        };
        Ok(Admitted {
            served,
            call: Call { nonce, partition, keys, context, wrapped_key, queries },
            keys_are_new,
        })
    }

    async fn cached_keys(&self, dataset: &Name, digest: &[u8]) -> Result<Bytes, Status> {
        let digest = Digest(exactly_32_bytes(digest, "the digest of the keys")?);
        if let (Some(source), None) = (&self.key_source, self.keys.peek(digest)) {
            source.fetch(dataset, digest, self.keys.clone()).await;
        }
        let cached = self.keys.get(digest);
        self.metrics.count_key_lookup(cached.is_some());
        cached.ok_or_else(|| Status::failed_precondition("this replica does not have those keys"))
    }
}

pub fn bad_query_count() -> Status {
    Status::invalid_argument(format!("a request holds 1 to {MAX_QUERIES} queries"))
}

fn exactly_32_bytes(bytes: &[u8], what: &str) -> Result<[u8; 32], Status> {
    bytes.try_into().map_err(|_| Status::invalid_argument(format!("{what} must be 32 bytes")))
}

fn name(dataset: &str) -> Result<Name, Status> {
    dataset.parse().map_err(|error| Status::invalid_argument(format!("bad dataset: {error}")))
}

fn deadline<T>(request: &Request<T>) -> Option<Deadline> {
    request.extensions().get::<Option<Deadline>>().copied().flatten()
}

fn code<T>(outcome: &Result<T, Status>) -> Code {
    outcome.as_ref().map_or_else(Status::code, |_| Code::Ok)
}

/// A call that is dropped counts as cancelled.
async fn counted<T>(
    call: impl Future<Output = Result<T, Status>>,
    calls: &Calls,
) -> Result<Response<T>, Status> {
    let mut ending = scopeguard::guard(Code::Cancelled, |code| calls.count(code));
    let outcome = call.await;
    *ending = code(&outcome);
    outcome.map(Response::new)
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Status> + Send + 'static,
) -> Result<T, Status> {
    let running = tokio::task::spawn_blocking(work);
    running.await.map_err(|_| Status::internal("the request was interrupted"))?
}

impl Admitted {
    fn run(
        self,
        cancellation: &Cancellation,
        mut waited: Duration,
        cache: &KeyCache,
        metrics: &Metrics,
    ) -> Result<ExchangeResponse, Status> {
        let response = self.call.run(&self.served, cancellation, |mut timings| {
            timings.queue += std::mem::take(&mut waited).as_secs_f64();
            metrics.observe(&timings);
        })?;
        if self.keys_are_new {
            cache.insert(&self.call.keys);
        }
        Ok(response)
    }
}
