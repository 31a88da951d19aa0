//! What the client makes of a server's refusals.

use std::time::Duration;

use quoth_client_core::{Error, Event, Options, Request, VerifyError};

use super::driver::{Stop, lookup, refusal, session};
use crate::support::Dev;

const RESOURCE_EXHAUSTED: u32 = 8;
const INTERNAL: u32 = 13;
const UNAVAILABLE: u32 = 14;

#[test]
fn a_refusal_is_tried_again_as_it_asks_and_read_by_its_fields_alone() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\n", "--value v");
    let session = session(dev.config());
    let refused = |code, words: &str, headers: &[(&str, &str)]| -> (Vec<u128>, Error) {
        let mut driver = lookup(&session, Options::default(), &["a"]);
        let error = driver.run(|_, _| Some(refusal(code, words, headers))).err().unwrap();
        (driver.seen.windows(2).map(|pair| (pair[1].0 - pair[0].0).as_millis()).collect(), error)
    };
    let pauses = |code, retry_after| refused(code, "", &[("retry-after", retry_after)]).0;
    assert_eq!(pauses(UNAVAILABLE, ""), [50, 100, 200, 400, 800, 1600]);
    assert_eq!(pauses(RESOURCE_EXHAUSTED, "soon"), [1000; 3]);
    assert_eq!(pauses(RESOURCE_EXHAUSTED, "2"), [2000]);
    assert!(pauses(RESOURCE_EXHAUSTED, "18446744073709551615").is_empty());

    let resets_at = |code, time| {
        let (pauses, error) = refused(code, "no", &[("quoth-quota-resets-at", time)]);
        assert_eq!(pauses.is_empty(), error.quota_spent().is_some());
        error.quota_spent().map(|spent| spent.resets_at)
    };
    assert_eq!(resets_at(RESOURCE_EXHAUSTED, "253402300799"), Some(253_402_300_799));
    for time in ["", "-1", "1.5", "253402300800"] {
        assert_eq!(resets_at(RESOURCE_EXHAUSTED, time), None);
    }
    assert_eq!(resets_at(UNAVAILABLE, "1800000000"), None);

    let (_, error) = refused(INTERNAL, "\u{202e}gnp.exe\x1b[2J", &[]);
    assert_eq!(error.to_string(), r"the server said: \u202egnp.exe\u001b[2J");
}

#[test]
fn the_server_is_told_of_the_callers_deadline_and_of_no_other() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\n", "--value v");
    let told = |seconds: Option<u64>| {
        let options = Options { timeout: seconds.map(Duration::from_secs), ..Options::default() };
        let mut driver = lookup(&session(dev.config()), options, &["a"]);
        let Stop::Request(_, request) = driver.advance() else { panic!("nothing was sent") };
        request.headers.into_iter().find(|(name, _)| *name == "grpc-timeout").map(|it| it.1)
    };
    assert_eq!(told(None), None);
    assert_eq!(told(Some(5)).unwrap(), "5019m");
    assert_eq!(told(Some(u32::MAX.into())).unwrap(), "71582789M");
}

#[test]
fn a_flood_of_empty_replies_is_refused_before_anything_more_is_sent() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\n", "--value v --shards 2");
    let body = serde_json::json!({ "replies": vec![""; 1000] }).to_string().into_bytes();
    let mut driver = lookup(&session(dev.config()), Options::default(), &["a"]);
    let flood = |_, request: &Request| {
        let body = if request.url.ends_with("/keys") { b"{}".to_vec() } else { body.clone() };
        Some(Event::Response { status: 200, headers: Vec::new(), body })
    };
    assert!(matches!(driver.run(flood), Err(Error::Unverified(VerifyError::ReplyCount))));
    assert_eq!(driver.seen.len(), 2, "the keys, and the first shard's query");
}
