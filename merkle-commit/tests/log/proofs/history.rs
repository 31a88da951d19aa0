//! One history: a proof, a replay and a saved state each hold the log to what the others saw.

use super::*;

/// Two logs that differ in their sixth entry.
fn fork(keys: &Keys) -> [Site<'_>; 2] {
    let mut sites = [keys.site(), keys.site()];
    sites[0].publish("data", 0);
    sites[1].publish("data", 1);
    sites
}

fn after_reading(site: &Site) -> Reader {
    let mut reader = site.keys.reader();
    site.host().read(&mut reader, &node(0).0).unwrap();
    restarted(&reader)
}

#[test]
fn a_fork_is_refused_across_every_level_of_tiles() {
    let keys = Keys::new();
    let [mut ours, mut theirs] = fork(&keys);
    let mut readers = vec![after_reading(&ours)];
    for size in [6, 255, 256, 257, 600, 65_536, 65_536 + 300] {
        ours.grow_to(size);
        theirs.grow_to(size);
        let [honest, forked] = [&ours, &theirs].map(Site::host);
        for reader in &readers {
            assert_eq!(forked.read(&mut reader.clone(), &node(0).0).err(), Some(LogError::Forked));
            let view = honest.read(&mut reader.clone(), &data()).unwrap();
            assert_eq!(versions(&view, "data", NOW), Ok(vec![2]));
        }
        honest.read(readers.push_mut(keys.reader()), &node(0).0).unwrap();
    }
}

#[test]
fn a_fork_cannot_borrow_a_tile_of_the_history_that_it_left() {
    let keys = Keys::new();
    let [mut ours, mut theirs] = fork(&keys);
    let mut reader = after_reading(&ours);
    ours.grow_to(300);
    theirs.grow_to(300);
    let (mut forked, path) = (theirs.host(), "tile/0/000");
    forked.files.insert(path.into(), ours.host().files[path].clone());
    let refusal = forked.read(&mut reader, &node(0).0).err();
    assert_eq!(refusal, Some(LogError::DamagedTile(path.into())));
}

#[test]
fn a_replay_must_extend_a_proof_and_a_proof_a_replay() {
    let keys = Keys::new();
    let [ours, mut theirs] = fork(&keys);
    let mut replayer = keys.reader();
    ours.host().replay(&mut replayer).unwrap();
    assert!(replayer.save().starts_with(b"quoth/v2/log-state\n"));
    theirs.grow_to(300);
    assert_eq!(theirs.host().replay(&mut after_reading(&ours)).err(), Some(LogError::Forked));
    let refusal = theirs.host().read(&mut restarted(&replayer), &node(0).0).err();
    assert_eq!(refusal, Some(LogError::Forked));
}

#[test]
fn merged_states_are_compared_at_once_or_else_at_the_next_update() {
    let keys = Keys::new();
    let [mut ours, mut theirs] = fork(&keys);
    let (early, mut replayer) = (after_reading(&ours).save(), keys.reader());
    theirs.grow_to(20);
    assert_eq!(after_reading(&theirs).merge(&early), Err(LogError::Forked));
    theirs.host().replay(&mut replayer).unwrap();
    assert_eq!(replayer.merge(&early), Err(LogError::Forked));

    for (site, refusal) in [(&mut ours, None), (&mut theirs, Some(LogError::Forked))] {
        site.grow_to(300);
        let mut reader = after_reading(site);
        reader.merge(&early).unwrap();
        assert!(!reader.is_settled());
        assert_eq!(site.host().read(&mut reader, &node(0).0).err(), refusal);
        assert_eq!(reader.is_settled(), refusal.is_none());
    }
}

#[test]
fn merged_states_keep_what_each_saw_and_come_to_the_same_bytes() {
    let keys = Keys::new();
    let (mut site, mut first) = (keys.site(), keys.reader());
    let version = site.publish("data", 0);
    site.by_root(revocation(data()));
    site.host().read(&mut first, &data()).unwrap();
    site.grow_to(10);
    let mut second = after_reading(&site);
    let saved = [first.save(), second.save()];
    first.merge(&saved[1]).unwrap();
    second.merge(&saved[0]).unwrap();
    site.grow_to(11);
    let refusal = site.listing(&data(), &[&version]).read(&mut second, &data()).err();
    assert!(matches!(refusal, Some(LogError::FalseState { .. })));
    assert!(first.save() == second.save() && first.save().starts_with(&second.state_heading()));
}

#[test]
fn a_damaged_state_is_refused() {
    let keys = Keys::new();
    let saved = after_reading(&keys.site()).save();
    assert!(saved.starts_with(b"quoth/v3/log-state\n"));
    // The entries' own heading ends the file, and the first 91 bytes repeat what follows.
    for index in (91..saved.len() - 91).step_by(17) {
        let mut damaged = saved.clone();
        damaged[index] ^= 1;
        for bytes in [&damaged, &saved[..index]] {
            assert_eq!(
                Reader::restore(keys.log.trust(), bytes).err(),
                Some(LogError::DamagedState)
            );
        }
    }
}
