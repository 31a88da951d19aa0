//! Nothing is acknowledged or shown that the witnesses have not cosigned.

use std::fs;

use quoth_merkle_commit::io::{SyncError, now};
use quoth_merkle_commit::log::{KeyKind, LogError, Reader, SigningKey, Trust};
use rustix::process::Signal;

use super::site::{Site, release};
use super::witness::Witness;
use crate::support::{Process, eventually};

#[test]
fn an_idle_log_stays_fresh() {
    let site = Site::new();
    let server = site.serve(&["--refresh=200ms"]);
    server.add(&site.grant());
    let (_, first) = server.get("checkpoint");
    let reader = Reader::new(site.trust());
    let later = now() + reader.trust().max_age_seconds + 1;
    assert!(matches!(reader.begin(&first, later), Err(LogError::Stale { .. })));
    eventually("it was cosigned again", || {
        reader.begin(&server.get("checkpoint").1, later).is_ok()
    });
}

#[test]
fn an_entry_waits_out_a_witness_that_is_down() {
    let mut site = Site::new();
    let server = site.serve(&["--add-timeout=300ms", "--refresh=200ms", "--max-age=2s"]);
    let acknowledges = |entry: &[u8]| server.try_add(entry).unwrap().0 == 200;
    eventually("the grant was logged", || acknowledges(&site.grant()));
    site.witness.stop();

    server.refuses(&site.release(1), 503, "no witnessed checkpoint");
    // A 409 would send this one to sync, and it would find nothing new.
    server.refuses(&site.first_entry(&site.releaser, release(1, "rival")), 503, "no witnessed");
    let mut reader = Reader::new(site.trust());
    assert_eq!(server.sync(&mut reader).unwrap().checkpoint().size, 1);
    assert_eq!(server.metric("quoth_log_stored_entries"), 2.0);
    eventually("it was no longer ready", || server.get("readyz").0 == 503);
    assert_eq!(server.get("healthz").0, 200);
    assert!(server.metric(r#"quoth_log_witness_requests_total{code="error""#) > 0.0);

    site.witness.start();
    eventually("it was ready again", || server.get("readyz").0 == 200);
    eventually("the entry was acknowledged", || acknowledges(&site.release(1)));
    assert_eq!(server.sync(&mut reader).unwrap().checkpoint().size, 2);
}

#[test]
fn every_witness_must_cosign_unless_a_quorum_is_given() {
    let site = Site::new();
    let key = SigningKey::generate("second", KeyKind::Witness).unwrap();
    let mut second = Witness::litewitness(&key, &site.trust());
    let witnesses = vec![site.witness.key.clone(), second.key.clone()];
    let mut strict =
        Reader::new(Trust { witnesses, witness_quorum: 2.try_into().unwrap(), ..site.trust() });
    let server = site.serve(&[&second.flag()]);
    server.add(&site.grant());
    server.sync(&mut strict).unwrap();
    drop(server);

    second.stop();
    let server = site.serve(&[&second.flag(), "--add-timeout=300ms"]);
    server.refuses(&site.release(1), 503, "no witnessed checkpoint");
    drop(server);

    let server = site.serve(&[&second.flag(), "--witness-quorum=1"]);
    assert_eq!(server.add(&site.release(1)), 1);
    let too_few = LogError::TooFewWitnesses { found: 1, needed: 2 };
    assert!(matches!(server.sync(&mut strict), Err(SyncError::Invalid(found)) if found == too_few));
}

#[test]
fn a_log_restored_from_a_stale_backup_cannot_fork() {
    stale_backup_cannot_fork(&Site::new());
}

#[test]
fn litewitness_stops_a_stale_backup_too() {
    stale_backup_cannot_fork(&Site::witnessed_by(Witness::litewitness));
}

fn stale_backup_cannot_fork(site: &Site) {
    site.serve(&[]).add(&site.grant());
    site.copy("log", "backup");
    site.serve(&[]).add(&site.release(1));
    site.copy("backup", "repaired");

    let server = site.serve(&["--dir=backup", "--add-timeout=300ms"]);
    for number in [2, 3] {
        server.refuses(&site.release(number), 503, "no witnessed checkpoint");
    }
    eventually("the witness refused", || site.messages().contains("consistency proof is bad"));
    assert_eq!(server.metric("quoth_log_published_entries"), 1.0);

    // With the entry that it lacked, the backup is the same log again.
    let server = site.serve(&["--dir=repaired"]);
    assert_eq!([1, 2].map(|number| server.add(&site.release(number))), [1, 2]);
}

#[test]
fn a_stop_answers_what_was_taken() {
    let mut site = Site::new();
    let mut server = site.serve(&["--add-timeout=20s"]);
    let grant = site.grant();
    site.witness.stop();
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| server.add(&grant));
        eventually("the entry was stored", || server.metric("quoth_log_stored_entries") == 1.0);
        Process::signal(server.process.id(), Signal::TERM);
        eventually("it stopped listening", || server.try_add(b"").is_none());
        site.witness.start();
        assert_eq!(waiting.join().unwrap(), 0);
    });
    eventually("it ended", || !Process::is_running(server.process.id()));
    assert!(server.process.stop(Signal::TERM).success());
    let secret = fs::read_to_string(site.path("log.key")).unwrap();
    assert!(!site.messages().contains(&secret[secret.len() - 40..]));
}
