//! From `quoth init` to a verified lookup, and on through rotation and revocation.

use rustix::process::Signal;
use serde_json::json;

use super::site::{CLIENT, MAKER, Site};
use crate::support::{Dev, eventually};

#[test]
fn a_deployment_is_set_up_used_rotated_and_revoked() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    let node = site.boot_node(&dev);
    let mut server = site.serve();
    // An app has this one file, and state of its own.
    std::fs::create_dir(site.path("app")).unwrap();
    site.write("app/quoth.toml", site.read(CLIENT));
    let get = "--config app/quoth.toml get people 7";
    let answers = |version: u64| {
        let expected = json!({
            "key": "7", "status": "found", "value": "Ann", "version": version, "level": "host", "proven": true, "revealed_bits": 0
        });
        assert_eq!(site.json(get), [expected]);
    };
    let publish = "publish people.csv --name people --value name --overlap 0 --wait --force";

    site.ok(publish);
    site.refuses(get, 4, "attestation key is not in the log");
    let told = site.exits("doctor --attester attester", 3, "lacking");
    let fingerprint = &told.split_once("--ek-sha256 ").unwrap().1[..64];
    let enroll = format!("node enroll {} --name n1 --platform rack {MAKER}", node.address);
    site.ok(&format!("{enroll} --ek-sha256 {fingerprint}"));
    site.refuses(get, 4, "the enclave is not in the log");
    site.ok("release enclave --scheme sealpir");
    answers(1);
    eventually("the doctor was content", || {
        site.command("quoth", "doctor").output().unwrap().status.success()
    });

    for role in ["publisher", "platform"] {
        site.write("old.key", site.read(&format!(".quoth/keys/{role}.key")));
        site.ok(&format!("key rotate .quoth/keys/{role}.key"));
        answers(1);
    }
    site.refuses("revoke node n1 --sign old.key", 2, "not signed by a key that may speak");
    site.ok(publish);
    answers(2);

    let platform = "platform add rack --level host --pcrs rack.pcrs";
    for (what, cause, again) in [
        ("enclave enclave", "the enclave was revoked", "release enclave --scheme sealpir"),
        ("node n1", "attestation key was revoked", &format!("{enroll} --ek-sha256 {fingerprint}")),
        ("platform rack", "match no live platform", platform),
    ] {
        site.ok(&format!("revoke {what} --reason test"));
        site.refuses(get, 4, cause);
        site.refuses(again, 2, "was revoked");
        site.ok(&format!("reset {what}"));
        site.ok(again);
        answers(2);
    }
    site.ok("revoke dataset people");
    site.refuses(get, 4, "the dataset people was revoked");
    site.ok(publish);
    answers(3);
    site.ok(&format!("revoke key {}", site.key("publisher").public()));
    site.refuses(get, 4, "whose grant was withdrawn");
    assert!(server.stop(Signal::TERM).success());
}

#[test]
fn quoth_dev_honours_revocations_across_a_restart_and_keeps_out_of_a_real_deployment() {
    let mut dev = Dev::start(&[]);
    dev.publish("people", "id,name\n7,Ann\n", "");
    dev.quoth("revoke node dev").expect(0, "");
    dev.process.stop(Signal::TERM);
    dev.start_again();
    dev.quoth("get people 7").refused(4, "attestation key was revoked");

    for command in ["reset node dev", "revoke platform dev"] {
        dev.quoth(command).expect(0, "");
    }
    dev.process.stop(Signal::TERM);
    dev.start_again();
    dev.quoth("get people 7").refused(4, "match no live platform");

    let site = Site::new();
    site.refuses("dev", 2, "holds a real deployment's log");
}
