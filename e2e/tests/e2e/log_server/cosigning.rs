//! What `quoth-witness` answers to a log that holds its own key and may sign anything.

use std::fs;
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::{Checkpoint, Reader, SigningKey};
use quoth_merkle_commit::tree::{Tree, leaf_hash};

use super::site::{Site, at_once, note_key};
use crate::support::{Finished, http, program};

/// Each letter of `history` is an entry.
fn tree(history: &str) -> Tree {
    Tree::new(history.bytes().map(|entry| leaf_hash(&[entry])).collect())
}

fn checkpoint(key: &SigningKey, history: &str) -> String {
    let (origin, tree) = (key.public().name().to_owned(), tree(history));
    let text = Checkpoint { origin, size: tree.size(), root: tree.root() }.text();
    String::from_utf8(key.sign_note(&text).unwrap()).unwrap()
}

fn post(site: &Site, body: &str) -> (u16, String) {
    http(&format!("{}/add-checkpoint", site.witness.url()), Some(body.as_bytes()))
}

/// Returns the status, once a client has accepted the cosignature if there is one.
fn offer(site: &Site, old: u64, history: &str) -> u16 {
    let (tree, signed) = (tree(history), checkpoint(&site.folder_log.key, history));
    let proof = if (1..tree.size()).contains(&old) { tree.consistency_proof(old) } else { vec![] };
    let proof: String = proof.iter().map(|hash| BASE64_STANDARD.encode(hash.0) + "\n").collect();
    let (status, answer) = post(site, &format!("old {old}\n{proof}\n{signed}"));
    let is_accepted = Reader::new(site.trust()).begin((signed + &answer).as_bytes(), now()).is_ok();
    assert_eq!(is_accepted, status == 200, "{status} {answer}");
    status
}

#[test]
fn a_fork_and_a_rollback_are_refused_even_after_a_kill() {
    let mut site = Site::new();
    assert_eq!([offer(&site, 0, "ab"), offer(&site, 2, "abc")], [200; 2]);
    for _ in 0..2 {
        let rollbacks = [(0, ""), (0, "ab"), (2, "ab"), (3, "ab")];
        assert_eq!(rollbacks.map(|(old, to)| offer(&site, old, to)), [409, 409, 409, 400]);
        let forks = [(0, "abX"), (2, "abX"), (3, "abX"), (2, "abXd"), (3, "abXd")];
        assert_eq!(forks.map(|(old, to)| offer(&site, old, to)), [409, 409, 422, 409, 422]);
        site.witness.stop();
        site.witness.start();
    }
    assert_eq!([offer(&site, 3, "abc"), offer(&site, 3, "abcde")], [200; 2]);
}

#[test]
fn one_of_many_branches_that_race_is_cosigned() {
    let mut site = Site::new();
    assert_eq!(offer(&site, 0, "a"), 200);
    let branches = ('b'..='m').map(|entry| format!("a{entry}"));
    let mut cosigned = at_once(branches, |it| (offer(&site, 1, &it) == 200).then_some(it));
    cosigned.retain(Option::is_some);
    assert_eq!(cosigned.len(), 1);
    site.witness.stop();
    site.witness.start();
    assert_eq!(offer(&site, 2, cosigned[0].as_ref().unwrap()), 200);
}

#[test]
fn nothing_is_cosigned_that_cannot_be_saved() {
    let site = Site::new();
    assert_eq!(offer(&site, 0, "a"), 200);
    let (state, moved) = (site.witness.path("state"), site.witness.path("moved"));
    fs::rename(&state, &moved).unwrap();
    fs::write(&state, "a file in place of the folder").unwrap();
    assert_eq!(offer(&site, 1, "ab"), 500);
    fs::remove_file(&state).unwrap();
    fs::rename(&moved, &state).unwrap();
    assert_eq!(offer(&site, 1, "ac"), 200);
}

#[test]
fn only_the_logs_own_key_is_heard() {
    let site = Site::new();
    for (name, status) in [(site.trust().origin.as_str(), 403), ("another.example", 404)] {
        let signed = checkpoint(&note_key(name), "abc");
        assert_eq!(post(&site, &format!("old 0\n\n{signed}")).0, status);
    }
    for malformed in ["", "old", "old 0\n\n", "old 0\nnot base64\n\nlog\n"] {
        assert_eq!(post(&site, malformed).0, 400, "{malformed:?}");
    }
    assert_eq!(offer(&site, 0, "x"), 200);
}

#[test]
fn a_folder_logs_state_is_taken_over() {
    let mut site = Site::new();
    site.append_to_folder(0..2);
    site.witness.stop();
    fs::copy(site.path("witness.state"), site.witness.path("state/witness.state")).unwrap();
    site.witness.start();
    assert_eq!([offer(&site, 0, "abc"), offer(&site, 2, "abc")], [409, 422]);
    site.adopt(&[]);
    assert_eq!(site.serve(&[]).add(&site.release(2)), 2);
}

#[test]
fn it_does_not_start_on_a_state_that_is_in_use_or_damaged() {
    let mut site = Site::new();
    assert_eq!(offer(&site, 0, "a"), 200);
    let (dir, log_key) = (site.witness.path(""), format!("--log-key={}", site.trust().log_key));
    let start = |flag: &str| {
        let mut command = Command::new(program("quoth-witness"));
        command.args(["--dir=state", "--key=witness.key", "--listen=127.0.0.1:0", &log_key, flag]);
        Finished::of(command.current_dir(&dir))
    };
    start("--dir=state").refused(3, "another quoth-witness is using the folder");
    site.witness.stop();
    start("--dir=").refused(2, "--dir is empty");
    start(&format!("--log-key={}", site.witness.key)).refused(2, "signature type 4");
    start(&format!("--root-key={}", site.witness.key)).refused(2, "--root-key");
    start("--memory-mib=1").refused(2, "--memory-mib");
    start(&format!("--log-key={}", note_key("other").public())).refused(4, "another log");
    let state = fs::read(dir.join("state/witness.state")).unwrap();
    for length in [0, state.len() - 1] {
        fs::write(dir.join("state/witness.state"), &state[..length]).unwrap();
        start("--dir=state").refused(4, "damaged");
    }
}
