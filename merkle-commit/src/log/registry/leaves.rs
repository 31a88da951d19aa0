//! Turns a replayed registry into the leaves of the state map, and leaves back into a registry.

use std::collections::BTreeSet;

use signed_note::Note;

use super::retirement::NEVER;
use super::{Lapse, Registry, SubjectState};
use crate::log::{Entry, Item, Leaf, Retirement, Subject, entry};
use crate::{Digest, Name};

/// The most versions in a leaf. A client that needs an older one replays the log.
const MAX_LISTED_VERSIONS: usize = 4;

impl Registry {
    /// Every leaf of the state map, without the items' paths.
    pub(in crate::log) fn leaves(&self, entries: &[impl AsRef<[u8]>]) -> Vec<Leaf> {
        let leaf = |subject| self.leaf(subject, entries);
        let (audits, others): (Vec<_>, Vec<_>) =
            self.histories.keys().partition(|subject| matches!(subject, Subject::Audit(..)));
        let mut leaves: Vec<Leaf> = others.into_iter().filter_map(leaf).collect();
        let datasets = leaves.iter().filter(|leaf| matches!(leaf.subject, Subject::Dataset(_)));
        let listed: BTreeSet<Digest> = (datasets.flat_map(Leaf::entries))
            .filter(|(_, entry)| entry.kind == "manifest")
            .map(|(_, entry)| Digest::of(entry.body.as_bytes()))
            .collect();
        let matters = |it: &&Subject| matches!(it, Subject::Audit(of, _) if listed.contains(of));
        leaves.extend(audits.into_iter().filter(matters).filter_map(leaf));
        leaves
    }

    /// One subject's leaf, without the items' paths. `entries` are those that were replayed.
    pub(in crate::log) fn leaf(
        &self,
        subject: &Subject,
        entries: &[impl AsRef<[u8]>],
    ) -> Option<Leaf> {
        let history =
            self.histories.get(subject).filter(|it| it.length > 0 || it.ended.is_some())?;
        let SubjectState { length, ended, reset_index, current_index, .. } = *history;
        let (statements, older_until) = match subject {
            Subject::Retirement(_) => return None,
            _ if ended.is_some() || history.current.is_none() => (Vec::new(), 0),
            Subject::Dataset(name) => self.listed_versions(name),
            _ => (vec![(current_index, NEVER)], 0),
        };
        let reset = reset_index.filter(|_| ended.is_none()).map(|index| (index, NEVER));
        let item = |(index, retired_at): (u64, u64)| {
            let signed = entries[index as usize].as_ref().into();
            Item { index, retired_at, path: Vec::new(), signed }
        };
        let items = reset.into_iter().chain(statements).map(item).collect();
        Some(Leaf { subject: subject.clone(), length, ended, older_until, items })
    }

    /// The index and the end of each version that a leaf lists, and the end of the next older one.
    /// Replay has no clock, so the latest version's date stands in for one.
    fn listed_versions(&self, name: &Name) -> (Vec<(u64, u64)>, u64) {
        let (mut listed, mut date) = (Vec::new(), None);
        for (logged, end) in self.versions_with_ends(name) {
            if listed.len() == MAX_LISTED_VERSIONS || date.is_some_and(|date| end <= date) {
                return (listed, end);
            }
            date.get_or_insert(logged.version.published_at);
            listed.insert(0, (logged.index, end));
        }
        (listed, 0)
    }

    /// Takes a subject from its leaf, once the grants of its signers have been taken. Only what
    /// counts against the subject is believed without a signature. The error says what is wrong.
    pub(in crate::log) fn adopt(&mut self, leaf: &Leaf) -> Result<(), &'static str> {
        let Leaf { subject, length, ended, items, .. } = leaf;
        let mut history =
            SubjectState { length: *length, ended: *ended, ..SubjectState::default() };
        let (mut retirements, mut is_vouched_for) = (Vec::new(), true);
        for item in items {
            let note = Note::from_bytes(&item.signed).or(Err("has a malformed entry"))?;
            let entry = Entry::parse(note.text()).ok_or("has a malformed entry")?;
            if entry.origin != self.origin {
                return Err("has an entry that is meant for another log");
            }
            if entry.subject != *subject {
                return Err("has an entry about another subject");
            }
            let needs_root = matches!(entry.kind.as_str(), "grant" | "reset");
            // A revoked key is in no leaf, so its signature cannot be checked, and counts for nothing.
            is_vouched_for = needs_root
                || entry::signers_unchecked(&item.signed).any(|it| self.known_key(&it).is_some());
            if !is_vouched_for {
                continue;
            }
            let signer = self.signer_of(&note).ok_or("has an entry with a false signature")?;
            if needs_root && *signer != self.root {
                return Err("has a grant or a reset that the root key did not sign");
            }
            if history
                .extend(subject, entry.statement(), signer.clone(), item.index, false)
                .is_err()
            {
                break;
            }
            let before = history.last_version.saturating_add(1);
            retirements.push(Retirement { before, at: item.retired_at });
        }
        if !is_vouched_for {
            history.ended = Some(Lapse::SignerRevoked);
        }
        self.histories.insert(subject.clone(), history);
        if let Subject::Dataset(name) = subject {
            retirements.into_iter().for_each(|retirement| self.add_retirement(name, retirement));
        }
        Ok(())
    }
}
