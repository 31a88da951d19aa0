//! What the log says now: the state after replaying every entry.
//!
//! Replay never looks at the time, so all readers of one log hold the same state. Expiry is
//! judged when the state is asked a question.

mod admission;
mod budget;
mod leaves;
mod listing;
mod padding;
mod replay;
mod retirement;
mod version;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Entry, Grant, Level, Node, Platform, PublicKey, Release, Statement, Subject};
use crate::{Digest, Name};
pub use admission::Objection;
use budget::Accounts;
pub use budget::{Limits, Room};
pub use listing::Listing;
pub use replay::Refusal;
use retirement::Retirements;
pub use version::SignedManifest;
use version::Version;

/// Every subject's history.
#[derive(Clone)]
pub struct Registry {
    origin: String,
    root: PublicKey,
    histories: BTreeMap<Subject, SubjectState>,
    /// Every manifest that was ever honoured.
    manifests: BTreeSet<Digest>,
    accounts: Accounts,
}

#[derive(Clone, Default)]
struct SubjectState {
    length: u64,
    last_hash: Option<Digest>,
    /// The latest statement that is not a revocation, and who signed it.
    current: Option<(Statement, PublicKey)>,
    /// The index in the log of that statement's entry.
    current_index: u64,
    /// The index in the log of the latest reset.
    reset_index: Option<u64>,
    /// Root's revocations count out of order, so their hashes are kept to count each once.
    root_revocations: Vec<Digest>,
    ended: Option<Lapse>,
    /// A dataset's versions since it was last revoked, oldest first.
    versions: Vec<SignedVersion>,
    last_version: u64,
    /// All that a `retirement/NAME` subject holds. It has no current statement, and never ends.
    retirements: Retirements,
}

/// A version, with the key and the index in the log of the entry that last signed it.
#[derive(Clone)]
struct SignedVersion {
    version: Arc<Version>,
    signer: PublicKey,
    index: u64,
}

/// A live statement, with the highest level that its signer may vouch for.
#[derive(Debug)]
pub struct Listed<'a, T> {
    /// The statement.
    pub entry: &'a T,
    /// The level.
    pub max_level: Level,
}

/// Why the log does not vouch for a subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Lapse {
    #[error("is not in the log")]
    Unlisted,
    #[error("was revoked")]
    Revoked,
    #[error("has expired")]
    Expired,
    #[error("was signed by a key whose grant has expired")]
    SignerExpired,
    #[error("was signed by a key whose grant was withdrawn")]
    SignerRevoked,
    #[error("has an entry that this release does not understand")]
    NotUnderstood,
    #[error("has a history from which an entry is missing")]
    BrokenHistory,
}

impl Registry {
    /// The state of an empty log.
    pub fn new(origin: String, root: PublicKey) -> Self {
        Self::with_limits(origin, root, Limits::default())
    }

    /// The state of an empty log, with other limits for [`Registry::admit`].
    pub fn with_limits(origin: String, root: PublicKey, limits: Limits) -> Self {
        let (histories, manifests) = Default::default();
        Self { origin, root, histories, manifests, accounts: Accounts::new(limits) }
    }

    /// The entry that would add this statement to the subject's history.
    pub fn draft(&self, subject: Subject, statement: &Statement) -> Entry {
        let history = self.histories.get(&subject);
        let (kind, body) = statement.kind_and_body();
        Entry {
            origin: self.origin.clone(),
            kind: kind.to_owned(),
            sequence: history.map_or(0, |history| history.length) + 1,
            predecessor: history.and_then(|history| history.last_hash),
            subject,
            body,
        }
    }

    /// The number that the dataset's next version must have.
    pub fn next_version(&self, name: &Name) -> u64 {
        self.histories
            .get(&Subject::Dataset(name.clone()))
            .map_or(0, |history| history.last_version)
            + 1
    }

    /// Every dataset that was ever published.
    pub fn dataset_names(&self) -> impl Iterator<Item = &Name> {
        self.histories.keys().filter_map(|subject| match subject {
            Subject::Dataset(name) => Some(name),
            _ => None,
        })
    }

    /// The latest version, then any earlier ones that have not been retired yet.
    pub fn live_versions(&self, name: &Name, now: u64) -> Result<Vec<Arc<SignedManifest>>, Lapse> {
        let subject = Subject::Dataset(name.clone());
        self.live(&subject, now)?;
        let versions = self.unretired_versions(name, now);
        let vouched_for = versions.filter(|it| self.authority(&it.signer, &subject, now).is_ok());
        vouched_for.map(|it| it.version.signed_manifest()).collect()
    }

    /// Whether this very key has a live audit of the manifest.
    pub fn is_audited_by(&self, manifest: Digest, auditor: &PublicKey, now: u64) -> bool {
        let subject = Subject::Audit(manifest, auditor.label());
        self.live(&subject, now).is_ok()
            && self.grant(&auditor.label(), now).is_ok_and(|g| g.key == *auditor)
    }

    /// The live grant to the key with this label.
    pub fn grant(&self, label: &str, now: u64) -> Result<&Grant, Lapse> {
        match self.current(&Subject::Key(label.to_owned()))? {
            (Statement::Grant(grant), _) if now < grant.expires_at => Ok(grant),
            _ => Err(Lapse::Expired),
        }
    }

    /// The live release of an enclave program.
    pub fn release(&self, enclave: Digest, now: u64) -> Result<Listed<'_, Release>, Lapse> {
        match self.live(&Subject::Enclave(enclave), now)? {
            (Statement::Release(entry), max_level) => Ok(Listed { entry, max_level }),
            _ => Err(Lapse::Unlisted),
        }
    }

    /// The live platform entry of this name.
    pub fn platform(&self, name: &Name, now: u64) -> Result<Listed<'_, Platform>, Lapse> {
        match self.live(&Subject::Platform(name.clone()), now)? {
            (Statement::Platform(entry), max_level) => Ok(Listed { entry, max_level }),
            _ => Err(Lapse::Unlisted),
        }
    }

    /// The live enrolment of the attestation key with this TPM name.
    pub fn node(&self, key_name: &[u8], now: u64) -> Result<Listed<'_, Node>, Lapse> {
        match self.live(&Subject::Node(key_name.to_vec()), now)? {
            (Statement::Node(entry), max_level) if now < entry.expires_at => {
                Ok(Listed { entry, max_level })
            }
            _ => Err(Lapse::Expired),
        }
    }

    fn live(&self, subject: &Subject, now: u64) -> Result<(&Statement, Level), Lapse> {
        let (statement, signer) = self.current(subject)?;
        Ok((statement, self.authority(signer, subject, now)?))
    }

    fn current(&self, subject: &Subject) -> Result<&(Statement, PublicKey), Lapse> {
        let history = self.histories.get(subject).ok_or(Lapse::Unlisted)?;
        history.ended.map_or(history.current.as_ref().ok_or(Lapse::Unlisted), Err)
    }

    /// The level that the signer's present grant allows, whatever grant it had when it signed.
    fn authority(&self, signer: &PublicKey, subject: &Subject, now: u64) -> Result<Level, Lapse> {
        let grant = self.grant(&signer.label(), now).map_err(|lapse| match lapse {
            Lapse::Expired => Lapse::SignerExpired,
            _ => Lapse::SignerRevoked,
        })?;
        grant.authority_over(subject).filter(|_| grant.key == *signer).ok_or(Lapse::SignerRevoked)
    }
}
