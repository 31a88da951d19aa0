//! What a granted key can make the server store.

use std::fs;

use quoth_merkle_commit::Digest;

use quoth_merkle_commit::log::tiles::decode_bundle;
use quoth_merkle_commit::log::{Entry, Grant, Reader, Role, SigningKey, Statement, Subject};

use super::site::{Server, Site, at_once, note_key};

fn granted(site: &Site, server: &Server, name: &str, role: &str) -> SigningKey {
    let (key, role): (_, Role) = (note_key(name), serde_json::from_str(role).unwrap());
    let grant = Grant { key: key.public().clone(), role, expires_at: u64::MAX };
    let about = (Subject::Key(key.public().label()), Statement::Grant(grant));
    server.add(&site.first_entry(&site.root, about));
    key
}

/// The first entry about a subject, with a body that is spelt just so.
fn first(site: &Site, kind: &str, subject: &str, body: &str) -> Entry {
    let (origin, subject) = (site.trust().origin, Subject::parse(subject).unwrap());
    Entry { origin, kind: kind.into(), subject, sequence: 1, predecessor: None, body: body.into() }
}

fn manifest(site: &Site, name: &str, parameters: &str) -> Entry {
    let root = Digest::of(b"");
    let body = format!(
        r#"{{"format":1,"name":"{name}","version":1,"published_at":1,"overlap_seconds":0,"scheme":"test","parameters":{parameters},"records":null,"source_sha256":null,"row_bytes":1,"shards":[{{"rows":1,"root":"{root}"}}]}}"#
    );
    first(site, "manifest", &format!("dataset/{name}"), &body)
}

#[test]
fn an_auditor_can_log_one_plain_audit_of_each_manifest_and_no_more() {
    let site = Site::new();
    let server = site.serve(&[]);
    let publisher = granted(&site, &server, "publisher", r#""publisher_of_all""#);
    let auditor = granted(&site, &server, "auditor", r#""auditor""#);
    let manifest = manifest(&site, "data", "null");
    let subject =
        format!("audit/{}/{}", Digest::of(manifest.body.as_bytes()), auditor.public().label());
    let audit = first(&site, "audit", &subject, r#"{"audited_at":1}"#);
    let signed = |entry: &Entry| entry.sign(&auditor).unwrap();

    server.refuses(&signed(&audit), 400, "a manifest that is not in the log");
    server.add(&manifest.sign(&publisher).unwrap());
    let body = audit.body.clone() + &" ".repeat(64_000);
    server.refuses(&signed(&Entry { body, ..audit.clone() }), 400, "spaces outside strings");
    let zeros = audit.text().replace("\n1\n", &format!("\n{}1\n", "0".repeat(64_000)));
    server.refuses(&auditor.sign_note(&zeros).unwrap(), 400, "leading zeros");
    assert_eq!(server.add(&signed(&audit)), 3);

    let predecessor = Some(Digest::of(audit.text().as_bytes()));
    let again = Entry { sequence: 2, predecessor, body: r#"{"audited_at":2}"#.into(), ..audit };
    server.refuses(&signed(&again), 400, "from this key already");
    let body = format!(r#"{{"reason":"{}"}}"#, "x".repeat(64_000));
    let withdrawal = Entry { kind: "revocation".into(), body, ..again };
    server.refuses(&signed(&withdrawal), 400, "over 1,000 bytes");
}

#[test]
fn json_that_some_client_reads_otherwise_is_refused() {
    let site = Site::new();
    let server = site.serve(&[]);
    let publisher = granted(&site, &server, "publisher", r#""publisher_of_all""#);
    let role = r#"{"platform":{"duties":["platform"],"max_level":"host"}}"#;
    let platform_key = granted(&site, &server, "platform", role);

    let manifest = manifest(&site, "data", r#"{"$serde_json::private::RawValue":0}"#);
    server.refuses(&manifest.sign(&publisher).unwrap(), 400, "reserved text");
    let body = format!(r#"{{"level":"host","sha256_pcrs":{{"\u0030":"{}"}}}}"#, Digest::of(b""));
    let platform = first(&site, "platform", "platform/rack", &body);
    server.refuses(&platform.sign(&platform_key).unwrap(), 400, "an escape that it does not need");
}

#[test]
fn partial_bundles_do_not_pile_up_and_yet_each_is_served() {
    let site = Site::new();
    let server = site.serve(&[]);
    let publisher = granted(&site, &server, "publisher", r#""publisher_of_all""#);
    let mut earlier = vec![server.get("checkpoint").1];
    let add = |numbers: std::ops::Range<u32>, parameters: &str| {
        let entry = |number| manifest(&site, &format!("data-{number}"), parameters);
        let entries: Vec<_> = numbers.map(|it| entry(it).sign(&publisher).unwrap()).collect();
        for batch in entries.chunks(20) {
            at_once(batch, |entry| server.add(entry));
        }
    };
    let bytes_in = |folder| -> u64 {
        let files = fs::read_dir(site.path(folder)).into_iter().flatten();
        files.flat_map(|file| file?.metadata()).map(|file| file.len()).sum()
    };

    // Were they all kept, these would take 106 MB.
    add(1..61, &format!("\"{}\"", "x".repeat(57_000)));
    assert!(bytes_in("log/tile/entries/000.p") < 32 << 20);
    assert!(!site.path("log/tile/0/000.p/9").exists());
    assert!(!site.path("log/tile/entries/000.p/9").exists());
    let log = server.sync(&mut Reader::new(site.trust())).unwrap();
    let (status, bundle) = server.get("tile/entries/000.p/9");
    let expected: Vec<_> = (0..9).map(|index| log.entry(index).unwrap()).collect();
    assert!(status == 200 && decode_bundle(&bundle, 9) == Some(expected));

    earlier.push(log.signed_checkpoint().to_vec());
    let hashes = server.get("tile/0/000.p/9");
    add(61..260, "null");
    assert!(bytes_in("log/tile/entries/000.p") < 4 << 20);
    assert!(server.get("tile/entries/000.p/9") == (200, bundle));
    assert_eq!(server.get("tile/0/000.p/9"), hashes);
    assert_eq!(site.read_with_tessera(&server.url, &earlier).0, 260);
}
