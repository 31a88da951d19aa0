//! `quoth key rotate` and `quoth key adopt`
//!
//! An entry counts only while its signer's grant does, so the successor signs each one again before
//! the old key is revoked. At no point in between does a client find anything missing.

use std::fs::{self, File};
use std::iter;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use quoth_client::Config;
use quoth_merkle_commit::io::{Draft, write_secret};
use quoth_merkle_commit::log::{
    Grant, KeyKind, Limits, PublicKey, Registry, Revocation, Role, Room, SigningKey, Statement,
    Subject,
};
use quoth_pkcs11::{NewKeys, Uri};

use super::options::{Lifetime, Signer, SignerRole};
use super::{grant, key};
use crate::keys::KeyFile;
use crate::output;
use crate::publisher::writable_log;

/// The successor is saved beside the old key first, so a run that was cut short can be repeated.
/// It is made on `token`, or else where the old key is.
pub fn rotate(
    config: &Config,
    file: &Path,
    token: Option<Uri>,
    lifetime: &Lifetime,
    signer: &Signer,
) -> Result<()> {
    let unreadable = || format!("cannot read the key {}", file.display());
    let file = fs::canonicalize(file).with_context(unreadable)?;
    let claim = File::open(&file).with_context(unreadable)?;
    claim.try_lock().ok().context("that key is being rotated already")?;
    // The old key signs nothing, so it can be replaced even if its token is lost.
    let (old_file, root) = (KeyFile::read(&file)?, signer.key(config, SignerRole::Root)?);
    let old = old_file.public().clone();
    ensure!(
        old.kind() == KeyKind::Note && old != config.trust.root_key && old != config.trust.log_key,
        "clients pin root's, the log's and witnesses' keys, so no entry in the log can replace one"
    );
    let (log, label) = (writable_log(config)?, old.label());
    let next_file = file.with_added_extension("next");
    if !next_file.exists() {
        ensure!(
            grant::find(&log.registry()?, &old.to_string(), None)?.role != Role::Auditor,
            "clients pin an auditor's key; grant a new one, run `quoth key adopt`, \
             and revoke the old one once they have it"
        );
        let token = token.clone().or(old_file.uri().map(Uri::without_key));
        let mut new_keys = NewKeys::default();
        let successor = key::make(old.name(), KeyKind::Note, token.as_ref(), &mut new_keys)?;
        ensure!(*successor.public() != old, "--pkcs11 names the key that is to be replaced");
        write_secret(&next_file, successor.to_secret_text().as_bytes())?;
        key::keep(new_keys);
    }
    let successor = KeyFile::read(&next_file)?;
    let is_in_place = match (successor.uri(), &token) {
        (Some(found), Some(wanted)) => wanted.covers(found),
        (Some(_), None) => true,
        (None, _) => token.is_none() && old_file.uri().is_none(),
    };
    ensure!(
        is_in_place,
        "{} is left from another rotation, and its key is not on the token that this one uses; \
         finish that rotation, or move the file away",
        next_file.display()
    );
    let successor = successor.open()?;
    let (key, new_label) = (successor.public(), successor.public().label());
    ensure!(*key != old, "{} is the same key; remove it", next_file.display());

    let rotation = log.append(|registry, now| {
        let is_granted = registry.grant(&new_label, now).is_ok();
        let role = match registry.standing_grant(&label) {
            Some(grant) => grant.role.clone(),
            None if is_granted => return Ok(Vec::new()),
            None => bail!("it was revoked, so it has nothing to hand over"),
        };
        let grant = Grant { key: key.clone(), role, expires_at: lifetime.expires_at() };
        let revocation = Revocation::rotation(&new_label);
        let handover = handover(registry, &label, &successor, now);
        let budgets = budgets_for_successor(registry, &old, &handover)?;
        let mut drafts: Vec<_> = (0..budgets).map(|_| grant::draft(&grant, &root)).collect();
        drafts.extend(handover);
        let (subject, statement) = (Subject::Key(label.clone()), Statement::Revocation(revocation));
        drafts.push(Draft { signer: &root, subject, statement });
        Ok(drafts)
    });
    rotation.with_context(|| format!("cannot rotate {label}; run this again to go on"))?;
    fs::rename(&next_file, &file).with_context(|| format!("cannot replace {}", file.display()))?;
    Ok(output::print(&format!("rotated {label} to {key}"))?)
}

pub fn adopt(config: &Config, predecessor: &str, successor: &SigningKey) -> Result<()> {
    let (label, mut report) = (successor.public().label(), None);
    let adoption = writable_log(config)?.append(|registry, now| {
        let old = grant::find(registry, predecessor, Some(successor.public()))?;
        let new = registry.grant(&label, now).ok().context("it has no live grant")?;
        let drafts = handover(registry, &old.key.label(), successor, now);
        for Draft { subject, .. } in &drafts {
            // Otherwise an entry by a key kept in a cluster could be passed off as `sealed`.
            ensure!(
                matches!(subject, Subject::Audit(..))
                    || new.authority_over(subject) == old.authority_over(subject),
                "the two keys may not vouch for {subject} at the same level"
            );
        }
        report.get_or_insert(format!("{} entries of {}", drafts.len(), old.key.label()));
        Ok(drafts)
    });
    adoption.with_context(|| format!("cannot adopt with the key {label}"))?;
    Ok(output::print(&format!("{label} adopted {}", report.unwrap_or_default()))?)
}

/// How many budgets the successor needs: enough for what the old key had left, and for twice the
/// hand-over.
fn budgets_for_successor(
    registry: &Registry,
    old: &PublicKey,
    handover: &[Draft],
) -> Result<usize> {
    // Any key of the same name gives entries of the same size, and a token is slow to sign.
    let stand_in = SigningKey::generate(old.name(), KeyKind::Note)?;
    let entries = handover.iter().filter_map(|Draft { subject, statement, .. }| {
        registry.draft(subject.clone(), statement).sign(&stand_in).ok()
    });
    let cost = entries.fold(Room::default(), |cost, entry| cost + Room::of(&entry));
    let (left, budget) = (registry.budget_left(&old.label()), Limits::default().budget);
    let totals = iter::successors(Some(budget), |&total| Some(total + budget));
    Ok(1 + totals.take_while(|total| !total.holds(left) || !total.holds(cost + cost)).count())
}

fn handover<'a>(
    registry: &Registry,
    label: &str,
    signer: &'a SigningKey,
    now: u64,
) -> Vec<Draft<'a>> {
    let statements = registry.handover(label, signer.public(), now).into_iter();
    statements.map(|(subject, statement)| Draft { signer, subject, statement }).collect()
}
