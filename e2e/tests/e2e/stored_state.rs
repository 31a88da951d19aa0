//! The log's signed state, and what clients of any release saved of a log. Never change a fixture.

use std::fs;
use std::future::ready;

use quoth_client::{Bundle, Client, Config, Value};
use quoth_merkle_commit::io::LogSource;
use quoth_merkle_commit::log::pieces::without_pauses;
use quoth_merkle_commit::log::{
    Checkpoint, KeyKind, Lapse, LogError, Needs, Reader, SigningKey, StateMap, Subject, Trust,
};
use quoth_merkle_commit::tree::{Tree, leaf_hash};
use quoth_merkle_commit::{Digest, Name};

use crate::support::repository;

/// When the checkpoint of `v3-state` was cosigned.
const THEN: u64 = 1_798_789_180;

fn open(fixture: &str) -> (Config, Vec<u8>) {
    let path = repository().join("e2e/tests/fixtures").join(fixture).join("quoth.toml");
    let config = Config::load(&path).unwrap();
    let state = fs::read(config.state_paths().remove(0)).unwrap();
    (config, state)
}

#[test]
fn the_same_entries_still_give_the_signed_state_and_its_proofs_still_open() {
    let (config, state) = open("v3-state");
    let (trust, source) = (config.trust.clone(), LogSource::new("log", &config.folder));
    let log = source.sync(&mut Reader::new(trust.clone()), THEN).unwrap();
    assert_eq!(log.check_state(&trust, log.signed_checkpoint()), Ok(()));

    let mut reader = Reader::restore(trust, &state).unwrap();
    let update = reader.begin(log.signed_checkpoint(), THEN).unwrap();
    let gone: Name = "gone".parse().unwrap();
    let needs = Needs { subjects: [Subject::Dataset(gone.clone())].into(), ..Needs::default() };
    let offline = |path| ready(Err(LogError::NotFetched(path)));
    let view = without_pauses(reader.prove(&update, &needs, 1, offline)).unwrap();
    assert_eq!(view.live_versions(&gone, THEN), Ok(Err(Lapse::Revoked)));

    let bundle = Bundle::parse(&fs::read(config.folder.join("lookup.bundle")).unwrap()).unwrap();
    let answers = Client::new(config).unwrap().verify(bundle).unwrap().answers;
    assert_eq!(answers, [("pear".into(), Some(Value::Text("grün".into())).into())]);
}

#[test]
fn every_version_of_the_saved_state_refuses_a_fork_that_is_read_by_proof() {
    let [log, witness] =
        [KeyKind::Note, KeyKind::Witness].map(|kind| SigningKey::generate("key", kind).unwrap());
    let leaves: Vec<Digest> = (0..20).map(|entry| leaf_hash(&[entry])).collect();
    let tile: Vec<u8> = leaves.iter().flat_map(|leaf| leaf.0).collect();
    let root = Tree::new(leaves).root();
    for (fixture, version) in [("v1", 1), ("v1-sets", 2), ("v3-state", 3)] {
        let (config, state) = open(fixture);
        assert!(state.starts_with(format!("quoth/v{version}/log-state\n").as_bytes()));
        let (log_key, witnesses) = (log.public().clone(), vec![witness.public().clone()]);
        let fork = Checkpoint { origin: config.trust.origin.clone(), size: 20, root };
        let (text, state_root) = (fork.text(), StateMap::of_leaves([]).root());
        let lines = [
            log.sign_note(&text),
            witness.cosign(text.as_bytes(), THEN),
            log.sign_state(&fork, state_root),
            witness.sign_state(&fork, state_root),
        ];
        let trust = Trust { log_key, witnesses, ..config.trust };
        let mut reader = Reader::restore(trust, &state).unwrap();
        let update = reader.begin(&lines.map(Result::unwrap).concat(), THEN).unwrap();
        let fetch = |_| ready(Ok::<_, LogError>(tile.clone()));
        let outcome = without_pauses(reader.prove(&update, &Needs::default(), 1, fetch));
        assert_eq!(outcome.err(), Some(LogError::Forked), "{fixture}");
    }
}
