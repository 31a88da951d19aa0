//! Reading by proof, from a log that holds its own key and all its witnesses' keys.

mod agreement;
mod false_states;
mod history;
mod signatures;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::ready;

use quoth_merkle_commit::log::pieces::without_pauses;
use quoth_merkle_commit::log::tiles::{self, Tile};
use quoth_merkle_commit::tree::{Tree, leaf_hash};

use crate::checkpoints::Log;
use crate::*;

const NEVER: u64 = u64::MAX;
const NODE: &[u8] = b"node";

struct Keys {
    log: Log,
    publisher: SigningKey,
    platform: SigningKey,
    auditor: SigningKey,
}

/// A log in memory. A clone is a fork.
#[derive(Clone)]
struct Site<'a> {
    keys: &'a Keys,
    entries: Vec<Vec<u8>>,
    registry: Registry,
}

/// The files that a log's host offers, and the paths that it was asked for.
struct Host {
    files: BTreeMap<String, Vec<u8>>,
    asked: RefCell<Vec<String>>,
}

impl Keys {
    fn new() -> Self {
        let [publisher, platform, auditor] = ["publisher", "platform", "auditor"].map(key);
        Self { log: Log::new(), publisher, platform, auditor }
    }

    fn platform_role() -> Role {
        Role::Platform { duties: PlatformDuty::ALL.into(), max_level: Level::Host }
    }

    /// A log with three grants, the first version of `data`, and a node.
    fn site(&self) -> Site<'_> {
        let registry = Registry::new(ORIGIN.into(), self.log.root.public().clone());
        let mut site = Site { keys: self, entries: Vec::new(), registry };
        site.by_root(grant(&self.publisher, Role::PublisherOfAll, NEVER));
        site.by_root(grant(&self.platform, Self::platform_role(), NEVER));
        site.by_root(grant(&self.auditor, Role::Auditor, NEVER));
        site.publish("data", 0);
        site.add(&self.platform, node(NEVER));
        site
    }

    fn reader(&self) -> Reader {
        Reader::new(self.log.trust())
    }
}

impl Site<'_> {
    /// Logs any bytes, whether or not replay honours them, and gives them as an item.
    fn push(&mut self, signed: Vec<u8>) -> Item {
        self.registry.apply(&signed).ok();
        let index = self.entries.len() as u64;
        self.entries.push(signed.clone());
        Item { index, retired_at: NEVER, path: Vec::new(), signed: signed.into() }
    }

    fn add(&mut self, signer: &SigningKey, (subject, statement): (Subject, Statement)) -> Item {
        self.push(self.registry.draft(subject, &statement).sign(signer).unwrap())
    }

    fn by_root(&mut self, what: (Subject, Statement)) -> Item {
        self.add(&self.keys.log.root, what)
    }

    fn publish(&mut self, dataset: &str, overlap_seconds: u64) -> Item {
        let version = self.registry.next_version(&name(dataset));
        self.add(&self.keys.publisher, manifest(dataset, version, overlap_seconds))
    }

    fn retire(&mut self, dataset: &str, before: u64, at: u64) {
        let statement = Statement::Retirement(Retirement { before, at });
        self.add(&self.keys.publisher, (Subject::Retirement(name(dataset)), statement));
    }

    /// Fills the log with entries that replay skips.
    fn grow_to(&mut self, size: usize) {
        (self.entries.len()..size).for_each(|index| drop(self.push(index.to_string().into())));
    }

    fn tree(&self) -> Tree {
        Tree::new(self.entries.iter().map(|entry| leaf_hash(entry)).collect())
    }

    fn leaves(&self) -> BTreeMap<Subject, Leaf> {
        let map = StateMap::of(&self.registry, &self.entries, &self.tree());
        let files = map.files().values().map(|file| MapFile::parse(file).unwrap());
        let leaf = |file| if let MapFile::Leaf(leaf) = file { Some(leaf) } else { None };
        files.filter_map(leaf).map(|leaf| (leaf.subject.clone(), leaf)).collect()
    }

    fn host(&self) -> Host {
        self.lying(|_| ())
    }

    /// The true tree, with a state that everyone has signed after this change.
    fn lying(&self, change: impl FnOnce(&mut BTreeMap<Subject, Leaf>)) -> Host {
        let (tree, mut leaves) = (self.tree(), self.leaves());
        change(&mut leaves);
        let map = StateMap::of_leaves(leaves.into_values());
        let checkpoint = Checkpoint { origin: ORIGIN.into(), size: tree.size(), root: tree.root() };
        let Log { key, witnesses: [first, second], .. } = &self.keys.log;
        let mut signed = self.keys.log.sign(&checkpoint.text(), &[(0, NOW), (1, NOW)]);
        for key in [key, first, second] {
            signed.extend(key.sign_state(&checkpoint, map.root()).unwrap());
        }
        let mut files = BTreeMap::from([(tiles::CHECKPOINT.to_owned(), signed)]);
        files.extend(map.files().iter().map(|(&hash, it)| (tiles::state_path(hash), it.clone())));
        files.extend(tiles::hash_tiles(&tree).map(|(it, level, row)| (it.hash_path(level), row)));
        let bundle = |it: Tile| (it.bundle_path(), tiles::encode_bundle(&self.entries[it.range()]));
        files.extend(Tile::covering(0, tree.size()).map(bundle));
        Host { files, asked: RefCell::default() }
    }

    /// A false state in which a subject has these items.
    fn listing(&self, subject: &Subject, items: &[&Item]) -> Host {
        self.lying(|leaves| {
            let leaf = leaves.get_mut(subject).unwrap();
            (leaf.ended, leaf.items) = (None, items.iter().copied().cloned().collect());
        })
    }
}

impl Host {
    fn checkpoint(&self) -> &[u8] {
        &self.files[tiles::CHECKPOINT]
    }

    fn fetch(&self, path: String) -> Result<Vec<u8>, LogError> {
        self.asked.borrow_mut().push(path.clone());
        self.files.get(&path).cloned().ok_or(LogError::NotFetched(path))
    }

    fn prove(&self, reader: &mut Reader, needs: &Needs) -> Result<LogView, LogError> {
        let update = reader.begin(self.checkpoint(), NOW)?;
        without_pauses(reader.prove(&update, needs, 4, |path| ready(self.fetch(path))))
    }

    fn read(&self, reader: &mut Reader, subject: &Subject) -> Result<LogView, LogError> {
        self.prove(reader, &Needs { subjects: [subject.clone()].into(), ..Needs::default() })
    }

    fn replay(&self, reader: &mut Reader) -> Result<VerifiedLog, LogError> {
        let update = reader.begin(self.checkpoint(), NOW)?;
        without_pauses(reader.catch_up(update, |path| ready(self.fetch(path))))
    }
}

fn data() -> Subject {
    Subject::Dataset(name("data"))
}

fn node(expires_at: u64) -> (Subject, Statement) {
    let node = Node {
        name: name("node"),
        attestation_key: vec![1],
        ek_certificate_sha256: Digest([0; 32]),
        platforms: vec![name("rack")],
        expires_at,
        cloud: None,
    };
    (Subject::Node(NODE.into()), Statement::Node(node))
}

fn reset(subject: Subject) -> (Subject, Statement) {
    (subject, Statement::Reset(Revocation { reason: "test".into() }))
}

fn versions(view: &LogView, dataset: &str, now: u64) -> Result<Vec<u64>, Lapse> {
    let live = view.live_versions(&name(dataset), now).unwrap()?;
    Ok(live.iter().map(|signed| signed.manifest.version).collect())
}

/// The reader as a new process would have it.
fn restarted(reader: &Reader) -> Reader {
    Reader::restore(reader.trust().clone(), &reader.save()).unwrap()
}
