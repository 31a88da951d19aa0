//! A key that floods the log, and what root can do about it.

use std::process::Stdio;

use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::io::{AppendError, Draft, FolderLog, LocalWitness, now};
use quoth_merkle_commit::log::{Limits, Objection, Room, Statement, Subject};

use super::site::{ADMIN, Site};
use crate::log_server::witness::Witness;
use crate::support::Process;

const PUBLISH: &str = "publish people.csv --name people --force";
const SPENT: &str = "has spent its budget in the log; root can add one with `quoth grant budget";

/// Logs the largest manifests that fit until the publisher's budget takes none. Returns the next
/// entry that it would sign.
fn flood(site: &Site) -> Vec<u8> {
    let (trust, signer) = (site.config().trust, site.key("publisher"));
    let witness =
        LocalWitness { key: site.key("witness"), state: site.path(".quoth/witness.state") };
    let (folder, key) = (site.path(".quoth/log"), site.key("log"));
    let log = FolderLog { folder, origin: trust.origin, key, root: trust.root_key, witness };
    let writer = log.open().unwrap();
    let (mut registry, mut drafts) = (writer.registry().clone(), Vec::new());
    let people = registry.live_versions(&"people".parse().unwrap(), now()).unwrap().remove(0);
    let mut padding = 56_000;
    loop {
        let name = "flood".parse().unwrap();
        let (version, parameters) = (registry.next_version(&name), "x".repeat(padding).into());
        let manifest = Manifest { name, version, parameters, ..people.manifest.clone() };
        let statement = Statement::Manifest(manifest.to_json());
        let subject = Subject::Dataset(manifest.name);
        let signed = registry.draft(subject.clone(), &statement).sign(&signer).unwrap();
        if registry.budget_left(&signer.public().label()).holds(Room::of(&signed)) {
            registry.apply(&signed).unwrap();
            drafts.push(Draft { signer: &signer, subject, statement });
        } else if padding > 0 {
            padding /= 2;
        } else {
            let writer = writer.append_all(drafts, now()).unwrap();
            let refusal = writer.append(&signer, subject, &statement, now()).err();
            assert!(matches!(refusal, Some(AppendError::Inadmissible(Objection::BudgetSpent(_)))));
            return signed;
        }
    }
}

/// In whole budgets.
fn bytes_left(site: &Site) -> f64 {
    let subject = format!("key/{}", site.key("publisher").public().label());
    let line = site.json("log status").into_iter().find(|line| line["subject"] == *subject);
    line.unwrap()["budget_left"]["bytes"].as_f64().unwrap() / Limits::default().budget.bytes as f64
}

#[test]
fn a_spent_budget_stops_a_key_at_either_writer_until_root_adds_one() {
    let site = Site::new();
    site.ok(PUBLISH);
    let next = flood(&site);
    site.refuses(PUBLISH, 2, SPENT);
    assert!(site.exits("doctor", 3, "").contains("0.0 MiB to the log; see `quoth grant budget`"));

    // A server that starts on these entries has nothing else to go by.
    let trust = site.config().trust;
    let flags = format!("--dir .quoth/log --key .quoth/keys/log.key --root-key {}", trust.root_key);
    assert!(
        site.command("quoth-log", &format!("adopt {flags}")).output().unwrap().status.success()
    );
    let witness = Witness::replaying(&site.key("witness"), &trust);
    let serve = format!("serve {flags} --listen 127.0.0.1:0 {}", witness.flag());
    let server = Process::start(site.command("quoth-log", &serve).stderr(Stdio::null()));
    let url = format!("http://{}", server.address());
    site.edit(ADMIN, &format!("log = \"{}\"", site.config().log), &format!("log = \"{url}\""));
    let submit = || {
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build();
        let mut answer = agent.new_agent().post(format!("{url}/add")).send(&next).unwrap();
        (answer.status().as_u16(), answer.body_mut().read_to_string().unwrap())
    };
    let (status, cause) = submit();
    assert!(status == 403 && cause.contains(SPENT), "{status} {cause}");

    site.ok("revoke dataset people");
    assert!(site.ok("grant budget publisher").ends_with("entries and 64.0 MiB to the log"));
    assert_eq!(submit().0, 200);
}

#[test]
fn what_root_has_added_outlasts_a_renewal_and_a_rotation() {
    let site = Site::new();
    site.ok(PUBLISH);
    site.refuses("grant budget publisher --sign .quoth/keys/publisher.key", 2, "may speak for");
    site.refuses("grant budget nobody", 2, "no such key");
    site.ok("grant budget publisher --times 2");
    for command in ["key renew publisher --valid-for 9d", "key rotate .quoth/keys/publisher.key"] {
        site.ok(command);
        assert!((2.99..3.0).contains(&bytes_left(&site)), "{command}");
    }
}
