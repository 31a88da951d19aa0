//! `quoth node enroll` over TCP.

use std::net::TcpStream;

use quoth_merkle_commit::io::now;
use quoth_wire::{Attester, Control, Handle, Launch, Nonce};
use rustix::process::Signal;

use super::site::{MAKER, Site, extend};
use crate::support::Dev;

#[test]
fn only_the_meant_tpm_with_a_trusted_maker_and_a_listed_boot_is_enrolled() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    let mut node = site.boot_node(&dev);
    let enroll = format!("node enroll {} --name n1 --platform rack", node.address);
    let pcrs = site.text("rack.pcrs");
    let fingerprint = &pcrs.split_once("certificate ").unwrap().1[..64];
    let pinned = format!("{enroll} --ek-sha256 {fingerprint}");

    site.refuses(&format!("{enroll} {MAKER}"), 2, "say which TPM is meant");
    site.refuses(&format!("{enroll} {MAKER} --ek-sha256 {:064x}", 1), 4, "another TPM answered");
    site.refuses(&format!("{pinned} --ek-roots root.pem"), 4, "no valid chain");
    site.refuses(&format!("{pinned} --ek-roots people.csv"), 2, "people.csv: a certificate is");
    site.refuses(&format!("{pinned} {MAKER} --platform other"), 2, "platform other is not in");

    site.ok(&format!("{pinned} {MAKER} --valid-for 1day"));
    // A renewal takes the pin from the log.
    site.ok(&format!("{enroll} {MAKER}"));
    let expiries = site.json("log show node");
    assert!(
        expiries[0]["body"]["expires_at"].as_u64() < expiries[1]["body"]["expires_at"].as_u64()
    );

    // But not from a key that is weaker than the one that signs now.
    let strong = site.ok("key new strong.key --name strong");
    site.ok(&format!("grant platform {} --max-level sealed", strong.trim()));
    site.refuses(&format!("{enroll} {MAKER} --sign strong.key"), 2, "say which TPM is meant");

    dev.tpm2(&extend(4));
    site.refuses(&format!("{enroll} {MAKER}"), 4, "rack differs in PCRs [4]");
    site.ok("revoke node n1");
    site.refuses(&format!("{enroll} {MAKER}"), 2, "say which TPM is meant");
    node.process.stop(Signal::TERM);
    site.refuses(&format!("node inspect attester {MAKER}"), 3, "cannot talk to the attester");
}

#[test]
fn a_retired_node_is_refused_and_comes_back_without_root() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    let (node, _server) = (site.boot_node(&dev), site.serve());
    let renew = format!("node enroll {} --name n1 --platform rack {MAKER}", node.address);
    site.ok(&format!("node enroll attester --name n1 --platform rack {MAKER}"));
    site.ok("release enclave --scheme sealpir");
    site.ok("publish people.csv --name people --value name --wait");
    let strong = site.ok("key new strong.key --name strong");
    site.ok(&format!("grant platform {} --max-level sealed", strong.trim()));
    std::fs::remove_file(site.path(".quoth/keys/root.key")).unwrap();

    assert!(site.ok("node retire n1").starts_with("retired n1: node/"));
    assert_eq!(site.standing("node/"), "has expired");
    let expiry = site.json("log show node --last 1")[0]["body"]["expires_at"].as_u64().unwrap();
    assert!(expiry < now() - 3600, "a client whose clock is behind would accept it");
    assert!(!site.exits("doctor", 3, "lacking").contains("node/"));
    let entries = site.ok("log show");
    for name in ["n1", "unknown"] {
        assert!(site.ok(&format!("node retire {name}")).contains("no enrolment to end"));
    }
    assert_eq!(site.ok("log show"), entries);
    site.refuses("get people 7", 4, "attestation key has expired");

    site.ok(&renew);
    assert!(site.once_served("get people 7").expect(0, "").stdout.contains("Ann"));

    // A stronger key does not adopt the weaker one's choice of TPM by retiring the node.
    site.ok("node retire n1 --sign strong.key");
    site.refuses(&format!("{renew} --sign strong.key"), 2, "say which TPM is meant");
    site.ok(&format!("node enroll attester --name n1 --platform rack {MAKER} --sign strong.key"));
    site.refuses("node retire n1", 2, "cannot retire n1");
}

#[test]
fn a_renewal_keeps_the_tpm_and_the_cloud_of_the_machine_that_has_the_name_now() {
    let (site, old, new) = (Site::new(), Dev::start(&[]), Dev::start(&[]));
    let enroll = |address: &str, options: &str| {
        site.ok(&format!("node enroll {address} --name n1 --platform rack {MAKER}{options}"));
        site.json("log show node --last 1")[0]["body"]["cloud"].clone()
    };
    let node = site.boot_node(&old);
    assert_eq!(enroll("attester", " --cloud aws"), "aws");
    assert_eq!(enroll(&node.address, ""), "aws");
    site.ok("node retire n1");
    drop(node);

    let node = site.boot_node(&new);
    assert!(enroll("attester", "").is_null());
    assert!(enroll(&node.address, "").is_null());
}

#[test]
fn the_port_serves_nothing_but_enrolment() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    let node = site.start_node(&dev, &dev.tcti());
    let remote = Attester(node.address.clone().into());
    let _silent = TcpStream::connect(&node.address).unwrap();
    for question in [
        Control::Launch(Launch { shard: 0, threads: 1 }),
        Control::Open { handle: Handle([0; 16]), nonce: Nonce([0; 32]), pcrs: [].into() },
    ] {
        assert_eq!(
            remote.ask(&question).unwrap_err().to_string(),
            "this port is for enrolment only"
        );
    }
    assert!(matches!(remote.ask(&Control::Identify), Ok(Control::Identity(_))));
}
