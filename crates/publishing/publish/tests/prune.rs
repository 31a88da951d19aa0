//! What a prune deletes and leaves, also when a publisher is careless, killed, or at work meanwhile.

#[expect(dead_code, reason = "other tests use the rest")]
mod site;

use std::cell::Cell;
use std::error::Error;
use std::fs;
use std::path::PathBuf;

use base64::prelude::*;
use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::io::{Log, now};
use quoth_merkle_commit::log::tiles::{Tile, decode_bundle, encode_bundle};
use quoth_merkle_commit::log::{
    Checkpoint, ExternalKey, Grant, Retirement, Role, SigningKey, Statement, Subject,
};
use quoth_merkle_commit::tree::{Tree, leaf_hash};
use quoth_publish::{
    DatasetMode, FileKind, KeyList, Need, Options, Overrides, Progress, PruneRequest, Pruned,
    Pruner, PublishError, Reason, Request, Silent,
};
use quoth_store::{Aside, Store};

use site::{Site, as_set, data, oprf_key};

const FORCE: Overrides = Overrides { force: true, change_settings: false };
const LIVE: Option<Reason> = Some(Reason::Needed(Need::Live));

/// A file's version, its kind, and why it was left.
type Outcome = (Option<u64>, FileKind, Option<Reason>);

impl Site {
    /// Publishes a table whose only shard depends on `value` alone.
    fn table(&self, name: &str, value: &str, overlap: u64) -> Manifest {
        let file = self.folder.path().join("file");
        fs::write(&file, format!("k,v\na,{value}\n")).unwrap();
        let mut request = Request::new(name.parse().unwrap(), Options::new(file));
        // An index has no list of keys beside its shard.
        request.options.mode = Some(DatasetMode::Index);
        self.publisher.prepare(request, &Silent).unwrap().commit(overlap).unwrap()
    }

    fn try_prune(
        &self,
        request: &PruneRequest,
        progress: &dyn Progress,
    ) -> Result<Vec<Outcome>, PublishError> {
        let (publisher, mut report) = (&self.publisher, Vec::new());
        let (log, store, oprf) = (&publisher.log, &publisher.store, &publisher.oprf);
        Pruner { log, store, oprf, progress }.prune(request, now(), &mut report)?;
        report.sort_by_key(|it| (it.version, it.kind));
        let outcome = |it: Pruned| (it.version.map(|(number, _)| number), it.kind, it.left);
        Ok(report.into_iter().map(outcome).collect())
    }

    fn prune(&self, name: &str, adjust: impl Fn(&mut PruneRequest)) -> Vec<Outcome> {
        let mut request = PruneRequest::new(name.parse().unwrap());
        adjust(&mut request);
        self.try_prune(&request, &Silent).unwrap()
    }

    /// Whether a server could load the version.
    fn holds(&self, manifest: &Manifest) -> bool {
        let has_key = |key| self.publisher.oprf.key(key).is_ok();
        self.publisher.store.read(manifest).is_ok()
            && quoth_sets::named_key(manifest).is_none_or(has_key)
    }

    fn count(&self, folder: &str) -> usize {
        fs::read_dir(self.folder.path().join(folder)).unwrap().count()
    }

    /// Sets a version's shard aside, as a prune does first.
    fn set_aside(&self, manifest: &Manifest) -> Aside {
        let aside = Aside::new(&Store::file_name(manifest.shards[0].root));
        self.publisher.store.set_aside(&aside).unwrap();
        aside
    }

    /// Logs a manifest of `data` as a later release might. This release's writer would refuse it.
    fn log_unreadable(&self) {
        let Log::Folder(log) = &self.publisher.log else { unreachable!() };
        let (size, registry) = log.open().map(|it| (it.size(), it.registry().clone())).unwrap();
        let entry = registry.draft(Subject::Dataset(data()), &Statement::Manifest("{}".into()));
        let signed = entry.sign(&self.publisher.key).unwrap();
        let bundle = |size| log.folder.join(Tile::covering(0, size).next().unwrap().bundle_path());
        let before = fs::read(bundle(size)).unwrap();
        let entries = [decode_bundle(&before, size).unwrap(), vec![&signed]].concat();
        fs::write(bundle(size + 1), encode_bundle(&entries)).unwrap();
        let root = Tree::new(entries.into_iter().map(leaf_hash).collect()).root();
        let checkpoint = Checkpoint { origin: log.origin.clone(), size: size + 1, root };
        fs::write(log.folder.join(".head"), log.key.sign_note(&checkpoint.text()).unwrap())
            .unwrap();
    }

    /// Logs another dataset's manifest as the next version of `data`.
    fn copy(&self, manifest: &Manifest) {
        let version = self.publisher.log.registry().unwrap().next_version(&data());
        let copy = Manifest { name: data(), version, ..manifest.clone() }.to_json();
        self.log(&self.publisher.key, Subject::Dataset(data()), Statement::Manifest(copy));
    }
}

fn shard(version: u64, left: Option<Reason>) -> Outcome {
    (Some(version), FileKind::Shard, left)
}

#[test]
fn only_versions_that_are_neither_live_nor_kept_are_deleted() {
    let site = Site::new();
    let versions = [("1", 0), ("2", 0), ("3", 0), ("4", 600)]
        .map(|(it, overlap)| site.table("data", it, overlap));
    let held = || versions.each_ref().map(|it| site.holds(it));

    let planned = site.prune("data", |it| it.dry_run = true);
    assert_eq!(planned[..2], [shard(1, None), shard(2, None)]);
    assert!(matches!(planned[2].2, Some(Reason::Needed(Need::Overlap(500..=600)))), "{planned:?}");
    assert_eq!((&planned[3], held()), (&shard(4, LIVE), [true; 4]));

    let kept = Some(Reason::Needed(Need::Kept));
    assert_eq!(site.prune("data", |it| it.keep = 1)[..2], [shard(1, None), shard(2, kept.clone())]);
    assert_eq!(site.prune("data", |it| it.keep = 1)[0], shard(2, kept));
    assert_eq!(held(), [false, true, true, true]);

    let refusal = site.publisher.rollback(&data(), Some(1), FORCE, 0).unwrap_err();
    assert!(matches!(refusal, PublishError::Pruned(1, _)), "{refusal}");
    assert_eq!(site.publisher.log.registry().unwrap().next_version(&data()), 5);

    site.revoke();
    assert_eq!(site.prune("data", |_| ()), [2, 3, 4].map(|version| shard(version, None)));
    assert_eq!(site.count("store"), 0);
    let unlisted = site.try_prune(&PruneRequest::new("typo".parse().unwrap()), &Silent);
    assert!(matches!(unlisted, Err(PublishError::Unlisted(_))));
}

#[test]
fn a_version_stays_until_it_is_retired() {
    let site = Site::new();
    let [first, _] = ["1", "2"].map(|it| site.table("data", it, u64::MAX));
    assert_eq!(site.prune("data", |_| ())[0], shard(1, Some(Reason::Needed(Need::Unretired))));
    let retirement = Statement::Retirement(Retirement { before: 2, at: 0 });
    site.log(&site.publisher.key, Subject::Retirement(data()), retirement);
    assert_eq!(site.prune("data", |_| ()), [shard(1, None), shard(2, LIVE)]);
    assert!(!site.holds(&first));
}

#[test]
fn a_list_of_keys_goes_with_its_version_and_a_live_one_may_lack_it() {
    let site = Site::new();
    let [_, live] = ["k,v\na,1\n", "k,v\nb,1\n"].map(|it| site.publish(it, |_| ()).unwrap());
    assert_eq!(site.count("store"), 4);
    site.prune("data", |it| it.orphans = true);
    assert_eq!(site.count("store"), 2);
    site.publisher.store.remove(KeyList::name_in(&live).unwrap()).unwrap();
    assert_eq!(site.prune("data", |_| ()), [shard(2, LIVE)]);
}

#[test]
fn a_version_that_has_only_lapsed_is_left() {
    let site = Site::new();
    let [_, latest] = ["1", "2"].map(|it| site.table("data", it, 0));
    let key = site.publisher.key.public();
    let role = Role::PublisherOf(vec!["other".parse().unwrap()]);
    let grant = Grant { key: key.clone(), role, expires_at: now() + 3600 };
    site.log(&site.root, Subject::Key(key.label()), Statement::Grant(grant));
    assert_eq!(
        site.prune("data", |_| ()),
        [shard(1, None), shard(2, Some(Reason::Needed(Need::Lapsed)))]
    );
    assert!(site.holds(&latest));
}

#[test]
fn a_shared_shard_stays_until_no_dataset_needs_it() {
    let site = Site::new();
    let shared = site.table("data", "shared", 0);
    site.table("data", "second", 0);
    site.table("data", "shared", 0);
    assert_eq!(site.prune("data", |_| ()), [shard(2, None), shard(3, LIVE)]);

    assert_eq!(site.table("other", "shared", 0).shards, shared.shards);
    site.table("data", "fourth", 0);
    site.table("data", "fifth", 0);
    let left = |need| shard(3, Some(Reason::Shared("other".parse().unwrap(), 1, need)));
    assert_eq!(site.prune("data", |it| it.keep = 1)[0], left(Need::Live));
    site.table("other", "own", 0);
    assert_eq!(site.prune("data", |it| it.keep = 1)[0], left(Need::Kept));
    assert!(site.holds(&shared));
    assert_eq!(site.prune("data", |_| ())[0], shard(3, None));
    assert!(!site.holds(&shared));
}

#[test]
fn naming_the_files_of_another_dataset_gives_no_right_to_delete_them() {
    let site = Site::new();
    let publish = |items, rotate_key| {
        let as_owner = |it: &mut Request| {
            (it.name, it.rotate_key) = ("owner".parse().unwrap(), rotate_key);
            as_set(it);
        };
        site.publish(items, as_owner).unwrap()
    };
    let [retired, live] = [publish("a\nb\n", false), publish("a\nc\n", true)];
    site.copy(&retired);
    site.copy(&live);
    site.revoke();
    let owner = || "owner".parse().unwrap();
    assert_eq!(
        site.prune("data", |it| it.orphans = true),
        [
            shard(1, Some(Reason::Foreign(owner()))),
            shard(2, Some(Reason::Shared(owner(), 2, Need::Live)))
        ]
    );
    assert!(site.holds(&retired) && site.holds(&live));

    // A live copy holds the shard back, but not the key, which no server would use for it.
    site.copy(&retired);
    assert_eq!(
        site.prune("owner", |_| ())[..2],
        [shard(1, Some(Reason::Shared(data(), 3, Need::Live))), (Some(1), FileKind::OprfKey, None)]
    );
}

#[test]
fn a_sets_key_and_cache_go_with_the_last_version_that_needs_them() {
    let site = Site::new();
    site.publish("a\nb\n", as_set).unwrap();
    site.publish("a\nc\n", |_| ()).unwrap();
    let in_use =
        [shard(2, LIVE), (Some(2), FileKind::OprfKey, LIVE), (Some(2), FileKind::OprfCache, LIVE)];
    assert_eq!(site.prune("data", |it| it.keep = 1)[1..], in_use);

    // The cache still holds the item that the rollback has dropped.
    site.rollback(Overrides::default()).unwrap();
    site.prune("data", |_| ());
    assert_eq!(["store", "oprf/keys", "oprf/cache"].map(|it| site.count(it)), [1, 1, 0]);

    let rotated = site.publish("a\nb\n", |it| it.rotate_key = true).unwrap();
    site.prune("data", |_| ());
    assert_eq!(["store", "oprf/keys", "oprf/cache"].map(|it| site.count(it)), [1, 1, 1]);
    assert!(site.publisher.oprf.key(oprf_key(&rotated)).is_ok());
    assert!(matches!(site.rollback(FORCE), Err(PublishError::Pruned(3, _))));

    site.revoke();
    site.prune("data", |_| ());
    assert_eq!(["store", "oprf/keys", "oprf/cache"].map(|it| site.count(it)), [0, 0, 0]);
}

#[test]
fn what_no_manifest_names_is_reported_and_deleted_only_on_request() {
    let site = Site::new();
    let live = site.publish("a\n", as_set).unwrap();
    let root = "ab".repeat(32);
    let orphans = [
        "store/ROOT.shard",
        "oprf/keys/ROOT.key",
        "oprf/cache/ROOT.outputs",
        "store/.tmpAb12Cd",
        "store/.upload-123456789",
        "oprf/cache/.tmpAb12Cd",
    ];
    let others = ["store/notes.shard", "store/.tmp", "oprf/keys/backup.key"];
    let path = |name: &str| site.folder.path().join(name.replace("ROOT", &root));
    orphans.iter().chain(&others).for_each(|name| fs::write(path(name), "rows").unwrap());

    let report = site.prune("data", |_| ());
    assert_eq!(report.iter().filter(|it| it.2 == Some(Reason::Orphan)).count(), orphans.len());
    site.prune("data", |it| (it.orphans, it.dry_run) = (true, true));
    assert!(orphans.iter().all(|name| path(name).exists()));
    site.prune("data", |it| it.orphans = true);
    assert!(!orphans.iter().any(|name| path(name).exists()));
    assert!(others.iter().all(|name| path(name).exists()) && site.holds(&live));
}

#[test]
fn the_next_prune_finishes_one_that_was_killed() {
    let site = Site::new();
    let versions = ["1", "2"].map(|it| site.table("data", it, 0));
    // With --orphans, it may have set aside what another dataset was just publishing.
    let other = site.table("other", "3", 0);
    for version in versions.iter().chain([&other]) {
        site.set_aside(version);
    }
    assert_eq!(site.prune("data", |_| ()), [shard(1, None), shard(2, LIVE)]);
    assert!(site.holds(&versions[1]) && site.holds(&other) && site.count("store") == 2);
}

#[test]
fn one_prune_never_erases_what_another_must_put_back() {
    let site = Site::new();
    let [first, _] = ["1", "2"].map(|it| site.table("data", it, 0));
    // Both prunes have found the shard retired, and only the second sees the new version.
    let of_one = site.set_aside(&first);
    let third = site.table("data", "1", 0);
    let of_another = site.set_aside(&first);
    site.publisher.store.erase(&of_one).unwrap();
    site.publisher.store.put_back(&of_another).unwrap();
    assert!(site.holds(&third));
}

#[test]
fn nothing_is_deleted_from_a_store_that_lacks_the_live_version() {
    let (site, stranger) = (Site::new(), Site::new());
    site.table("data", "ours", 0);
    let theirs = stranger.table("data", "theirs", 0);
    let (log, oprf) = (&site.publisher.log, &site.publisher.oprf);
    let mut request = PruneRequest::new(data());
    request.orphans = true;
    let prune = |store: &Store| {
        Pruner { log, store, oprf, progress: &Silent }.prune(&request, now(), &mut Vec::new())
    };
    let outcome = prune(&stranger.publisher.store);
    assert!(matches!(outcome, Err(PublishError::LiveShardMissing(_))), "{outcome:?}");
    assert!(stranger.holds(&theirs));

    site.revoke();
    let outcome = prune(&Store::folder(site.folder.path().join("typo")));
    assert!(matches!(outcome, Err(PublishError::Store(_))), "{outcome:?}");
}

#[test]
fn nothing_is_deleted_while_any_dataset_has_an_entry_that_cannot_be_read() {
    let site = Site::new();
    let [retired, _] = ["1", "2"].map(|it| site.table("other", it, 0));
    site.table("data", "3", 0);
    site.log_unreadable();
    for name in ["other", "data"] {
        let outcome = site.try_prune(&PruneRequest::new(name.parse().unwrap()), &Silent);
        assert!(matches!(outcome, Err(PublishError::NotUnderstood(it)) if it == data()));
    }
    assert!(site.holds(&retired) && site.count("store") == 3);

    site.revoke();
    assert_eq!(site.prune("other", |_| ()), [shard(1, None), shard(2, LIVE)]);
}

/// Acts when a prune has decided what to delete, and has deleted nothing yet.
struct BeforeDeleting<F>(Cell<Option<F>>);

impl<F: FnOnce()> Progress for BeforeDeleting<F> {
    fn start(&self, _: &str, _: Option<usize>) -> Box<dyn Fn() + Sync> {
        self.0.take().into_iter().for_each(|act| act());
        Box::new(|| ())
    }
}

#[test]
fn a_prune_puts_back_what_a_rollback_has_just_made_live() {
    let site = Site::new();
    let first = site.publish("a\nb\n", as_set).unwrap();
    site.publish("a\nc\n", |it| it.rotate_key = true).unwrap();
    let rollback = BeforeDeleting(Cell::new(Some(|| assert_eq!(site.rollback(FORCE).unwrap(), 1))));
    let report = site.try_prune(&PruneRequest::new(data()), &rollback).unwrap();
    assert!(report.contains(&shard(3, LIVE)) && site.holds(&first), "{report:?}");
}

#[test]
fn a_prune_that_cannot_read_the_log_again_deletes_nothing() {
    let site = Site::new();
    let [first, _] = ["1", "2"].map(|it| site.table("data", it, 0));
    let damage = || fs::write(site.folder.path().join("log/.head"), "damaged").unwrap();
    let outcome =
        site.try_prune(&PruneRequest::new(data()), &BeforeDeleting(Cell::new(Some(damage))));
    assert!(outcome.is_err() && site.holds(&first));
}

/// Stores a shard again once a prune has deleted it.
struct StoresAgain(PathBuf);

impl Progress for StoresAgain {
    fn start(&self, _: &str, _: Option<usize>) -> Box<dyn Fn() + Sync> {
        let path = self.0.clone();
        Box::new(move || fs::write(&path, "rows").unwrap())
    }
}

#[test]
fn a_prune_fails_if_a_deleted_shard_is_still_there() {
    let site = Site::new();
    let [first, _] = ["1", "2"].map(|it| site.table("data", it, 0));
    let shard = site.folder.path().join("store").join(Store::file_name(first.shards[0].root));
    let outcome = site.try_prune(&PruneRequest::new(data()), &StoresAgain(shard));
    assert!(matches!(outcome, Err(PublishError::NotDeleted(_))), "{outcome:?}");
}

/// Deletes these folders' files as the manifest is signed, as a prune could that had just read the log.
struct PrunedWhileSigning(SigningKey, [PathBuf; 2]);

impl ExternalKey for PrunedWhileSigning {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Box<dyn Error + Send + Sync>> {
        self.1.iter().try_for_each(fs::remove_dir_all)?;
        // A note ends with the key's ID and the signature.
        let note = String::from_utf8(self.0.sign_note(str::from_utf8(message)?)?)?;
        Ok(BASE64_STANDARD.decode(note.split_whitespace().last().unwrap())?.split_off(4))
    }

    fn file_text(&self) -> String {
        String::new()
    }
}

#[test]
fn a_publisher_stores_again_what_a_prune_has_just_deleted() {
    for is_rollback in [true, false] {
        let mut site = Site::new();
        site.publish("a\nb\n", as_set).unwrap();
        site.publish("a\nc\n", |_| ()).unwrap();
        let key: SigningKey = site.publisher.key.to_secret_text().parse().unwrap();
        let folders = ["store", "oprf/keys"].map(|it| site.folder.path().join(it));
        site.publisher.key =
            SigningKey::external(key.public().clone(), PrunedWhileSigning(key, folders));
        let third = match is_rollback {
            true => site.publisher.rollback(&data(), None, FORCE, 0).unwrap().1,
            false => site.publish("a\nd\n", |_| ()).unwrap(),
        };
        assert!(site.holds(&third) && site.count("store") == 1);
    }
}

#[test]
fn a_rollback_stores_the_list_of_keys_again_too() {
    let mut site = Site::new();
    let [first, _] = ["k,v\na,1\n", "k,v\nb,1\n"].map(|it| site.publish(it, |_| ()).unwrap());
    let folders = ["store", "empty"].map(|it| site.folder.path().join(it));
    let keys = folders[0].join(Store::file_name(KeyList::name_in(&first).unwrap()));
    let before = fs::read(&keys).unwrap();
    fs::create_dir(&folders[1]).unwrap();
    let key: SigningKey = site.publisher.key.to_secret_text().parse().unwrap();
    site.publisher.key =
        SigningKey::external(key.public().clone(), PrunedWhileSigning(key, folders));
    site.rollback(FORCE).unwrap();
    assert!(site.holds(&first) && site.count("store") == 2);
    assert_eq!(fs::read(keys).unwrap(), before);
}
