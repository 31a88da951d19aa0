//! Versions with partitions: built, guarded, resumed, shared among workers, and pruned.

mod site;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use quoth_merkle_commit::io::{now, write_secret};
use quoth_merkle_commit::log::{Grant, Role, Statement, Subject};
use quoth_merkle_commit::{Digest, Manifest, Partitions};
use quoth_publish::{
    Auditor, Deployment, FileKind, Files, GatherError, GuardError, KeyList, Leeway, OprfFolder,
    Options, Overrides, Plan, Progress, PruneRequest, Pruned, Pruner, PublishError, Request,
    Silent, Worker,
};
use quoth_registry::Engines;
use quoth_sets::oprf::{Input, Key, Output, PublicKey};
use quoth_store::{Aside, Store};

use site::{Site, as_set, data, oprf_key, stored_partitions};

const NONE: Overrides = Overrides { force: false, change_settings: false };
const FORCE: Overrides = Overrides { force: true, change_settings: false };

#[derive(Default)]
struct Notes(Mutex<Vec<String>>);

impl Progress for Notes {
    fn note(&self, message: &str) {
        self.0.lock().unwrap().push(message.to_owned());
    }
}

fn table(records: usize, value: &str) -> String {
    let rows: String =
        (0..records).map(|number| format!("key{number},{value}{number}\n")).collect();
    format!("k,v\n{rows}")
}

fn cut(count: u32) -> impl Fn(&mut Request) + Copy {
    move |request| request.options.partitions = Some(count)
}

impl Site {
    fn request(&self, text: &str, adjust: impl Fn(&mut Request)) -> Request {
        let file = self.folder.path().join("file");
        fs::write(&file, text).unwrap();
        let mut request = Request::new(data(), Options::new(file));
        adjust(&mut request);
        request
    }

    fn path(&self, root: Digest) -> PathBuf {
        self.folder.path().join("store").join(Store::file_name(root))
    }

    fn stored(&self) -> usize {
        self.publisher.store.list().map_or(0, |listing| listing.files.len())
    }

    fn partition(&self, whole: &Manifest, number: u32) -> Manifest {
        let list = self.publisher.store.partitions(whole).unwrap().unwrap();
        list.prove(number).unwrap().verify(whole, number).unwrap()
    }

    fn shard(&self, whole: &Manifest, partition: u32) -> PathBuf {
        self.path(self.partition(whole, partition).shards[0].root)
    }

    fn holds(&self, manifest: &Manifest) -> bool {
        self.publisher.store.read(manifest).is_ok()
    }

    /// Looks only in the key's partition, as a client does.
    fn get(&self, whole: &Manifest, key: &str) -> Option<String> {
        let number = Partitions::number_of(&Digest::of(key.as_bytes()), whole.partitions?.count);
        let partition = self.partition(whole, number);
        let Plan::Lookup(plan) = Plan::from_manifest(&partition).unwrap() else { return None };
        let rows = self.publisher.store.read(&partition).unwrap();
        let value = plan.table().read(&plan.table().locate(key.as_bytes()), &rows);
        value.map(|value| String::from_utf8(value).unwrap())
    }

    fn work(&self, share: &str, text: &str, adjust: impl Fn(&mut Request)) -> Digest {
        self.try_work(share, text, adjust).unwrap()
    }

    fn try_work(
        &self,
        share: &str,
        text: &str,
        adjust: impl Fn(&mut Request),
    ) -> Result<Digest, PublishError> {
        let (store, oprf) = (&self.publisher.store, &self.publisher.oprf);
        let (registry, history) = &self.publisher.log.read()?;
        let worker = Worker { registry, history, store, oprf, progress: &Silent };
        Ok(worker.build(self.request(text, adjust), share.parse().unwrap())?.digest)
    }

    fn gather(&self, parts: &[Digest], overrides: Overrides) -> Result<Manifest, PublishError> {
        self.publisher.gather(&data(), parts, overrides, &Silent)?.commit(0)
    }

    fn prune(&self, name: &str, orphans: bool) -> Result<Vec<Pruned>, PublishError> {
        let (publisher, mut report) = (&self.publisher, Vec::new());
        let (log, store, oprf) = (&publisher.log, &publisher.store, &publisher.oprf);
        let mut request = PruneRequest::new(name.parse().unwrap());
        request.orphans = orphans;
        Pruner { log, store, oprf, progress: &Silent }.prune(&request, now(), &mut report)?;
        Ok(report)
    }

    /// Stores every partition of four, and then fails, since a folder has the name of their list.
    fn interrupt(&self, text: &str) -> Manifest {
        let publication = self.publisher.prepare(self.request(text, cut(4)), &Silent).unwrap();
        let manifest = publication.dry_run().unwrap();
        let list = self.path(manifest.partitions.unwrap().root);
        fs::create_dir_all(&list).unwrap();
        assert!(matches!(publication.commit(0), Err(PublishError::Store(_))));
        fs::remove_dir(list).unwrap();
        manifest
    }

    /// Returns what was said of resuming.
    fn resume(&self, text: &str, adjust: impl Fn(&mut Request)) -> (Manifest, String) {
        let notes = Notes::default();
        let publication = self.publisher.prepare(self.request(text, adjust), &notes).unwrap();
        let manifest = publication.commit(0).unwrap();
        let notes = notes.0.lock().unwrap();
        (manifest, notes.iter().find(|it| it.contains("resumed")).cloned().unwrap_or_default())
    }
}

#[test]
fn every_key_is_in_its_partition_with_each_engine_even_if_others_are_empty() {
    for (engine, shards) in [("sealpir", 2), ("stateless", 1)] {
        let site = Site::new();
        let manifest = site.publish(&table(20, "v"), |it| {
            it.options.engine = Engines::BUILT_IN.get(engine).copied();
            (it.options.partitions, it.options.shards) = (Some(32), Some(shards));
        });
        let manifest = manifest.unwrap();
        assert_eq!((manifest.format, manifest.revealed_bits()), (2, 5));
        assert_eq!(
            (manifest.partitions.unwrap().records, manifest.shards.len()),
            (Some(20), shards)
        );
        for number in 0..40 {
            let expected = (number < 20).then(|| format!("v{number}"));
            assert_eq!(site.get(&manifest, &format!("key{number}")), expected);
        }
    }
}

#[test]
fn the_same_records_are_unchanged_and_mend_the_store() {
    let (site, text) = (Site::new(), table(40, "v"));
    let first = site.publish(&text, cut(4)).unwrap();
    fs::remove_file(site.shard(&first, 1)).unwrap();
    fs::copy(site.shard(&first, 2), site.shard(&first, 3)).unwrap();
    fs::remove_file(site.path(first.partitions.unwrap().root)).unwrap();

    let reversed: Vec<_> = text.lines().skip(1).collect::<Vec<_>>().into_iter().rev().collect();
    assert_eq!(site.publish(&format!("k,v\n{}\n", reversed.join("\n")), |_| ()).unwrap(), first);
    assert!(site.holds(&first));

    // Whichever partition the manifest shows, a change in another is a change.
    for number in 0..8 {
        let changed = text.replace(&format!(",v{number}\n"), ",w\n");
        assert_eq!(site.publish(&changed, |_| ()).unwrap().version, 2 + number);
    }
}

#[test]
fn partitions_are_inherited_and_only_more_of_them_are_a_change_of_settings() {
    let (site, text) = (Site::new(), table(40, "v"));
    let bits = |outcome: Result<Manifest, _>| match outcome {
        Ok(manifest) => Some(manifest.revealed_bits()),
        Err(PublishError::Guard(GuardError::ChangedSettings { .. })) => None,
        Err(other) => panic!("{other}"),
    };
    assert_eq!(bits(site.publish(&text, |it| it.options.shards = Some(3))), Some(0));
    assert_eq!(bits(site.publish(&text, cut(4))), None);
    let allowed =
        |it: &mut Request| (it.options.partitions, it.overrides.change_settings) = (Some(4), true);
    assert_eq!(site.publish(&text, allowed).unwrap().shards.len(), 1);
    assert_eq!(bits(site.publish(&table(40, "w"), |_| ())), Some(2));
    assert_eq!(bits(site.publish(&text, cut(8))), None);
    assert_eq!(bits(site.publish(&text, cut(2))), Some(1));
    assert_eq!(bits(site.publish(&text, |it| it.unset = vec!["partitions".into()])), Some(0));
    assert_eq!(bits(site.publisher.rollback(&data(), None, FORCE, 0).map(|it| it.1)), None);
}

#[test]
fn a_dry_run_or_a_refusal_stores_nothing() {
    let site = Site::new();
    let request = site.request(&table(40, "v"), cut(8));
    let tried = site.publisher.prepare(request, &Silent).unwrap().dry_run().unwrap();
    assert!(site.stored() == 0 && !site.folder.path().join("oprf").exists());
    assert_eq!(site.publish(&table(40, "v"), cut(8)).unwrap().partitions, tried.partitions);

    let stored = site.stored();
    let loss = site.publish(&table(19, "w"), |_| ()).unwrap_err();
    assert!(matches!(loss, PublishError::Guard(GuardError::Loss { now: 19, before: 40, .. })));
    let refused = |adjust: &dyn Fn(&mut Request), cause: &str| {
        let error = site.publish(&table(40, "w"), adjust).unwrap_err().to_string();
        assert!(error.contains(cause) && site.stored() == stored, "{error}");
    };
    refused(&cut(3), "a power of two");
    refused(&|it| it.options.memory = "1 kB".parse().ok(), "over --memory");
    refused(
        &|it| (it.options.partitions, it.options.scheme) = (Some(2), "own".parse().ok()),
        "cannot be partitioned",
    );
    let (key, role) = (site.publisher.key.public(), Role::Auditor);
    let grant = Grant { key: key.clone(), role, expires_at: now() + 3600 };
    site.log(&site.root, Subject::Key(key.label()), Statement::Grant(grant));
    refused(&|_| (), "no live grant");
}

#[test]
fn only_the_same_build_resumes_and_only_with_what_the_store_still_has() {
    let (site, text) = (Site::new(), table(40, "v"));
    let largest = site.path(site.interrupt(&text).shards[0].root);
    fs::write(largest, "damaged").unwrap();
    let (manifest, said) = site.resume(&text, cut(4));
    assert!(said.contains("3 of 4 partitions") && site.holds(&manifest), "{said}");
    assert!(!site.folder.path().join("oprf/pending/data").exists());

    site.interrupt(&table(40, "w"));
    let (manifest, said) = site.resume(&table(40, "x"), |_| ());
    assert_eq!((site.get(&manifest, "key7").as_deref(), &said[..]), (Some("x7"), ""));

    site.interrupt(&table(40, "y"));
    let (manifest, said) = site.resume(&table(40, "y"), |it| it.options.dimensions = Some(2));
    assert!(said.is_empty() && site.holds(&manifest), "{said}");
}

#[test]
fn a_prune_clears_up_after_a_first_version_that_was_interrupted() {
    let site = Site::new();
    site.interrupt(&table(40, "v"));
    let report = site.prune("data", false).unwrap();
    assert!(report.iter().any(|it| it.kind == FileKind::Pending && it.left.is_none()));
    assert!(report.iter().any(Pruned::is_outstanding));
    site.prune("data", true).unwrap();
    assert_eq!(site.stored(), 0);
    assert!(matches!(site.prune("data", true), Err(PublishError::Unlisted(_))));
}

#[test]
fn workers_give_what_one_machine_gives() {
    let text = table(40, "v");
    for (count, shares) in [(8, &["2/3", "0/3", "1/3"][..]), (1, &["0/1"])] {
        let (site, alone) = (Site::new(), Site::new().publish(&text, cut(count)).unwrap());
        let work = || shares.iter().map(|it| site.work(it, &text, cut(count))).collect::<Vec<_>>();
        let parts = work();
        assert_eq!(work(), parts);
        let gathered = site.gather(&parts, NONE).unwrap();
        assert_eq!(gathered, Manifest { published_at: gathered.published_at, ..alone });
        assert!(site.holds(&gathered));
        // A run that was killed once it had logged is tried again with the same parts.
        for overrides in [NONE, FORCE] {
            assert_eq!(site.gather(&parts, overrides).unwrap(), gathered);
        }
        assert_eq!(site.gather(&work(), NONE).unwrap(), gathered);
    }
}

#[test]
fn parts_that_do_not_make_one_version_are_refused() {
    let (site, text) = (Site::new(), table(40, "v"));
    let [first, second] = ["0/2", "1/2"].map(|share| site.work(share, &text, cut(4)));
    let refusal = |parts: &[Digest]| match site.gather(parts, FORCE) {
        Err(PublishError::Gather(refusal)) => refusal,
        other => panic!("{other:?}"),
    };
    assert!(matches!(refusal(&[first]), GatherError::Missing(1, 2)));
    assert!(matches!(refusal(&[first, second, first]), GatherError::Repeated(0)));
    assert!(matches!(refusal(&[first, Digest::of(b"")]), GatherError::NotStored(_)));
    let in_two_dimensions =
        |it: &mut Request| (it.options.partitions, it.options.dimensions) = (Some(4), Some(2));
    let strangers = [
        site.work("1/2", &table(40, "w"), cut(4)),
        site.work("1/2", &text, cut(8)),
        site.work("1/2", &text, in_two_dimensions),
        site.work("1/4", &text, cut(4)),
    ];
    for stranger in strangers {
        assert!(matches!(refusal(&[first, stranger]), GatherError::Unlike(..)));
    }
    let foreign = site.work("1/2", &text, |it| {
        (it.options.partitions, it.name) = (Some(4), "other".parse().unwrap())
    });
    assert!(matches!(refusal(&[first, foreign]), GatherError::OtherDataset(..)));

    fs::copy(site.path(strangers[0]), site.path(second)).unwrap();
    assert!(matches!(refusal(&[first, second]), GatherError::Damaged(it) if it == second));
    site.work("1/2", &text, cut(4));
    let tried = site.publisher.gather(&data(), &[first, second], NONE, &Silent).unwrap().dry_run();
    fs::write(site.path(tried.unwrap().shards[0].root), "damaged").unwrap();
    assert!(matches!(refusal(&[first, second]), GatherError::PartitionLost(_)));
    assert_eq!(site.publisher.log.registry().unwrap().next_version(&data()), 1);

    site.publish(&table(40, "w"), cut(4)).unwrap();
    assert!(matches!(refusal(&[first, second]), GatherError::OtherVersion(_, 1)));
    // A revocation leaves the next number as it was.
    let part = site.work("0/1", &text, |_| ());
    site.revoke();
    assert!(matches!(refusal(&[part]), GatherError::OtherVersion(_, 2)));
    assert!(matches!(site.try_work("0/5", &text, |_| ()), Err(PublishError::Options(_))));
}

#[test]
fn gathering_applies_the_guards_that_the_workers_waived() {
    let site = Site::new();
    site.publish(&table(40, "v"), cut(4)).unwrap();
    let few = site.work("0/1", &table(19, "v"), |it| it.overrides = FORCE);
    assert!(matches!(site.gather(&[few], NONE), Err(PublishError::Guard(GuardError::Loss { .. }))));
    let finer = site.work("0/1", &table(40, "v"), |it| {
        (it.options.partitions, it.overrides.change_settings) = (Some(8), true);
    });
    let refusal = site.gather(&[finer], FORCE);
    assert!(matches!(refusal, Err(PublishError::Guard(GuardError::ChangedSettings { .. }))));
    assert_eq!(site.gather(&[few], FORCE).unwrap().version, 2);
}

#[test]
fn gathering_needs_the_lists_of_keys_and_a_rollback_does_not() {
    let (site, text) = (Site::new(), table(40, "v"));
    let parts = [site.work("0/1", &text, cut(4))];
    let publication = site.publisher.gather(&data(), &parts, NONE, &Silent).unwrap();
    let keys = site.path(KeyList::name_in(&publication.dry_run().unwrap()).unwrap());
    fs::write(&keys, "quoth/v1/shard\n").unwrap();
    let refusal = site.gather(&parts, NONE);
    assert!(matches!(refusal, Err(PublishError::Gather(GatherError::KeysDamaged(_)))));
    fs::remove_file(&keys).unwrap();
    assert!(matches!(publication.commit(0), Err(PublishError::Store(_))));

    site.publish(&text, cut(4)).unwrap();
    site.publish(&table(40, "w"), |_| ()).unwrap();
    fs::remove_file(&keys).unwrap();
    assert_eq!(site.rollback(NONE).unwrap(), 1);
}

#[test]
fn inherited_shards_count_as_given_whatever_the_memory() {
    let site = Site::new();
    let in_two = |it: &mut Request| (it.options.partitions, it.options.shards) = (Some(2), Some(2));
    site.publish(&table(40, "v"), in_two).unwrap();
    let next = site.publish(&table(40, "w"), |it| it.options.memory = "1 kB".parse().ok());
    assert_eq!(next.unwrap().shards.len(), 2);
}

#[test]
fn a_list_of_partitions_stays_while_another_dataset_holds_back_one_of_them() {
    let (site, text) = (Site::new(), table(40, "v"));
    let list = site.path(site.publish(&text, cut(4)).unwrap().partitions.unwrap().root);
    let as_other =
        |it: &mut Request| (it.options.partitions, it.name) = (Some(4), "other".parse().unwrap());
    site.publish(&text.replace(",v7\n", ",w\n"), as_other).unwrap();
    site.revoke();
    for _ in 0..2 {
        let report = site.prune("data", false).unwrap();
        let left = report.iter().filter(|it| it.kind == FileKind::Shard && it.is_outstanding());
        assert_eq!((left.count(), list.exists()), (3, true));
    }
    // With the same keys, the two would still share their key lists.
    site.publish(&text.replace("key", "other"), as_other).unwrap();
    site.prune("data", false).unwrap();
    assert!(!list.exists());
}

#[test]
fn a_prune_keeps_an_oprf_cache_only_for_the_live_table() {
    let site = Site::new();
    let is_cache_kept = || {
        site.prune("data", false).unwrap();
        fs::read_dir(site.publisher.oprf.0.join("cache")).unwrap().count() == 1
    };
    site.publish("a\nb\n", as_set).unwrap();
    site.publish("a\nc\n", |_| ()).unwrap();
    site.rollback(NONE).unwrap();
    // A prune that was killed had set the stale cache aside.
    let caches = Store::folder(site.publisher.oprf.0.join("cache"));
    caches.set_aside(&Aside::new(caches.list().unwrap().files.first().unwrap())).unwrap();
    assert_eq!(site.publish("a\nb\n", |_| ()).unwrap().version, 3);
    assert!(is_cache_kept() && is_cache_kept());
    site.gather(&[site.work("0/1", "a\nd\n", |_| ())], NONE).unwrap();
    assert!(!is_cache_kept());
}

#[test]
fn a_rollback_needs_every_partition() {
    let site = Site::new();
    let [first, second] = ["v", "w"].map(|it| site.publish(&table(40, it), cut(4)).unwrap());
    let (_, third) = site.publisher.rollback(&data(), None, NONE, 0).unwrap();
    assert_eq!((third.partitions, site.get(&third, "key3")), (first.partitions, Some("v3".into())));
    let unshown = (0..4).find(|&it| site.partition(&second, it).shards != second.shards).unwrap();
    fs::remove_file(site.shard(&second, unshown)).unwrap();
    assert!(matches!(site.rollback(NONE), Err(PublishError::Pruned(2, _))));
}

#[test]
fn a_prune_keeps_the_partitions_that_the_live_version_shares() {
    let (site, text) = (Site::new(), table(400, "v"));
    let first = site.publish(&text, cut(32)).unwrap();
    let stored = site.stored();
    let second = site.publish(&text.replace(",v7\n", ",w\n"), |_| ()).unwrap();
    // A prune that was killed had set the live list aside.
    let list = Store::file_name(second.partitions.unwrap().root);
    site.publisher.store.set_aside(&Aside::new(&list)).unwrap();
    let report = site.prune("data", true).unwrap();
    assert_eq!(report.iter().filter(|it| it.left.is_none()).count(), 2, "a shard and a list");
    assert!(site.holds(&second) && !site.holds(&first) && site.stored() == stored);

    site.revoke();
    assert!(!site.prune("data", false).unwrap().iter().any(Pruned::is_outstanding));
    assert_eq!(site.stored(), 0);
}

#[test]
fn nothing_is_pruned_while_a_live_list_cannot_be_read() {
    let (site, text) = (Site::new(), table(40, "v"));
    let other = site.publish(&text, |it| {
        (it.options.partitions, it.name) = (Some(4), "other".parse().unwrap())
    });
    let list = site.path(other.unwrap().partitions.unwrap().root);
    // The retired version of `data` names the partitions that are live in `other`, but for one.
    site.publish(&text.replace(",v7\n", ",w\n"), cut(4)).unwrap();
    site.publish(&table(40, "x"), |_| ()).unwrap();
    for spoil in [|list| fs::write(list, "quoth/v1/shard\n{}\n"), fs::remove_file::<&PathBuf>] {
        spoil(&list).unwrap();
        let stored = site.stored();
        for (name, orphans) in [("data", false), ("data", true), ("other", true)] {
            let outcome = site.prune(name, orphans);
            assert!(matches!(outcome, Err(PublishError::ListUnreadable(..))), "{outcome:?}");
        }
        assert_eq!(site.stored(), stored);
    }
}

/// Takes the store away once two partitions are stored.
struct Outage(PathBuf);

impl Progress for Outage {
    fn start(&self, doing: &str, _: Option<usize>) -> Box<dyn Fn() + Sync> {
        let (store, is_storing, done) = (self.0.clone(), doing.contains("storing"), Mutex::new(0));
        Box::new(move || {
            let mut done = done.lock().unwrap();
            *done += 1;
            if is_storing && *done == 2 {
                fs::rename(&store, store.with_extension("away")).unwrap();
                // Another thread may have made the folder again.
                while fs::write(&store, "not a folder").is_err() {
                    fs::remove_dir_all(&store).ok();
                }
            }
        })
    }
}

fn as_set_of(count: u32) -> impl Fn(&mut Request) + Copy {
    move |request| {
        as_set(request);
        request.options.partitions = Some(count);
    }
}

#[test]
fn a_set_resumes_under_the_key_that_it_drew_and_is_then_unchanged() {
    let (site, text) = (Site::new(), table(40, "v"));
    let store = site.folder.path().join("store");
    let outage = Outage(store.clone());
    let publication = site.publisher.prepare(site.request(&text, as_set_of(8)), &outage).unwrap();
    assert!(matches!(publication.commit(0), Err(PublishError::Store(_))));
    drop(publication);
    fs::remove_file(&store).and_then(|()| fs::rename(store.with_extension("away"), store)).unwrap();

    let (manifest, said) = site.resume(&text, as_set_of(8));
    assert!(said.contains("of 8 partitions") && site.holds(&manifest), "{said}");
    assert_eq!(site.publish(&text, |_| ()).unwrap(), manifest);
    let loss = site.publish(&table(19, "v"), |_| ()).unwrap_err();
    assert!(
        matches!(loss, PublishError::Guard(GuardError::Loss { now: 20, before: 41, .. })),
        "{loss}"
    );
}

#[test]
fn workers_build_a_set_under_a_key_that_exists_and_is_its_own() {
    let (site, alone, text) = (Site::new(), Site::new(), table(40, "v"));
    let [key, next] = [(); 2].map(|()| Key::generate());
    for (site, key) in [(&site, &key), (&site, &next), (&alone, &key)] {
        let path = site.publisher.oprf.keys().join(key.public().file_name());
        write_secret(&path, key.to_secret_text().as_bytes()).unwrap();
    }
    let under = |key: &Key| {
        let key = key.public();
        move |request: &mut Request| {
            as_set_of(4)(request);
            request.oprf_key = Some(key);
        }
    };
    assert!(matches!(site.try_work("0/2", &text, as_set_of(4)), Err(PublishError::Options(_))));
    let parts = ["0/2", "1/2"].map(|share| site.work(share, &text, under(&key)));
    let stranger = site.work("1/2", &text.replace(",v7\n", ",w7\n"), under(&key));
    let mixed = site.gather(&[parts[0], stranger], NONE);
    assert!(matches!(mixed, Err(PublishError::Gather(GatherError::Unlike(..)))));
    let report = String::from_utf8(fs::read(site.path(parts[0])).unwrap()).unwrap();
    assert!(!report.contains(&Digest::of(text.as_bytes()).to_string()));

    let gathered = site.gather(&parts, NONE).unwrap();
    assert_eq!(gathered.partitions, alone.publish(&text, under(&key)).unwrap().partitions);
    assert_eq!(fs::read_dir(&site.publisher.oprf.0).unwrap().count(), 1, "only the keys");
    assert_eq!(site.gather(&[site.work("0/1", &text, |_| ())], NONE).unwrap(), gathered);

    let rotated = site.gather(&[site.work("0/1", &text, under(&next))], NONE).unwrap();
    assert_eq!(oprf_key(&rotated), next.public());
    let abandoned = site.try_work("0/1", &text, under(&key));
    assert!(matches!(abandoned, Err(PublishError::Guard(GuardError::AbandonedOprfKey))));
    let foreign = site.try_work("0/1", &text, |it| {
        under(&next)(it);
        it.name = "other".parse().unwrap();
    });
    assert!(matches!(foreign, Err(PublishError::Guard(GuardError::ForeignOprfKey))));
}

/// An auditor's deployment, which has a store and no server.
struct Stored(PathBuf);

impl Deployment for Stored {
    type Error = PublishError;

    fn store(&self) -> Result<Store, PublishError> {
        Ok(Store::folder(self.0.clone()))
    }

    fn oprf(&self, _: PublicKey, _: &[Input]) -> Result<Vec<Output>, PublishError> {
        unreachable!("the auditor has the key")
    }
}

/// How a version differs from a file. `folder` has the store and the OPRF's keys.
fn audit(manifest: &Manifest, file: &Path, folder: &Path) -> Vec<String> {
    let (deployment, oprf) = (Stored(folder.join("store")), OprfFolder(folder.join("oprf")));
    let auditor =
        Auditor { manifest, deployment, oprf, leeway: Leeway::default(), progress: &Silent };
    auditor.compare(&Files::at(file).unwrap()).unwrap().outcome.err().unwrap_or_default()
}

#[test]
fn an_audit_of_lookups_needs_no_store_and_finds_a_false_manifest() {
    let layouts: [fn(&mut Options); 5] = [
        |_| (),
        |it| it.dimensions = Some(2),
        |it| it.batch = 8.try_into().ok(),
        |it| it.engine = Engines::BUILT_IN.get("stateless").copied(),
        |it| it.record_size = Some(1),
    ];
    for layout in layouts {
        let (site, text) = (Site::new(), table(40, "v"));
        let publish = |text: &str| {
            let published = site.publish(text, |it| {
                it.options.partitions = Some(4);
                layout(&mut it.options);
            });
            published.unwrap()
        };
        let (other, manifest) = (publish(&table(40, "w")), publish(&text));
        let file = site.folder.path().join("file");
        let partitions = manifest.partitions.map(|it| Partitions { records: Some(7), ..it });
        let miscounted = Manifest { partitions, ..manifest.clone() };
        let misdescribed = Manifest { partitions: manifest.partitions, ..other };
        for folder in [site.folder.path(), &site.folder.path().join("nowhere")] {
            fs::write(&file, &text).unwrap();
            assert_eq!(audit(&manifest, &file, folder), [""; 0]);
            assert!(audit(&miscounted, &file, folder)[0].ends_with("the manifest 7"));
            assert!(audit(&misdescribed, &file, folder)[0].ends_with("none of its own"));
            fs::write(&file, text.replace(",v7\n", ",w7\n")).unwrap();
            assert_eq!(audit(&manifest, &file, folder).len(), 1);
        }
    }
}

#[test]
fn stored_partitions_still_open_and_their_source_still_gives_the_same_roots() {
    let folder = stored_partitions();
    let store = Store::folder(folder.join("store"));
    for name in ["sealpir", "stateless", "set", "raw"] {
        let manifest =
            Manifest::parse(&fs::read(folder.join(format!("{name}.manifest"))).unwrap()).unwrap();
        assert_eq!((manifest.format, store.read(&manifest).unwrap().len()), (2, 2));
        assert_eq!(audit(&manifest, &folder.join("fruit.csv"), &folder), [""; 0]);
    }
}
