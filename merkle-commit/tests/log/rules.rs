//! Who may say what, and for how long it counts.

use crate::*;

struct World {
    registry: Registry,
    root: SigningKey,
    publisher: SigningKey,
}

impl World {
    /// The publisher may publish `data` until `NOW + 100`.
    fn new() -> Self {
        let (root, publisher) = (key("root"), key("publisher"));
        let mut world =
            Self { registry: Registry::new(ORIGIN.into(), root.public().clone()), root, publisher };
        world
            .as_root(grant(&world.publisher, Role::PublisherOf(vec![name("data")]), NOW + 100))
            .unwrap();
        world
    }

    fn draft(&self, (subject, statement): (Subject, Statement)) -> Entry {
        self.registry.draft(subject, &statement)
    }

    fn say(&mut self, signer: &SigningKey, what: (Subject, Statement)) -> Result<(), Refusal> {
        self.registry.apply(&self.draft(what).sign(signer).unwrap())
    }

    fn as_root(&mut self, what: (Subject, Statement)) -> Result<(), Refusal> {
        self.registry.apply(&self.draft(what).sign(&self.root).unwrap())
    }

    fn publish(&mut self, entry: Entry) -> Result<(), Refusal> {
        self.registry.apply(&entry.sign(&self.publisher).unwrap())
    }

    fn publish_version(&mut self, version: u64, overlap: u64) -> Result<(), Refusal> {
        self.publish(self.draft(manifest("data", version, overlap)))
    }

    fn live(&self, now: u64) -> Result<Vec<u64>, Lapse> {
        Ok(self
            .registry
            .live_versions(&name("data"), now)?
            .iter()
            .map(|signed| signed.manifest.version)
            .collect())
    }

    fn platform_key(&mut self, duties: &[PlatformDuty], max_level: Level) -> SigningKey {
        let key = key("platform");
        self.as_root(grant(&key, Role::Platform { duties: duties.to_vec(), max_level }, u64::MAX))
            .unwrap();
        key
    }
}

const ENCLAVE: Digest = Digest([1; 32]);

fn release() -> (Subject, Statement) {
    (Subject::Enclave(ENCLAVE), Statement::Release(Release { scheme: name("test"), keyed: false }))
}

#[test]
fn a_new_version_retires_the_old_after_its_overlap() {
    let mut world = World::new();
    assert_eq!(world.live(NOW), Err(Lapse::Unlisted));
    for (version, overlap) in [(1, 0), (2, 10), (3, 50)] {
        world.publish_version(version, overlap).unwrap();
    }
    assert_eq!(
        [NOW + 9, NOW + 10, NOW + 50].map(|now| world.live(now).unwrap()),
        [vec![3, 2, 1], vec![3, 2], vec![3]]
    );
    world.publish_version(4, 0).unwrap();
    assert_eq!(world.live(NOW - 1), Ok(vec![4]));
}

#[test]
fn entries_from_the_wrong_key_or_log_are_skipped() {
    let mut world = World::new();
    world.publish_version(1, 0).unwrap();
    let nodes_only = world.platform_key(&[PlatformDuty::Node], Level::Sealed);
    let (auditor, stranger) = (key("auditor"), key("publisher"));
    world.as_root(grant(&auditor, Role::Auditor, u64::MAX)).unwrap();
    let audit_as = |key: &SigningKey| {
        (Subject::Audit(ENCLAVE, key.public().label()), Statement::Audit(Audit { audited_at: NOW }))
    };

    let refusals = [
        world.say(&stranger, manifest("data", 2, 0)),
        world.say(&auditor, manifest("data", 2, 0)),
        world.say(&auditor, revocation(Subject::Dataset(name("data")))),
        world.say(&auditor, audit_as(&stranger)),
        world.say(&nodes_only, release()),
        world.say(&nodes_only, grant(&stranger, Role::PublisherOfAll, u64::MAX)),
        world.as_root(manifest("data", 2, 0)),
        world.publish(world.draft(manifest("other", 1, 0))),
    ];
    assert_eq!(refusals, [Err(Refusal::Unauthorised); 8]);
    let for_another_log = Entry { origin: "other".into(), ..world.draft(manifest("data", 2, 0)) };
    assert_eq!(world.publish(for_another_log), Err(Refusal::OtherLog));
    assert_eq!(world.live(NOW), Ok(vec![1]));
}

#[test]
fn what_a_key_signed_lapses_with_its_grant() {
    let mut world = World::new();
    world.publish_version(1, 0).unwrap();
    assert_eq!(world.live(NOW + 100), Err(Lapse::SignerExpired));
    world.as_root(grant(&world.publisher, Role::PublisherOfAll, NOW + 200)).unwrap();
    assert_eq!(world.live(NOW + 100), Ok(vec![1]));

    world.as_root(revocation(Subject::Key(world.publisher.public().label()))).unwrap();
    assert_eq!(world.live(NOW), Err(Lapse::SignerRevoked));
    assert_eq!(world.publish_version(2, 0), Err(Refusal::Unauthorised));
    let granted_again = world.as_root(grant(&world.publisher, Role::PublisherOfAll, u64::MAX));
    assert_eq!(granted_again, Err(Refusal::Subject(Lapse::Revoked)));

    world.publisher = key("successor");
    world.as_root(grant(&world.publisher, Role::PublisherOfAll, u64::MAX)).unwrap();
    world.publish_version(2, 1000).unwrap();
    assert_eq!(world.live(NOW), Ok(vec![2]));
}

#[test]
fn an_older_version_lapses_with_its_own_signer() {
    let (mut world, colleague) = (World::new(), key("colleague"));
    world.publish_version(1, 0).unwrap();
    world.as_root(grant(&colleague, Role::PublisherOfAll, u64::MAX)).unwrap();
    world.say(&colleague, manifest("data", 2, 1000)).unwrap();
    assert_eq!([NOW + 99, NOW + 100].map(|now| world.live(now)), [Ok(vec![2, 1]), Ok(vec![2])]);
}

#[test]
fn an_entry_cannot_be_replayed_and_a_revocation_cannot_be_left_out() {
    let mut world = World::new();
    let first = world.draft(manifest("data", 1, 0));
    world.publish(first.clone()).unwrap();
    let withheld = world.registry.clone();
    world.publish(world.draft(revocation(Subject::Dataset(name("data"))))).unwrap();
    assert_eq!(world.publish(first), Err(Refusal::Replayed));
    assert_eq!(world.live(NOW), Err(Lapse::Revoked));

    let revival = world.draft(manifest("data", 2, 1000));
    world.publish(revival.clone()).unwrap();
    assert_eq!(world.live(NOW), Ok(vec![2]), "the overlap does not bring back what was revoked");

    world.registry = withheld;
    assert_eq!(world.publish(revival), Err(Refusal::Subject(Lapse::BrokenHistory)));
    assert_eq!(world.live(NOW), Err(Lapse::BrokenHistory));
}

#[test]
fn a_capped_key_cannot_replace_or_revoke_a_higher_entry() {
    let mut world = World::new();
    let [host, sealed] = [Level::Host, Level::Sealed]
        .map(|level| world.platform_key(&[PlatformDuty::Release], level));
    let level = |world: &World| world.registry.release(ENCLAVE, NOW).map(|listed| listed.max_level);

    assert_eq!(world.say(&host, revocation(release().0)), Err(Refusal::Subject(Lapse::Unlisted)));
    world.say(&host, release()).unwrap();
    assert_eq!(level(&world), Ok(Level::Host));
    world.say(&sealed, release()).unwrap();
    assert_eq!(
        [release(), revocation(release().0)].map(|what| world.say(&host, what)),
        [Err(Refusal::Unauthorised); 2]
    );
    assert_eq!(level(&world), Ok(Level::Sealed));

    world.say(&sealed, revocation(release().0)).unwrap();
    assert_eq!(world.say(&sealed, release()), Err(Refusal::Subject(Lapse::Revoked)));
    assert_eq!(level(&world), Err(Lapse::Revoked));
}

#[test]
fn an_entry_that_is_not_understood_disables_its_subject() {
    let changes: [fn(&mut Entry); 4] = [
        |entry| entry.kind = "recall".into(),
        |entry| entry.body = entry.body.replace("\"format\":1", "\"format\":2"),
        |entry| entry.body = entry.body.replace("\"version\":2", "\"version\":1"),
        |entry| entry.body = entry.body.replace("\"data\"", "\"other\""),
    ];
    for change in changes {
        let mut world = World::new();
        world.publish_version(1, 0).unwrap();
        let mut entry = world.draft(manifest("data", 2, 5));
        change(&mut entry);
        assert_eq!(world.publish(entry), Err(Refusal::Subject(Lapse::NotUnderstood)));
        assert_eq!(world.live(NOW), Err(Lapse::NotUnderstood));
        world.publish_version(3, 1000).unwrap();
        assert_eq!(world.live(NOW), Ok(vec![3]));
    }
}

#[test]
fn a_revocation_counts_even_if_the_log_puts_it_before_what_it_revokes() {
    let mut world = World::new();
    let (empty, first) = (world.registry.clone(), world.draft(manifest("data", 1, 0)));
    world.publish(first.clone()).unwrap();
    let early = world.draft(revocation(Subject::Dataset(name("data"))));
    for signer in [&world.root, &world.publisher] {
        let mut registry = empty.clone();
        registry.apply(&early.sign(signer).unwrap()).ok();
        assert!(registry.apply(&first.sign(&world.publisher).unwrap()).is_err());
        assert!(registry.live_versions(&name("data"), NOW).is_err());
    }
}

#[test]
fn roots_revocation_counts_once_even_if_its_place_was_taken() {
    let mut world = World::new();
    world.publish_version(1, 0).unwrap();
    let overtaken =
        world.draft(revocation(Subject::Dataset(name("data")))).sign(&world.root).unwrap();
    world.publish_version(2, 0).unwrap();
    world.registry.apply(&overtaken).unwrap();
    assert_eq!(world.live(NOW), Err(Lapse::Revoked));
    world.publish_version(3, 0).unwrap();
    assert_eq!(world.registry.apply(&overtaken), Err(Refusal::Replayed));
    assert_eq!(world.live(NOW), Ok(vec![3]));
}

#[test]
fn root_alone_can_reset_a_subject_that_a_stolen_key_ruined() {
    let mut world = World::new();
    world.publish_version(1, 0).unwrap();
    let gap = Entry { sequence: 9, ..world.draft(manifest("data", 2, 0)) };
    assert_eq!(world.publish(gap), Err(Refusal::Subject(Lapse::BrokenHistory)));
    assert_eq!(world.publish_version(2, 0), Err(Refusal::Subject(Lapse::BrokenHistory)));

    let reset =
        || (Subject::Dataset(name("data")), Statement::Reset(Revocation { reason: "test".into() }));
    assert_eq!(world.publish(world.draft(reset())), Err(Refusal::Unauthorised));
    world.as_root(reset()).unwrap();
    assert_eq!(world.live(NOW), Err(Lapse::Unlisted));
    world.publish_version(2, 1000).unwrap();
    assert_eq!(world.live(NOW), Ok(vec![2]));
}

#[test]
fn a_successor_takes_over_exactly_what_still_rests_on_the_old_key() {
    let mut world = World::new();
    for (version, overlap) in [(1, 0), (2, 0), (3, 50)] {
        world.publish_version(version, overlap).unwrap();
    }
    let (old, successor) = (world.publisher.public().label(), key("successor"));
    world.as_root(grant(&successor, Role::PublisherOfAll, u64::MAX)).unwrap();
    let due = |world: &World| world.registry.handover(&old, successor.public(), NOW);
    assert_eq!(due(&world), [manifest("data", 3, 50), manifest("data", 2, 0)]);

    let before = world.registry.live_versions(&name("data"), NOW);
    for statement in due(&world) {
        world.say(&successor, statement).unwrap();
        assert_eq!(world.registry.live_versions(&name("data"), NOW), before);
    }
    assert_eq!(due(&world), []);
    world.as_root(revocation(Subject::Key(old.clone()))).unwrap();
    assert_eq!(world.registry.live_versions(&name("data"), NOW), before);
    assert_eq!(world.registry.next_version(&name("data")), 4);
}

#[test]
fn only_audits_of_versions_in_use_are_handed_over() {
    let (mut world, auditor, successor) = (World::new(), key("auditor"), key("successor"));
    world.as_root(grant(&auditor, Role::Auditor, u64::MAX)).unwrap();
    let audit = |version, key: &SigningKey| {
        let digest = Digest::of(manifest("data", version, 0).1.kind_and_body().1.as_bytes());
        (Subject::Audit(digest, key.public().label()), Statement::Audit(Audit { audited_at: NOW }))
    };
    (1..=2).for_each(|version| world.publish_version(version, 0).unwrap());
    (1..=3).for_each(|version| world.say(&auditor, audit(version, &auditor)).unwrap());
    let due = world.registry.handover(&auditor.public().label(), successor.public(), NOW);
    assert_eq!(due, [audit(2, &successor)]);
}

#[test]
fn signing_a_manifest_again_brings_back_nothing_that_was_retired_or_revoked() {
    let mut world = World::new();
    for version in [1, 2, 1] {
        world.publish_version(version, 0).unwrap();
    }
    assert_eq!(world.live(NOW), Ok(vec![2]));
    world.publish(world.draft(revocation(Subject::Dataset(name("data"))))).unwrap();
    assert_eq!(world.publish_version(2, 0), Err(Refusal::Subject(Lapse::NotUnderstood)));
    assert!(world.live(NOW).is_err());

    world.publish_version(3, 0).unwrap();
    let (stolen, successor) = (world.publisher.public().label(), key("successor"));
    world.as_root(revocation(Subject::Key(stolen.clone()))).unwrap();
    assert_eq!(world.registry.handover(&stolen, successor.public(), NOW), []);
}

fn retirement(before: u64, at: u64) -> (Subject, Statement) {
    (Subject::Retirement(name("data")), Statement::Retirement(Retirement { before, at }))
}

impl World {
    /// No overlap ends, so all four versions are live.
    fn with_four_versions() -> Self {
        let mut world = Self::new();
        (1..=4).for_each(|version| world.publish_version(version, u64::MAX).unwrap());
        world
    }

    fn retire(&mut self, before: u64, at: u64) -> Result<(), Refusal> {
        self.publish(self.draft(retirement(before, at)))
    }

    fn ends(&self) -> [Option<u64>; 5] {
        [1, 2, 3, 4, 5].map(|version| self.registry.retires_at(&name("data"), version))
    }
}

#[test]
fn a_version_ends_at_its_earliest_retirement_or_overlap() {
    let mut world = World::with_four_versions();
    assert_eq!((world.live(NOW + 99), world.ends()), (Ok(vec![4, 3, 2, 1]), [None; 5]));
    for (before, at) in [(4, NOW + 50), (2, 0), (3, NOW + 10), (4, NOW + 60), (3, u64::MAX)] {
        world.retire(before, at).unwrap();
    }
    assert_eq!(world.ends(), [Some(0), Some(NOW + 10), Some(NOW + 50), None, None]);
    let live = [0, NOW + 9, NOW + 10, NOW + 50].map(|now| world.live(now).unwrap());
    assert_eq!(live, [&[4, 3, 2][..], &[4, 3, 2], &[4, 3], &[4]]);

    world.publish_version(5, 20).unwrap();
    assert_eq!(world.ends(), [Some(0), Some(NOW + 10), Some(NOW + 20), Some(NOW + 20), None]);
    world.retire(4, NOW + 5).unwrap();
    assert_eq!(world.ends(), [Some(0), Some(NOW + 5), Some(NOW + 5), Some(NOW + 20), None]);
}

#[test]
fn a_stolen_key_can_neither_block_retirements_nor_undo_them_nor_retire_the_latest() {
    let mut world = World::with_four_versions();
    world.retire(2, 0).unwrap();
    let subject = || Subject::Retirement(name("data"));
    let not_understood = Err(Refusal::Subject(Lapse::NotUnderstood));
    assert_eq!(world.retire(5, 0), Err(Refusal::RetiresLatest));
    let gap = Entry { sequence: 9, ..world.draft(retirement(4, 0)) };
    assert_eq!(world.publish(gap), Err(Refusal::Subject(Lapse::BrokenHistory)));
    let unknown = Entry { kind: "pardon".into(), ..world.draft(retirement(4, 0)) };
    assert_eq!(world.publish(unknown), not_understood);
    assert_eq!(world.publish(world.draft(revocation(subject()))), not_understood);
    let reset = (subject(), Statement::Reset(Revocation { reason: "test".into() }));
    assert_eq!(world.as_root(reset), Err(Refusal::Unauthorised));
    world.publish_version(1, u64::MAX).unwrap();
    world.publish_version(5, u64::MAX).unwrap();
    assert_eq!(world.live(NOW), Ok(vec![5, 4, 3, 2]));
    world.retire(4, 0).unwrap();
    assert_eq!(world.live(NOW), Ok(vec![5, 4]));
}

#[test]
fn a_retirement_outlives_its_signer_and_needs_no_handover() {
    let (mut world, successor) = (World::with_four_versions(), key("successor"));
    world.retire(4, 0).unwrap();
    world.as_root(grant(&successor, Role::PublisherOfAll, u64::MAX)).unwrap();
    let old = world.publisher.public().label();
    let due = world.registry.handover(&old, successor.public(), NOW);
    assert_eq!(due, [manifest("data", 4, u64::MAX)]);
    world.as_root(revocation(Subject::Key(old))).unwrap();
    for version in [4, 3] {
        world.say(&successor, manifest("data", version, u64::MAX)).unwrap();
    }
    assert_eq!(world.live(NOW), Ok(vec![4]));
}
