//! Links that are slow, and links that go silent.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use quoth_client::{Client, Error, Protocol, within};
use quoth_client_core::Options;

use super::driver::{Stop, lookup, session};
use super::link::Link;
use crate::support::Dev;

const TIMEOUT_SECONDS: u32 = 3;
const TIMEOUT: Duration = Duration::from_secs(TIMEOUT_SECONDS as u64);

fn client(dev: &Dev, link: &Link, protocol: Protocol, reuse_keys: bool) -> Client {
    let mut config = dev.config();
    (config.servers.pir, config.protocol) = (Some(link.url.clone()), protocol);
    (config.timeout_seconds, config.reuse_keys) = (TIMEOUT_SECONDS, reuse_keys);
    Client::new(config).unwrap()
}

#[tokio::test]
async fn a_connection_that_is_open_but_silent_is_replaced() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\n", "--value v");
    for protocol in [Protocol::Grpc, Protocol::Rest] {
        let link = Link::to(&dev.url(), u32::MAX);
        let client = client(&dev, &link, protocol, true);
        let finds = async || assert!(client.get("data", "a").await.unwrap().value.is_some());
        finds().await;
        finds().await;
        assert_eq!(link.connections(), 1);

        // A call with no deadline notices the silence, and goes on.
        link.forget_connections();
        finds().await;
        assert_eq!(link.connections(), 2);

        // A call whose deadline comes first fails, and spares the next one the wait.
        link.forget_connections();
        let (limit, start) = (Duration::from_millis(1000), Instant::now());
        let outcome = within(limit, client.get("data", "a")).await;
        assert!(matches!(outcome, Err(Error::Unavailable(_))));
        assert!(start.elapsed() < limit + Duration::from_secs(1));
        within(TIMEOUT, client.get("data", "a")).await.unwrap();
        assert_eq!(link.connections(), 3);
    }
}

#[tokio::test]
async fn a_server_that_never_answers_is_given_up_on() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\n", "--value v");
    let (listener, mut config) = (TcpListener::bind("127.0.0.1:0").unwrap(), dev.config());
    config.servers.pir = Some(format!("http://{}", listener.local_addr().unwrap()));
    config.timeout_seconds = 1;
    let error = Client::new(config).unwrap().get("data", "a").await.unwrap_err();
    assert_eq!(error.to_string(), "the server did not answer within 1 s");
}

#[tokio::test]
async fn an_upload_and_a_download_may_outlast_the_timeout_while_bytes_move() {
    let dev = Dev::start(&[]);
    dev.publish("many", [7; 6400], "--record-size 100");
    dev.publish("large", format!("k,v\n0,{}\n", "x".repeat(100_000)), "--value v");
    let keys: Vec<_> = (0..64).map(|number| number.to_string()).collect();
    for (protocol, dataset, keys, bytes_per_second) in [
        (Protocol::Grpc, "many", &keys[..], 600_000),
        (Protocol::Grpc, "large", &keys[..1], 150_000),
        (Protocol::Rest, "large", &keys[..1], 200_000),
    ] {
        let (link, start) = (Link::to(&dev.url(), bytes_per_second), Instant::now());
        let answers = client(&dev, &link, protocol, false).get_many(dataset, keys).await.unwrap();
        assert!(answers.values.iter().all(Option::is_some));
        assert!(start.elapsed() > TIMEOUT, "{dataset} came too fast to show anything");
    }
}

#[test]
fn a_server_or_a_logs_host_is_waited_for_while_bytes_move_but_not_while_they_trickle() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\n", "--value v");
    for log in ["log", "http://127.0.0.1:1"] {
        for (bytes_per_second, is_waited_for) in [(1000, true), (10, false)] {
            let mut config = dev.config();
            config.log = log.into();
            // This driver only pretends that the request is under way.
            let mut driver = lookup(&session(config), Options::default(), &["a"]);
            (driver.bytes_per_wait, driver.longest_wait) =
                (bytes_per_second, Duration::from_secs(1));
            assert!(matches!(driver.advance(), Stop::Request(..)));
            assert_eq!(matches!(driver.advance(), Stop::StillWaiting), is_waited_for, "{log}");
        }
    }
}
