//! Requests that take several steps.

use std::process::{Command, Stdio};
use std::time::Duration;

use quoth_client_core::{Error, Membership, Options, Request, Value, Values, VerifyError};

use super::driver::{Driver, Stop, TICK, lookup, send, session};
use crate::support::{Dev, NodeProcess, Process, eventually, http, program};

fn saving() -> Options {
    Options { save: true, ..Options::default() }
}

fn found(text: &str) -> Membership<Value> {
    Membership::Found(Some(Value::Text(text.into())))
}

#[test]
fn lookups_sets_and_circuits_give_their_answers_in_order_and_one_bundle() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\nb,2\nc,3\n", "--value v --shards 2");
    dev.publish("set", "a\nb\nc\n", "--mode set --batch 2");
    dev.publish("double", "input x\ny = add x x\noutput y", "--mode circuit");
    let session = session(dev.config());

    let outcome = lookup(&session, saving(), &["c", "x", "a"]).run_honestly().unwrap();
    assert_eq!(outcome.result.unwrap().items, [found("3"), Membership::Absent, found("1")]);
    let verified = session.verify(outcome.bundle.unwrap()).unwrap();
    assert_eq!((verified.answers.len(), verified.proof().receipts.len()), (3, 6));

    let items = ["x", "c", "y", "a", "c"].map(String::from);
    let machine = session.start(saving(), async move |it| it.intersect("set", &items).await);
    let outcome = Driver::new(machine).run_honestly().unwrap();
    let (is, not) = (|| Membership::Found(None), || Membership::Absent);
    assert_eq!(outcome.result.unwrap().items, [not(), is(), not(), is(), is()]);
    assert_eq!(session.verify(outcome.bundle.unwrap()).unwrap().proof().receipts.len(), 3);

    let values = |name: &str, n: i64| Values::from([(name.to_owned(), vec![n % 100])]);
    let inputs: Vec<_> = (0..20_000).map(|n| values("x", n)).collect();
    let machine = session.start(saving(), async move |it| it.eval("double", &inputs).await);
    let outcome = Driver::new(machine).run_honestly().unwrap();
    let outputs = outcome.result.unwrap().outputs;
    assert!(outputs.iter().map(|it| it["y"][0]).eq((0..20_000).map(|n| n % 100 * 2)));
    assert!(session.verify(outcome.bundle.unwrap()).unwrap().proof().receipts.len() > 1);
}

#[test]
fn the_next_step_is_sent_at_the_same_time_however_long_a_value_took_to_extract() {
    let dev = Dev::start(&[]);
    dev.publish("data", format!("k,v\na,{}\n", "x".repeat(1_000_000)), "--value v");
    let run = |slow_piece| {
        let mut driver = lookup(&session(dev.config()), Options::default(), &["a", "x"]);
        driver.slow_piece = slow_piece;
        driver.run_honestly().unwrap().result.unwrap();
        (driver.seen[1].0, driver.first_wait.expect("it waits between steps"))
    };
    // The piece of work before the wait is the extraction.
    let (sent_at, wait) = run(None);
    for microseconds in [300, 1700] {
        let slowed = run(Some((wait, Duration::from_micros(microseconds)))).0;
        assert!(slowed.abs_diff(sent_at) <= TICK, "{slowed:?} and {sent_at:?}");
    }
}

#[test]
fn an_enclave_that_answered_an_early_step_and_was_then_revoked_fails_the_whole() {
    let dev = Dev::start(&[]);
    dev.publish("data", "k,v\na,1\n", "--value v");
    dev.write("other", [std::fs::read(program("quoth-pir-enclave")).unwrap(), vec![0]].concat());
    dev.quoth("release other --scheme sealpir").expect(0, "");
    let node = NodeProcess::start(&dev, "attester", &[]);
    let mut command = Command::new(program("quoth-pir-server"));
    command.args(["--listen", "127.0.0.1:0", "--log", "log", "--trust", "trust.toml"]);
    command.args(["--store", "store", "--attester"]).arg(&node.attester.0).stderr(Stdio::null());
    let other =
        Process::start(command.arg("--enclave").arg(dev.path("other")).current_dir(dev.dir()));
    let url = format!("http://{}", other.address());
    eventually("the replica was ready", || http(&format!("{url}/readyz"), None).0 == 200);

    let mut driver = lookup(&session(dev.config()), Options::default(), &["a", "a"]);
    let Stop::Request(id, first) = driver.advance() else { panic!("nothing was sent") };
    driver.complete(id, send(&Request { url: first.url.replace(&dev.url(), &url), ..first }));
    driver.pass_one();
    dev.quoth("revoke enclave other").expect(0, "");
    driver.clock += Duration::from_secs(2);
    let outcome = driver.run_honestly().map(drop);
    assert!(matches!(outcome, Err(Error::Unverified(VerifyError::Enclave(_)))), "{outcome:?}");
}
