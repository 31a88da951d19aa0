//! A log at rest: a reader's saved state, and the export that is checked offline.

use crate::checkpoints::{Log, entries};
use crate::*;

fn read(log: &Log, entries: &[Vec<u8>]) -> (Reader, VerifiedLog) {
    let mut reader = Reader::new(log.trust());
    let verified = log.read(&mut reader, entries, entries).unwrap();
    (reader, verified)
}

/// A grant by root, and a manifest whose signature is not its publisher's.
fn grant_and_forgery(log: &Log) -> Vec<Vec<u8>> {
    let (publisher, empty) = (key("p"), Registry::new(ORIGIN.into(), log.root.public().clone()));
    let sign = |key, (subject, statement)| empty.draft(subject, &statement).sign(key).unwrap();
    let genuine = String::from_utf8(sign(&publisher, manifest("data", 1, 0))).unwrap();
    let forged = genuine.replace("\"overlap_seconds\":0", "\"overlap_seconds\":1");
    vec![sign(&log.root, grant(&publisher, Role::PublisherOfAll, u64::MAX)), forged.into()]
}

#[test]
fn an_export_is_checked_like_a_live_log_as_of_its_time() {
    let (log, honest) = (Log::new(), entries(0..300));
    let exported = read(&log, &honest).1.export();
    let refusal = |bytes: &[u8], at| VerifiedLog::import(log.trust(), bytes, at).err();

    assert_eq!(VerifiedLog::import(log.trust(), &exported, NOW).unwrap().export(), exported);
    assert_eq!(refusal(&exported, NOW + 3601), Some(LogError::Stale { overdue_seconds: 1 }));
    assert_eq!(refusal(&exported, NOW - 301), Some(LogError::FutureDated));
    assert_eq!(
        VerifiedLog::import(Log::new().trust(), &exported, NOW).err(),
        Some(LogError::UnsignedCheckpoint)
    );
    assert_eq!(refusal(&[&exported[..], &[0, 0]].concat(), NOW), Some(LogError::DamagedExport));
    for position in 0..exported.len() {
        assert_eq!(refusal(&exported[..position], NOW), Some(LogError::DamagedExport));
        let mut altered = exported.clone();
        altered[position] ^= 0x40;
        assert!(refusal(&altered, NOW).is_some(), "byte {position}");
    }
}

#[test]
fn a_log_extends_its_own_past_and_nothing_else() {
    let log = Log::new();
    let [empty, short, long, fork] =
        [0..0, 0..5, 0..9, 1..6].map(|range| read(&log, &entries(range)).1);
    assert!(
        long.passed_through(empty.checkpoint())
            && long.passed_through(short.checkpoint())
            && long.passed_through(long.checkpoint())
    );
    assert!(
        !short.passed_through(long.checkpoint())
            && !long.passed_through(fork.checkpoint())
            && !short.passed_through(fork.checkpoint())
    );
}

#[test]
fn readers_merge_their_states_unless_they_saw_different_logs() {
    let log = Log::new();
    let [short, long, fork] = [0..5, 0..9, 1..8].map(|range| read(&log, &entries(range)).0.save());
    let mut reader = Reader::restore(log.trust(), &short).unwrap();
    assert_eq!(reader.merge(&fork), Err(LogError::Forked));
    assert_eq!((reader.merge(&long), reader.merge(&short)), (Ok(()), Ok(())));
    assert_eq!(reader.merge(&fork), Err(LogError::Forked));
    assert_eq!(reader.save(), long);
}

#[test]
fn no_damage_to_a_state_makes_a_forged_entry_count() {
    let log = Log::new();
    let entries = grant_and_forgery(&log);
    let saved = read(&log, &entries).0.save();
    let outcomes = |mut reader| {
        let verified = log.read(&mut reader, &entries, &entries).unwrap();
        [0, 1].map(|index| verified.record(index).unwrap().outcome)
    };
    let expected = [Ok(()), Err(Refusal::Unauthorised)];
    assert_eq!(outcomes(Reader::restore(log.trust(), &saved).unwrap()), expected);
    for position in 0..saved.len() {
        let mut damaged = saved.clone();
        damaged[position] ^= 1;
        match Reader::restore(log.trust(), &damaged) {
            Ok(reader) => assert_eq!(outcomes(reader), expected),
            Err(error) => assert_eq!(error, LogError::DamagedState),
        }
    }

    let other_root = Trust { root_key: key("root").public().clone(), ..log.trust() };
    assert_eq!(
        outcomes(Reader::restore(other_root, &saved).unwrap()),
        [Err(Refusal::Unauthorised); 2]
    );
}

#[test]
fn a_restored_reader_holds_what_a_new_one_does() {
    let (log, publisher) = (Log::new(), key("publisher"));
    let mut registry = Registry::new(ORIGIN.into(), log.root.public().clone());
    let statements =
        [(1, 0), (2, 0), (3, 50), (2, 0)].map(|(n, overlap)| manifest("data", n, overlap));
    let granted = (&log.root, grant(&publisher, Role::PublisherOfAll, u64::MAX));
    let entries: Vec<_> = std::iter::once(granted)
        .chain(statements.map(|statement| (&publisher, statement)))
        .map(|(signer, (subject, statement))| {
            let signed = registry.draft(subject, &statement).sign(signer).unwrap();
            registry.apply(&signed).map(|()| signed).unwrap()
        })
        .collect();

    let mut restored = Reader::restore(log.trust(), &read(&log, &entries).0.save()).unwrap();
    let warm = log.read(&mut restored, &entries, &entries).unwrap();
    for (now, count) in [(NOW, 2), (NOW + 50, 1)] {
        let live = |registry: &Registry| registry.live_versions(&name("data"), now).unwrap();
        assert_eq!(live(warm.registry(now).unwrap()), live(&registry));
        assert_eq!(live(&registry).len(), count);
    }
}
