//! The log's state: `quoth-log` serves it, and `quoth-witness` signs it only after its own replay.

use std::fs;
use std::future::ready;

use base64::prelude::*;
use quoth_merkle_commit::Digest;
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::pieces::without_pauses;
use quoth_merkle_commit::log::tiles::{encode_bundle, state_path};
use quoth_merkle_commit::log::{
    Checkpoint, KeyKind, LogError, Needs, Reader, Registry, SigningKey, StateMap, Subject, Trust,
};
use quoth_merkle_commit::tree::{Tree, leaf_hash};
use rustix::process::Signal;

use super::site::{Server, Site, agent, answer, at_once, enclave, note_key, release};
use super::witness::Witness;
use crate::support::eventually;

const STATE_WITNESSES: &str = "quoth_log_state_witnesses";

/// Whether a new reader, with the checkpoint that is served now, can prove that the enclave is released.
fn proves(server: &Server, trust: Trust, number: u64) -> Result<bool, LogError> {
    let mut reader = Reader::new(trust);
    let update = reader.begin(&server.get("checkpoint").1, now())?;
    let needs = Needs { subjects: [Subject::Enclave(enclave(number))].into(), ..Needs::default() };
    let fetch = |path: String| ready(Ok::<_, LogError>(server.get(&path).1));
    let view = without_pauses(reader.prove(&update, &needs, 1, fetch))?;
    Ok(view.release(enclave(number), now())?.is_ok())
}

#[test]
fn a_writer_can_prove_its_own_entry_whatever_was_lost_before() {
    let mut site = Site::new();
    site.append_to_folder(0..2);
    site.adopt(&[]);
    // A log of an earlier release has no state.
    fs::remove_dir_all(site.path("log/tile/state")).unwrap();
    let server = site.serve(&[]);
    eventually("the log had a state", || proves(&server, site.trust(), 1) == Ok(true));
    for first in (2..258).step_by(32) {
        at_once(first..first + 32, |number| server.add(&site.release(number)));
        assert_eq!(proves(&server, site.trust(), first), Ok(true));
    }
    assert_eq!([1, 258].map(|it| proves(&server, site.trust(), it)), [Ok(true), Ok(false)]);
    let state = server.sync(&mut Reader::new(site.trust())).unwrap().state_map();
    assert!(state.files().iter().all(|(&it, file)| server.get(&state_path(it)).1 == *file));
    for unknown in [state_path(Digest::of(b"")), "tile/state/.tmp".into()] {
        assert_eq!(server.get(&unknown).0, 404);
    }

    // A power cut may leave one of the state's files empty.
    drop(server);
    fs::write(site.path("log").join(state_path(state.root())), "").unwrap();
    let server = site.serve(&[]);
    assert_eq!(proves(&server, site.trust(), 257), Ok(true));

    let snapshot = site.witness.path("state/replay/snapshot");
    for (number, signal, is_damaged) in
        [(258, Signal::KILL, false), (259, Signal::TERM, false), (260, Signal::TERM, true)]
    {
        site.witness.end(signal);
        assert_eq!(snapshot.exists(), signal == Signal::TERM);
        if is_damaged {
            fs::write(&snapshot, "damaged").unwrap();
        }
        site.witness.start();
        server.add(&site.release(number));
        eventually("the witness caught up", || proves(&server, site.trust(), number) == Ok(true));
    }
}

#[test]
fn a_state_counts_only_once_a_clients_quorum_has_replayed_it() {
    let site = Site::new();
    let key = SigningKey::generate("second", KeyKind::Witness).unwrap();
    let second = Witness::litewitness(&key, &site.trust());
    let witnesses = vec![site.witness.key.clone(), second.key.clone()];
    let both = Trust { witnesses, witness_quorum: 2.try_into().unwrap(), ..site.trust() };
    let server = site.serve(&[&second.flag()]);
    [site.grant(), site.release(1)].iter().for_each(|entry| _ = server.add(entry));
    eventually("quoth-witness signed the state", || server.metric(STATE_WITNESSES) == 1.0);
    assert_eq!(proves(&server, site.trust(), 1), Ok(true));
    assert_eq!(proves(&server, both.clone(), 1), Err(LogError::UnsignedState));
    assert_eq!(server.sync(&mut Reader::new(both)).unwrap().checkpoint().size, 2);
}

#[test]
fn a_witness_with_no_root_key_or_the_wrong_one_still_cosigns() {
    let misled = |key: &SigningKey, trust: &Trust| {
        Witness::replaying(
            key,
            &Trust { root_key: note_key("root").public().clone(), ..trust.clone() },
        )
    };
    for (site, cause) in [
        (Site::witnessed_by(Witness::plain), "it only cosigns"),
        (Site::witnessed_by(misled), "entry 0 does not replay"),
    ] {
        let server = site.serve(&[]);
        [site.grant(), site.release(1)].iter().for_each(|entry| _ = server.add(entry));
        eventually("the log said why", || site.messages().contains(cause));
        assert_eq!(server.metric(STATE_WITNESSES), 0.0);
        assert_eq!(proves(&server, site.trust(), 1), Err(LogError::UnsignedState));
        assert_eq!(server.sync(&mut Reader::new(site.trust())).unwrap().checkpoint().size, 2);
    }
}

/// What a log that holds its own key, and may sign anything, asks of the witness.
#[derive(Clone)]
struct Push<'a> {
    site: &'a Site,
    signer: &'a SigningKey,
    witness: String,
    from: usize,
    body: Vec<u8>,
    checkpoint: Checkpoint,
    state: Digest,
}

impl<'a> Push<'a> {
    /// The honest push of the entries from this index on.
    fn of(site: &'a Site, entries: &[Vec<u8>], from: usize) -> Self {
        let Trust { origin, root_key, .. } = site.trust();
        let mut registry = Registry::new(origin.clone(), root_key);
        entries.iter().for_each(|entry| _ = registry.apply(entry));
        let tree = Tree::new(entries.iter().map(|entry| leaf_hash(entry)).collect());
        Self {
            site,
            signer: &site.folder_log.key,
            witness: site.witness.key.label(),
            from,
            body: encode_bundle(&entries[from..]),
            checkpoint: Checkpoint { origin, size: tree.size(), root: tree.root() },
            state: StateMap::of(&registry, entries, &tree).root(),
        }
    }

    fn send(&self, body: &[u8]) -> (u16, String) {
        let Self { witness, from, checkpoint: Checkpoint { size, root, .. }, state, .. } = self;
        let (bytes, hash) = (self.body.len(), Digest::of(&self.body));
        let text =
            format!("quoth/v1/push\n{witness}\n{from}\n{bytes}\n{hash}\n{size}\n{root}\n{state}\n");
        let header = BASE64_STANDARD.encode(self.signer.sign_note(&text).unwrap());
        let request = agent().post(format!("{}/add-entries", self.site.witness.url()));
        let (status, said) = answer(request.header("quoth-push", header).send(body)).unwrap();
        (status, String::from_utf8(said).unwrap())
    }

    #[track_caller]
    fn is_answered(&self, status: u16, text: &str) {
        let (found, said) = self.send(&self.body);
        assert!(found == status && said.contains(text), "{found} {said}");
    }

    #[track_caller]
    fn is_signed(&self) {
        let line = self.site.folder_log.witness.key.sign_state(&self.checkpoint, self.state);
        assert_eq!(self.send(&self.body), (200, String::from_utf8(line.unwrap()).unwrap()));
    }
}

#[test]
fn a_witness_refuses_a_false_state() {
    let site = Site::new();
    let entries = [site.grant(), site.release(1), site.release(2)];
    let (earlier, whole) = (Push::of(&site, &entries[..2], 0), Push::of(&site, &entries, 0));
    Push { state: earlier.state, ..whole.clone() }.is_answered(422, "another state");
    whole.is_answered(409, "3");
    Push::of(&site, &entries, 3).is_signed();

    // These entries and their state are true to each other, and are not under the checkpoint.
    let [real, rival] = [3, 4].map(|number| [&entries[..], &[site.release(number)]].concat());
    let checkpoint = Push::of(&site, &real, 3).checkpoint;
    Push { checkpoint, ..Push::of(&site, &rival, 3) }.is_answered(422, "do not hash");
    Push { body: encode_bundle(&real[..1]), ..Push::of(&site, &real, 0) }.is_answered(202, "");
    Push::of(&site, &real, 1).is_signed();

    // Readers would skip this entry. The witness does not guess, and signs nothing after it.
    let unsigned = site.first_entry(&note_key("nobody"), release(5, "test"));
    let longer = [&real[..], &[unsigned]].concat();
    Push::of(&site, &longer, 4).is_answered(422, "entry 4 does not replay");
    Push::of(&site, &longer, 5).is_answered(409, "4");
}

#[test]
fn a_witness_takes_entries_only_from_the_log_and_within_bounds() {
    let site = Site::new();
    let (push, impostor) = (Push::of(&site, &[site.grant()], 0), note_key(&site.trust().origin));
    Push { signer: &impostor, ..push.clone() }.is_answered(403, "has not signed it");
    Push { witness: "other+00000000".into(), ..push.clone() }.is_answered(403, "another witness");
    assert_eq!(Push { body: vec![0; (1 << 20) + 1], ..push.clone() }.send(b"").0, 413);
    assert_eq!(push.send(&encode_bundle(&[site.release(1)])).0, 400);
    Push { body: vec![0, 9, 0], ..push.clone() }.is_answered(400, "whole entries");
    let checkpoint = Checkpoint { size: u64::MAX, ..push.checkpoint.clone() };
    Push { checkpoint, ..push.clone() }.is_answered(422, "more entries than clients replay");
    push.is_signed();
}
