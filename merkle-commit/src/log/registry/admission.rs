//! The rules that a writer applies to a new entry, beyond those of replay.
//!
//! Readers apply none of them, so they can change without changing what any log says. The log
//! server has the same rules in `server/internal/rules`, and `tests/parity` checks that the two
//! agree.

use super::{Lapse, Refusal, Registry, Room, padding};
use crate::log::{Entry, Statement, Subject, entry};

/// Why a writer does not add an entry to the log.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Objection {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the signing key's grant has expired")]
    GrantExpired,
    #[error("the entry is padded, or not in the plain form that the log takes: {0}")]
    Padded(&'static str),
    #[error("the log has this statement from this key already")]
    Repeated,
    #[error("the audit is of a manifest that is not in the log; audit a published version")]
    UnknownManifest,
    #[error(
        "the key {0} has spent its budget in the log; root can add one with `quoth grant budget {0}`, \
         or should revoke the key if `quoth log show` lists entries that nobody expected"
    )]
    BudgetSpent(String),
    #[error(
        "the log is nearly as large as clients replay, and keeps the rest for revocations; \
         start a new log with `quoth init`"
    )]
    LogFull,
}

impl Registry {
    /// Replays a new entry, if a writer may add it at the Unix time `now`. [`Objection::Repeated`]
    /// changes nothing. After any other error, this is no longer the log's state.
    pub fn admit(&mut self, signed: &[u8], now: u64) -> Result<(), Objection> {
        let verdict = self.judge(signed, now);
        if verdict != Err(Objection::Repeated) {
            self.apply(signed)?;
        }
        verdict
    }

    /// What the key with this label may still add to the log.
    pub fn budget_left(&self, label: &str) -> Room {
        self.accounts.left(label)
    }

    /// Takes the signature on trust, since replay checks it next.
    fn judge(&self, signed: &[u8], now: u64) -> Result<(), Objection> {
        let (text, signer) = entry::split_unchecked(signed)
            .ok_or(Objection::Padded("it has more than one signature"))?;
        let entry = Entry::parse(text).ok_or(Refusal::Malformed)?;
        let statement = entry.statement().ok_or(Refusal::Malformed)?;
        let payer = (signer != self.root.label()).then_some(signer.as_str());
        if payer.is_some_and(|label| self.grant(label, now) == Err(Lapse::Expired)) {
            return Err(Objection::GrantExpired);
        }
        padding::check(text, &entry, &statement).map_err(Objection::Padded)?;
        if let (Statement::Audit(_), Subject::Audit(manifest, _)) = (&statement, &entry.subject)
            && !self.manifests.contains(manifest)
        {
            return Err(Objection::UnknownManifest);
        }
        if self.has_said(&signer, &entry.subject, &statement) {
            return Err(Objection::Repeated);
        }
        self.accounts.afford(signed, payer, matches!(statement, Statement::Revocation(_)))
    }

    /// Whether this same key has made the statement already, and it still stands. A retirement
    /// outlives its signer, so any key's will do.
    fn has_said(&self, signer: &str, subject: &Subject, statement: &Statement) -> bool {
        let may_speak = self.standing_grant(signer).and_then(|it| it.authority_over(subject));
        if let (Statement::Retirement(it), Subject::Retirement(name)) = (statement, subject) {
            return may_speak.is_some() && self.has_retired(name, *it);
        }
        let (Some(_), Ok((standing, key))) = (may_speak, self.current(subject)) else {
            return false;
        };
        match (statement, standing) {
            (Statement::Manifest(json), _) => (self.histories[subject].versions.iter())
                .any(|it| it.version.json == *json && it.signer.label() == signer),
            // No client reads an audit's date.
            (Statement::Audit(_), Statement::Audit(_)) => true,
            _ => statement == standing && key.label() == signer,
        }
    }
}
