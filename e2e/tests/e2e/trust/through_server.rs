//! The same commands, once the log has moved into `quoth-log`.

use std::fs;
use std::process::Stdio;

use rustix::process::Signal;

use super::site::{ADMIN, Site, release, together};
use crate::log_server::witness::Witness;
use crate::support::{Finished, Process, eventually};

/// Gives `quoth-log` the folder, and returns the flags that serve it.
fn adopt(site: &Site) -> (Witness, String) {
    let trust = site.config().trust;
    let log = format!("--key .quoth/keys/log.key --root-key {}", trust.root_key);
    let adopt = format!("adopt --dir .quoth/log {log} --witness-state .quoth/witness.state");
    assert!(site.command("quoth-log", &adopt).output().unwrap().status.success());
    let witness = Witness::replaying(&site.key("witness"), &trust);
    let flags = format!("{log} --listen 127.0.0.1:0 {}", witness.flag());
    (witness, flags)
}

/// Starts a server, and points the administrator at it.
fn serve(site: &Site, folder: &str, flags: &str) -> Process {
    let serve = format!("serve --dir {folder} {flags}");
    let server = Process::start(site.command("quoth-log", &serve).stderr(Stdio::null()));
    let setting = |log: &str| format!("log = \"{log}\"");
    site.edit(
        ADMIN,
        &setting(&site.config().log),
        &setting(&format!("http://{}", server.address())),
    );
    server
}

#[test]
fn publishers_and_administrators_append_through_the_url() {
    let site = Site::new();
    let publish = "publish people.csv --name people";
    site.ok(publish);
    site.ok("key rotate .quoth/keys/publisher.key");
    site.ok("log watch --once");

    let (_witness, flags) = adopt(&site);
    for command in [&release(1), "log refresh", publish] {
        site.refuses(command, 2, "has been moved into a log server");
    }
    let mut server = serve(&site, ".quoth/log", &flags);
    for role in ["log", "witness"] {
        fs::remove_file(site.path(&format!(".quoth/keys/{role}.key"))).unwrap();
    }

    // They race for each version, and one that is overtaken starts again. Their shards differ,
    // since the same bytes are logged only once.
    together(4, |number| {
        let racing = format!("{publish} --force --shards {}", number + 1);
        eventually("it was published", || {
            match Finished::of(&mut site.command("quoth", &racing)) {
                Finished { code: 0, .. } => true,
                overtaken => {
                    overtaken.refused(2, "since this command started");
                    false
                }
            }
        });
    });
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

#[test]
fn a_stale_backup_is_restored_from_the_longest_saved_state() {
    let site = Site::new();
    site.refuses("log restore", 2, "only a log server");
    let (_witness, flags) = adopt(&site);
    site.copy(".quoth/log", "backup");
    let state = site.config().state_paths().remove(0);
    let original = serve(&site, ".quoth/log", &flags);
    for number in 1..=3 {
        site.release(number);
        site.ok("log status");
        fs::copy(&state, site.path(&format!("state-{number}"))).unwrap();
    }
    let whole = site.ok("log show");
    drop(original);

    let _stale = serve(&site, "backup", &format!("{flags} --add-timeout 300ms"));
    site.refuses("log show", 4, "rolled back");
    fs::remove_file(&state).unwrap();
    site.refuses("log restore", 2, "no saved state");
    site.refuses("log restore --from people.csv", 2, "people.csv");
    assert!(site.ok("log restore --from state-3 --from state-1").contains("sent 3 entries"));
    assert_eq!(site.ok("log show"), whole);
    assert!(site.ok("log restore").contains("sent 0 entries"));
    site.release(4);
}

#[test]
fn a_backup_that_was_written_to_is_sent_nothing() {
    let site = Site::new();
    let (_witness, flags) = adopt(&site);
    site.copy(".quoth/log", "backup");
    let state = site.config().state_paths().remove(0);
    let original = serve(&site, ".quoth/log", &flags);
    [1, 2].into_iter().for_each(|number| site.release(number));
    site.ok("log status");
    fs::rename(&state, site.path("longer")).unwrap();
    drop(original);

    let (log, _) = flags.split_once(" --witness").unwrap();
    let forgetful = Witness::replaying(&site.key("witness"), &site.config().trust);
    let _forked = serve(&site, "backup", &format!("{log} {}", forgetful.flag()));
    site.release(3);
    let before = site.ok("log show");
    site.refuses("log restore --from longer", 4, "forked");
    fs::remove_file(&state).unwrap();
    site.refuses("log restore --from longer", 4, "forked");
    assert_eq!(site.ok("log show"), before);
}
