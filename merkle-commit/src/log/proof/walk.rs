//! Follows the map from its root to some subjects, and on to the subjects that those rest on.

use std::collections::{BTreeMap, BTreeSet};

use super::Files;
use super::file::{DATASETS, Leaf, MapFile, position};
use crate::Digest;
use crate::log::{LogError, Statement, Subject, entry, tiles};

/// What to read by proof. The grants of a subject's signers, and a node's platforms, come with it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Needs {
    /// These subjects, or the proof that they are not listed.
    pub subjects: BTreeSet<Subject>,
    /// Every dataset too.
    pub all_datasets: bool,
    /// The labels of the auditors whose audits come with each version of a dataset.
    pub auditors: Vec<String>,
}

/// How far some files lead. It is complete once nothing is missing.
#[derive(Default)]
pub(super) struct Walk {
    /// The files to fetch next. None of them waits for another.
    pub missing: BTreeSet<Digest>,
    pub used: Files,
    /// `None` for a subject that the map is shown not to have.
    pub leaves: BTreeMap<Subject, Option<Leaf>>,
    pub has_all_datasets: bool,
}

impl Walk {
    pub fn new(root: Digest, files: &Files, needs: &Needs) -> Result<Self, LogError> {
        let mut walk = Self { has_all_datasets: needs.all_datasets, ..Self::default() };
        let mut pending = Vec::from_iter(needs.subjects.iter().cloned());
        if needs.all_datasets {
            pending.extend(walk.list_datasets(root, files)?);
        }
        let mut asked = BTreeSet::new();
        while let Some(subject) = pending.pop() {
            if asked.insert(subject.clone())
                && let Some(leaf) = walk.find(root, files, &subject)?
            {
                pending.extend(leaf.iter().flat_map(|leaf| rests_on(leaf, &needs.auditors)));
                walk.leaves.insert(subject, leaf);
            }
        }
        Ok(walk)
    }

    /// `None` if a file on the way is missing.
    fn find(
        &mut self,
        mut hash: Digest,
        files: &Files,
        subject: &Subject,
    ) -> Result<Option<Option<Leaf>>, LogError> {
        for digit in position(subject) {
            match self.read(hash, files)? {
                None => return Ok(None),
                Some(MapFile::Leaf(leaf)) => {
                    return Ok(Some((leaf.subject == *subject).then_some(leaf)));
                }
                Some(MapFile::Branch(children)) => match children.get(&digit) {
                    Some(&child) => hash = child,
                    None => return Ok(Some(None)),
                },
            }
        }
        Err(LogError::DamagedTile(tiles::state_path(hash)))
    }

    fn list_datasets(&mut self, root: Digest, files: &Files) -> Result<Vec<Subject>, LogError> {
        let Some(MapFile::Branch(kinds)) = self.read(root, files)? else { return Ok(Vec::new()) };
        let mut subjects = Vec::new();
        for hash in reachable(kinds.get(&DATASETS).copied(), |hash| files.get(&hash)) {
            if let Some(MapFile::Leaf(leaf)) = self.read(hash, files)? {
                subjects.push(leaf.subject);
            }
        }
        Ok(subjects)
    }

    fn read(&mut self, hash: Digest, files: &Files) -> Result<Option<MapFile>, LogError> {
        let Some(file) = files.get(&hash) else {
            self.missing.insert(hash);
            return Ok(None);
        };
        self.used.insert(hash, file.clone());
        MapFile::parse(file).map(Some).ok_or_else(|| LogError::DamagedTile(tiles::state_path(hash)))
    }
}

fn rests_on(leaf: &Leaf, auditors: &[String]) -> Vec<Subject> {
    let mut subjects = Vec::new();
    for (item, entry) in leaf.entries() {
        match entry.statement() {
            // Only the root key signs these, and it needs no grant.
            Some(Statement::Grant(_) | Statement::Reset(_)) => continue,
            Some(Statement::Node(node)) => {
                subjects.extend(node.platforms.into_iter().map(Subject::Platform));
            }
            Some(Statement::Manifest(json)) => {
                let manifest = Digest::of(json.as_bytes());
                subjects
                    .extend(auditors.iter().map(|label| Subject::Audit(manifest, label.clone())));
            }
            _ => {}
        }
        subjects.extend(entry::signers_unchecked(&item.signed).map(Subject::Key));
    }
    subjects
}

/// The roots, and every hash that a file under them names, as far as `read` finds the files.
pub(super) fn reachable<File: AsRef<[u8]>>(
    roots: impl IntoIterator<Item = Digest>,
    read: impl Fn(Digest) -> Option<File>,
) -> BTreeSet<Digest> {
    let (mut pending, mut reached) = (Vec::from_iter(roots), BTreeSet::new());
    while let Some(hash) = pending.pop() {
        if reached.insert(hash)
            && let Some(MapFile::Branch(children)) =
                read(hash).and_then(|file| MapFile::parse(file.as_ref()))
        {
            pending.extend(children.into_values());
        }
    }
    reached
}
