//! Each limit of a server whose memory is capped: what is past it is refused within a second, and
//! the next lookup is answered.

use std::fs;
use std::io::Read;
use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::*;
use quoth_client::Client;
use quoth_client_core::{Keys, Lookup};
use quoth_proto::v1::ExchangeRequest;
use quoth_proto::v1::quoth_client::QuothClient;
use rustix::process::{Pid, Resource, Rlimit, Signal, prlimit};
use serde_json::{Value as Json, json};
use tokio::runtime::Runtime;

use super::raw::{Call, Reply};
use crate::support::{Dev, NodeProcess, Process, eventually, http};

const MEMORY_CAP: u64 = 320 << 20;
const QUICK: Duration = Duration::from_secs(1);
const LIMITS: &str = "--request-memory 64 --max-connections 64 --max-exchanges 8 --key-cache 1";
const EXCHANGE: &str = "/v1/datasets/data/shards/0/exchange";

struct Capped {
    server: Process,
    node: NodeProcess,
    dev: Dev,
    runtime: Runtime,
    client: Client,
}

impl Capped {
    fn new(scheme: &str, publish: &str, options: &str) -> Self {
        let dev = Dev::start(&[]);
        dev.publish("data", "k,v\na,1\nb,2\n", publish);
        let node = NodeProcess::start(&dev, "attester", &[]);
        let options = format!("{LIMITS} {options}");
        let server = dev.replica(scheme, &node, &options.split_whitespace().collect::<Vec<_>>());
        let cap = Rlimit { current: Some(MEMORY_CAP), maximum: Some(MEMORY_CAP) };
        prlimit(Pid::from_raw(server.id() as i32), Resource::Data, cap).unwrap();
        let (url, mut config) = (format!("http://{}", server.address()), dev.config());
        eventually("it was ready", || http(&format!("{url}/readyz"), None).0 == 200);
        (config.servers.pir, config.servers.psi) = (Some(url.clone()), Some(url));
        let (runtime, client) = (Runtime::new().unwrap(), Client::new(config).unwrap());
        Self { server, node, dev, runtime, client }
    }

    fn for_lookups() -> Self {
        Self::new("pir", "--value v", "")
    }

    /// A sound request with new keys, in which its query is repeated.
    fn request(&self, queries: usize) -> Json {
        let dataset = self.runtime.block_on(self.client.versions("data")).unwrap().remove(0);
        let keys = Arc::new(Keys::generate(&dataset).unwrap());
        let lookup = Lookup::new(dataset, keys, &["a"]).unwrap();
        let (exchange, encode) = (lookup.exchange(), |bytes: &[u8]| BASE64_STANDARD.encode(bytes));
        json!({
            "version": 1,
            "nonce": encode(&[0; 32]),
            "evaluationKeys": encode(exchange.keys().bytes()),
            "queries": vec![encode(&exchange.calls()[0].queries[0]); queries],
        })
    }

    fn send(&self, path: &str, headers: &str, body: &str) -> Call {
        Call::begin(self.server.address(), path, headers, body.len()).send(body.as_bytes())
    }

    fn enclave(&self) -> u32 {
        Process::children_of(self.node.process.id())[0]
    }

    /// Pauses the enclave, and has the server take these many exchanges.
    fn hold(&self, count: usize, body: &str) -> Vec<Call> {
        Process::signal(self.enclave(), Signal::STOP);
        let calls = (0..count).map(|_| self.send(EXCHANGE, "", body)).collect();
        self.await_metric(&format!("quoth_exchanges_in_flight {count}"));
        calls
    }

    fn await_metric(&self, line: &str) {
        let url = format!("http://{}/metrics", self.server.address());
        eventually(line, || http(&url, None).1.lines().any(|found| found == line));
    }

    fn answers(&self, case: &str) {
        Process::signal(self.enclave(), Signal::CONT);
        let answer = quickly(case, || self.runtime.block_on(self.client.get("data", "a")));
        assert_eq!(answer.unwrap().value, Some(quoth_client::Value::Text("1".into())));
    }
}

impl Drop for Capped {
    fn drop(&mut self) {
        let peak = Process::status(self.server.id(), "VmHWM").unwrap_or_default();
        println!("  the server's peak was {peak}");
        self.server.stop(Signal::KILL);
        self.node.process.stop(Signal::KILL);
        self.dev.process.stop(Signal::TERM);
    }
}

#[track_caller]
fn quickly<T>(case: &str, work: impl FnOnce() -> T) -> T {
    let (start, outcome) = (Instant::now(), work());
    println!("{case}: {:.1?}", start.elapsed());
    assert!(start.elapsed() < QUICK, "{case} took too long");
    outcome
}

#[track_caller]
fn refused(status: u16, cause: &str, call: impl FnOnce() -> Call) {
    let reply: Reply = quickly(&format!("{status} {cause}"), || call().reply());
    assert!(reply.status == status && reply.body.contains(cause), "{reply:?}");
    assert_eq!(reply.retry_after.is_some(), status == 429);
}

#[test]
fn a_request_that_is_too_large_or_has_too_many_queries() {
    let it = Capped::for_lookups();
    refused(413, "the request is over", || Call::begin(it.server.address(), EXCHANGE, "", 1 << 40));
    let request =
        ExchangeRequest { queries: vec![vec![0; 200 << 20].into()], ..Default::default() };
    let over_grpc = async {
        let stub = QuothClient::connect(format!("http://{}", it.server.address())).await;
        stub.unwrap().exchange(request).await.unwrap_err().code()
    };
    assert_eq!(
        quickly("200 MiB over gRPC", || it.runtime.block_on(over_grpc)),
        tonic::Code::OutOfRange
    );

    let (too_many, empty) = (it.request(65).to_string(), json!({"queries": vec![""; 10_000_000]}));
    refused(400, "1 to 64 queries", || it.send(EXCHANGE, "", &too_many));
    let empty = empty.to_string();
    refused(400, "1 to 1000 queries", || it.send(EXCHANGE, "", &empty));
    it.answers("the next lookup");
}

#[test]
fn too_many_oprf_items_in_a_request_or_in_a_day() {
    let it = Capped::new("psi", "--mode set --key k", "--oprf-keys oprf/keys --quota 20000");
    let blinded = BASE64_STANDARD.encode(vec![0; 32 * 16_385]);
    let body = json!({"version": 1, "blinded": blinded}).to_string();
    refused(400, "1 to 16384 elements", || it.send("/v1/datasets/data/oprf", "", &body));
    refused(429, "would exceed the quota", || it.send("/v1/datasets/data/oprf", "", &body));
    assert!(it.runtime.block_on(it.client.intersect("data", &["a"])).is_ok());
}

#[test]
fn a_full_queue_and_a_deadline_that_cannot_be_met() {
    let it = Capped::for_lookups();
    let body = it.request(1).to_string();
    let mut held = it.hold(8, &body);
    refused(429, "too many exchanges are waiting", || it.send(EXCHANGE, "", &body));

    held.truncate(2);
    it.await_metric("quoth_exchanges_in_flight 2");
    std::thread::sleep(Duration::from_millis(300));
    let hurried = || it.send(EXCHANGE, "grpc-timeout: 300m\r\n", &body);
    refused(429, "would outlast this one's deadline", hurried);
    held.truncate(1);
    it.await_metric("quoth_exchanges_in_flight 1");
    refused(408, "deadline passed", hurried);
    it.answers("the next lookup");
    assert_eq!(held.remove(0).reply().status, 200);
}

#[test]
fn cancelled_and_expired_exchanges_never_reach_the_enclave() {
    let it = Capped::for_lookups();
    let bytes_read = || {
        let counters = fs::read_to_string(format!("/proc/{}/io", it.enclave())).unwrap();
        counters.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()
    };
    let (body, before) = (it.request(1).to_string(), bytes_read());
    assert_eq!(it.send(EXCHANGE, "", &body).reply().status, 200);
    let each = bytes_read() - before;

    let (first, address) = (it.hold(1, &body), format!("http://{}", it.server.address()));
    assert_eq!(it.send(EXCHANGE, "grpc-timeout: 200m\r\n", &body).reply().status, 408);
    let hung_up = it.send(EXCHANGE, "", &body);
    let request: ExchangeRequest = serde_json::from_str(&body).unwrap();
    let mut stub = it.runtime.block_on(QuothClient::connect(address)).unwrap();
    let (_connection, dataset) = (stub.clone(), "data".into());
    let reset = it
        .runtime
        .spawn(async move { stub.exchange(ExchangeRequest { dataset, ..request }).await });
    it.await_metric("quoth_exchanges_in_flight 3");
    reset.abort();
    drop(hung_up);
    it.await_metric("quoth_exchanges_total{code=\"Cancelled\"} 3");
    // Its main thread, the signer, the listener, the watch on memory, two for the enclave, and the
    // first exchange.
    let threads = || Process::status(it.node.process.id(), "Threads").unwrap();
    eventually("the attester let them go", || threads() == "7");

    it.answers("the next lookup");
    assert!(first.into_iter().all(|call| call.reply().status == 200));
    assert_eq!(bytes_read() - before, 3 * each);
}

#[test]
fn requests_that_take_all_the_memory() {
    let it = Capped::for_lookups();
    let mut padded = it.request(1);
    padded["context"] = BASE64_STANDARD.encode(vec![0; 15 << 20]).into();
    let body = padded.to_string();
    let _held = it.hold(3, &body);
    std::thread::scope(|scope| {
        for _ in 0..24 {
            scope.spawn(|| refused(429, "--request-memory", || it.send(EXCHANGE, "", &body)));
        }
    });
    it.answers("the next lookup");
}

#[test]
fn idle_connections_and_slow_senders_keep_nobody_out() {
    let it = Capped::for_lookups();
    let address = it.server.address();
    let _idle: Vec<_> = (0..900).map(|_| TcpStream::connect(address).unwrap()).collect();
    it.answers("a lookup among 900 idle connections");
    assert!(fs::read_dir(format!("/proc/{}/fd", it.server.id())).unwrap().count() < 100);

    let almost_all = vec![b' '; (32 << 20) - (40 << 10)];
    let [mut older, _newer] =
        [(); 2].map(|()| Call::begin(address, EXCHANGE, "", 32 << 20).send(&almost_all));
    std::thread::sleep(2 * QUICK);
    it.answers("a lookup while two stalled uploads hold the memory");
    assert_eq!(older.0.read(&mut [0]).unwrap(), 0, "the older one did not make room");
}

#[test]
fn replies_that_nobody_reads_keep_nobody_out() {
    // With two dimensions a reply is 8 MB, which is more than a socket holds.
    let it = Capped::new("pir", "--value v --dimensions 2", "");
    let body = it.request(64).to_string();
    let mut unread = Vec::new();
    for answered in 1..=48 {
        unread.push(it.send(EXCHANGE, "", &body));
        it.await_metric(&format!("quoth_exchanges_total{{code=\"Ok\"}} {answered}"));
        // A reply is dropped only after a second, so the younger ones must fit in the memory.
        std::thread::sleep(QUICK / 4);
    }
    it.answers("a lookup after 380 MB of unread replies");
}

#[test]
fn more_keys_than_the_cache_holds() {
    let it = Capped::for_lookups();
    let mut first = it.request(1);
    let keys = BASE64_STANDARD.decode(first["evaluationKeys"].as_str().unwrap()).unwrap();
    for request in [first.clone()].into_iter().chain((0..40).map(|_| it.request(1))) {
        assert_eq!(it.send(EXCHANGE, "", &request.to_string()).reply().status, 200);
    }
    first.as_object_mut().unwrap().remove("evaluationKeys");
    let digest = quoth_merkle_commit::Digest::of(&keys);
    first["evaluationKeysSha256"] = BASE64_STANDARD.encode(digest.0).into();
    refused(400, "does not have those keys", || it.send(EXCHANGE, "", &first.to_string()));
    it.answers("the next lookup");
}
