//! Prometheus metrics. None says how a call ended or how long it took. Whoever runs the servers may
//! read them, and would learn from a count of failed checks whether a forged row was the one asked.

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

pub struct Metrics {
    registry: Registry,
    pub calls: Counter,
    pub refusals: Family<[(&'static str, String); 1], Counter>,
    pub waiting: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("quoth_proxy");
        let (calls, refusals, waiting) = (Counter::default(), Family::default(), Gauge::default());
        registry.register("calls", "Calls that were accepted", calls.clone());
        registry.register("refusals", "Requests that were not, by gRPC status", refusals.clone());
        registry.register("calls_waiting", "Calls that wait for their turn", waiting.clone());
        Self { registry, calls, refusals, waiting }
    }

    pub fn render(&self) -> String {
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("a string takes any text");
        text
    }
}
