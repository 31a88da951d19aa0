//! The embedded log: a folder that any static host can serve.

use std::fs::{self, File};
use std::path::PathBuf;

use super::files::{FileError, lock, read_optional, write_atomically};
use super::{AppendError, Draft, LocalWitness, partials, state_files};
use crate::log::tiles::{self, Tile};
use crate::log::{
    Checkpoint, Entry, History, LogError, PublicKey, Refusal, Registry, SigningKey, StateMap,
    Statement, Subject, Trust,
};
use crate::tree::{Tree, leaf_hash};

/// The signed checkpoint before the witness sees it. Writing it commits an append, so a crash
/// never leaves the witness knowing of entries that the log has forgotten.
const HEAD: &str = ".head";
const LOCK: &str = ".lock";
/// A log server keeps its own record of the tree here. Writing beside one would fork the log.
const SERVER_STATE: &str = ".state";

/// A log in a folder, with the keys that it takes to grow it.
pub struct FolderLog {
    /// The folder.
    pub folder: PathBuf,
    /// The log's name.
    pub origin: String,
    /// Signs its checkpoints.
    pub key: SigningKey,
    /// Grants the roles under which entries are accepted.
    pub root: PublicKey,
    /// Cosigns its checkpoints.
    pub witness: LocalWitness,
}

/// The log, loaded and locked against other writers.
pub struct Writer<'a> {
    log: &'a FolderLog,
    entries: Vec<Vec<u8>>,
    registry: Registry,
    _lock: File,
}

impl FolderLog {
    /// What a client needs to read it, with the default limits.
    pub fn trust(&self) -> Trust {
        let Self { origin, key, root, witness, .. } = self;
        Trust::new(origin.clone(), key.public().clone(), root.clone(), witness.key.public().clone())
    }

    /// Locks and loads the log. A missing folder is an empty log.
    pub fn open(&self) -> Result<Writer<'_>, AppendError> {
        self.replay(|_| ())
    }

    pub(super) fn read(&self) -> Result<(Registry, History), AppendError> {
        let mut history = History::default();
        let writer = self.replay(|honoured| {
            if let Some((entry, signer)) = Entry::from_note_unchecked(honoured) {
                history.add(&entry, signer);
            }
        })?;
        Ok((writer.registry, history))
    }

    fn replay(&self, mut on_honoured: impl FnMut(&[u8])) -> Result<Writer<'_>, AppendError> {
        let _lock = lock(&self.folder.join(LOCK))?;
        if self.folder.join(SERVER_STATE).exists() {
            return Err(AppendError::MovedToServer(self.folder.clone()));
        }
        // A copy of the folder may have dropped its hidden files.
        let head = match read_optional(&self.folder.join(HEAD))? {
            None => read_optional(&self.folder.join(tiles::CHECKPOINT))?,
            head => head,
        };
        let entries = head.map(|head| self.load(&head)).transpose()?.unwrap_or_default();
        // The witness is asked before anything is written. If the log has lost entries, an append
        // would overwrite what is left of them.
        self.witness.check(&tree(&entries))?;
        let mut registry = Registry::new(self.origin.clone(), self.root.clone());
        for (index, entry) in (0..).zip(&entries) {
            match registry.apply(entry) {
                Ok(()) => on_honoured(entry),
                Err(Refusal::RootNotUnderstood) => {
                    return Err(LogError::NotUnderstood(index).into());
                }
                Err(_) => {}
            }
        }
        Ok(Writer { log: self, entries, registry, _lock })
    }

    fn load(&self, head: &[u8]) -> Result<Vec<Vec<u8>>, AppendError> {
        let (checkpoint, _) = Checkpoint::open(head, &self.origin, self.key.public())?;
        let mut entries = Vec::new();
        for tile in Tile::covering(0, checkpoint.size) {
            let path = self.folder.join(tile.bundle_path());
            let bundle = fs::read(&path).map_err(FileError::at(&path))?;
            let decoded = tiles::decode_bundle(&bundle, tile.width);
            let decoded = decoded.ok_or_else(|| LogError::DamagedBundle(tile.bundle_path()))?;
            entries.extend(decoded.into_iter().map(<[u8]>::to_vec));
        }
        if tree(&entries).root() != checkpoint.root {
            let is_damaged = |tile: &Tile| {
                let hashes = fs::read(self.folder.join(tile.hash_path(0)));
                hashes.is_ok_and(|hashes| !tile.matches(&entries[tile.range()], &hashes))
            };
            let damaged =
                Tile::covering(0, checkpoint.size).find(is_damaged).map(Tile::bundle_path);
            return Err(damaged.map_or(LogError::ForgedEntries, LogError::ForgedBundle).into());
        }
        Ok(entries)
    }
}

impl Writer<'_> {
    /// What the log says.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Signs a statement and publishes it, unless the log does not admit it.
    /// Once this returns, the entry survives a crash.
    pub fn append(
        self,
        signer: &SigningKey,
        subject: Subject,
        statement: &Statement,
        now: u64,
    ) -> Result<Self, AppendError> {
        self.append_all([Draft { signer, subject, statement: statement.clone() }], now)
    }

    /// Signs several statements, and publishes all of them or none.
    pub fn append_all<'a>(
        mut self,
        drafts: impl IntoIterator<Item = Draft<'a>>,
        now: u64,
    ) -> Result<Self, AppendError> {
        let old_size = self.size();
        for draft in drafts {
            self.entries.extend(draft.sign(&mut self.registry, now)?);
        }
        self.publish(old_size, now).map(|()| self)
    }

    /// The number of entries.
    pub fn size(&self) -> u64 {
        self.entries.len() as u64
    }

    /// Has the same entries cosigned again, so that clients keep finding the log fresh.
    pub fn refresh(&self, now: u64) -> Result<(), AppendError> {
        self.publish(self.size(), now)
    }

    fn publish(&self, old_size: u64, now: u64) -> Result<(), AppendError> {
        let FolderLog { folder, origin, key, witness, .. } = self.log;
        let tree = tree(&self.entries);
        for tile in Tile::covering(old_size, tree.size()) {
            let bundle = tiles::encode_bundle(&self.entries[tile.range()]);
            write_atomically(&folder.join(tile.bundle_path()), bundle)?;
        }
        // Every tile of hashes is checked, so that an old one that is missing or damaged is rewritten.
        for (tile, level, hashes) in tiles::hash_tiles(&tree) {
            let path = folder.join(tile.hash_path(level));
            if read_optional(&path)?.as_ref() != Some(&hashes) {
                write_atomically(&path, hashes)?;
            }
        }
        let state = StateMap::of(&self.registry, &self.entries, &tree);
        state_files::write(folder, &state)?;
        let checkpoint =
            Checkpoint { origin: origin.clone(), size: tree.size(), root: tree.root() };
        let signed = key.sign_note(&checkpoint.text())?;
        write_atomically(&folder.join(HEAD), &signed)?;
        let cosignature = witness.cosign(&checkpoint, &tree, now)?;
        // The witness runs in this process, so the writer's replay is its own.
        let [by_log, by_witness] =
            [key, &witness.key].map(|key| key.sign_state(&checkpoint, state.root()));
        let lines = [signed, cosignature, by_log?, by_witness?];
        write_atomically(&folder.join(tiles::CHECKPOINT), lines.concat())?;
        state_files::sweep(folder, &state)?;
        Ok(partials::prune(folder, tree.size())?)
    }
}

fn tree(entries: &[Vec<u8>]) -> Tree {
    Tree::new(entries.iter().map(|entry| leaf_hash(entry)).collect())
}
