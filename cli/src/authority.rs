//! The keys and files of a deployment that `quoth init` or `quoth dev` sets up in a folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use quoth_client::PublisherFiles;
use quoth_merkle_commit::io::{FolderLog, LocalWitness};
use quoth_merkle_commit::log::{KeyKind, SigningKey};

pub const KEYS: &str = "keys";
pub const LOG: &str = "log";
pub const STORE: &str = "store";
pub const WITNESS_STATE: &str = "witness.state";

/// Every key of a deployment. The log holds its own and its witness's.
pub struct Authority {
    pub log: FolderLog,
    pub root: SigningKey,
    pub publisher: SigningKey,
    pub platform: SigningKey,
}

impl Authority {
    /// `key` makes or reads one key, given its file, its name and its kind.
    pub fn new(
        dir: &Path,
        origin: &str,
        mut key: impl FnMut(&Path, &str, KeyKind) -> Result<SigningKey>,
    ) -> Result<Self> {
        let mut key = |role: &str, name: &str, kind| key(&dir.join(key_file(role)), name, kind);
        let root = key("root", "root", KeyKind::Note)?;
        let log = FolderLog {
            folder: dir.join(LOG),
            origin: origin.to_owned(),
            key: key("log", origin, KeyKind::Note).context("the origin names the log's key")?,
            root: root.public().clone(),
            witness: LocalWitness {
                key: key("witness", &format!("{origin}/witness"), KeyKind::Witness)?,
                state: dir.join(WITNESS_STATE),
            },
        };
        let mut note_key = |role| key(role, role, KeyKind::Note);
        Ok(Self { log, root, publisher: note_key("publisher")?, platform: note_key("platform")? })
    }
}

/// The `[publish]` table for a folder log and a folder store in `dir`.
pub fn publisher_files(dir: &Path) -> PublisherFiles {
    let mut files = PublisherFiles::default();
    [files.root_key, files.platform_key, files.log_key, files.witness_key] =
        ["root", "platform", "log", "witness"].map(|role| Some(dir.join(key_file(role))));
    (files.key, files.store) = (dir.join(key_file("publisher")), dir.join(STORE));
    (files.oprf, files.witness_state) = (Some(dir.join("oprf")), Some(dir.join(WITNESS_STATE)));
    files
}

pub fn key_file(role: &str) -> PathBuf {
    format!("{KEYS}/{role}.key").into()
}
