//! An honest log says the same by proof as by replay, and in few bytes.

use rand::prelude::*;

use super::*;

fn everything(keys: &Keys) -> Needs {
    let subjects = [node(0).0, data()].into();
    Needs { subjects, all_datasets: true, auditors: vec![keys.auditor.public().label()] }
}

fn random_entry(site: &mut Site, successor: &SigningKey, random: &mut StdRng) {
    let Keys { publisher, platform, auditor, .. } = site.keys;
    let dataset = *["data", "more"].choose(random).unwrap();
    let live = site.registry.live_versions(&name(dataset), NOW).unwrap_or_default();
    let (version, soon) = (live.choose(random), NOW + random.random_range(0..100));
    let roles = [
        (publisher, Role::PublisherOfAll),
        (successor, Role::PublisherOfAll),
        (platform, Keys::platform_role()),
        (auditor, Role::Auditor),
    ];
    let (key, role) = roles.choose(random).unwrap().clone();
    let subjects = [Subject::Dataset(name(dataset)), node(0).0, Subject::Key(key.public().label())];
    let subject = subjects.choose(random).unwrap().clone();
    match (random.random_range(0..24), version) {
        (0, _) => drop(site.by_root(revocation(subject))),
        (1 | 2, _) => drop(site.by_root(reset(subject))),
        (3, _) => {
            let entry = site.registry.draft(node(0).0, &node(0).1);
            site.push(Entry { sequence: entry.sequence + 1, ..entry }.sign(platform).unwrap());
        }
        (4..=9, _) => drop(site.by_root(grant(key, role, soon + 70))),
        (10 | 11, _) => drop(site.add(platform, node(soon))),
        (12 | 13, Some(it)) => site.retire(dataset, it.manifest.version, soon),
        (14 | 15, Some(it)) => {
            site.add(successor, (subjects[0].clone(), Statement::Manifest(it.json.clone())));
        }
        (16 | 17, Some(it)) => {
            let subject = Subject::Audit(it.digest, auditor.public().label());
            site.add(auditor, (subject, Statement::Audit(Audit { audited_at: NOW })));
        }
        _ => drop(site.publish(dataset, *[0, 30, 60, NEVER, NEVER].choose(random).unwrap())),
    }
}

#[test]
fn a_proof_answers_as_a_replay_does_throughout_a_random_history() {
    let (keys, successor) = (Keys::new(), key("successor"));
    let (mut site, mut reader, mut random) = (keys.site(), keys.reader(), StdRng::seed_from_u64(1));
    let (mut audits, mut cuts, mut lapses) = (0, 0, 0);
    for round in 0..150 {
        (0..2).for_each(|_| random_entry(&mut site, &successor, &mut random));
        let (host, replayed) = (site.host(), &site.registry);
        if round % 40 == 39 {
            host.replay(&mut reader).unwrap();
        }
        let view = host.prove(&mut reader, &everything(&keys)).unwrap();
        reader = if round % 10 == 0 { restarted(&reader) } else { reader };
        assert!(view.dataset_names(NOW).unwrap().eq(replayed.dataset_names()));
        for now in [NOW, NOW + 45, NOW + 90] {
            let level = |node: Listed<Node>| (node.entry.clone(), node.max_level);
            assert_eq!(
                view.node(NODE, now).unwrap().map(level),
                replayed.node(NODE, now).map(level)
            );
            for name in replayed.dataset_names() {
                let (proven, mut expected) =
                    (view.live_versions(name, now).unwrap(), replayed.live_versions(name, now));
                if let (Ok(proven), Ok(all), true) =
                    (&proven, &mut expected, view.omits_versions(now))
                {
                    cuts += usize::from(all.len() > proven.len());
                    all.truncate(proven.len());
                }
                assert_eq!(proven, expected);
                lapses += usize::from(proven.is_err());
                for version in proven.unwrap_or_default() {
                    let auditor = keys.auditor.public();
                    let is_audited = replayed.is_audited_by(version.digest, auditor, now);
                    assert_eq!(view.is_audited_by(version.digest, auditor, now), Ok(is_audited));
                    audits += usize::from(is_audited);
                }
            }
        }
    }
    assert!(audits > 0 && cuts > 0 && lapses > 0, "{audits} {cuts} {lapses}");
}

#[test]
fn a_leaf_and_the_map_stay_small_and_an_unchanged_log_is_not_fetched_again() {
    let keys = Keys::new();
    let (mut site, mut reader) = (keys.site(), keys.reader());
    for version in 2..=100 {
        let entry = site.publish("data", NEVER).signed;
        let json = str::from_utf8(&entry).unwrap().lines().nth(6).unwrap();
        let subject = Subject::Audit(Digest::of(json.as_bytes()), keys.auditor.public().label());
        site.add(&keys.auditor, (subject, Statement::Audit(Audit { audited_at: NOW })));
        site.retire("data", version, if version == 100 { NOW + 60 } else { NOW });
    }
    let leaves = site.leaves();
    let audits = leaves.keys().filter(|subject| matches!(subject, Subject::Audit(..)));
    assert_eq!((leaves[&data()].items.len(), audits.count()), (2, 2));

    let host = site.host();
    let view = host.prove(&mut reader, &everything(&keys)).unwrap();
    assert_eq!(versions(&view, "data", NOW), Ok(vec![100, 99]));
    assert_eq!(versions(&view, "data", NOW + 60), Ok(vec![100]));
    assert!(view.omits_versions(NOW - 1) && !view.omits_versions(NOW));
    let bytes: usize = host.asked.take().iter().map(|path| host.files[path].len()).sum();
    assert!(bytes < 10_000, "{bytes}");
    host.prove(&mut restarted(&reader), &everything(&keys)).unwrap();
    assert_eq!(host.asked.take(), [""; 0]);
}

#[test]
fn a_subject_that_was_not_read_is_never_called_unlisted() {
    let keys = Keys::new();
    let (host, other) = (keys.site().host(), Subject::Dataset(name("other")));
    // The way to this subject ends at the leaf of `data`.
    let view = host.read(&mut keys.reader(), &other).unwrap();
    assert_eq!(versions(&view, "other", NOW), Err(Lapse::Unlisted));
    let not_fetched = |what: &str| Some(LogError::NotFetched(what.into()));
    assert_eq!(view.live_versions(&name("data"), NOW).err(), not_fetched("dataset/data"));
    assert_eq!(view.dataset_names(NOW).err(), not_fetched("the list of datasets"));
    assert!(!view.covers(&Subject::Key(keys.publisher.public().label())));
    let stale = view.live_versions(&name("other"), NOW + 3601).err();
    assert_eq!(stale, Some(LogError::Stale { overdue_seconds: 1 }));
}

#[test]
fn an_excerpt_is_checked_offline_and_cannot_lose_a_file() {
    let keys = Keys::new();
    let host = keys.site().host();
    let copy = host.read(&mut keys.reader(), &data()).unwrap().export();
    let import = |copy: &[u8], at| LogView::import(keys.log.trust(), copy, at);
    let view = import(&copy, NOW).unwrap();
    assert_eq!((versions(&view, "data", NOW), view.covers(&node(0).0)), (Ok(vec![1]), false));
    assert_eq!(LogView::checkpoint_in(&copy), Some(host.checkpoint()));
    assert_eq!(import(&copy, NOW + 3601).err(), Some(LogError::Stale { overdue_seconds: 1 }));
    let damaged = [&copy[..copy.len() - 1], &[!copy[copy.len() - 1]]].concat();
    assert_eq!(import(&damaged, NOW).err(), Some(LogError::DamagedExport));
    assert!((0..copy.len()).step_by(53).all(|length| import(&copy[..length], NOW).is_err()));
}
