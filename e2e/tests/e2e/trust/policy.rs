//! What a client's file demands, and the state that clients share.

use std::fs;
use std::io::Write;

use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::Reader;

use super::site::{CLIENT, MAKER, Site, together};
use crate::support::Dev;

/// Replaces the checkpoint's cosignatures with these keys', each made some seconds ago.
fn cosign(site: &Site, witnesses: &[(&str, u64)]) {
    let mut signed = site.read(".quoth/log/.head");
    let text = site.config().trust.open(&signed).unwrap().text();
    for (witness, age) in witnesses {
        signed.write_all(&site.key(witness).cosign(text.as_bytes(), now() - age).unwrap()).unwrap();
    }
    site.write(".quoth/log/checkpoint", signed);
}

#[test]
fn each_demand_of_a_policy_stops_a_lookup_until_it_is_met() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    let (_node, _server) = (site.boot_node(&dev), site.serve());
    site.ok(&format!("node enroll attester --name n1 --platform rack {MAKER}"));
    site.ok("release enclave --scheme sealpir");
    site.ok("publish people.csv --name people --value name --wait");
    let get = &format!("--config {CLIENT} get people 7");
    let answers = || assert_eq!(site.ok(get), "7\tAnn");

    site.edit(CLIENT, "\"host\"", "\"sealed\"");
    site.refuses(get, 4, "holds at level host, and this client requires sealed");
    site.edit(CLIENT, "\"sealed\"", "\"host\"");
    answers();

    let [first, second] = ["first", "second"].map(|name| {
        let key = site.ok(&format!("key new .quoth/keys/{name}.key --name {name}"));
        site.ok(&format!("grant auditor {key}"));
        key
    });
    site.edit(CLIENT, "required_auditors = []", &format!("required_auditors = [\"{first}\"]"));
    site.refuses(get, 4, "has not been audited by first");
    site.ok("audit people people.csv --sign .quoth/keys/first.key");
    answers();
    // The audit is of the manifest, so it outlives the publisher's key.
    site.ok("key rotate .quoth/keys/publisher.key");
    answers();
    site.refuses("key rotate .quoth/keys/first.key", 2, "clients pin an auditor's key");
    site.ok("key adopt first --sign .quoth/keys/second.key");
    site.ok("revoke key first");
    site.refuses(get, 4, "has not been audited by first");
    site.edit(CLIENT, &first, &second);
    answers();

    let outside = site.ok("key new .quoth/keys/outside.key --name outside --witness");
    site.edit(CLIENT, "witnesses = [", &format!("witnesses = [\"{outside}\", "));
    site.edit(CLIENT, "witness_quorum = 1", "witness_quorum = 2");
    site.refuses(get, 4, "1 of the 2 witness signatures");
    cosign(&site, &[("witness", 0), ("outside", 1800)]);
    answers();

    site.edit(CLIENT, "max_age_seconds = 3600", "max_age_seconds = 900");
    site.refuses(get, 4, "went stale");
    cosign(&site, &[("witness", 0), ("outside", 0)]);
    answers();
}

#[test]
fn processes_share_one_state_while_the_log_grows() {
    let site = Site::new();
    let (config, show) = (site.config(), "log show --last 1");
    let saved_size = || {
        let saved = fs::read(config.state_paths().remove(0)).unwrap();
        Reader::restore(config.trust.clone(), &saved).unwrap().size()
    };
    site.copy(".quoth/log", "early");
    together(6, |process| {
        let mut seen = 0;
        for round in 0..10 {
            if process < 2 {
                site.release(process * 10 + round);
            }
            site.ok(show);
            // Read without the lock, so this would meet any half-written or older file.
            let size = saved_size();
            assert!(size >= seen);
            seen = size;
        }
    });
    assert_eq!(saved_size(), 22);

    site.copy("early", ".quoth/log");
    site.refuses(show, 4, "rolled back from 22 entries to 2");
    fs::write(config.state_paths().remove(0), "quoth/v2/log-state\nshort").unwrap();
    site.refuses(show, 2, ".log: the saved state of the log is damaged");
}
