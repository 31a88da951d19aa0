//! What a server learns that records all traffic, the log's too, and has root forge one row.

use std::collections::{BTreeSet, HashSet};
use std::process::Command;

use base64::prelude::*;
use quoth_client::{Client, Error, Protocol, Servers, Value, VerifyError};
use quoth_scheme::ReplyError;
use serde_json::Value as Json;

use crate::support::{Dev, Process, http, program};

/// A record in the forged row, and one in another.
const HIT: &str = "0";
const MISS: &str = "599";

struct Forger {
    proxy: Process,
    dev: Dev,
}

struct Sent {
    connection: u64,
    head: String,
    body: Vec<u8>,
}

impl Sent {
    fn keys(&self) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix("quoth-keys: "))
    }
}

impl Forger {
    fn start(options: &[&str]) -> Self {
        let dev = Dev::start(&[]);
        for name in ["data", "other"] {
            dev.publish(name, [7; 600 * 256], "--record-size 256");
        }
        Self { proxy: proxy(&dev.url(), &dev, options), dev }
    }

    /// One that has not seen the log.
    fn client(&self, protocol: Protocol, reuse_keys: bool) -> Client {
        let (url, mut config) = (format!("http://{}", self.proxy.address()), self.dev.config());
        config.folder = tempfile::tempdir_in(self.dev.path("")).unwrap().keep();
        config.servers.psi = Some(url.clone());
        (config.log, config.servers.pir) = (format!("{url}/log"), Some(url));
        (config.protocol, config.reuse_keys) = (protocol, reuse_keys);
        Client::new(config).unwrap()
    }

    /// The requests since this was last asked.
    fn recording(&self) -> Vec<Sent> {
        let (_, text) = http(&format!("http://{}/recording", self.proxy.address()), None);
        let parse = |sent: &Json| Sent {
            connection: sent["connection"].as_u64().unwrap(),
            head: sent["head"].as_str().unwrap().to_owned(),
            body: BASE64_STANDARD.decode(sent["body"].as_str().unwrap()).unwrap(),
        };
        serde_json::from_str::<Vec<Json>>(&text).unwrap().iter().map(parse).collect()
    }

    /// Looks a record up, sees that only the forged one fails, and gives the traffic.
    async fn watch(&self, client: &Client, dataset: &str, key: &str) -> Vec<Sent> {
        match client.get(dataset, key).await {
            Err(Error::Unverified(VerifyError::Reply(ReplyError::Path))) if key == HIT => {}
            Ok(answer) if key == MISS => assert_eq!(answer.value, Some(Value::Raw(vec![7; 256]))),
            other => panic!("record {key}: {other:?}"),
        }
        self.recording()
    }
}

fn proxy(server: &str, dev: &Dev, options: &[&str]) -> Process {
    let mut command = Command::new(program("quoth-tamper-proxy"));
    Process::start(command.arg(server).arg("--as-root").arg(dev.dir()).args(options))
}

/// Whether two lookups share any bytes that a stranger's lookup lacks. Only the middle of a shared
/// run counts, since random bytes at its ends may agree by chance.
fn share_bytes(first: &[Sent], second: &[Sent], stranger: &[Sent]) -> bool {
    let [first, second, stranger] = [first, second, stranger].map(|traffic| -> Vec<u8> {
        traffic.iter().flat_map(|sent| sent.head.bytes().chain(sent.body.clone())).collect()
    });
    let (seen, public): (HashSet<_>, HashSet<_>) =
        (first.windows(24).collect(), stranger.windows(8).collect());
    second.windows(24).any(|run| seen.contains(run) && !public.contains(&run[8..16]))
}

fn share_a_connection(first: &[Sent], second: &[Sent]) -> bool {
    first.iter().any(|sent| second.iter().any(|other| other.connection == sent.connection))
}

fn keys(traffic: &[Sent]) -> BTreeSet<&str> {
    traffic.iter().filter_map(Sent::keys).collect()
}

/// All of the traffic but what is random: each request's head and size, and which was the first
/// request with its connection, and with its keys.
fn shape(traffic: &[Sent]) -> Vec<(String, usize, [Option<usize>; 2])> {
    let describe = |sent: &Sent| {
        let same_connection = traffic.iter().position(|other| other.connection == sent.connection);
        let same_keys = traffic.iter().position(|other| other.keys() == sent.keys());
        let head = sent.head.replace(sent.keys().unwrap_or_default(), "");
        (head, sent.body.len(), [same_connection, same_keys])
    };
    traffic.iter().map(describe).collect()
}

#[tokio::test]
async fn two_lookups_share_nothing_but_the_dataset_unless_keys_are_reused() {
    let forger = Forger::start(&[]);
    for protocol in [Protocol::Grpc, Protocol::Rest] {
        for reuse_keys in [false, true] {
            let [client, stranger] = [(); 2].map(|()| forger.client(protocol, reuse_keys));
            let first = forger.watch(&client, "data", MISS).await;
            let second = forger.watch(&client, "data", MISS).await;
            let strangers = forger.watch(&stranger, "data", MISS).await;
            assert!(second[0].head.starts_with("GET /log/checkpoint"));
            assert_eq!(share_bytes(&first, &second, &strangers), reuse_keys, "{protocol:?}");
            assert_eq!(share_a_connection(&first, &second), reuse_keys, "{protocol:?}");
        }
    }
}

#[tokio::test]
async fn traffic_shows_neither_an_invalid_item_nor_how_many_parents_a_host_has() {
    let dev = Dev::start(&[]);
    dev.publish("listed", "ads.example\n", "--lines --normalize domain");
    dev.publish("private", "ads.example\n", "--mode set --normalize domain --batch 8");
    let Servers { pir, psi, .. } = dev.config().servers;
    let mut forger = Forger { proxy: proxy(&pir.unwrap(), &dev, &[]), dev };
    for is_set in [false, true] {
        if is_set {
            forger.proxy = proxy(psi.as_ref().unwrap(), &forger.dev, &[]);
        }
        for parents in [false, true] {
            let mut shapes = Vec::new();
            for item in ["ads.example", "a.b.c.example", "*"] {
                let client = forger.client(Protocol::Grpc, false);
                let client = if parents { client.with_parents() } else { client };
                let matches = match is_set {
                    true => client.intersect("private", &[item]).await,
                    false => client.get_batch("listed", &[item]).await,
                };
                // These datasets are so small that every query meets the forged row.
                assert!(matches!(matches, Err(Error::Unverified(_))), "{item}: {matches:?}");
                let mut traffic = forger.recording();
                traffic.retain(|sent| sent.head.starts_with("POST"));
                shapes.push(shape(&traffic));
            }
            assert!(
                !shapes[0].is_empty() && shapes.iter().all(|it| *it == shapes[0]),
                "{shapes:?}"
            );
        }
    }
}

#[tokio::test]
async fn traffic_is_the_same_after_a_forgery_that_hit_as_after_one_that_missed() {
    // A client reads the log again after a slow call. The delay makes every call a slow one.
    let forger = Forger::start(&["--delay", "1050"]);
    for protocol in [Protocol::Grpc, Protocol::Rest] {
        let mut shapes = Vec::new();
        for key in [HIT, MISS] {
            let client = forger.client(protocol, false);
            // A new client fetches proofs in parallel, and so in no fixed order.
            forger.watch(&client, "data", MISS).await;
            let mut traffic = forger.watch(&client, "data", key).await;
            traffic.extend(forger.watch(&client, "data", MISS).await);
            shapes.push(shape(&traffic));
        }
        assert_eq!(shapes[0], shapes[1], "{protocol:?}");
    }
}

#[tokio::test]
async fn with_reused_keys_a_forgery_stops_its_dataset_until_they_are_rotated() {
    let forger = Forger::start(&[]);
    let client = forger.client(Protocol::Grpc, true);
    let data = forger.watch(&client, "data", MISS).await;
    let other = forger.watch(&client, "other", MISS).await;
    assert_ne!(keys(&data), keys(&other));
    assert_eq!(keys(&forger.watch(&client, "data", HIT).await), keys(&data));

    let refusal = client.get("data", MISS).await;
    assert!(matches!(refusal, Err(Error::Unverified(VerifyError::KeysDestroyed))), "{refusal:?}");
    assert!(forger.recording().is_empty());
    let bytes = |traffic: &[Sent]| traffic.iter().map(|sent| sent.body.len()).sum::<usize>();
    let other_again = forger.watch(&client, "other", MISS).await;
    assert!(keys(&other_again) == keys(&other) && 2 * bytes(&other_again) < bytes(&other));

    client.rotate_keys();
    assert_ne!(keys(&forger.watch(&client, "data", MISS).await), keys(&data));
}
