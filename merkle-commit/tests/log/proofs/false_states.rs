//! States that the log and all its witnesses sign, though the entries do not replay to them.

use super::*;

#[track_caller]
fn assert_lie(outcome: Result<LogView, LogError>, words: &str) {
    let error = outcome.err().expect("the state was believed");
    assert!(matches!(error, LogError::FalseState { lie, .. } if lie.contains(words)), "{error}");
}

/// Readers that have seen the subject by proof and by replay. The log then grows.
fn having_seen(site: &mut Site, subject: &Subject) -> [Reader; 2] {
    let (host, [mut prover, mut replayer]) = (site.host(), [(); 2].map(|()| site.keys.reader()));
    host.read(&mut prover, subject).unwrap();
    host.replay(&mut replayer).unwrap();
    site.grow_to(site.entries.len() + 1);
    [prover, replayer].each_ref().map(restarted)
}

#[track_caller]
fn assert_all_refuse(readers: &[Reader], host: Host, subject: &Subject, words: &str) {
    for reader in readers {
        assert_lie(host.read(&mut reader.clone(), subject), words);
    }
}

#[test]
fn an_entry_must_be_in_the_tree() {
    let keys = Keys::new();
    let mut site = keys.site();
    let unlogged = site.clone().publish("data", 0);
    for size in [5, 6, 300] {
        site.grow_to(size);
        let path =
            if size > 256 { site.tree().inclusion_path(5).take(8).collect() } else { vec![] };
        let host = site.listing(&data(), &[&Item { path, ..unlogged.clone() }]);
        assert_lie(host.read(&mut keys.reader(), &data()), "not in the log");
    }
}

#[test]
fn an_entry_must_be_signed_for_its_subject_and_its_log() {
    let keys = Keys::new();
    let (mut site, (subject, statement)) = (keys.site(), node(NEVER));
    let entry = site.registry.draft(subject.clone(), &statement);
    let signed = |entry: Entry| String::from_utf8(entry.sign(&keys.platform).unwrap()).unwrap();
    for (signed, words) in [
        (signed(Entry { origin: "other".into(), ..entry.clone() }), "another log"),
        (signed(Entry { subject: Subject::Node(vec![1]), ..entry.clone() }), "another subject"),
        (signed(entry).replace("rack", "evil"), "false signature"),
        ("no entry".into(), "malformed"),
    ] {
        let item = site.push(signed.into());
        assert_lie(site.listing(&subject, &[&item]).read(&mut keys.reader(), &subject), words);
    }
}

#[test]
fn only_root_grants_and_only_a_granted_key_vouches() {
    let keys = Keys::new();
    let (mut site, thief) = (keys.site(), key("thief"));
    let first = site.leaves()[&data()].items[0].clone();
    for signer in [&thief, &keys.platform] {
        let version = site.add(signer, manifest("data", 2, NEVER));
        let host = site.lying(|leaves| {
            let leaf = leaves.get_mut(&data()).unwrap();
            (leaf.length, leaf.items) = (2, vec![first.clone(), version]);
        });
        let view = host.read(&mut keys.reader(), &data()).unwrap();
        assert_eq!(versions(&view, "data", NOW), Err(Lapse::SignerRevoked));
    }

    // The auditor's key is known by the time that the publisher's grant is checked.
    let (subject, statement) = grant(&keys.publisher, Role::PublisherOfAll, NEVER);
    let item = site.add(&keys.auditor, (subject.clone(), statement));
    let subjects = [subject.clone(), Subject::Key(keys.auditor.public().label())].into();
    let needs = Needs { subjects, ..Needs::default() };
    assert_lie(site.listing(&subject, &[&item]).prove(&mut keys.reader(), &needs), "root key");
}

#[test]
fn a_revoked_dataset_comes_back_only_with_a_new_version() {
    let keys = Keys::new();
    let mut site = keys.site();
    let revoked = site.publish("data", 0);
    site.by_root(revocation(data()));
    let readers = having_seen(&mut site, &data());
    assert_all_refuse(&readers, site.listing(&data(), &[&revoked]), &data(), "was revoked");
    let new = site.publish("data", NEVER);
    assert_all_refuse(&readers, site.listing(&data(), &[&revoked, &new]), &data(), "was revoked");
    for mut reader in readers {
        let view = site.host().read(&mut reader, &data()).unwrap();
        assert_eq!(versions(&view, "data", NOW), Ok(vec![3]));
    }
}

#[test]
fn a_revoked_node_comes_back_only_after_roots_reset() {
    let keys = Keys::new();
    let (mut site, subject) = (keys.site(), node(0).0);
    let old_reset = site.by_root(reset(subject.clone()));
    site.add(&keys.platform, node(NEVER));
    site.by_root(revocation(subject.clone()));
    let readers = having_seen(&mut site, &subject);
    let false_reset = site.add(&key("thief"), reset(subject.clone()));
    let again = site.add(&keys.platform, node(NEVER));
    for (items, words) in [
        (&[&again][..], "without a reset"),
        (&[&old_reset, &again], "without a reset"),
        (&[&false_reset, &again], "false signature"),
    ] {
        assert_all_refuse(&readers, site.listing(&subject, items), &subject, words);
    }
    site.by_root(reset(subject.clone()));
    site.add(&keys.platform, node(NEVER));
    for mut reader in readers {
        assert!(site.host().read(&mut reader, &subject).unwrap().node(NODE, NOW).unwrap().is_ok());
    }
}

#[test]
fn what_was_replaced_does_not_come_back() {
    let keys = Keys::new();
    let (mut site, subject) = (keys.site(), node(0).0);
    let before = site.leaves().remove(&subject).unwrap();
    site.add(&keys.platform, node(NOW));
    let readers = having_seen(&mut site, &subject);
    assert_all_refuse(&readers, site.listing(&subject, &[&before.items[0]]), &subject, "replaced");
    let shorter = site.lying(|leaves| leaves.get_mut(&subject).unwrap().length = 1);
    assert_all_refuse(&readers, shorter, &subject, "shorter history");

    site.publish("data", NEVER);
    let readers = having_seen(&mut site, &data());
    let signed_again = site.add(&keys.publisher, manifest("data", 1, 0));
    assert_all_refuse(
        &readers,
        site.listing(&data(), &[&signed_again]),
        &data(),
        "lacks a version",
    );
}

#[test]
fn a_retirement_is_not_put_off() {
    let keys = Keys::new();
    let mut site = keys.site();
    let [second, third, fourth] = [(); 3].map(|()| site.publish("data", NEVER));
    site.retire("data", 3, NOW);
    site.retire("data", 4, NOW + 60);
    let readers = having_seen(&mut site, &data());
    let ending = |item: &Item, retired_at| Item { retired_at, ..item.clone() };
    let (later, revived) = (ending(&third, NOW + 61), ending(&second, NOW + 1));
    for items in [[&later, &fourth], [&revived, &fourth]] {
        assert_all_refuse(&readers, site.listing(&data(), &items), &data(), "retirement");
    }
}

#[test]
fn a_subject_that_was_seen_cannot_be_left_out_even_from_a_list() {
    let keys = Keys::new();
    let mut site = keys.site();
    let readers = having_seen(&mut site, &data());
    let without = || site.lying(|leaves| drop(leaves.remove(&data())));
    assert_all_refuse(&readers, without(), &data(), "left out");
    for mut reader in readers {
        let needs = Needs { all_datasets: true, ..Needs::default() };
        assert_lie(without().prove(&mut reader, &needs), "left out");
    }
}

#[test]
fn one_checkpoint_has_one_state() {
    let keys = Keys::new();
    let (site, mut reader) = (keys.site(), keys.reader());
    site.host().read(&mut reader, &data()).unwrap();
    let other = site.lying(|leaves| drop(leaves.remove(&node(0).0)));
    assert_eq!(other.read(&mut reader, &data()).err(), Some(LogError::TwoStates(5)));
}
