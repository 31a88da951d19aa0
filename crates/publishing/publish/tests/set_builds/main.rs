//! Sets in partitions, and the OPRF's work across runs.

mod cache;
mod changes;
mod partitions;
#[path = "../site/mod.rs"]
#[allow(dead_code, reason = "other tests use the rest")]
mod site;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use quoth_merkle_commit::{Digest, Manifest, Partitions};
use quoth_publish::{
    Content, GuardError, Mode, OprfFolder, Options, Plan, Progress, Publication, PublishError,
    Request, SetPlan, Silent, Source, Worker,
};
use quoth_registry::Engines;
use quoth_sets::oprf::{Input, Key, PublicKey};
use quoth_sets::{Membership, Partition};
use quoth_store::ShardFile;
use site::{Site, as_set, data, oprf_key};

/// The files in a folder and below it.
type Snapshot = BTreeMap<PathBuf, Vec<u8>>;

/// Counts the items that go through the OPRF. After so many, it notes what a kill would leave.
#[derive(Clone, Default)]
struct Watcher {
    items: Arc<AtomicUsize>,
    kill: Option<(usize, PathBuf)>,
    left: Arc<Mutex<Snapshot>>,
}

impl Progress for Watcher {
    fn start(&self, doing: &str, _: Option<usize>) -> Box<dyn Fn() + Sync> {
        let Self { items, kill, left } = self.clone();
        if doing != "applying the OPRF" {
            return Box::new(|| ());
        }
        Box::new(move || {
            let done = items.fetch_add(1, Ordering::Relaxed) + 1;
            if let Some((_, folder)) = kill.as_ref().filter(|(after, _)| *after == done) {
                *left.lock().unwrap() = snapshot(folder);
            }
        })
    }
}

fn snapshot(folder: &Path) -> Snapshot {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|it| it.unwrap().path());
    let files = |path: PathBuf| match fs::read(&path) {
        Ok(bytes) => [(path, bytes)].into(),
        Err(_) => snapshot(&path),
    };
    paths.flat_map(files).collect()
}

fn restore(snapshot: &Snapshot) {
    for (path, bytes) in snapshot {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
}

fn items(numbers: std::ops::Range<u32>) -> String {
    numbers.map(|number| format!("item{number}\n")).collect()
}

fn labeled(numbers: std::ops::Range<u32>) -> String {
    let rows: String = numbers.map(|number| format!("item{number},label{number}\n")).collect();
    format!("k,v\n{rows}")
}

fn as_labeled_set(request: &mut Request) {
    as_set(request);
    request.options.reading.value = vec!["v".into()];
}

impl Site {
    fn request(&self, text: &str, adjust: impl Fn(&mut Request)) -> Request {
        let file = self.folder.path().join("file");
        fs::write(&file, text).unwrap();
        let mut request = Request::new(data(), Options::new(file));
        adjust(&mut request);
        request
    }

    fn prepare(&self, text: &str, adjust: impl Fn(&mut Request)) -> Publication<'_> {
        self.publisher.prepare(self.request(text, adjust), &Silent).unwrap()
    }

    /// Leaves the OPRF folder as a publisher does that is killed after so many items.
    fn kill_after(&self, items: usize, text: &str, adjust: impl Fn(&mut Request)) {
        let kill = Some((items, self.publisher.oprf.0.clone()));
        let watcher = Watcher { kill, ..Default::default() };
        drop(self.publisher.prepare(self.request(text, adjust), &watcher).unwrap());
        restore(&watcher.left.lock().unwrap());
    }

    /// Adds the items of one text to the live version, and deletes those of another.
    fn changes(&self, upsert: &str, delete: &str) -> Result<Publication<'_>, PublishError> {
        let write = |name, text| {
            let path = self.folder.path().join(name);
            fs::write(&path, text).map(|()| vec![path]).unwrap()
        };
        let mut request = Request::new(data(), Options::default());
        request.changes.upsert = write("upsert", upsert);
        request.changes.delete = write("delete", delete);
        self.publisher.prepare(request, &Silent)
    }

    fn tables(&self, whole: &Manifest) -> Vec<Manifest> {
        match self.publisher.store.partitions(whole).unwrap() {
            Some(list) => list.manifests(whole).map(Result::unwrap).collect(),
            None => vec![whole.clone()],
        }
    }

    /// What a client would find of an item in a table.
    fn find(&self, table: &Manifest, key: &Key, item: &str) -> Membership<Vec<u8>> {
        let SetPlan::Buckets(buckets, engine) = set_plan(table) else { panic!("it has buckets") };
        let read = |file| {
            let mut rows = Vec::new();
            self.publisher.store.copy(&file, &mut rows).map(|()| rows).unwrap()
        };
        let shards: Vec<_> = ShardFile::all(table, None).map(read).collect();
        let (rows, output) = (engine.table(), key.evaluate(&Input::item(item.as_bytes())));
        buckets.find(&output, &rows.read(&rows.locate(&buckets.key_of(&output)), &shards).unwrap())
    }
}

fn set_plan(manifest: &Manifest) -> SetPlan {
    let Ok(Plan::Set(plan)) = Plan::from_manifest(manifest) else { panic!("it is a set") };
    plan
}

fn oprf_of(publication: &Publication) -> (PublicKey, u64) {
    let oprf = publication.next().oprf.as_ref().unwrap();
    (oprf.public_key(), oprf.cached())
}

fn partition_of(item: &str, count: u32) -> usize {
    Partitions::number_of(&Digest::of(item.as_bytes()), count) as usize
}
