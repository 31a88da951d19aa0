//! Plays root and the platform team for a development deployment.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use quoth_enrol::Enrolment;
use quoth_merkle_commit::io::{now, write_secret};
use quoth_merkle_commit::log::{
    Grant, Lapse, Level, Node, Platform, PlatformDuty, Release, Role, SigningKey, Statement,
    Subject,
};
use quoth_merkle_commit::{Digest, Name};

use crate::authority::{Authority, LOG, key_file};
use crate::publisher::read_key;

const ORIGIN_PREFIX: &str = "quoth.invalid/dev/";

const DAY: u64 = 24 * 3600;
const LIFETIME: u64 = 365 * DAY;
const RENEW_WITHIN: u64 = 90 * DAY;

/// Loads the keys in `dir`, and makes them if it has no log yet.
pub fn open(dir: &Path) -> Result<Authority> {
    let (log_key, has_log) = (dir.join(key_file("log")), dir.join(LOG).exists());
    let origin = match has_log || log_key.exists() {
        true => read_key(&log_key)?.public().name().to_owned(),
        false => format!("{ORIGIN_PREFIX}{:016x}", getrandom::u64()?),
    };
    ensure!(
        origin.starts_with(ORIGIN_PREFIX),
        "{} holds a real deployment's log; give `quoth dev` another --dir",
        dir.display()
    );
    Authority::new(dir, &origin, |path, name, kind| {
        if !has_log && !path.exists() {
            write_secret(path, SigningKey::generate(name, kind)?.to_secret_text().as_bytes())?;
        }
        read_key(path)
    })
}

/// Logs the grants, these releases, the platform and the node, unless the log has
/// them already.
pub fn vouch_for(
    keys: &Authority,
    node: Enrolment,
    enclaves: Vec<(Digest, Release)>,
) -> Result<()> {
    let Enrolment { key_name, attestation_key, endorsement, sha256_pcrs, .. } = node;
    let (now, name): (u64, Name) = (now(), "dev".parse()?);
    let (soon, expires_at) = (now + RENEW_WITHIN, now + LIFETIME);
    let mut log = keys.log.open()?;
    let (registry, mut entries) = (log.registry(), Vec::new());

    let vouches = Role::Platform { duties: PlatformDuty::ALL.to_vec(), max_level: Level::Dev };
    for (key, role) in [(&keys.publisher, Role::PublisherOfAll), (&keys.platform, vouches)] {
        let (label, key) = (key.public().label(), key.public().clone());
        if registry.grant(&label, soon).is_err() {
            entries.push((Subject::Key(label), Statement::Grant(Grant { key, role, expires_at })));
        }
    }
    for (enclave, release) in enclaves {
        if !registry.release(enclave, now).is_ok_and(|listed| *listed.entry == release) {
            entries.push((Subject::Enclave(enclave), Statement::Release(release)));
        }
    }
    let platform = Platform { level: Level::Dev, sha256_pcrs };
    if !registry.platform(&name, now).is_ok_and(|listed| *listed.entry == platform) {
        entries.push((Subject::Platform(name.clone()), Statement::Platform(platform)));
    }
    if registry.node(&key_name, soon).is_err() {
        let (ek_certificate_sha256, platforms) = (endorsement.sha256(), vec![name.clone()]);
        let node = Node {
            name,
            attestation_key,
            ek_certificate_sha256,
            platforms,
            expires_at,
            cloud: None,
        };
        entries.push((Subject::Node(key_name), Statement::Node(node)));
    }

    for (subject, statement) in entries {
        let signer = if matches!(subject, Subject::Key(_)) { &keys.root } else { &keys.platform };
        let is_revoked = |subject| log.registry().live_until(subject, now) == Err(Lapse::Revoked);
        let signer_key = Subject::Key(signer.public().label());
        if let Some(revoked) = [&subject, &signer_key].into_iter().find(|&it| is_revoked(it)) {
            eprintln!("{subject} is left as it is: {revoked} was revoked; see `quoth reset`");
            continue;
        }
        log = log
            .append(signer, subject.clone(), &statement, now)
            .with_context(|| format!("cannot log {subject}"))?;
    }
    Ok(log.refresh(now)?)
}
