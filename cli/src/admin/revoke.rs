//! `quoth revoke` and `quoth reset`

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use quoth_client::Config;
use quoth_merkle_commit::io::Draft;
use quoth_merkle_commit::log::{Lapse, Registry, Revocation, Statement, Subject};

use super::options::{Signer, SignerRole};
use super::{grant, release};
use crate::output;
use crate::publisher::writable_log;

#[derive(clap::Args)]
pub struct Arguments {
    /// The kind of subject.
    kind: Kind,
    /// Its ID in `quoth log status`. A node's name, a key's name or an enclave's file also works.
    id: String,
    /// The reason, which is public and stays in the log.
    #[arg(long, value_name = "TEXT", default_value = "")]
    reason: String,
    #[command(flatten)]
    signer: Signer,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    Dataset,
    Node,
    Enclave,
    Platform,
    Key,
    Audit,
}

pub fn revoke(config: &Config, arguments: &Arguments) -> Result<()> {
    let role = match arguments.kind {
        Kind::Dataset => SignerRole::Publisher,
        Kind::Node | Kind::Enclave | Kind::Platform => SignerRole::Platform,
        Kind::Key | Kind::Audit => SignerRole::Root,
    };
    let is_due = |standing| standing != Err(Lapse::Revoked);
    for (subject, _) in arguments.log(config, role, Statement::Revocation, is_due)? {
        output::print(&format!("{subject} is revoked"))?;
    }
    Ok(())
}

pub fn reset(config: &Config, arguments: &Arguments) -> Result<()> {
    // Only a lapsed subject is reset. Resetting a live one would be a revocation that anyone with
    // the role could undo.
    let is_due = |standing: Result<u64, Lapse>| standing.is_err();
    for (subject, was_due) in arguments.log(config, SignerRole::Root, Statement::Reset, is_due)? {
        let outcome = if was_due { "can be listed again" } else { "is live, and was left alone" };
        output::print(&format!("{subject} {outcome}"))?;
    }
    Ok(())
}

impl Arguments {
    /// Logs `statement` for each named subject that `is_due`. Returns all the named subjects, and
    /// whether each was due.
    fn log(
        &self,
        config: &Config,
        role: SignerRole,
        statement: fn(Revocation) -> Statement,
        is_due: impl Fn(Result<u64, Lapse>) -> bool,
    ) -> Result<Vec<(Subject, bool)>> {
        let (signer, mut subjects) = (&self.signer.key(config, role)?, Vec::new());
        let statement = statement(Revocation { reason: self.reason.clone() });
        let outcome = writable_log(config)?.append(|registry, now| {
            let judge =
                |subject: Subject| (subject.clone(), is_due(registry.live_until(&subject, now)));
            subjects = self.subjects(registry, now)?.into_iter().map(judge).collect();
            let due = subjects.iter().filter(|(_, is_due)| *is_due).map(|(it, _)| it.clone());
            let draft = |subject| Draft { signer, subject, statement: statement.clone() };
            anyhow::Ok(due.map(draft).collect())
        });
        outcome
            .with_context(|| format!("cannot log that with the key {}", signer.public().label()))?;
        Ok(subjects)
    }

    /// The subjects that the ID names. A node has one for each attestation key that it was enrolled
    /// with.
    fn subjects(&self, registry: &Registry, now: u64) -> Result<Vec<Subject>> {
        let kind = self.kind.to_possible_value().expect("no kind is hidden");
        let (kind, id) = (kind.get_name(), self.id.as_str());
        let exact =
            Subject::parse(&format!("{kind}/{}", id.trim_start_matches(&format!("{kind}/"))));
        let exact = match (exact, self.kind) {
            (None, Kind::Enclave) => Some(Subject::Enclave(release::digest(id)?)),
            (exact, _) => exact,
        };
        if let Some(subject) =
            exact.filter(|it| registry.live_until(it, now) != Err(Lapse::Unlisted))
        {
            return Ok(vec![subject]);
        }
        let named = registry.listings(now).filter(|listing| match listing.statement {
            Statement::Node(node) => self.kind == Kind::Node && node.name.as_str() == id,
            Statement::Grant(it) => self.kind == Kind::Key && grant::is_called(&it.key, id),
            _ => false,
        });
        let subjects: Vec<_> = named.map(|listing| listing.subject.clone()).collect();
        ensure!(!subjects.is_empty(), "the log lists no such {kind}; see `quoth log status`");
        // Revoked keys make a name ambiguous too, or repeating the command would revoke a key's
        // successor.
        let listed = subjects.iter().map(Subject::to_string).collect::<Vec<_>>().join(", ");
        ensure!(
            self.kind != Kind::Key || subjects.len() == 1,
            "several keys have that name; choose among {listed}"
        );
        Ok(subjects)
    }
}
