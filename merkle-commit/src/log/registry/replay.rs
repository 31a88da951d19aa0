//! The rules by which one entry changes the registry.

use std::sync::Arc;

use signed_note::{Note, VerificationError, Verifier, Verifiers};

use super::{History, Lapse, Registry, SignedManifest};
use crate::log::{Entry, Grant, KeyKind, Level, PublicKey, Statement, Subject, keys};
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
        let by_root = signer == self.root;
        let unreadable = if by_root { Refusal::RootNotUnderstood } else { Refusal::Malformed };
        let entry = Entry::parse(note.text()).ok_or(unreadable)?;
        if entry.origin != self.origin {
            return Err(Refusal::OtherLog);
        }
        let statement = entry.statement();
        let authority = match &statement {
            None if by_root => return Err(Refusal::RootNotUnderstood),
            Some(Statement::Grant(_) | Statement::Revocation(_)) if by_root => Some(Level::Sealed),
            _ if by_root => None,
            _ => {
                self.standing_grant(&signer.label()).and_then(|g| g.authority_over(&entry.subject))
            }
        };
        let revokes = matches!(statement, Some(Statement::Revocation(_)));
        let known = self.histories.get(&entry.subject);
        if authority.is_none() || known.is_some_and(|history| authority < history.authority) {
            return Err(Refusal::Unauthorised);
        }
        if revokes && known.is_none() {
            return Err(Refusal::Subject(Lapse::Unlisted));
        }

        let history = self.histories.entry(entry.subject.clone()).or_default();
        if entry.sequence <= history.length {
            return Err(Refusal::Replayed);
        }
        // What is missing may have been a revocation, so a gap ends the subject.
        if (entry.sequence, entry.predecessor) != (history.length + 1, history.last_hash) {
            history.ended = Some(Lapse::BrokenHistory);
            return Err(Refusal::Subject(Lapse::BrokenHistory));
        }
        history.length += 1;
        history.last_hash = Some(Digest::of(note.text()));
        history.authority = authority;
        history.extend(&entry.subject, statement, signer).map_err(Refusal::Subject)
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
    fn extend(
        &mut self,
        subject: &Subject,
        statement: Option<Statement>,
        signer: PublicKey,
    ) -> Result<(), Lapse> {
        match (self.ended, subject) {
            (None, _) | (Some(Lapse::Revoked), Subject::Dataset(_)) => {}
            (Some(lapse), _) => return Err(lapse),
        }
        let understood = match (&statement, subject) {
            (Some(Statement::Revocation(_)), _) => {
                self.ended = Some(Lapse::Revoked);
                self.versions.clear();
                return Ok(());
            }
            (Some(Statement::Grant(grant)), Subject::Key(label)) => {
                grant.key.label() == *label && grant.key.kind() == KeyKind::Note
            }
            (Some(Statement::Manifest(json)), Subject::Dataset(name)) => {
                match Manifest::parse(json.as_bytes()) {
                    Ok(manifest)
                        if manifest.name == *name && manifest.version == self.last_version + 1 =>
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
