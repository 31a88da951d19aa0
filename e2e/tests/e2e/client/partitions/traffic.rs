//! What a server sees of a request, beside the bits that are declared.

use std::process::Command;

use base64::prelude::*;
use quoth_client_core::{
    Error, Membership, Options, Reading, ReplyError, Request, Session, VerifyError,
};
use quoth_scheme::lookup::LookupEngine;

use super::super::driver::{refusal, roomy_session, send, session};
use super::{allowing, ask, body, found, header, keys_for, keys_in, latest, records, refused};
use crate::support::{Dev, Process, program};

/// A request's method, its version, its partition's header, and how many queries or items it holds.
fn outline(request: &Request) -> String {
    let (body, method) = (body(request), request.url.rsplit('/').next().unwrap());
    let items = body["blinded"].as_str().map(|it| BASE64_STANDARD.decode(it).unwrap().len() / 32);
    let count = items.or(body["queries"].as_array().map(Vec::len)).map(|it| it.to_string());
    let fields = [
        Some(method),
        body["version"].as_str(),
        header(request, "quoth-partition"),
        count.as_deref(),
    ];
    Vec::from_iter(fields.into_iter().flatten()).join(" ")
}

/// The outline of each request to an honest server, and its size.
fn traffic(session: &Session, name: &str, keys: &[String]) -> Vec<(String, usize)> {
    let mut seen = Vec::new();
    let outcome = ask(session, allowing(2), name, keys).run(|_, request| {
        seen.push((outline(request), request.body.as_ref().unwrap().len()));
        Some(send(request))
    });
    assert_eq!(outcome.unwrap().result.unwrap().items.len(), keys.len());
    seen
}

/// What a client asks of a server that disowns every version.
fn attempts(session: &Session, options: Options, name: &str, key: &str) -> Vec<String> {
    let mut seen = Vec::new();
    refused(ask(session, options, name, &[key.to_owned()]).run(|_, request| {
        seen.push(outline(request));
        Some(refusal(5, "no such version", &[]))
    }));
    seen
}

#[test]
fn only_the_partitions_and_their_padded_counts_show() {
    let dev = Dev::start(&[]);
    dev.publish("data", records("v"), "--value value --partitions 4");
    dev.publish("set", records("v"), "--mode set --value value --partitions 4 --batch 4");
    let session = roomy_session(dev.config());
    let described = ["partition 1 4000", "partition 1 c000"];
    for (name, asked) in [
        ("data", &["keys 1", "exchange 1 4000 1", "exchange 1 c000 4"][..]),
        ("set", &["oprf 1 5", "exchange 1 4000 1", "exchange 1 c000 1"]),
    ] {
        let mut refusing = ask(&session, Options::default(), name, &keys_for(&[0]));
        assert!(refused(refusing.run_honestly()).contains("max_revealed_bits is 0"));
        assert_eq!(refusing.seen, []);

        let three = traffic(&session, name, &keys_for(&[3, 3, 1, 3]));
        assert_eq!(Vec::from_iter(three.iter().map(|it| &it.0[..])), [&described, asked].concat());
        assert_eq!(traffic(&session, name, &keys_for(&[1, 3, 3, 3, 3])), three);
        let repeated = [0, 1, 0, 0].map(|it| keys_for(&[3, 1]).remove(it));
        assert_eq!(traffic(&session, name, &repeated), three);
    }
    let mut empty = ask(&session, allowing(2), "data", &[]);
    assert_eq!((&*refused(empty.run_honestly()), empty.seen.len()), ("there is nothing to ask", 0));
}

#[test]
fn stand_ins_parents_and_other_versions_show_no_more_than_was_allowed() {
    let dev = Dev::start(&[]);
    let (csv, overlap) = ("key,value\nads.example,v\n", "--overlap 3600 --change-settings");
    dev.publish("hosts", csv, "--value value --normalize domain --partitions 16");
    let (session, host) = (roomy_session(dev.config()), ["www.ads.example".to_owned()]);

    // An invalid key keeps to one partition, as a valid one does, and different ones spread out.
    let mut partitions = Vec::from_iter((0..8).map(|n| {
        let mut seen = attempts(&session, allowing(4), "hosts", &format!("not a domain {n}"));
        assert!(seen.len() > 2 && seen.iter().all(|it| *it == seen[0]), "{seen:?}");
        seen.remove(0)
    }));
    partitions.dedup();
    assert!(partitions.len() > 4, "{partitions:?}");

    let with_parents =
        |bits| Options { reading: Reading { parents: true, region: None }, ..allowing(bits) };
    let mut refusing = ask(&session, with_parents(31), "hosts", &host);
    assert!(refused(refusing.run_honestly()).contains("32 bits about each host and its parent"));
    assert_eq!(refusing.seen, []);
    let matches =
        ask(&session, with_parents(32), "hosts", &host).run_honestly().unwrap().result.unwrap();
    assert_eq!(
        (matches.matched[0].as_deref(), matches.proof.revealed_bits),
        (Some("ads.example"), 32)
    );

    dev.publish("data", records("v"), "--value value");
    dev.publish("data", records("w"), &format!("--partitions 4 {overlap}"));
    let key = keys_for(&[2]);
    let matches =
        ask(&session, Options::default(), "data", &key).run_honestly().unwrap().result.unwrap();
    assert_eq!((matches.proof.version(), matches.proof.revealed_bits), (1, 0));

    // The bits that a disowned version was told count, although the one that answers has none.
    let outcome = ask(&session, allowing(2), "data", &key).run(|number, request| {
        Some(if number == 0 { refusal(5, "not loaded", &[]) } else { send(request) })
    });
    let matches = outcome.unwrap().result.unwrap();
    assert_eq!((matches.items, matches.proof.revealed_bits), (vec![found(&key[0])], 2));

    // Under the rule of version 2 the key has another hash than under that of version 3.
    dev.publish("data", records("x"), &format!("--normalize domain {overlap}"));
    let seen = attempts(&session, allowing(2), "data", "K7");
    let versions = Vec::from_iter(seen.iter().map(|it| it.split(' ').nth(1).unwrap()));
    assert_eq!(versions[..4], ["3", "1", "3", "1"]);
}

#[test]
fn a_forgery_in_one_partition_changes_nothing_that_another_is_sent() {
    let dev = Dev::start(&[]);
    let long = "x".repeat(2000);
    dev.publish("data", records(&long), "--value value --partitions 2");
    let mut command = Command::new(program("quoth-tamper-proxy"));
    let proxy = Process::start(command.arg(dev.url()).arg("--as-root").arg(dev.dir()));
    let mut config = dev.config();
    config.servers.pir = Some(format!("http://{}", proxy.address()));

    let (whole, list) = latest(&dev, "data");
    let key = |number: u32, is_forged: bool| {
        let partition = list.prove(number).unwrap().verify(&whole, number).unwrap();
        let plan = quoth_sealpir::Plan::from_manifest(&partition).unwrap();
        keys_in(number, 2)
            .find(|it| (plan.table().locate(it.as_bytes()).home == 0) == is_forged)
            .unwrap()
    };
    let [hit, miss] = [true, false].map(|is_forged| {
        let (options, keys) =
            (Options { save: true, ..allowing(1) }, [key(1, false), key(0, is_forged)]);
        let mut driver = ask(&session(config.clone()), options, "data", &keys);
        (driver.run_honestly().unwrap(), driver.seen, driver.clock)
    });
    assert_eq!((hit.1.len(), &hit.1, hit.2), (4, &miss.1, miss.2));
    assert!(matches!(
        miss.0.result.unwrap().items[..],
        [Membership::Found(_), Membership::Found(_)]
    ));
    assert!(matches!(hit.0.result, Err(Error::Unverified(VerifyError::Reply(ReplyError::Path)))));

    dev.write("evidence", hit.0.bundle.unwrap().to_bytes());
    let replayed = dev.quoth("replay evidence").expect(4, "");
    assert!(replayed.stdout.contains("shard 0 of partition 0 of data"), "{replayed:?}");
}
