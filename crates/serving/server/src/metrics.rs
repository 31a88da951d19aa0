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

type Label = [(&'static str, String); 1];

pub struct Metrics {
    registry: Registry,
    exchanges: Family<Label, Counter>,
    oprf_requests: Family<Label, Counter>,
    oprf_bytes: Counter,
    quota_checks: Family<Label, Counter>,
    stage_seconds: Family<Label, Histogram, fn() -> Histogram>,
    batch_size: Histogram,
    quote_seconds: Histogram,
    key_lookups: Family<Label, Counter>,
    shard_ready: Family<[(&'static str, String); 3], Gauge>,
    shard_version: Family<[(&'static str, String); 2], Gauge>,
    pub exchanges_in_flight: Gauge,
    pub key_cache_bytes: Gauge,
    pub load_seconds: Histogram,
    pub load_failures: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let seconds: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 2.0, 18));
        let sizes = Histogram::new(exponential_buckets(1.0, 2.0, 10));
        let mut registry = Registry::with_prefix("quoth");
        let r = &mut registry;
        Self {
            exchanges: add(r, "exchanges", "Exchanges, by gRPC status", Family::default()),
            exchanges_in_flight: add(
                r,
                "exchanges_in_flight",
                "Exchanges under way or waiting",
                Gauge::default(),
            ),
            oprf_requests: add(
                r,
                "oprf_requests",
                "OPRF requests, by gRPC status",
                Family::default(),
            ),
            oprf_bytes: add(
                r,
                "oprf_bytes",
                "Blinded elements evaluated, at 32 bytes each",
                Counter::default(),
            ),
            quota_checks: add(
                r,
                "quota_checks",
                "OPRF requests held against a quota, by gRPC status",
                Family::default(),
            ),
            stage_seconds: add(
                r,
                "stage_seconds",
                "Time in each stage of an exchange",
                Family::new_with_constructor(seconds),
            ),
            batch_size: add(r, "quote_batch_size", "Exchanges that share a TPM quote", sizes),
            quote_seconds: add(
                r,
                "quote_seconds",
                "Time that the TPM takes for a quote",
                seconds(),
            ),
            key_lookups: add(
                r,
                "key_cache_lookups",
                "Evaluation keys named by digest",
                Family::default(),
            ),
            key_cache_bytes: add(
                r,
                "key_cache_bytes",
                "Size of the cached evaluation keys",
                Gauge::default(),
            ),
            shard_ready: add(
                r,
                "shard_ready",
                "Whether a live shard is being served",
                Family::default(),
            ),
            shard_version: add(
                r,
                "shard_version",
                "The newest version of a shard that is being served",
                Family::default(),
            ),
            load_seconds: add(
                r,
                "load_seconds",
                "Time to launch an enclave and load its shard",
                seconds(),
            ),
            load_failures: add(r, "load_failures", "Launches that failed", Counter::default()),
            registry,
        }
    }

    pub fn count_exchange(&self, code: tonic::Code) {
        self.exchanges.get_or_create(&[("code", format!("{code:?}"))]).inc();
    }

    pub fn count_oprf(&self, code: tonic::Code) {
        self.oprf_requests.get_or_create(&[("code", format!("{code:?}"))]).inc();
    }

    pub fn count_quota_check(&self, code: tonic::Code) {
        self.quota_checks.get_or_create(&[("code", format!("{code:?}"))]).inc();
    }

    pub fn observe_oprf(&self, bytes: usize, seconds: f64) {
        self.oprf_bytes.inc_by(bytes as u64);
        self.stage_seconds.get_or_create(&[("stage", "oprf".to_owned())]).observe(seconds);
    }

    pub fn count_key_lookup(&self, hit: bool) {
        self.key_lookups
            .get_or_create(&[("result", if hit { "hit" } else { "miss" }.to_owned())])
            .inc();
    }

    pub fn observe(&self, timings: &Timings) {
        for (stage, seconds) in
            [("queue", timings.queue), ("evaluate", timings.evaluate), ("attest", timings.attest)]
        {
            self.stage_seconds.get_or_create(&[("stage", stage.to_owned())]).observe(seconds);
        }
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
            let ShardStatus { dataset, version, shard, .. } = status;
            if ready {
                // They come oldest first.
                let labels = [("dataset", dataset.clone()), ("shard", shard.to_string())];
                self.shard_version.get_or_create(&labels).set(version as i64);
            }
            let labels = [
                ("dataset", dataset),
                ("version", version.to_string()),
                ("shard", shard.to_string()),
            ];
            self.shard_ready.get_or_create(&labels).set(ready.into());
        }
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        text
    }
}
