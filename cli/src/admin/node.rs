//! `quoth node`

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::*;
use quoth_client::Config;
use quoth_enrol::Enrolment;
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::{Lapse, Level, Node, PublicKey, Registry, Statement, Subject};
use quoth_merkle_commit::{Digest, Name};
use serde_json::json;

use super::challenge::Challenge;
use super::options::{Lifetime, Signer, SignerRole};
use super::{inspect, platform, text};
use crate::output;
use crate::publisher::{append, writable_log};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Challenge a node, explain its boot, and print the PCRs to pin for `quoth platform add`.
    Inspect(inspect::Arguments),
    /// Challenge a node and log its attestation key. Run it again to renew.
    #[command(alias = "enrol")]
    Enroll(Enroll),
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
    /// Accept whichever TPM answers, if the log has none for a node of this name. Only for
    /// platforms of level dev.
    #[arg(long)]
    any_tpm: bool,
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
    }
}

fn enroll(config: &Config, arguments: Enroll) -> Result<()> {
    let Enroll { challenge, name, platform: platforms, any_tpm, report, lifetime, signer } =
        arguments;
    let (key, registry) =
        (signer.key(config, SignerRole::Platform)?, writable_log(config)?.registry()?);
    let boots = platforms.iter().map(|name| match registry.platform(name, now()) {
        Ok(listed) if any_tpm && listed.entry.level > Level::Dev => {
            Err(anyhow!("--any-tpm is for level dev, and the platform {name} is above it"))
        }
        Ok(listed) => Ok((name, listed.entry)),
        Err(Lapse::Unlisted) => Err(anyhow!(
            "the platform {name} is not in the log; add it with `quoth platform add {name}`"
        )),
        Err(lapse) => Err(anyhow!("the platform {name} {lapse}")),
    });
    let boots = boots.collect::<Result<Vec<_>>>()?;
    let known = certificate_of(&registry, &name, key.public());
    // Whoever can redirect the connection could otherwise have a genuine TPM of their own enrolled.
    ensure!(
        challenge.names_its_tpm() || known.is_some() || any_tpm,
        "say which TPM is meant with --ek-sha256; `quoth doctor --attester SOCKET` prints it on the node"
    );

    let Enrolment { key_name, attestation_key, ek_certificate, sha256_pcrs } =
        challenge.run(known.filter(|_| !challenge.names_its_tpm()))?;
    let booted = platform::booted(&boots, &sha256_pcrs)?;
    let (subject, expires_at) = (Subject::Node(key_name), lifetime.expires_at());
    let ek_certificate_sha256 = ek_certificate.sha256();
    let facts = json!({
        "format": 1,
        "subject": subject.to_string(),
        "ek_certificate_sha256": ek_certificate_sha256,
        "ek_modulus": BASE64_STANDARD.encode(ek_certificate.modulus()),
    });
    let summary =
        format!("enrolled {name}, booted as {booted}, until {}: {subject}", text::date(expires_at));
    let node = Node { name, attestation_key, ek_certificate_sha256, platforms, expires_at };
    append(config, &key, subject, &Statement::Node(node))?;
    if let Some(path) = report {
        fs::write(&path, facts.to_string())
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(output::print(&summary)?)
}

/// The certificate of the node with this name, if the log has vouched for exactly one such TPM and
/// has not revoked it. Entries by a key of a lower level are ignored, or that key could choose the
/// TPM.
fn certificate_of(registry: &Registry, name: &Name, enroller: &PublicKey) -> Option<Digest> {
    let level =
        |key: &PublicKey, subject| registry.standing_grant(&key.label())?.authority_over(subject);
    let trusted = registry
        .listings(now())
        .filter(|it| matches!(it.live_until, Ok(_) | Err(Lapse::Expired | Lapse::SignerExpired)))
        .filter(|it| level(it.signer, it.subject) >= level(enroller, it.subject));
    let mut found = trusted.filter_map(|listing| match listing.statement {
        Statement::Node(node) if node.name == *name => Some(node.ek_certificate_sha256),
        _ => None,
    });
    found.next().filter(|&first| found.all(|other| other == first))
}
