//! Root forges the row that the first of several steps may ask for.

use std::process::Command;
use std::time::Duration;

use quoth_client_core::{
    Error, Event, Matches, Options, Outcome, ReplyError, Request, Session, VerifyError,
};

use super::driver::{Stop, lookup, refusal, send, session};
use crate::support::{Dev, Process, program};

/// A record in the forged row, and one in another.
const HIT: &str = "0";
const MISS: &str = "599";

struct Forger {
    proxy: Process,
    dev: Dev,
}

impl Forger {
    fn start() -> Self {
        let dev = Dev::start(&[]);
        dev.publish("data", [7; 600 * 256], "--record-size 256");
        let mut command = Command::new(program("quoth-tamper-proxy"));
        Self { proxy: Process::start(command.arg(dev.url()).arg("--as-root").arg(dev.dir())), dev }
    }

    fn session(&self, reuse_keys: bool) -> Session {
        let mut config = self.dev.config();
        config.servers.pir = Some(format!("http://{}", self.proxy.address()));
        config.reuse_keys = reuse_keys;
        session(config)
    }
}

fn verdict(outcome: Result<Outcome<Matches>, Error>) -> &'static str {
    match outcome.and_then(|it| it.result) {
        Ok(_) => "answered",
        Err(Error::Unavailable(_)) => "unavailable",
        Err(Error::Unverified(VerifyError::Reply(ReplyError::Path))) => "forged",
        Err(Error::Unverified(VerifyError::KeysDestroyed)) => "stopped",
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn a_forgery_in_the_first_step_changes_nothing_that_is_sent_and_no_later_error_hides_it() {
    type Server = fn(usize, &Request) -> Option<Event>;
    let honest: Server = |_, request| Some(send(request));
    let down: Server = |n, it| Some(if n == 0 { send(it) } else { refusal(14, "down", &[]) });
    let silent: Server = |n, it| (n == 0).then(|| send(it));
    let forger = Forger::start();
    for (server, timeout, after_a_miss) in [
        (honest, None, "answered"),
        (down, None, "unavailable"),
        (silent, None, "unavailable"),
        (silent, Some(Duration::from_secs(5)), "unavailable"),
    ] {
        for reuse_keys in [false, true] {
            let [hit, miss] = [HIT, MISS].map(|first| {
                let options = Options { timeout, ..Options::default() };
                let mut driver = lookup(&forger.session(reuse_keys), options, &[first, MISS, MISS]);
                (verdict(driver.run(server)), driver.seen, driver.clock)
            });
            assert_eq!((hit.0, miss.0), ("forged", after_a_miss));
            assert!(hit.1.len() >= 2);
            assert_eq!((hit.1, hit.2), (miss.1, miss.2));
        }
    }
}

#[test]
fn starting_again_does_not_forget_a_forgery_and_the_bundle_holds_it() {
    let forger = Forger::start();
    let (forged, honest) = (forger.proxy.address(), forger.dev.url().replace("http://", ""));
    let [hit, miss] = [HIT, MISS].map(|first| {
        let options = Options { save: true, ..Options::default() };
        let mut driver = lookup(&forger.session(true), options, &[first, MISS]);
        let outcome = driver.run(|number, request| {
            let (url, body) = (request.url.replace(forged, &honest), request.body.clone());
            Some(match number {
                0 => send(request),
                1 => refusal(5, "no such version", &[]),
                _ => send(&Request { url, body, headers: Vec::new(), ..*request }),
            })
        });
        (outcome.unwrap(), driver.seen)
    });
    assert_eq!(hit.1, miss.1);
    let Outcome { result, bundle } = hit.0;
    forger.dev.write("evidence", bundle.unwrap().to_bytes());
    forger.dev.quoth("replay evidence").expect(4, "");
    assert_eq!(
        [Ok(Outcome { result, bundle: None }), Ok(miss.0)].map(verdict),
        ["forged", "answered"]
    );
}

#[test]
fn reused_keys_are_destroyed_only_when_the_call_ends_even_if_it_is_cancelled() {
    let forger = Forger::start();
    let session = forger.session(true);
    let ask = |key| lookup(&session, Options::default(), &[key]);
    let mut forged = lookup(&session, Options::default(), &[HIT, MISS]);
    forged.pass_one();
    assert!(matches!(forged.advance(), Stop::Request(..)));
    assert_eq!(verdict(ask(MISS).run_honestly()), "answered");

    // This one has decrypted its first step, which passed, and its error must not say so.
    let mut under_way = lookup(&session, Options::default(), &[MISS, MISS]);
    under_way.pass_one();
    assert!(matches!(under_way.advance(), Stop::Request(..)));
    drop(forged);
    assert_eq!(verdict(under_way.run(|_, _| None)), "stopped");
    let mut later = ask(MISS);
    assert_eq!((verdict(later.run_honestly()), later.seen.len()), ("stopped", 0));
}

#[test]
fn stalling_until_the_deadline_does_not_destroy_the_evidence() {
    let forger = Forger::start();
    let options =
        Options { save: true, timeout: Some(Duration::from_secs(5)), ..Options::default() };
    let mut driver = lookup(&forger.session(false), options, &[HIT, MISS]);
    let outcome = driver.run(|number, request| (number == 0).then(|| send(request))).unwrap();
    forger.dev.write("evidence", outcome.bundle.unwrap().to_bytes());
    forger.dev.quoth("verify evidence").expect(0, "");
    forger.dev.quoth("replay evidence").expect(4, "");
}
