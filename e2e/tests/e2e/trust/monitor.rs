//! `quoth log watch` and `quoth log show`, in front of a log whose operator holds every key.

use std::fs::{self, File};
use std::path::PathBuf;

use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::VerifiedLog;
use serde_json::json;

use super::site::{ADMIN, Site};
use crate::support::{Process, eventually};

const WATCH: &str = "log watch --dir monitor";

/// The one folder of evidence, taken out of the way of the next.
fn take_evidence(site: &Site) -> PathBuf {
    let found = fs::read_dir(site.path("monitor")).unwrap().map(|entry| entry.unwrap().path());
    let [folder] = &found.filter(|path| path.is_dir()).collect::<Vec<_>>()[..] else {
        panic!("expected one folder of evidence")
    };
    fs::remove_dir_all(site.path("evidence")).ok();
    fs::rename(folder, site.path("evidence")).unwrap();
    site.path("evidence")
}

fn assert_alarm(site: &Site, options: &str, cause: &str) {
    site.exits(&format!("{WATCH} {options}"), 4, cause);
    assert!(fs::read_to_string(take_evidence(site).join("finding.txt")).unwrap().contains(cause));
}

#[test]
fn a_rollback_and_a_fork_leave_evidence_that_anyone_can_check() {
    let (site, once) = (Site::new(), format!("{WATCH} --once"));
    let trust = site.config().trust;
    let exhibits = || {
        ["earlier", "offered"]
            .map(|name| trust.open(&site.read(&format!("evidence/{name}.checkpoint"))).unwrap())
    };
    site.copy(".quoth", "backup");
    assert_eq!(site.ok(&once).lines().count(), 2);
    site.release(1);
    assert!(site.ok(&once).starts_with("2\trelease\t"));
    assert_eq!(site.ok(&once), "");
    site.write("gossip", site.read(".quoth/log/checkpoint"));

    site.copy("backup", ".quoth");
    assert_alarm(&site, "--once", "rolled back from 3 entries to 2");
    assert_eq!(exhibits().map(|checkpoint| checkpoint.size), [3, 2]);

    site.release(2);
    assert_alarm(&site, "--once", "has forked");
    let [earlier, offered] = exhibits();
    assert!(earlier.size == offered.size && earlier.root != offered.root);

    site.release(3);
    assert_alarm(&site, "--once", "has forked");
    let other = VerifiedLog::import(trust.clone(), &site.read("evidence/offered.log"), now());
    assert!(!other.unwrap().passed_through(&exhibits()[0]));

    // A monitor that was only ever shown the fork finds it by comparing notes.
    fs::remove_dir_all(site.path("monitor")).unwrap();
    site.ok(&once);
    assert_alarm(&site, "--once --compare gossip", "has forked");
    site.refuses(&format!("{once} --compare people.csv"), 2, "people.csv is damaged");
}

#[test]
fn a_running_monitor_outlasts_an_outage_and_stops_at_a_fork() {
    let site = Site::new();
    site.copy(".quoth", "other");
    site.release(1);
    (2..4).for_each(|n| {
        drop(site.ok(&format!("--config other/quoth.toml release {n:064x} --scheme x")))
    });
    let mut command = site.command("quoth", &format!("{WATCH} --interval 20ms"));
    let mut monitor = Process::start(command.stderr(File::create(site.path("messages")).unwrap()));

    eventually("it saved a checkpoint", || site.path("monitor/checkpoint").exists());
    fs::rename(site.path(".quoth/log"), site.path("away")).unwrap();
    eventually("it missed the log", || site.text("messages").contains("cannot fetch"));
    fs::rename(site.path("other/log"), site.path(".quoth/log")).unwrap();
    eventually("it stopped", || !Process::is_running(monitor.id()));
    assert_eq!(monitor.stop(rustix::process::Signal::TERM).code(), Some(4));
    assert!(site.text("messages").contains("has forked"));
    assert!(take_evidence(&site).join("offered.log").exists());
}

#[test]
fn a_log_that_nobody_refreshes_goes_stale() {
    let site = Site::new();
    site.edit(ADMIN, "max_age_seconds = 3600", "max_age_seconds = 1");
    assert_alarm(&site, "--interval 100ms", "went stale");
    assert_eq!(site.read("evidence/offered.checkpoint"), site.read(".quoth/log/checkpoint"));

    let stale = site.read(".quoth/log/checkpoint");
    site.edit(ADMIN, "max_age_seconds = 1", "max_age_seconds = 3600");
    let before = site.log();
    site.ok("log refresh");
    assert_ne!(site.read(".quoth/log/checkpoint"), stale);
    assert!(site.log().fresh_until() > before.fresh_until());
    assert_eq!(site.log().checkpoint(), before.checkpoint());
}

#[test]
fn history_is_filtered_and_other_peoples_words_stay_text() {
    let (site, reason) = (Site::new(), "\u{1b}[2J\u{9b}\u{202e}\n😀");
    for name in ["a", "ab"] {
        site.ok(&format!("publish people.csv --name {name}"));
    }
    site.ok(&format!("revoke dataset a --reason {reason}"));
    assert_eq!(site.ok("revoke dataset a"), "dataset/a is revoked");

    let indices = |filter: &str| -> Vec<_> {
        let lines = site.json(&format!("log show {filter}"));
        lines.iter().map(|line| line["index"].as_u64().unwrap()).collect()
    };
    assert_eq!(indices("dataset/a"), [2, 4]);
    assert_eq!(indices("dataset --last 2"), [3, 4]);
    let revocation = json!({
        "index": 4, "honoured": true, "type": "revocation", "subject": "dataset/a", "sequence": 2,
        "dataset": "a",
        "signer": site.key("publisher").public().label(), "body": { "reason": reason },
    });
    assert_eq!(site.json("log show --last 1"), [revocation]);
    for printed in ["log show", "log show --json"].map(|command| site.ok(command)) {
        assert_eq!(printed.lines().count(), 5);
        assert!(printed.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t' | b'\n')));
    }
}
