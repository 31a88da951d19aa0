//! Prometheus metrics. None of them holds anything that came from a request.

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use quoth_proto::v1::ShardStatus;
use quoth_proto::v1::shard_status::State;
use quoth_wire::Timings;

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    pub exchanges: Calls,
    pub oprf_requests: Calls,
    oprf_bytes: Counter,
    pub quota_checks: Calls,
    pub token_checks: Calls,
    stage_seconds: Family<Labels<1>, Histogram, fn() -> Histogram>,
    batch_size: Histogram,
    quote_seconds: Histogram,
    key_lookups: Family<Labels<1>, Counter>,
    shard_ready: Family<Labels<3>, Gauge>,
    shard_version: Family<Labels<2>, Gauge>,
    pub exchanges_in_flight: Gauge,
    pub key_cache_bytes: Gauge,
    pub load_seconds: Histogram,
    pub load_failures: Counter,
}

/// Counts calls by the gRPC status that they ended with.
#[derive(Clone)]
pub struct Calls(Family<Labels<1>, Counter>);

impl Calls {
    pub fn count(&self, code: tonic::Code) {
        self.0.get_or_create(&[("code", format!("{code:?}"))]).inc();
    }
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("quoth");
        let r = &mut registry;

        // A histogram has no default, since it needs its buckets.
        let seconds: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 2.0, 18));
        let stage_seconds = Family::new_with_constructor(seconds);
        let batch_size = Histogram::new(exponential_buckets(1.0, 2.0, 10));
        let (quote_seconds, load_seconds) = (seconds(), seconds());
        r.register("stage_seconds", "Time in each stage of an exchange", stage_seconds.clone());
        for (name, help, histogram) in [
            ("quote_batch_size", "Exchanges that share a TPM quote", &batch_size),
            ("quote_seconds", "Time that the TPM takes for a quote", &quote_seconds),
            ("load_seconds", "Time to launch an enclave and load its shard", &load_seconds),
        ] {
            r.register(name, help, histogram.clone());
        }
        let mut calls = |name, what| Calls(add(r, name, &format!("{what}, by gRPC status")));
        Self {
            exchanges: calls("exchanges", "Exchanges"),
            oprf_requests: calls("oprf_requests", "OPRF requests"),
            quota_checks: calls("quota_checks", "OPRF requests held against a quota"),
            token_checks: calls("token_checks", "Calls that needed a bearer token"),
            exchanges_in_flight: add(r, "exchanges_in_flight", "Exchanges under way or waiting"),
            oprf_bytes: add(r, "oprf_bytes", "Blinded elements evaluated, at 32 bytes each"),
            key_lookups: add(r, "key_cache_lookups", "Evaluation keys named by digest"),
            key_cache_bytes: add(r, "key_cache_bytes", "Size of the cached evaluation keys"),
            shard_ready: add(r, "shard_ready", "Whether a live shard is being served"),
            shard_version: add(
                r,
                "shard_version",
                "The newest version of a shard that is being served",
            ),
            load_failures: add(r, "load_failures", "Launches that failed"),
            stage_seconds,
            batch_size,
            quote_seconds,
            load_seconds,
            registry,
        }
    }

    pub fn observe_oprf(&self, bytes: usize, seconds: f64) {
        self.oprf_bytes.inc_by(bytes as u64);
        self.observe_stage("oprf", seconds);
    }

    pub fn count_key_lookup(&self, hit: bool) {
        let result = if hit { "hit" } else { "miss" };
        self.key_lookups.get_or_create(&[("result", result.to_owned())]).inc();
    }

    fn observe_stage(&self, stage: &str, seconds: f64) {
        self.stage_seconds.get_or_create(&[("stage", stage.to_owned())]).observe(seconds);
    }

    pub fn observe(&self, timings: &Timings) {
        self.observe_stage("queue", timings.queue);
        self.observe_stage("evaluate", timings.evaluate);
        self.observe_stage("attest", timings.attest);
        if let Some((size, seconds)) = timings.batch {
            self.batch_size.observe(size as f64);
            self.quote_seconds.observe(seconds);
        }
    }

    /// OpenMetrics text. Shards are listed afresh, so that retired versions leave no series behind.
    pub fn render(&self, shards: Vec<ShardStatus>) -> String {
        self.shard_ready.clear();
        self.shard_version.clear();
        for status in shards {
            let ready = status.state() == State::Ready;
            let (dataset, shard) =
                (("dataset", status.dataset), ("shard", status.shard.to_string()));
            let labels = [dataset.clone(), ("version", status.version.to_string()), shard.clone()];
            self.shard_ready.get_or_create(&labels).set(ready.into());
            if ready {
                // Versions are listed oldest first, so the newest is set last.
                self.shard_version.get_or_create(&[dataset, shard]).set(status.version as i64);
            }
        }
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        text
    }
}
