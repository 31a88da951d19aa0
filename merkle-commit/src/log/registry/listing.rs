//! The registry as a table, for the people who look after it.

use std::collections::BTreeSet;

use super::{Lapse, Registry};
use crate::Digest;
use crate::log::{PublicKey, Statement, Subject};

/// Where one subject stands.
#[derive(Debug)]
#[non_exhaustive]
pub struct Listing<'a> {
    /// The subject.
    pub subject: &'a Subject,
    /// The last statement about it that was not a revocation.
    pub statement: &'a Statement,
    /// The key that vouches for that.
    pub signer: &'a PublicKey,
    /// The Unix time at which it or its signer's grant expires, or else why it does not count.
    pub live_until: Result<u64, Lapse>,
}

impl Registry {
    /// Every subject that has a statement, live or not, in order.
    pub fn listings(&self, now: u64) -> impl Iterator<Item = Listing<'_>> {
        self.histories.iter().filter_map(move |(subject, history)| {
            let (statement, signer) = history.current.as_ref()?;
            Some(Listing { subject, statement, signer, live_until: self.live_until(subject, now) })
        })
    }

    /// The Unix time at which the subject or its signer's grant expires.
    pub fn live_until(&self, subject: &Subject, now: u64) -> Result<u64, Lapse> {
        let own_expiry = match subject {
            Subject::Key(label) => return Ok(self.grant(label, now)?.expires_at),
            Subject::Node(name) => self.node(name, now)?.entry.expires_at,
            _ => self.live(subject, now).map(|_| u64::MAX)?,
        };
        let (_, signer) = self.current(subject)?;
        Ok(own_expiry.min(self.grant(&signer.label(), now)?.expires_at))
    }

    /// What `successor` must sign so that nothing lapses when the key `label` does: all that rests
    /// on that key and has not been revoked, replaced or retired. A revoked key hands nothing over.
    pub fn handover(
        &self,
        label: &str,
        successor: &PublicKey,
        now: u64,
    ) -> Vec<(Subject, Statement)> {
        let Some(grant) = self.standing_grant(label) else { return Vec::new() };
        let unretired: BTreeSet<Digest> = (self.dataset_names())
            .filter(|&name| self.current(&Subject::Dataset(name.clone())).is_ok())
            .flat_map(|name| self.unretired_versions(name, now))
            .map(|it| Digest::of(it.version.json.as_bytes()))
            .collect();
        let mut statements = Vec::new();
        for subject in self.histories.keys() {
            let Ok((statement, signer)) = self.current(subject) else { continue };
            match subject {
                _ if grant.authority_over(subject).is_none() => {}
                Subject::Dataset(name) => statements.extend(
                    (self.unretired_versions(name, now).filter(|it| it.signer.label() == label))
                        .map(|it| (subject.clone(), Statement::Manifest(it.version.json.clone()))),
                ),
                _ if signer.label() != label => {}
                Subject::Audit(manifest, _) => {
                    let subject = Subject::Audit(*manifest, successor.label());
                    if unretired.contains(manifest) && !self.histories.contains_key(&subject) {
                        statements.push((subject, statement.clone()));
                    }
                }
                _ => statements.push((subject.clone(), statement.clone())),
            }
        }
        statements
    }
}
