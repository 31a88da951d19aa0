//! The server's API, limits and metrics, and the Rust SDK in front of it.

use base64::prelude::*;
use futures_util::future::try_join_all;
use quoth_client::{Client, Config, Error, Value};
use quoth_client_core::{EvaluationKeys, Exchange, Keys, Lookup, Policy, Response, Verifier};
use quoth_merkle_commit::io::{LogSource, now};
use quoth_merkle_commit::log::Reader;
use rustix::process::Signal;
use serde_json::{Value as Json, json};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::support::{Dev, NodeProcess, Process, eventually, http, repository};

const WORDS: &str = "k,v\na,1\nb,2\n";

/// A second server for the same datasets, with its own options.
fn replica(dev: &Dev, node: &NodeProcess, options: &[&str]) -> (Process, Config) {
    let (server, mut config) = (dev.replica("pir", node, options), dev.config());
    config.servers.pir = Some(format!("http://{}", server.address()));
    eventually("the replica was ready", || {
        http(&format!("{}/readyz", config.servers.pir.as_ref().unwrap()), None).0 == 200
    });
    (server, config)
}

fn has_metric(config: &Config, line: &str) -> bool {
    http(&format!("{}/metrics", config.servers.pir.as_ref().unwrap()), None)
        .1
        .lines()
        .any(|found| found == line)
}

async fn assert_finds_a(client: &Client) {
    assert_eq!(client.get("words", "a").await.unwrap().value, Some(Value::Text("1".into())));
}

#[test]
fn rest_gives_a_reply_whose_receipt_holds_and_names_each_error() {
    let dev = Dev::start(&[]);
    dev.publish("data", [5; 1000], "--record-size 10 --layout sealpir --dimensions 1");
    let (config, policy) =
        (dev.config(), Policy { min_level: quoth_client::Level::Dev, ..Policy::default() });
    let url = |path: &str| format!("{}{path}", config.servers.pir.as_ref().unwrap());
    let log = LogSource::new(&config.log, &config.folder)
        .sync(&mut Reader::new(config.trust.clone()), now())
        .unwrap();
    let verifier = Verifier::new(&log, &policy, now()).unwrap();
    let dataset = verifier.live_versions(&"data".parse().unwrap()).unwrap().remove(0);
    let vector = |name| {
        std::fs::read(repository().join("crates/engines/sealpir/tests/vectors").join(name)).unwrap()
    };
    let (keys, query) = (vector("galois.keys"), vector("one-dimension.query"));
    let exchange =
        Exchange::new(dataset, EvaluationKeys::new(keys.clone()), vec![query.clone()]).unwrap();

    let encode = |bytes: &[u8]| BASE64_STANDARD.encode(bytes);
    let post = |shard: &str, changes: Json| {
        let mut body = json!({"version": 1, "nonce": encode(&exchange.calls()[0].nonce), "queries": [encode(&query)]});
        body.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let (status, text) = http(
            &url(&format!("/v1/datasets/data/shards/{shard}/exchange")),
            Some(body.to_string().as_bytes()),
        );
        (status, serde_json::from_str::<Json>(&text).unwrap())
    };
    let by_digest = json!({"evaluationKeysSha256": encode(&exchange.keys().digest().0)});
    for (shard, changes, status, cause) in [
        ("0", by_digest.clone(), 400, "does not have those keys"),
        ("0", json!({}), 400, "needs evaluation keys"),
        ("0", json!({"nonce": "AA=="}), 400, "the nonce must be 32 bytes"),
        ("0", json!({"queries": []}), 400, "1 to 1000 queries"),
        ("0", json!({"evaluationKeys": "AAAA"}), 400, "bad evaluation keys"),
        (
            "0",
            json!({"evaluationKeys": encode(&keys), "queries": vec![""; 65]}),
            400,
            "1 to 64 queries",
        ),
        ("0", json!({"evaluationKeys": 7}), 400, "not an ExchangeRequest"),
        ("0", json!({"version": 2}), 404, "is not served here"),
        ("1", json!({}), 404, "is not served here"),
        ("x", json!({}), 400, "Cannot parse"),
    ] {
        let (found, body) = post(shard, changes);
        assert!(
            found == status && body["message"].as_str().unwrap().contains(cause),
            "{found} {body}"
        );
    }

    let (_, whole) = post("0", json!({"evaluationKeys": encode(&keys)}));
    let (_, cached) = post("0", by_digest);
    assert_eq!(whole["replies"], cached["replies"]);
    let decode = |text: &Json| BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap();
    let response = Response {
        replies: vec![decode(&cached["replies"][0])],
        receipt: decode(&cached["receipt"]),
        links: Vec::new(),
    };
    assert!(exchange.verify(vec![response], &verifier).is_ok());

    let listed: Json = serde_json::from_str(&http(&url("/v1/datasets"), None).1).unwrap();
    assert_eq!(
        listed,
        json!({"shards": [{"dataset": "data", "version": "1", "state": "STATE_READY"}]})
    );
    assert_eq!([http(&url("/healthz"), None).0, http(&url("/nowhere"), None).0], [200, 404]);
}

#[tokio::test]
async fn grpc_health_says_serving() {
    let dev = Dev::start(&[]);
    let channel =
        tonic::transport::Endpoint::from_shared(dev.url()).unwrap().connect().await.unwrap();
    let answer = HealthClient::new(channel)
        .check(tonic_health::pb::HealthCheckRequest::default())
        .await
        .unwrap();
    assert_eq!(answer.into_inner().status(), ServingStatus::Serving);
}

#[tokio::test]
async fn concurrent_clients_share_the_quotes_of_a_slow_tpm() {
    let dev = Dev::start(&["--tpm-delay", "200"]);
    dev.publish("words", WORDS, "--value v");
    let clients: Vec<Client> = (0..24).map(|_| Client::new(dev.config()).unwrap()).collect();
    let answers =
        try_join_all(clients.iter().map(|client| client.get("words", "b"))).await.unwrap();

    assert!(answers.iter().all(|answer| answer.value == Some(Value::Text("2".into()))));
    let mut quotes: Vec<_> =
        answers.iter().map(|answer| &answer.proof.receipts[0].receipt.signature).collect();
    quotes.sort();
    quotes.dedup();
    assert!(quotes.len() < 24);
    assert_eq!(dev.metric("quoth_quote_batch_size_count"), quotes.len() as f64);
    assert_eq!(dev.metric("quoth_quote_batch_size_sum"), 24.0);
}

#[tokio::test]
async fn reused_keys_are_sent_again_only_when_other_reused_keys_have_pushed_them_out() {
    let dev = Dev::start(&[]);
    dev.publish("words", WORDS, "--value v");
    let node = NodeProcess::start(&dev, "attester", &[]);
    let (_server, mut config) = replica(&dev, &node, &["--key-cache", "1"]);
    let by_default = Client::new(config.clone()).unwrap();
    config.reuse_keys = true;
    let [client, other] = [(); 2].map(|()| Client::new(config.clone()).unwrap());

    assert_finds_a(&client).await;
    assert_finds_a(&client).await;
    for _ in 0..12 {
        assert_finds_a(&by_default).await;
    }
    assert_finds_a(&client).await;
    assert!(has_metric(&config, "quoth_key_cache_lookups_total{result=\"hit\"} 2"));
    for _ in 0..12 {
        other.rotate_keys();
        assert_finds_a(&other).await;
        assert_finds_a(&other).await;
    }
    assert_finds_a(&client).await;
    assert!(has_metric(&config, "quoth_key_cache_lookups_total{result=\"miss\"} 1"));
}

#[tokio::test]
async fn a_replica_fetches_the_keys_that_another_was_sent_and_gives_up_on_a_silent_one() {
    let dev = Dev::start(&[]);
    dev.publish("words", WORDS, "--value v");
    let node = NodeProcess::start(&dev, "attester", &[]);
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let first = dev.config().servers.pir.unwrap();
    let [fetching, waiting] = [first.clone(), format!("http://{}", silent.local_addr().unwrap())]
        .map(|url| replica(&dev, &node, &["--keys-from", &url]));

    let dataset = Client::new(dev.config()).unwrap().versions("words").await.unwrap().remove(0);
    let keys = Keys::generate(&dataset).unwrap();
    let lookup = Lookup::new(dataset, keys.into(), &["a"]).unwrap();
    let (keys, call) = (lookup.exchange().keys(), &lookup.exchange().calls()[0]);
    let encode = |bytes: &[u8]| BASE64_STANDARD.encode(bytes);
    let ask = |config: &Config| {
        let body = json!({
            "version": "1",
            "nonce": encode(&call.nonce),
            "evaluationKeysSha256": encode(&keys.digest().0),
            "queries": [encode(&call.queries[0])],
        });
        let server = config.servers.pir.as_ref().unwrap();
        http(
            &format!("{server}/v1/datasets/words/shards/0/exchange"),
            Some(body.to_string().as_bytes()),
        )
        .0
    };
    assert_eq!(ask(&fetching.1), 400);
    let upload = json!({"version": "1", "evaluationKeys": encode(keys.bytes())}).to_string();
    assert_eq!(http(&format!("{first}/v1/datasets/words/keys"), Some(upload.as_bytes())).0, 200);
    assert_eq!([ask(&fetching.1), ask(&waiting.1)], [200, 400]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_server_refuses_and_a_stopping_one_finishes_what_it_took() {
    let dev = Dev::start(&[]);
    dev.publish("words", WORDS, "--value v");
    let node = NodeProcess::start(&dev, "attester", &[]);
    let (mut server, config) = replica(&dev, &node, &["--max-exchanges", "1"]);
    let [patient, turned_away] = [(); 2].map(|()| Client::new(config.clone()).unwrap());

    // A paused enclave holds the one exchange for as long as the test needs.
    let enclave = Process::children_of(node.process.id())[0];
    Process::signal(enclave, Signal::STOP);
    let under_way = tokio::spawn(async move { assert_finds_a(&patient).await });
    eventually("the exchange began", || has_metric(&config, "quoth_exchanges_in_flight 1"));
    let refusal = turned_away.get("words", "a").await;
    assert!(
        matches!(refusal, Err(Error::Unavailable(reason)) if reason.contains("too many exchanges"))
    );

    Process::signal(server.id(), Signal::TERM);
    eventually("it stopped listening", || std::net::TcpStream::connect(server.address()).is_err());
    Process::signal(enclave, Signal::CONT);
    under_way.await.unwrap();
    assert!(server.stop(Signal::TERM).success());
}

#[tokio::test]
async fn service_returns_after_the_enclave_or_the_attester_is_killed() {
    let dev = Dev::start(&[]);
    dev.publish("words", WORDS, "--value v");
    let mut node = NodeProcess::start(&dev, "attester", &[]);
    let (_server, config) = replica(&dev, &node, &[]);
    let client = Client::new(config.clone()).unwrap();

    Process::signal(Process::children_of(node.process.id())[0], Signal::KILL);
    eventually("it was loaded again", || has_metric(&config, "quoth_load_seconds_count 2"));
    assert_finds_a(&client).await;

    node.process.stop(Signal::KILL);
    eventually("it was not ready", || {
        http(&format!("{}/readyz", config.servers.pir.as_ref().unwrap()), None).0 == 503
    });
    let _restarted = NodeProcess::start(&dev, "attester", &[]);
    eventually("it was loaded again", || has_metric(&config, "quoth_load_seconds_count 3"));
    assert_finds_a(&client).await;
}

#[tokio::test]
async fn a_client_uses_the_old_version_only_while_it_is_live_and_the_new_one_is_not_served() {
    let dev = Dev::start(&[]);
    dev.publish("words", WORDS, "--value v");
    let client = Client::new(dev.config()).unwrap();
    // These versions go to a store that the server does not read.
    dev.write_config("elsewhere.toml", "/store\"", "/elsewhere\"");
    dev.write("new", "k,v\na,new\n");

    dev.quoth("publish new --name words --config elsewhere.toml --overlap 3600 --wait")
        .expect(3, "No such file");
    assert_finds_a(&client).await;
    dev.quoth("publish new --name words --config elsewhere.toml --overlap 0 --force").expect(0, "");
    assert!(matches!(client.get("words", "a").await, Err(Error::Unavailable(_))));
}
