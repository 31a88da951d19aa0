//! What people call the things that entries refer to by a hash.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use quoth_merkle_commit::log::{Entry, Statement, Subject, VerifiedLog};
use quoth_merkle_commit::{Digest, Name};

use super::manifest_in;

thread_local! {
    /// A page reads the same log again and again, and parsing every manifest in it is slow.
    static LAST: RefCell<Option<Rc<Names>>> = const { RefCell::new(None) };
}

/// What follows from a log's entries alone, whatever the time is.
pub struct Names {
    root: Digest,
    versions: BTreeMap<Digest, Version>,
    subjects: BTreeMap<Subject, Latest>,
}

pub struct Version {
    pub dataset: Name,
    pub number: u64,
    pub was_revoked: bool,
    /// The last entry that holds this manifest. A new key signs it again when it takes over.
    pub index: u64,
}

/// A subject's last entry that was not a revocation or a reset.
struct Latest {
    index: u64,
    name: Option<String>,
}

impl Names {
    pub fn of(log: &VerifiedLog) -> Rc<Self> {
        let kept = LAST.take().filter(|names| names.root == log.checkpoint().root);
        let names = kept.unwrap_or_else(|| Rc::new(Self::read(log)));
        LAST.set(Some(names.clone()));
        names
    }

    pub fn version(&self, manifest: &Digest) -> Option<&Version> {
        self.versions.get(manifest)
    }

    pub fn latest_statement(&self, subject: &Subject) -> Option<u64> {
        Some(self.subjects.get(subject)?.index)
    }

    /// A revocation has the name that its subject last had.
    pub fn name(&self, entry: &Entry) -> Option<String> {
        own_name(entry).or_else(|| self.subjects.get(&entry.subject)?.name.clone())
    }

    fn read(log: &VerifiedLog) -> Self {
        let (mut subjects, mut indices) = (BTreeMap::new(), BTreeMap::new());
        let mut datasets = BTreeSet::new();
        for record in (0..).map_while(|index| log.record(index)) {
            let (index, Ok(()), Some((entry, _))) = (record.index, record.outcome, record.content)
            else {
                continue;
            };
            if let (Some(digest), Subject::Dataset(name)) = (manifest_in(&entry), &entry.subject) {
                indices.insert(digest, index);
                datasets.insert(name.clone());
            } else if !matches!(entry.kind.as_str(), "revocation" | "reset") {
                let name = own_name(&entry);
                subjects.insert(entry.subject, Latest { index, name });
            }
        }
        let history = log.history();
        let versions = datasets.iter().flat_map(|name| history.of(name)).filter_map(|logged| {
            let version = Version {
                dataset: logged.manifest.name.clone(),
                number: logged.manifest.version,
                was_revoked: logged.was_revoked,
                index: *indices.get(&logged.digest)?,
            };
            Some((logged.digest, version))
        });
        Self { root: log.checkpoint().root, versions: versions.collect(), subjects }
    }
}

/// An enclave has no name, so it goes by the scheme that it serves.
fn own_name(entry: &Entry) -> Option<String> {
    match (&entry.subject, entry.statement()?) {
        (Subject::Dataset(name) | Subject::Retirement(name) | Subject::Platform(name), _) => {
            Some(name.to_string())
        }
        (Subject::Key(label), _) => label.split('+').next().map(str::to_owned),
        (_, Statement::Node(node)) => Some(node.name.to_string()),
        (_, Statement::Release(release)) if release.keyed => {
            Some(format!("{}, keyed", release.scheme))
        }
        (_, Statement::Release(release)) => Some(release.scheme.to_string()),
        _ => None,
    }
}
