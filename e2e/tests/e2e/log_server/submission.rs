//! What the server takes, what it refuses, and what readers then see.

use std::fs;

use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::{Entry, Reader, Registry, Revocation, Statement};
use rustix::process::Signal;

use super::site::{Site, at_once, enclave, grant_to, note_key, release};

#[test]
fn the_rust_reader_reads_what_tessera_wrote() {
    let site = Site::new();
    let server = site.serve(&[]);
    let mut warm = Reader::new(site.trust());
    assert_eq!(server.sync(&mut warm).unwrap().checkpoint().size, 0);
    assert_eq!(server.add(&site.grant()), 0);

    let mut indices = Vec::new();
    for numbers in [1..100, 100..256, 256..300] {
        indices.extend(at_once(numbers.clone(), |number| server.add(&site.release(number))));
        assert_eq!(server.sync(&mut warm).unwrap().checkpoint().size, numbers.end);
    }
    indices.sort_unstable();
    assert_eq!(indices, Vec::from_iter(1..300));

    let log = server.sync(&mut Reader::new(site.trust())).unwrap();
    for number in 1..300 {
        log.registry(now()).unwrap().release(enclave(number), now()).unwrap();
    }
    assert_eq!(site.read_with_tessera(&server.url, &[]), (300, log.checkpoint().root));
    assert_eq!(server.metric("quoth_log_published_entries"), 300.0);
    assert_eq!(server.metric(r#"quoth_log_requests_total{code="200",route="add"}"#), 300.0);
}

#[test]
fn each_refusal_has_its_status_and_leaves_no_trace() {
    let site = Site::new();
    let server = site.serve(&[]);
    let (expired, stranger) = (note_key("expired"), note_key("stranger"));
    server.add(&site.grant());
    server.add(&site.first_entry(&site.root, grant_to(&expired, now())));
    server.add(&site.release(1));
    let mut reader = Reader::new(site.trust());
    let log = server.sync(&mut reader).unwrap();
    let (subject, statement) = release(1, "next");
    let next = log.registry(now()).unwrap().draft(subject.clone(), &statement);
    let signed = |entry: Entry| entry.sign(&site.releaser).unwrap();

    server.refuses(b"", 400, "malformed");
    server.refuses(&[b'x'; Entry::MAX_BYTES], 400, "malformed");
    server.refuses(&[b'x'; Entry::MAX_BYTES + 1], 413, "over 65535 bytes");
    server.refuses(&signed(Entry { body: "{}".into(), ..next.clone() }), 400, "a field is missing");
    server.refuses(&signed(Entry { origin: "other".into(), ..next.clone() }), 400, "another log");
    // In the log, this one would stop every client.
    let unknown = Entry { kind: "invention".into(), ..next.clone() };
    server.refuses(&unknown.sign(&site.root).unwrap(), 400, "is unknown");
    server.refuses(&next.sign(&stranger).unwrap(), 403, "may speak for its subject");
    server.refuses(&next.sign(&site.root).unwrap(), 403, "may speak for its subject");
    server.refuses(&next.sign(&expired).unwrap(), 403, "expired");
    server.refuses(&site.first_entry(&site.releaser, release(1, "rival")), 409, "needs number 2");
    server.refuses(&signed(Entry { sequence: 3, ..next.clone() }), 409, "needs number 2");
    server.refuses(&signed(Entry { predecessor: None, ..next.clone() }), 409, "predecessor");

    let revocation = Statement::Revocation(Revocation { reason: "test".into() });
    let mut registry = Registry::clone(log.registry(now()).unwrap());
    let revoking = signed(registry.draft(subject.clone(), &revocation));
    assert_eq!(server.add(&revoking), 3);
    registry.apply(&revoking).unwrap();
    server.refuses(&signed(registry.draft(subject, &statement)), 403, "was revoked");
    assert_eq!(server.sync(&mut reader).unwrap().checkpoint().size, 4);
}

#[test]
fn the_same_bytes_keep_their_index_even_after_a_restart() {
    let site = Site::new();
    let mut server = site.serve(&[]);
    server.add(&site.grant());
    assert_eq!(at_once(0..8, |_| server.add(&site.release(1))), [1; 8]);
    assert!(server.process.stop(Signal::TERM).success());

    let server = site.serve(&[]);
    assert_eq!([site.release(1), site.grant(), site.release(2)].map(|e| server.add(&e)), [1, 0, 2]);
}

#[test]
fn one_of_many_rivals_gets_a_place_and_the_others_can_see_that() {
    let site = Site::new();
    let server = site.serve(&[]);
    server.add(&site.grant());
    let mut outcomes = at_once(0..8, |rival| {
        let entry = site.first_entry(&site.releaser, release(1, &format!("scheme-{rival}")));
        let (status, _) = server.try_add(&entry).unwrap();
        (status, server.sync(&mut Reader::new(site.trust())).unwrap().checkpoint().size)
    });
    outcomes.sort_unstable();
    assert_eq!(outcomes, [vec![(200, 2)], vec![(409, 2); 7]].concat());
}

#[test]
fn a_failed_write_is_not_acknowledged_and_can_be_sent_again() {
    let site = Site::new();
    let server = site.serve(&[]);
    server.add(&site.grant());
    let obstacle = site.path("log/tile/0/000.p/2");
    fs::create_dir(&obstacle).unwrap();
    server.refuses(&site.release(1), 503, "cannot write");
    // Its bundle was written, and will be written again with another entry in it.
    assert!(site.path("log/tile/entries/000.p/2").exists());
    assert_eq!(server.get("tile/entries/000.p/2").0, 404);

    fs::remove_dir(&obstacle).unwrap();
    assert_eq!([site.release(2), site.release(1)].map(|entry| server.add(&entry)), [1, 2]);
    assert_eq!(site.read_with_tessera(&server.url, &[]).0, 3);
}

#[test]
fn only_the_public_files_are_served() {
    let site = Site::new();
    let server = site.serve(&[]);
    server.add(&site.grant());
    assert_eq!(server.get("tile/0/000.p/1").0, 200);
    for path in ["", ".head", ".state/treeState", "tile/0/000.p", "tile/0/..%2f..%2f..%2flog.key"] {
        assert_eq!(server.get(path).0, 404, "{path}");
    }
    assert_eq!(server.get("add").0, 405);
}
