//! The real limits, against real entries. The vectors have the rules themselves.

use crate::*;

const STORED: &[u8] = include_bytes!("../../../e2e/tests/fixtures/v1/log/tile/entries/000.p/9");
const DAYS_A_YEAR: i64 = 365;

/// The largest entry of this type in a log that `quoth dev` wrote.
fn stored(kind: &str) -> Room {
    let entries = tiles::decode_bundle(STORED, tiles::WIDTH).unwrap().into_iter();
    let of_kind =
        entries.filter(|it| it.split(|&byte| byte == b'\n').nth(2) == Some(kind.as_bytes()));
    Room::of(of_kind.max_by_key(|entry| entry.len()).unwrap())
}

#[test]
fn ordinary_use_stays_within_one_budget() {
    let shard = Shard { rows: 1 << 20, root: Digest([0; 32]) };
    let shards = serde_json::to_string(&vec![shard; Manifest::MAX_SHARDS]).unwrap();
    let widest = stored("manifest").bytes + shards.len() as i64;
    for (usage, entries, bytes_each) in [
        ("a version an hour for six years", 6 * 24 * DAYS_A_YEAR, stored("manifest").bytes),
        ("a hundred versions a day for a year", 100 * DAYS_A_YEAR, stored("manifest").bytes),
        ("512 shards a day for three years", 3 * DAYS_A_YEAR, widest),
        // A renewal has a predecessor's hash too.
        ("800 nodes renewed twice a week for a year", 800 * 105, stored("node").bytes + 64),
    ] {
        let spent = Room { entries, bytes: entries * bytes_each };
        assert!(Limits::default().budget.holds(spent), "{usage} takes {spent}");
    }
}

#[test]
fn a_reader_that_resumes_from_its_state_has_the_same_accounts() {
    let (log, publisher) = (checkpoints::Log::new(), key("publisher"));
    let mut registry = Registry::new(ORIGIN.into(), log.root.public().clone());
    let granted = (&log.root, grant(&publisher, Role::PublisherOfAll, u64::MAX));
    let entries = [granted, (&publisher, manifest("data", 1, 0))].map(|(signer, (subject, it))| {
        let signed = registry.draft(subject, &it).sign(signer).unwrap();
        registry.admit(&signed, NOW).map(|()| signed).unwrap()
    });
    let checkpoint = log.sign(&checkpoints::Log::text(ORIGIN, &entries), &[(0, NOW), (1, NOW)]);
    let mut reader = Reader::new(log.trust());
    let update = reader.begin(&checkpoint, NOW).unwrap();
    reader.finish(update, &[tiles::encode_bundle(&entries)]).unwrap();

    let mut resumed = Reader::restore(log.trust(), &reader.save()).unwrap();
    let resumed = resumed.finish(resumed.begin(&checkpoint, NOW).unwrap(), &[]).unwrap();
    let left = resumed.registry(NOW).unwrap().budget_left(&publisher.public().label());
    assert_eq!(left, Limits::default().budget - Room::of(&entries[1]));
}
