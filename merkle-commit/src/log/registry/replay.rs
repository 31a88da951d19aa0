//! The rules by which one entry changes the registry.

use std::sync::Arc;

use signed_note::{Note, VerificationError, Verifier, Verifiers};

use super::{History, Lapse, Registry, SignedManifest};
use crate::log::{Entry, Grant, KeyKind, PublicKey, Statement, Subject, keys};
use crate::{Digest, Manifest};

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
    #[error("root signed an entry that this release does not understand")]
    RootNotUnderstood,
}

impl Registry {
    /// Replays the next entry of the log.
    pub fn apply(&mut self, signed: &[u8]) -> Result<(), Refusal> {
        let note = Note::from_bytes(signed).map_err(|_| Refusal::Malformed)?;
        let signer = self.signer_of(&note).ok_or(Refusal::Unauthorised)?.clone();
        if !Entry::is_meant_for(note.text(), &self.origin) {
            return Err(Refusal::OtherLog);
        }
        let by_root = signer == self.root;
        let entry = Entry::parse(note.text());
        let statement = entry.as_ref().and_then(Entry::statement);
        if by_root && statement.is_none() {
            return Err(Refusal::RootNotUnderstood);
        }
        let entry = entry.ok_or(Refusal::Malformed)?;
        let authorised = match &statement {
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
        history.advance(&entry, Digest::of(note.text()), by_root && revokes)?;
        history.extend(&entry.subject, statement, signer).map_err(Refusal::Subject)
    }

    /// A key needs a grant for the subject, at a level no lower than that of the key behind it now.
    fn may_follow(&self, signer: &PublicKey, subject: &Subject) -> bool {
        let authority =
            |key: &PublicKey| self.standing_grant(&key.label())?.authority_over(subject);
        let incumbent = self.histories.get(subject).and_then(|history| history.current.as_ref());
        authority(signer).is_some()
            && authority(signer) >= incumbent.and_then(|(_, key)| authority(key))
    }

    fn signer_of(&self, note: &Note) -> Option<&PublicKey> {
        match &note.verify(self).ok()?.0[..] {
            [signature] => self.known_key(signature.name(), signature.id()),
            _ => None,
        }
    }

    fn known_key(&self, name: &str, id: u32) -> Option<&PublicKey> {
        let label = keys::label(name, id);
        if label == self.root.label() {
            return Some(&self.root);
        }
        self.standing_grant(&label).map(|grant| &grant.key)
    }

    /// An unrevoked grant, expired or not.
    fn standing_grant(&self, label: &str) -> Option<&Grant> {
        match self.current(&Subject::Key(label.to_owned())) {
            Ok((Statement::Grant(grant), _)) => Some(grant),
            _ => None,
        }
    }
}

impl Verifiers for Registry {
    fn verifier(&self, name: &str, id: u32) -> Result<&dyn Verifier, VerificationError> {
        let key = self.known_key(name, id).map(|key| key as &dyn Verifier);
        key.ok_or_else(|| VerificationError::UnknownKey { name: name.to_owned(), id })
    }
}

impl History {
    /// Gives the entry its place. Root's revocation takes the next one whatever it says, so that a
    /// stolen key cannot void it by getting there first.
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
            // What is missing may have been a revocation.
            self.ended = Some(Lapse::BrokenHistory);
            return Err(Refusal::Subject(Lapse::BrokenHistory));
        }
        self.length += 1;
        self.last_hash = Some(hash);
        Ok(())
    }

    fn extend(
        &mut self,
        subject: &Subject,
        statement: Option<Statement>,
        signer: PublicKey,
    ) -> Result<(), Lapse> {
        match (&statement, self.ended, subject) {
            (Some(Statement::Reset(_)), ..) => {
                (self.current, self.ended, self.versions) = (None, None, Vec::new());
                return Ok(());
            }
            (_, None, _) => {}
            (_, Some(Lapse::Revoked | Lapse::NotUnderstood), Subject::Dataset(_)) => {
                self.versions.clear()
            }
            (_, Some(lapse), _) => return Err(lapse),
        }
        // Versions may skip those that this release could not read, but each took an entry.
        let next_versions = self.last_version + 1..=self.length;
        let understood = match (&statement, subject) {
            (Some(Statement::Revocation(_)), _) => {
                self.ended = Some(Lapse::Revoked);
                return Ok(());
            }
            (Some(Statement::Grant(grant)), Subject::Key(label)) => {
                grant.key.label() == *label && grant.key.kind() == KeyKind::Note
            }
            (Some(Statement::Manifest(json)), Subject::Dataset(name)) => {
                match Manifest::parse(json.as_bytes()) {
                    Ok(manifest)
                        if manifest.name == *name && next_versions.contains(&manifest.version) =>
                    {
                        self.last_version = manifest.version;
                        let (json, digest) = (json.clone(), Digest::of(json.as_bytes()));
                        self.versions.push((
                            Arc::new(SignedManifest { manifest, json, digest }),
                            signer.clone(),
                        ));
                        true
                    }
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
        self.ended = (!understood).then_some(Lapse::NotUnderstood);
        self.ended.map_or(Ok(()), Err)
    }
}
