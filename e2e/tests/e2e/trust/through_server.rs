//! The same commands, once the log has moved into `quoth-log`.

use std::fs;
use std::process::Stdio;

use rustix::process::Signal;

use super::site::{ADMIN, Site, release, together};
use crate::log_server::witness::Witness;
use crate::support::Process;

#[test]
fn publishers_and_administrators_append_through_the_url() {
    let site = Site::new();
    let publish = "publish people.csv --name people";
    site.ok(publish);
    site.ok("key rotate .quoth/keys/publisher.key");
    site.ok("log watch --once");

    let trust = site.config().trust;
    let folder =
        format!("--dir .quoth/log --key .quoth/keys/log.key --root-key {}", trust.root_key);
    let adopt = format!("adopt {folder} --witness-state .quoth/witness.state");
    assert!(site.command("quoth-log", &adopt).output().unwrap().status.success());
    for command in [&release(1), "log refresh", publish] {
        site.refuses(command, 2, "has been moved into a log server");
    }
    let witness = Witness::with_key(&site.key("witness"), &trust.log_key);
    let serve = format!("serve {folder} --listen 127.0.0.1:0 {}", witness.flag());
    let mut server = Process::start(site.command("quoth-log", &serve).stderr(Stdio::null()));
    site.edit(ADMIN, "log = \"log\"", &format!("log = \"http://{}\"", server.address()));
    for role in ["log", "witness"] {
        fs::remove_file(site.path(&format!(".quoth/keys/{role}.key"))).unwrap();
    }

    // They race for each version. Their overlaps differ, since the same bytes are logged only once.
    together(4, |overlap| drop(site.ok(&format!("{publish} --force --overlap {overlap}"))));
    let manifests = site.json("log show dataset/people --last 4");
    let versions: Vec<_> = manifests.iter().map(|line| line["body"]["version"].clone()).collect();
    assert_eq!(versions, [2, 3, 4, 5]);

    site.release(1);
    for role in ["publisher", "platform"] {
        site.ok(&format!("key rotate .quoth/keys/{role}.key"));
    }
    assert_eq!(["dataset/", "enclave/"].map(|subject| site.standing(subject)), ["live"; 2]);
    site.ok("revoke dataset people");
    assert_eq!(site.standing("dataset/"), "was revoked");
    assert!(site.ok("log watch --once").lines().last().unwrap().contains("revocation"));

    server.stop(Signal::TERM);
    site.refuses(&release(2), 3, "cannot fetch");
}
