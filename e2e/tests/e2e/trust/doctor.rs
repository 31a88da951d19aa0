//! `quoth doctor`

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::site::{ADMIN, CLIENT, MAKER, Site};
use crate::support::Dev;

#[track_caller]
fn assert_says(report: &str, verdict: &str, part: &str) {
    let says = |line: &str| line.trim_start().starts_with(verdict) && line.contains(part);
    assert!(report.lines().any(says), "no {verdict} about {part:?} in:\n{report}");
}

#[test]
fn it_names_what_a_deployment_lacks() {
    let site = Site::new();
    let report = || site.exits("doctor", 3, "lacking");
    site.ok("publish people.csv --name people");
    site.ok("key renew platform --valid-for 2d");
    assert_says(&report(), "ok", "the log has 4 entries");

    fs::set_permissions(site.path(".quoth/keys/log.key"), Permissions::from_mode(0o644)).unwrap();
    fs::remove_dir_all(site.path(".quoth/store")).unwrap();
    site.write(".quoth/log/tile/0/000.p/4", "damage");
    let found = report();
    for part in [
        "enrolled nodes",
        "a released sealpir enclave for people",
        "mode 0600 on .quoth/keys/log.key",
        "a shard of people",
        "tile/0/000.p/4 is damaged",
    ] {
        assert_says(&found, "LACKS", part);
    }
    assert_says(&found, "note", "quoth key renew");
    assert_says(&found, "note", "keep it offline");

    site.ok("log refresh");
    let auditor = site.ok("key new auditor.key --name auditor");
    site.edit(ADMIN, "required_auditors = []", &format!("required_auditors = [\"{auditor}\"]"));
    let found = report();
    assert_says(&found, "ok", "the log has 4 entries");
    assert_says(&found, "LACKS", "an audit of people version 1 by auditor");
    site.write(".quoth/log/checkpoint", "damage");
    assert_says(&report(), "LACKS", "checkpoint is malformed");
}

#[test]
fn it_names_what_a_tpm_lacks() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    let doctor =
        |tpm: &str, code| site.exits(&format!("--config none doctor --tpm {tpm}"), code, "");
    let sound = doctor(&dev.tcti(), 0);
    assert_says(&sound, "ok", "the attestation key is at handle");
    assert_says(&sound, "note", "nothing was measured");
    assert_says(&dev.quoth("doctor").expect(0, "").stdout, "ok", "is ready");

    dev.tpm2("nvundefine 0x01c00002 -C p");
    dev.tpm2("nvundefine 0x01c00016 -C p");
    dev.tpm2("changeauth -c e secret");
    let unsound = doctor(&dev.tcti(), 3);
    assert_says(&unsound, "note", "--ek-certificate");
    assert_says(&unsound, "LACKS", "empty passwords");
    let missing = site.path("no-such-device");
    assert_says(&doctor(missing.to_str().unwrap(), 3), "LACKS", "give the container the device");
}

#[test]
fn it_names_a_dataset_whose_answers_a_default_client_refuses_from_a_host_node() {
    let (site, dev) = (Site::new(), Dev::start(&[]));
    let (node, _server) = (site.boot_node(&dev), site.serve());
    let told = site.exits("doctor --attester attester", 3, "lacking");
    let fingerprint = &told.split_once("--ek-sha256 ").unwrap().1[..64];
    site.ok(&format!(
        "node enroll {} --name n1 --platform rack {MAKER} --ek-sha256 {fingerprint}",
        node.address
    ));
    site.ok("release enclave --scheme sealpir");
    site.write("raw", "abcd");
    site.exits(
        "publish raw --name raw --record-size 2 --layout sealpir --wait",
        0,
        "carry no proof",
    );

    let get = format!("--config {CLIENT} get raw 1");
    site.refuses(&get, 4, "from sealed nodes, or set trust_node_root = true");
    assert_says(&site.exits("doctor", 3, "lacking"), "LACKS", "a sealed node for raw");
    assert!(site.ok("probe raw").contains("verified at level host"));

    for file in [CLIENT, ADMIN] {
        site.edit(file, "min_level", "trust_node_root = true\nmin_level");
    }
    assert_eq!(site.json(&get)[0]["proven"], false);
    site.ok("doctor");
}
