//! `quoth node`

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::*;
use quoth_client::Config;
use quoth_enrol::{EnrolError, Enrolment};
use quoth_merkle_commit::io::{Draft, now};
use quoth_merkle_commit::log::{
    Lapse, Level, Listing, Node, PublicKey, Registry, Statement, Subject,
};
use quoth_merkle_commit::{Digest, Name};
use serde_json::json;

use super::challenge::Challenge;
use super::options::{Lifetime, Signer, SignerRole};
use super::{inspect, text};
use crate::output;
use crate::publisher::{append, writable_log};

/// Stands for the hash of a TPM in an entry whose signer does not vouch for any.
const NO_TPM: Digest = Digest([0; 32]);
/// A retirement's expiry lies this far back, so that a client whose clock is behind refuses too.
const BACKDATING_SECONDS: u64 = 24 * 3600;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Challenge a node, explain its boot, and print the PCRs to pin for `quoth platform add`.
    Inspect(inspect::Arguments),
    /// Challenge a node and log its attestation key. Run it again to renew.
    #[command(alias = "enrol")]
    Enroll(Enroll),
    /// End a node's enrolment now. Unlike after `quoth revoke`, it can be enrolled again without root's key.
    Retire {
        /// The node's name.
        name: Name,
        #[command(flatten)]
        signer: Signer,
    },
}

#[derive(clap::Args)]
pub struct Enroll {
    #[command(flatten)]
    challenge: Challenge,
    /// What people will call the node.
    #[arg(long)]
    name: Name,
    /// A platform that the node may boot. It must be running one of them now.
    #[arg(long, value_name = "NAME", required = true)]
    platform: Vec<Name>,
    /// Write what was enrolled to this file, as JSON.
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    lifetime: Lifetime,
    #[command(flatten)]
    signer: Signer,
}

pub fn run(config: impl Fn() -> Result<Config>, command: Command) -> Result<()> {
    match command {
        Command::Inspect(arguments) => inspect::run(arguments),
        Command::Enroll(arguments) => enroll(&config()?, arguments),
        Command::Retire { name, signer } => retire(&config()?, &name, &signer),
    }
}

fn enroll(config: &Config, arguments: Enroll) -> Result<()> {
    let Enroll { challenge, name, platform: platforms, report, lifetime, signer } = arguments;
    let (key, registry) =
        (signer.key(config, SignerRole::Platform)?, writable_log(config)?.registry()?);
    for name in &platforms {
        match registry.platform(name, now()) {
            Ok(listed) => ensure!(
                !challenge.any_tpm || listed.entry.level == Level::Dev,
                "--any-tpm is for level dev, and the platform {name} is above it"
            ),
            Err(Lapse::Unlisted) => bail!(
                "the platform {name} is not in the log; add it with `quoth platform add {name}`"
            ),
            Err(lapse) => bail!("the platform {name} {lapse}"),
        }
    }
    let (known, is_named) = (tpm_of(&registry, &name, key.public()), challenge.names_its_tpm()?);
    // Whoever can redirect the connection could otherwise have a genuine TPM of their own enrolled.
    ensure!(
        is_named || known.is_some() || challenge.any_tpm,
        "say which TPM is meant with --ek-sha256; `quoth doctor --attester SOCKET` prints it on the node"
    );

    let Enrolment { key_name, attestation_key, endorsement, sha256_pcrs, .. } =
        challenge.run(known.filter(|_| !is_named))?;
    let (booted, _) = quoth_boot::booted(&platforms, &registry, &sha256_pcrs, now())
        .map_err(EnrolError::UnknownBoot)?;
    let (subject, expires_at) = (Subject::Node(key_name), lifetime.expires_at());
    let ek_certificate_sha256 = endorsement.sha256();
    // Who runs a TPM does not change, so a renewal need not say it again.
    let cloud = endorsement.cloud.or_else(|| {
        let mut same_tpm = entries_of(&registry, &name, now()).filter(|(listing, node)| {
            *listing.subject == subject || node.ek_certificate_sha256 == ek_certificate_sha256
        });
        same_tpm.find_map(|(_, node)| node.cloud.clone())
    });
    let facts = json!({
        "format": 2,
        "subject": subject.to_string(),
        "ek_certificate_sha256": ek_certificate_sha256,
        "ek_public": BASE64_STANDARD.encode(endorsement.public_key),
        "cloud": cloud,
    });
    let summary =
        format!("enrolled {name}, booted as {booted}, until {}: {subject}", text::date(expires_at));
    let node = Node { name, attestation_key, ek_certificate_sha256, platforms, expires_at, cloud };
    append(config, &key, subject, &Statement::Node(node))?;
    if let Some(path) = report {
        fs::write(&path, facts.to_string())
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(output::print(&summary)?)
}

fn retire(config: &Config, name: &Name, signer: &Signer) -> Result<()> {
    let (signer, mut retired) = (&signer.key(config, SignerRole::Platform)?, Vec::new());
    let outcome = writable_log(config)?.append(|registry, now| {
        // An entry whose signer's grant has expired would come back with that grant.
        let due = entries_of(registry, name, now).filter(|(_, node)| now < node.expires_at);
        let drafts = due.map(|(listing, node)| {
            let mut node = Node { expires_at: now - BACKDATING_SECONDS, ..node.clone() };
            // Or a renewal would take this key's word for a TPM that a weaker key chose.
            if is_weaker(registry, &listing, signer.public()) {
                node.ek_certificate_sha256 = NO_TPM;
            }
            Draft { signer, subject: listing.subject.clone(), statement: Statement::Node(node) }
        });
        let drafts: Vec<_> = drafts.collect();
        retired = drafts.iter().map(|draft| draft.subject.to_string()).collect();
        anyhow::Ok(drafts)
    });
    outcome.with_context(|| {
        format!("cannot retire {name} with the key {}", signer.public().label())
    })?;
    Ok(output::print(&match retired.is_empty() {
        true => format!("{name} has no enrolment to end"),
        false => format!("retired {name}: {}", retired.join(", ")),
    })?)
}

/// The hash of the TPM of the node with this name, if its live entries name exactly one. With no live
/// entry, the expired ones count. Entries by a key of a lower level are ignored, or that key could
/// choose the TPM.
fn tpm_of(registry: &Registry, name: &Name, enroller: &PublicKey) -> Option<Digest> {
    let (live, expired): (Vec<_>, Vec<_>) = entries_of(registry, name, now())
        .filter(|(listing, _)| !is_weaker(registry, listing, enroller))
        .filter(|(_, node)| node.ek_certificate_sha256 != NO_TPM)
        .partition(|(listing, _)| listing.live_until.is_ok());
    let entries = if live.is_empty() { expired } else { live };
    let mut found = entries.iter().map(|(_, node)| node.ek_certificate_sha256);
    found.next().filter(|&first| found.all(|other| other == first))
}

/// The entries of the node with this name that are live or have only expired.
fn entries_of<'a>(
    registry: &'a Registry,
    name: &Name,
    now: u64,
) -> impl Iterator<Item = (Listing<'a>, &'a Node)> {
    let standing = registry
        .listings(now)
        .filter(|it| matches!(it.live_until, Ok(_) | Err(Lapse::Expired | Lapse::SignerExpired)));
    standing.filter_map(move |listing| match listing.statement {
        Statement::Node(node) if node.name == *name => Some((listing, node)),
        _ => None,
    })
}

/// Whether the entry's signer has a lower level than this key.
fn is_weaker(registry: &Registry, listing: &Listing, than: &PublicKey) -> bool {
    let level =
        |key: &PublicKey| registry.standing_grant(&key.label())?.authority_over(listing.subject);
    level(listing.signer) < level(than)
}
