//! Audits, bundles and replays.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use quoth_client_core::{Bundle, Keys, Lookup, VerifyError};
use quoth_merkle_commit::Digest;
use quoth_merkle_commit::tree::Tree;
use quoth_scheme::ReplyError;
use quoth_scheme::lookup::LookupEngine;
use quoth_store::Store;
use rustix::process::Signal;

use crate::reports::as_asked;
use crate::support::{Dev, Lab, Lie, Served, ServedSet};

const PEOPLE: &str = "name,city,age\nann,Rome,30\nbo,Lund,41\ncy,Oslo,52\n";

/// Puts the lab's rows and trust where the command line finds them.
fn hand_over(lab: &Lab, served: &Served, bundle: &Bundle) {
    for (shard, rows) in served.manifest.shards.iter().zip(&served.rows) {
        Store::folder(lab.dev.path("shards")).put(shard.root, &rows[..]).unwrap();
    }
    lab.dev.write("bundle", bundle.to_bytes());
    lab.dev.write("lab.toml", lab.config_text());
}

#[test]
fn an_audit_accepts_the_same_records_and_says_which_differ() {
    let dev = Dev::start(&[]);
    let saved_otherwise = "\u{feff}name;city;age\r\ncy;Oslo;52\r\nann;Rome;30\r\nbo;Lund;41\r\n";
    let altered = "name,city,age\nann,Rome,30\nbo,Paris,41\ndi,Bern,63\n";
    for (name, options) in
        [("table", "--shards 2"), ("set", "--mode set --key name --value city --shards 2")]
    {
        dev.publish(name, PEOPLE, options);
        // An auditor has no OPRF key, and goes through the server.
        dev.write_config("auditor.toml", "/oprf", "/elsewhere");
        let audit = |file: &str, code| {
            dev.write("copy", file);
            dev.quoth(&format!("audit {name} copy --config auditor.toml")).expect(code, "").stdout
        };
        assert!(audit(PEOPLE, 0).starts_with(&format!("the file matches {name} version 1")));
        assert!(
            audit(PEOPLE, 0).contains("3 records; first, on line 2: key \"ann\", value \"Rome")
        );
        assert_eq!(audit(saved_otherwise, 0).contains("its bytes are not"), name == "table");
        let said = audit(altered, 4);
        let records =
            "1 in the file but not published: line 4\n  1 published with another value: line 3";
        let removed = match name {
            "table" => "1 published but not in the file",
            _ => {
                "other items may be published but not in the file; counting them takes the OPRF key"
            }
        };
        assert!(
            said.starts_with("MISMATCH") && said.ends_with(&format!("{records}\n  {removed}\n")),
            "{said}"
        );
        assert!(audit("name,city,age\nann,Rome,30\n", 4).contains("has the root"));
        assert!(
            audit(&PEOPLE.replace("Rome", &"x".repeat(99)), 4).contains("another value: line 2")
        );
    }
    dev.write("copy", PEOPLE.replace("city", "town"));
    assert!(dev.quoth("audit table copy").expect(4, "").stdout.contains("columns"));
    dev.quoth("audit table copy --store nowhere").expect(4, "cannot say which records differ");
    dev.quoth("audit set copy").refused(2, "no column \"city\"");
    dev.quoth("audit table copy --version 2").refused(2, "has no version 2");

    for (name, options) in [
        ("raw", "--record-size 2"),
        ("ms", "--record-size 2 --layout sealpir"),
        ("numbered", "--mode index --no-header"),
    ] {
        dev.publish(name, "ab\ncd\nef\ngh\n", options);
        dev.quoth(&format!("audit {name} {name}")).expect(0, "");
        dev.write("copy", "ab\ncd\neF\ngh\n");
        let said = dev.quoth(&format!("audit {name} copy")).expect(4, "").stdout;
        assert!(
            said.ends_with(if name == "numbered" { "line 3\n" } else { "record 3\n" }),
            "{said}"
        );
    }
}

#[test]
fn a_client_that_requires_an_auditor_waits_for_a_matching_audit() {
    let dev = Dev::start(&[]);
    dev.publish("people", PEOPLE, "");
    let auditor = dev.quoth("key new auditor.key --name auditor").expect(0, "").stdout;
    let auditor = auditor.trim();
    dev.write_config(
        "strict.toml",
        "required_auditors = []",
        &format!("required_auditors = [\"{auditor}\"]"),
    );
    let audit = |file: &str| {
        dev.quoth(&format!("audit people {file} --sign auditor.key --config strict.toml"))
    };
    audit("people").expect(2, "cannot log");
    dev.quoth(&format!("grant auditor {auditor}")).expect(0, "");

    dev.write("other", "name,city,age\nann,Rome,31\n");
    audit("other").expect(4, "");
    dev.quoth("get people ann --config strict.toml").refused(4, "has not been audited");
    audit("people").expect(0, "");
    dev.quoth("get people ann --config strict.toml").expect(0, "");
}

#[test]
fn a_bundle_proves_its_answers_offline_after_the_log_has_moved_on() {
    let mut dev = Dev::start(&[]);
    dev.publish("people", PEOPLE, "--value city --shards 2");
    dev.publish("set", "secret-item\n", "--mode set --batch 1");
    let answers = dev.quoth("get people bo nobody --save saved --json").expect(1, "").json();
    dev.quoth("intersect set set --save set").refused(2, "would be overwritten");
    dev.write("asked", "secret-item\nstranger\n");
    dev.quoth("intersect set set --save matched").expect(0, "");
    let matches = dev.quoth("intersect set asked --save matched --json").expect(0, "").json();
    assert_eq!(dev.path("saved").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    dev.quoth("replay matched --source set").expect(0, "");

    dev.publish("people", "name,city\nbo,Moved\n", "--overlap 0 --force");
    dev.quoth_with(&["key", "rotate", dev.dir().join("keys/publisher.key").to_str().unwrap()])
        .expect(0, "");
    dev.quoth("revoke dataset set").expect(0, "");
    dev.process.stop(Signal::TERM);
    fs::remove_dir_all(dev.dir().join("log")).unwrap();

    assert_eq!(as_asked(dev.quoth("verify saved --json").expect(0, "people version 1")), answers);
    assert_eq!(as_asked(dev.quoth("verify matched --json").expect(0, "proven    yes")), matches);
    assert_eq!(
        dev.quoth("verify matched").expect(0, "").stdout,
        "secret-item\nstranger\t(absent)\n"
    );
    dev.write("source", PEOPLE);
    for replay in ["saved", "matched", "saved --source source"] {
        let said = dev.quoth(&format!("replay {replay}")).expect(0, "").stdout;
        assert!(said.starts_with("every signed reply is the right one"));
    }
    dev.write("source", PEOPLE.replace("Oslo", "Bern"));
    dev.quoth("replay saved --source source").refused(2, "not the committed data");
    dev.write_config("strict.toml", "min_level = \"dev\"", "");
    dev.quoth("verify saved --config strict.toml").refused(4, "requires host");
}

#[test]
fn a_damaged_or_doctored_bundle_is_refused() {
    let dev = Dev::start(&[]);
    dev.publish("people", PEOPLE, "--value city");
    dev.quoth("get people bo --save saved").expect(0, "");
    let genuine = dev.read("saved");
    let verdict = |bytes: &[u8]| {
        dev.write("other", bytes);
        dev.quoth("verify other")
    };
    verdict(b"").refused(2, "not a bundle");
    verdict(&genuine[..genuine.len() - 1]).refused(4, "the bundle is damaged");

    let (header, body) = (&genuine[..16], &genuine[48..]);
    let doctored = |offset: usize| {
        let mut body = body.to_vec();
        body[offset] ^= 1;
        verdict(&[header, &Digest::of(&body).0, &body].concat())
    };
    let find =
        |text: &str| body.windows(text.len()).rposition(|found| found == text.as_bytes()).unwrap();
    doctored(find("Lund")).refused(4, "not the one that the dataset's commitment holds");
    doctored(body.len() / 2).refused(4, "the TPM did not sign this exchange");
    doctored(find("overlap_seconds")).refused(4, "the copy of the log is damaged");
    // The time of saving comes first. This moves it by three weeks.
    doctored(4).refused(4, "the log's checkpoint");

    // Field 7 holds a call, and its length here takes three bytes.
    dev.publish("halves", PEOPLE, "--shards 2");
    dev.quoth("get halves bo --save two").expect(0, "");
    let two = &dev.read("two")[48..];
    let second = two
        .windows(8)
        .rposition(|field| field[0] == 0x3a && field[4..] == [8, 1, 0x12, 32])
        .unwrap();
    verdict(&[header, &Digest::of(&two[..second]).0, &two[..second]].concat())
        .refused(4, "1 of the lookup's 2 calls");

    let other = Dev::start(&[]);
    other.write("saved", &genuine);
    other.quoth("verify saved").refused(4, "not signed by the log's key");
}

#[test]
fn a_row_forged_by_root_fails_its_path_and_a_replay_proves_the_forgery() {
    let lab = Lab::new();
    let served = lab.serve_data();
    let dataset = lab.dataset("data").unwrap();
    let lookup =
        Lookup::new(dataset.clone(), Arc::new(Keys::generate(&dataset).unwrap()), &["0"]).unwrap();
    let (exchange, other) = (lookup.exchange(), Lab::build(66, 1).table);
    let (call, rows) = (&exchange.calls()[0], &other.shards[0]);
    let tree = Tree::of_rows(rows, other.plan.table().row_bytes());
    let forged = quoth_sealpir::Database::new(other.plan, rows, &tree).unwrap();
    let keys = forged.parse_keys(exchange.keys().bytes()).unwrap();
    let reply = forged.answer(&keys, forged.parse_query(&call.queries[0]).unwrap());
    let response = lab.forge(exchange, call, vec![reply], vec![]);

    let (outcome, bundle) = lab.verify(lookup, vec![response]).unwrap().decrypt_and_save();
    assert_eq!(outcome.err(), Some(VerifyError::Reply(ReplyError::Path)));
    hand_over(&lab, &served, &bundle);
    assert_eq!(lab.dev.quoth("verify bundle --config lab.toml").expect(0, "").stdout, "");
    let said = lab.dev.quoth("replay bundle --store shards --config lab.toml").expect(4, "").stdout;
    assert!(said.starts_with("WRONG ANSWER: node node"), "{said}");
    let replayed = lab.dev.quoth("replay bundle --store shards --config lab.toml --json");
    let wrong = &replayed.expect(4, "").json()[0];
    assert!(wrong["status"] == "mismatch" && wrong["node"] == "node" && wrong["shard"] == 0);
    let exchange = &lab.dev.quoth("verify bundle --config lab.toml --json").expect(0, "").json()[0];
    assert!(exchange["status"] == "verified" && exchange["proven"] == false, "{exchange}");
}

#[test]
fn an_intersection_forged_by_root_fails_its_path_and_a_replay_proves_the_forgery() {
    let lab = Lab::new();
    let set = ServedSet::new(&lab, "apple\n", &ServedSet::apsi(1));
    let (intersection, altered) = (set.intersection(&["apple"]), set.alter("apple", Lie::Absent));
    let responses = set.answer_as_root(intersection.exchange(), &altered, &set.served.rows[0]);

    let (outcome, bundle) = set.verify(intersection, responses).unwrap().decrypt_and_save();
    assert_eq!(outcome.err(), Some(VerifyError::Reply(ReplyError::Path)));
    assert!(!String::from_utf8_lossy(&bundle.to_bytes()).contains("apple"));
    hand_over(&lab, &set.served, &bundle);
    let replay = || lab.dev.quoth("replay bundle --store shards --config lab.toml");
    assert!(replay().expect(4, "").stdout.starts_with("WRONG ANSWER"));

    // Wrong data must not accuse a node.
    let rows = vec![0; set.served.rows[0].len()];
    Store::folder(lab.dev.path("shards"))
        .put(set.served.manifest.shards[0].root, &rows[..])
        .unwrap();
    replay().refused(2, "does not hash to the root");
}
