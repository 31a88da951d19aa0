//! Every version that a log has listed, including those that were retired or revoked long ago.

use std::collections::BTreeMap;

use super::{Entry, Revocation, Statement, Subject, VerifiedLog};
use crate::{Digest, Manifest, Name};

/// Starts the reason of a revocation that casts no doubt on what the key signed.
const ROTATED: &str = "rotated to";

/// The versions of all datasets, in the order in which the log honoured them.
#[derive(Default)]
pub struct History {
    versions: Vec<LoggedVersion>,
    /// Each manifest's index in `versions`.
    indexes: BTreeMap<Digest, usize>,
}

/// One version of a dataset, whether or not it is still live.
pub struct LoggedVersion {
    /// What the publisher signed.
    pub manifest: Manifest,
    /// The hash of the signed bytes.
    pub digest: Digest,
    /// Whether the dataset, or the key that last signed this version, was revoked afterwards.
    pub was_revoked: bool,
    signer: String,
}

impl VerifiedLog {
    /// Parses every manifest that the log has honoured.
    pub fn history(&self) -> History {
        let mut history = History::default();
        self.honoured().for_each(|(entry, signer)| history.add(&entry, signer));
        history
    }

    /// The same manifests as in [`VerifiedLog::history`], with only one in memory at a time.
    pub fn manifests(&self) -> impl Iterator<Item = Manifest> {
        self.honoured().filter_map(|(entry, _)| match entry.statement()? {
            Statement::Manifest(json) => Manifest::parse(json.as_bytes()).ok(),
            _ => None,
        })
    }

    fn honoured(&self) -> impl Iterator<Item = (Entry, String)> {
        let records = (0..).map_while(|index| self.record(index));
        records.filter(|record| record.outcome.is_ok()).filter_map(|record| record.content)
    }
}

impl History {
    /// One dataset's versions, oldest first.
    pub fn of(&self, name: &Name) -> Vec<&LoggedVersion> {
        self.versions.iter().filter(|version| version.manifest.name == *name).collect()
    }

    /// The manifests of all datasets, oldest first.
    pub fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.versions.iter().map(|version| &version.manifest)
    }

    /// Takes the next entry that replay honoured, and the label of the key that signed it.
    pub(crate) fn add(&mut self, entry: &Entry, signer: String) {
        match entry.statement() {
            Some(Statement::Manifest(json)) => self.add_version(json.as_bytes(), signer),
            Some(Statement::Revocation(Revocation { reason }))
            | Some(Statement::Reset(Revocation { reason })) => {
                for version in &mut self.versions {
                    version.was_revoked |= match &entry.subject {
                        Subject::Dataset(name) => version.manifest.name == *name,
                        Subject::Key(key) => version.signer == *key && !reason.starts_with(ROTATED),
                        _ => false,
                    };
                }
            }
            _ => {}
        }
    }

    fn add_version(&mut self, json: &[u8], signer: String) {
        let digest = Digest::of(json);
        if let Some(&index) = self.indexes.get(&digest) {
            // A new key signs the live versions again when it takes over.
            self.versions[index].signer = signer;
        } else if let Ok(manifest) = Manifest::parse(json) {
            self.indexes.insert(digest, self.versions.len());
            self.versions.push(LoggedVersion { manifest, digest, was_revoked: false, signer });
        }
    }
}

impl Revocation {
    /// Retires a key in favour of a successor. The versions that it signed do not count as revoked.
    pub fn rotation(successor: &str) -> Self {
        Self { reason: format!("{ROTATED} {successor}") }
    }
}
