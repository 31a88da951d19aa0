//! The embedded log: a folder that any static host can serve.

use std::fs::{self, File};
use std::path::PathBuf;

use super::files::{FileError, lock, read_optional, write_atomically};
use super::witness::LocalWitness;
use crate::log::tiles::{self, Tile};
use crate::log::{
    Checkpoint, LogError, PublicKey, Refusal, Registry, SigningKey, Statement, Subject,
};
use crate::tree::{Tree, leaf_hash};

/// The signed checkpoint before the witness sees it. Writing it commits an append, so a crash
/// never leaves the witness knowing of entries that the log has forgotten.
const HEAD: &str = ".head";
const LOCK: &str = ".lock";

/// A log in a folder, with the keys that it takes to grow it.
pub struct FolderLog {
    /// Where it lies.
    pub folder: PathBuf,
    /// Its name.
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

/// Why a log did not grow.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum AppendError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Damaged(#[from] LogError),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the entry is over 64 KiB, or has a control character in it")]
    Unsignable,
    #[error("the signing key's grant has expired")]
    GrantExpired,
    #[error(
        "the witness refuses the log: it does not extend the checkpoint that the witness last saw"
    )]
    WitnessRefused,
}

impl FolderLog {
    /// Locks and loads the log. A missing folder is an empty log.
    pub fn open(&self) -> Result<Writer<'_>, AppendError> {
        let _lock = lock(&self.folder.join(LOCK))?;
        // A copy of the folder may have dropped its hidden files.
        let head = match read_optional(&self.folder.join(HEAD))? {
            None => read_optional(&self.folder.join(tiles::CHECKPOINT))?,
            head => head,
        };
        let entries = head.map(|head| self.load(&head)).transpose()?.unwrap_or_default();
        let mut registry = Registry::new(self.origin.clone(), self.root.clone());
        if let Some(index) =
            entries.iter().position(|e| registry.apply(e) == Err(Refusal::RootNotUnderstood))
        {
            return Err(LogError::NotUnderstood(index as u64).into());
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
            return Err(LogError::ForgedEntries.into());
        }
        Ok(entries)
    }
}

impl Writer<'_> {
    /// What the log says.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Signs a statement and publishes it, unless readers would not honour it.
    /// Once this returns, the entry survives a crash.
    pub fn append(
        mut self,
        signer: &SigningKey,
        subject: Subject,
        statement: &Statement,
        now: u64,
    ) -> Result<Self, AppendError> {
        let signed =
            self.registry.draft(subject, statement).sign(signer).ok_or(AppendError::Unsignable)?;
        self.registry.apply(&signed)?;
        if *signer.public() != self.log.root
            && self.registry.grant(&signer.public().label(), now).is_err()
        {
            return Err(AppendError::GrantExpired);
        }
        self.entries.push(signed);
        self.publish(self.entries.len() as u64 - 1, now).map(|()| self)
    }

    /// Has the same entries cosigned again, so that clients keep finding the log fresh.
    pub fn refresh(&self, now: u64) -> Result<(), AppendError> {
        self.publish(self.entries.len() as u64, now)
    }

    fn publish(&self, old_size: u64, now: u64) -> Result<(), AppendError> {
        let FolderLog { folder, origin, key, witness, .. } = self.log;
        let tree = tree(&self.entries);
        for tile in Tile::covering(old_size, tree.size()) {
            let bundle = tiles::encode_bundle(&self.entries[tile.range()]);
            write_atomically(&folder.join(tile.bundle_path()), [&bundle[..]])?;
        }
        for (level, height) in (0..u64::BITS as usize).step_by(tiles::HEIGHT).enumerate() {
            let hashes = tree.complete_subtrees(height);
            for tile in Tile::covering(old_size >> height, hashes.len() as u64) {
                write_atomically(
                    &folder.join(tile.hash_path(level)),
                    hashes[tile.range()].iter().map(AsRef::as_ref),
                )?;
            }
        }
        let checkpoint =
            Checkpoint { origin: origin.clone(), size: tree.size(), root: tree.root() };
        let signed = key.sign_note(&checkpoint.text()).ok_or(AppendError::Unsignable)?;
        write_atomically(&folder.join(HEAD), [&signed[..]])?;
        let cosignature = witness.cosign(&checkpoint, &tree, now)?;
        Ok(write_atomically(&folder.join(tiles::CHECKPOINT), [&signed[..], &cosignature])?)
    }
}

fn tree(entries: &[Vec<u8>]) -> Tree {
    Tree::new(entries.iter().map(|entry| leaf_hash(entry)).collect())
}
