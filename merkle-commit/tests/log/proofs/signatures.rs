//! Whose word a state needs, and what a host can do without any key.

use super::*;

#[test]
fn a_state_needs_the_log_and_a_quorum_of_witnesses_or_else_the_log_is_replayed() {
    let keys = Keys::new();
    let (site, Log { key: log, witnesses: [first, second], .. }) = (keys.site(), &keys.log);
    let checkpoint = keys.log.trust().open(site.host().checkpoint()).unwrap();
    let is_signed = |lines: &[Vec<u8>]| {
        let signed = [keys.log.sign(&checkpoint.text(), &[(0, NOW), (1, NOW)]), lines.concat()];
        keys.reader().begin(&signed.concat(), NOW).unwrap().has_signed_state()
    };
    let line = |key: &SigningKey| key.sign_state(&checkpoint, Digest([1; 32])).unwrap();
    assert!(is_signed(&[line(second), line(log), line(first)]));
    assert!(!is_signed(&[line(first), line(second)]));
    let earlier = Checkpoint { size: 4, ..checkpoint.clone() };
    for last in [
        Vec::new(),
        line(first),
        line(&witness("second")),
        second.sign_state(&checkpoint, Digest([2; 32])).unwrap(),
        second.sign_state(&earlier, Digest([1; 32])).unwrap(),
    ] {
        assert!(!is_signed(&[line(log), line(first), last]));
    }
}

#[test]
fn a_stale_state_is_refused() {
    let keys = Keys::new();
    let (mut site, mut reader) = (keys.site(), keys.reader());
    let before = site.host();
    let stale = reader.begin(before.checkpoint(), NOW + 3601).err();
    assert_eq!(stale, Some(LogError::Stale { overdue_seconds: 1 }));
    site.by_root(revocation(data()));
    site.host().read(&mut reader, &node(0).0).unwrap();
    let refusal = before.read(&mut restarted(&reader), &data()).err();
    assert_eq!(refusal, Some(LogError::RolledBack { seen: 6, offered: 5 }));
}

#[test]
fn a_host_can_neither_change_nor_withhold_a_file() {
    let keys = Keys::new();
    let mut site = keys.site();
    let earlier = site.leaves().remove(&data()).unwrap();
    site.by_root(revocation(data()));
    let mut host = site.host();
    host.read(&mut keys.reader(), &data()).unwrap();
    let asked = host.asked.take();
    assert_eq!(asked.len(), 3, "a tile, the top of the map and a leaf: {asked:?}");
    for path in asked {
        let genuine = host.files.remove(&path).unwrap();
        let refusal = host.read(&mut keys.reader(), &data()).err();
        assert_eq!(refusal, Some(LogError::NotFetched(path.clone())));

        host.files.insert(path.clone(), MapFile::Leaf(earlier.clone()).to_bytes());
        let is_state = path.starts_with(tiles::STATE);
        let expected =
            if is_state { LogError::DamagedTile(path.clone()) } else { LogError::ForgedTiles };
        assert_eq!(host.read(&mut keys.reader(), &data()).err(), Some(expected));
        host.files.insert(path, genuine);
    }
}

#[test]
fn a_replay_exposes_a_false_state_that_a_new_client_would_believe() {
    let keys = Keys::new();
    let (mut site, trust) = (keys.site(), keys.log.trust());
    let version = site.publish("data", 0);
    site.by_root(revocation(data()));
    let (honest, lying) = (site.host(), site.listing(&data(), &[&version]));
    let view = lying.read(&mut keys.reader(), &data()).unwrap();
    assert_eq!(versions(&view, "data", NOW), Ok(vec![2]));

    let (copy, signer) = (view.export(), trust.log_key.label());
    for _ in 0..2 {
        let log = site.host().replay(&mut keys.reader()).unwrap();
        assert_eq!(log.check_state(&trust, honest.checkpoint()), Ok(()));
        let finding = log.check_state(&trust, LogView::checkpoint_in(&copy).unwrap());
        assert_eq!(finding, Err(LogError::WrongState { size: 7, signer: signer.clone() }));
        site.publish("data", 0);
    }
}
