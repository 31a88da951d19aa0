//! The rules by which one entry changes the registry.

use std::sync::Arc;

use signed_note::{Note, VerificationError, Verifier, Verifiers};

use super::{Lapse, Registry, SignedVersion, SubjectState, Version};
use crate::Digest;
use crate::log::{Entry, Grant, KeyKind, PublicKey, Statement, Subject, entry, keys};

/// Why an entry did not take effect. A reader goes on after all but [`Refusal::RootNotUnderstood`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Refusal {
    #[error("the entry is malformed")]
    Malformed,
    #[error("the entry is meant for another log")]
    OtherLog,
    #[error("the entry is not signed by a key that may speak for its subject")]
    Unauthorised,
    #[error("the entry's place in its subject's history is already taken")]
    Replayed,
    #[error("the entry's subject {0}")]
    Subject(Lapse),
    #[error(
        "the entry would retire its dataset's latest version, or one that is not published yet"
    )]
    RetiresLatest,
    #[error("root signed an entry that this release does not understand")]
    RootNotUnderstood,
}

impl Registry {
    /// Replays the next entry of the log.
    pub fn apply(&mut self, signed: &[u8]) -> Result<(), Refusal> {
        self.accounts.count(signed);
        let note = Note::from_bytes(signed).map_err(|_| Refusal::Malformed)?;
        let signer = self.signer_of(&note).ok_or(Refusal::Unauthorised)?.clone();
        self.apply_text(signed, note.text(), signer, false)
    }

    /// Replays an entry that was honoured when this same log was replayed before.
    pub(in crate::log) fn apply_again(&mut self, signed: &[u8]) -> Result<(), Refusal> {
        let parts = entry::split_unchecked(signed);
        match parts.and_then(|(text, label)| Some((text, self.known_key(&label)?.clone()))) {
            Some((text, signer)) => {
                self.accounts.count(signed);
                self.apply_text(signed, text, signer, true)
            }
            None => self.apply(signed),
        }
    }

    fn apply_text(
        &mut self,
        signed: &[u8],
        text: &[u8],
        signer: PublicKey,
        was_honoured: bool,
    ) -> Result<(), Refusal> {
        if !Entry::is_meant_for(text, &self.origin) {
            return Err(Refusal::OtherLog);
        }
        let by_root = signer == self.root;
        let entry = Entry::parse(text);
        let statement = entry.as_ref().and_then(Entry::statement);
        if by_root && statement.is_none() {
            return Err(Refusal::RootNotUnderstood);
        }
        let entry = entry.ok_or(Refusal::Malformed)?;
        let authorised = match &statement {
            // Clients that do not know this subject would stop at root's entry about it.
            _ if by_root && matches!(entry.subject, Subject::Retirement(_)) => false,
            Some(Statement::Grant(_) | Statement::Reset(_)) => by_root,
            Some(Statement::Revocation(_)) if by_root => true,
            _ => self.may_follow(&signer, &entry.subject),
        };
        if !authorised {
            return Err(Refusal::Unauthorised);
        }
        let revokes = matches!(statement, Some(Statement::Revocation(_)));
        if revokes && entry.sequence == 1 {
            return Err(Refusal::Subject(Lapse::Unlisted));
        }

        let history = self.histories.entry(entry.subject.clone()).or_default();
        history.advance(&entry, Digest::of(text), by_root && revokes)?;
        if !by_root {
            self.accounts.charge(&signer.label(), signed);
        }
        if let Subject::Retirement(name) = &entry.subject {
            return self.retire(name, statement);
        }
        let is_repeated = history.current.as_ref().map(|(it, _)| it) == statement.as_ref();
        history
            .extend(&entry.subject, statement, signer, self.accounts.last_index(), was_honoured)
            .map_err(Refusal::Subject)?;
        match (entry.kind.as_str(), entry.subject) {
            ("grant", Subject::Key(label)) => self.accounts.grant(label, is_repeated),
            ("manifest", _) => self.manifests.extend([Digest::of(entry.body.as_bytes())]),
            _ => {}
        }
        Ok(())
    }

    /// A key needs a grant for the subject, at a level no lower than that of the key that vouches
    /// for the subject now.
    fn may_follow(&self, signer: &PublicKey, subject: &Subject) -> bool {
        let authority =
            |key: &PublicKey| self.standing_grant(&key.label())?.authority_over(subject);
        let incumbent = self.histories.get(subject).and_then(|history| history.current.as_ref());
        authority(signer).is_some()
            && authority(signer) >= incumbent.and_then(|(_, key)| authority(key))
    }

    pub(super) fn signer_of(&self, note: &Note) -> Option<&PublicKey> {
        match &note.verify(self).ok()?.0[..] {
            [signature] => self.known_key(&keys::label(signature.name(), signature.id())),
            _ => None,
        }
    }

    pub(super) fn known_key(&self, label: &str) -> Option<&PublicKey> {
        if label == self.root.label() {
            return Some(&self.root);
        }
        self.standing_grant(label).map(|grant| &grant.key)
    }

    /// An unrevoked grant, expired or not.
    pub fn standing_grant(&self, label: &str) -> Option<&Grant> {
        match self.current(&Subject::Key(label.to_owned())) {
            Ok((Statement::Grant(grant), _)) => Some(grant),
            _ => None,
        }
    }
}

impl Verifiers for Registry {
    fn verifier(&self, name: &str, id: u32) -> Result<&dyn Verifier, VerificationError> {
        let key = self.known_key(&keys::label(name, id)).map(|key| key as &dyn Verifier);
        key.ok_or_else(|| VerificationError::UnknownKey { name: name.to_owned(), id })
    }
}

impl SubjectState {
    /// Gives the entry its place in the subject's history. Root's revocation takes the next place
    /// whatever sequence number it has, so that a stolen key cannot void it by getting there first.
    fn advance(
        &mut self,
        entry: &Entry,
        hash: Digest,
        is_root_revocation: bool,
    ) -> Result<(), Refusal> {
        if is_root_revocation {
            if self.root_revocations.contains(&hash) {
                return Err(Refusal::Replayed);
            }
            self.root_revocations.push(hash);
        } else if entry.sequence <= self.length {
            return Err(Refusal::Replayed);
        } else if (entry.sequence, entry.predecessor) != (self.length + 1, self.last_hash) {
            // The missing entry may have been a revocation, unless nothing revokes the subject.
            if !matches!(entry.subject, Subject::Retirement(_)) {
                self.ended = Some(Lapse::BrokenHistory);
            }
            return Err(Refusal::Subject(Lapse::BrokenHistory));
        }
        self.length += 1;
        self.last_hash = Some(hash);
        Ok(())
    }

    pub(super) fn extend(
        &mut self,
        subject: &Subject,
        statement: Option<Statement>,
        signer: PublicKey,
        index: u64,
        was_honoured: bool,
    ) -> Result<(), Lapse> {
        match (&statement, self.ended, subject) {
            (Some(Statement::Reset(_)), ..) => {
                (self.current, self.ended, self.versions) = (None, None, Vec::new());
                self.reset_index = Some(index);
                return Ok(());
            }
            (_, None, _) => {}
            (_, Some(Lapse::Revoked | Lapse::NotUnderstood), Subject::Dataset(_)) => {
                self.versions.clear()
            }
            (_, Some(lapse), _) => return Err(lapse),
        }
        // A version number may skip versions that this release could not read, but each of those
        // took an entry.
        let next_versions = self.last_version.saturating_add(1)..=self.length;
        let understood = match (&statement, subject) {
            (Some(Statement::Revocation(_)), _) => {
                self.ended = Some(Lapse::Revoked);
                return Ok(());
            }
            (Some(Statement::Grant(grant)), Subject::Key(label)) => {
                grant.key.label() == *label && grant.key.kind() == KeyKind::Note
            }
            (Some(Statement::Manifest(json)), Subject::Dataset(name)) => {
                match Version::parse(json, was_honoured).filter(|it| it.name == *name) {
                    Some(version) if next_versions.contains(&version.number) => {
                        self.last_version = version.number;
                        let (version, signer) = (Arc::new(version), signer.clone());
                        self.versions.push(SignedVersion { version, signer, index });
                        true
                    }
                    Some(version) if self.hand_over(&version, &signer, index) => return Ok(()),
                    _ => false,
                }
            }
            (Some(Statement::Audit(_)), Subject::Audit(..))
            | (Some(Statement::Release(_)), Subject::Enclave(_))
            | (Some(Statement::Platform(_)), Subject::Platform(_))
            | (Some(Statement::Node(_)), Subject::Node(_)) => true,
            _ => false,
        };
        self.current = statement.filter(|_| understood).map(|statement| (statement, signer));
        self.current_index = index;
        self.ended = (!understood).then_some(Lapse::NotUnderstood);
        self.ended.map_or(Ok(()), Err)
    }

    /// A manifest that is signed again, byte for byte, changes only who vouches for it. A new
    /// number would not do: audits name its digest, and a set's labels depend on its version.
    fn hand_over(&mut self, version: &Version, successor: &PublicKey, index: u64) -> bool {
        let listed = self.versions.iter_mut().rfind(|it| it.version.number == version.number);
        let Some(listed) = listed.filter(|it| it.version.json == version.json) else {
            return false;
        };
        (listed.signer, listed.index) = (successor.clone(), index);
        if let (true, Some((_, signer))) = (version.number == self.last_version, &mut self.current)
        {
            *signer = successor.clone();
        }
        true
    }
}
