//! What a reader has seen of each subject, which no later state may take back.
//!
//! The bounds are on sequence and version numbers, which are signed in the entries. So the log and
//! all its witnesses together cannot meet them with an old entry. Bounds only ever tighten, so those
//! of two readers merge in any order.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::file::Leaf;
use crate::log::{Entry, Lapse, LogError, Subject};

/// An earlier retirement than these is bounded by the next one, whose time has nearly always come.
const KEPT_RETIREMENTS: usize = 16;

/// The marks, by the text of their subjects.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::log) struct Memory(BTreeMap<String, Mark>);

/// The least that each later leaf of a subject must show.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Mark {
    length: u64,
    /// The sequence number of every statement.
    every_sequence: u64,
    /// The sequence number of the last item.
    last_sequence: u64,
    /// The sequence number of a reset, unless this is 0.
    reset_sequence: u64,
    /// The number of the latest version.
    version: u64,
    /// The versions below each number are retired by this time.
    retirements: BTreeMap<u64, u64>,
}

impl Memory {
    pub(super) fn get(&self, subject: &Subject) -> Option<&Mark> {
        self.0.get(&subject.to_string())
    }

    pub(super) fn datasets(&self) -> impl Iterator<Item = Subject> {
        let subjects = self.0.keys().filter_map(|text| Subject::parse(text));
        subjects.filter(|subject| matches!(subject, Subject::Dataset(_)))
    }

    /// Each version has audits of its own, so only those that were withdrawn are worth the space.
    pub(super) fn note(&mut self, leaf: &Leaf) {
        if leaf.ended.is_some() || !matches!(leaf.subject, Subject::Audit(..)) {
            self.0.entry(leaf.subject.to_string()).or_default().tighten(&Mark::of(leaf));
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (subject, mark) in &other.0 {
            self.0.entry(subject.clone()).or_default().tighten(mark);
        }
    }
}

impl Mark {
    pub fn of(leaf: &Leaf) -> Self {
        let mut mark = Self { length: leaf.length, ..Self::default() };
        if let Some(lapse) = leaf.ended {
            mark.every_sequence = leaf.length.saturating_add(1);
            let comes_back =
                matches!(leaf.subject, Subject::Dataset(_)) && lapse != Lapse::BrokenHistory;
            mark.reset_sequence = if comes_back { 0 } else { mark.every_sequence };
        }
        for (item, entry) in leaf.entries() {
            mark.last_sequence = entry.sequence;
            if entry.kind == "reset" {
                (mark.every_sequence, mark.reset_sequence) = (entry.sequence, entry.sequence);
            }
            if let Some(version) = version(&entry) {
                if mark.version == 0 {
                    mark.retire(version, leaf.older_until);
                }
                mark.version = version;
                mark.retire(version.saturating_add(1), item.retired_at);
            }
        }
        mark
    }

    /// Refuses a leaf, or the lack of one, that would undo what this mark was made from.
    pub fn check(&self, subject: &Subject, leaf: Option<&Leaf>) -> Result<(), LogError> {
        let lie = |lie| Err(LogError::FalseState { subject: subject.to_string(), lie });
        let Some(leaf) = leaf else {
            // An audit leaves the map when its version does.
            let may_leave = matches!(subject, Subject::Audit(..));
            return if may_leave { Ok(()) } else { lie("is left out, and was listed before") };
        };
        let shown = Self::of(leaf);
        if shown.length < self.length {
            return lie("has a shorter history than before");
        }
        for (item, entry) in leaf.entries().filter(|(_, entry)| entry.kind != "reset") {
            if entry.sequence < self.every_sequence.max(shown.every_sequence) {
                return lie("has an entry that was revoked or reset");
            }
            if shown.reset_sequence < self.reset_sequence {
                return lie("is back without a reset by the root key");
            }
            if shown.last_sequence < self.last_sequence {
                return lie("has an entry that was replaced");
            }
            let Some(version) = version(&entry) else { continue };
            if shown.version < self.version {
                return lie("lacks a version that was seen before");
            }
            if self
                .retirements
                .iter()
                .any(|(&before, &at)| version < before && at < item.retired_at)
            {
                return lie("puts off the retirement of a version");
            }
        }
        Ok(())
    }

    fn tighten(&mut self, other: &Self) {
        self.length = self.length.max(other.length);
        self.every_sequence = self.every_sequence.max(other.every_sequence);
        self.last_sequence = self.last_sequence.max(other.last_sequence);
        self.reset_sequence = self.reset_sequence.max(other.reset_sequence);
        self.version = self.version.max(other.version);
        other.retirements.iter().for_each(|(&before, &at)| self.retire(before, at));
    }

    fn retire(&mut self, before: u64, at: u64) {
        if at < self.retirements.get(&before).copied().unwrap_or(u64::MAX) {
            self.retirements.insert(before, at);
        }
        if self.retirements.len() > KEPT_RETIREMENTS {
            self.retirements.pop_first();
        }
    }
}

fn version(entry: &Entry) -> Option<u64> {
    #[derive(Deserialize)]
    struct Numbered {
        version: u64,
    }
    let manifest = (entry.kind == "manifest").then_some(&entry.body)?;
    serde_json::from_str(manifest).ok().map(|Numbered { version }| version)
}
