//! `quoth node`

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use quoth_client::Config;
use quoth_enrol::{
    Authorities, Candidate, EndorsementCertificate, EnrolError, Enrolment, certificates,
};
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::{Lapse, Node, PublicKey, Registry, Statement, Subject};
use quoth_merkle_commit::{Digest, Name};
use quoth_wire::Attester;

use super::options::{Lifetime, Office, Signer};
use super::text;
use crate::publisher::{append, writable_log};
use crate::{output, progress};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Challenge a node and print its PCRs, in the form that `quoth platform add` reads.
    Inspect(Challenge),
    /// Challenge a node and log its attestation key. Run it again to renew.
    #[command(alias = "enrol")]
    Enroll(Enroll),
}

#[derive(clap::Args)]
pub struct Challenge {
    /// The HOST:PORT of the attester's --enroll-listen, or the path of its socket.
    #[arg(value_parser = parse_address)]
    address: Candidate,
    /// Root certificates of the TPM makers to trust, in PEM or DER.
    #[arg(long, value_name = "FILE", required = true)]
    ek_roots: Vec<PathBuf>,
    /// Intermediate certificates that the TPM does not store itself.
    #[arg(long, value_name = "FILE")]
    ek_intermediates: Vec<PathBuf>,
    /// The endorsement certificate, in place of what the TPM stores.
    #[arg(long, value_name = "FILE")]
    ek_certificate: Option<PathBuf>,
    /// The hash of the certificate that this node must have, as `quoth doctor --attester` prints it there.
    #[arg(long, value_name = "SHA256")]
    ek_sha256: Option<Digest>,
}

#[derive(clap::Args)]
pub struct Enroll {
    #[command(flatten)]
    challenge: Challenge,
    /// What people will call the node.
    #[arg(long)]
    name: Name,
    /// A platform that it may boot. It must be running one of them now.
    #[arg(long, value_name = "NAME", required = true)]
    platform: Vec<Name>,
    #[command(flatten)]
    lifetime: Lifetime,
    #[command(flatten)]
    signer: Signer,
}

pub fn run(config: impl Fn() -> Result<Config>, command: Command) -> Result<()> {
    match command {
        Command::Inspect(challenge) => inspect(&challenge),
        Command::Enroll(arguments) => enroll(&config()?, arguments),
    }
}

fn inspect(challenge: &Challenge) -> Result<()> {
    let Enrolment { key_name, ek_certificate_sha256, sha256_pcrs, .. } = challenge.run(None)?;
    output::print(&format!("# {}", Subject::Node(key_name)))?;
    output::print(&format!("# endorsement certificate {ek_certificate_sha256}"))?;
    for (index, value) in sha256_pcrs {
        output::print(&format!("{index}={value}"))?;
    }
    Ok(())
}

fn enroll(config: &Config, arguments: Enroll) -> Result<()> {
    let Enroll { challenge, name, platform: platforms, lifetime, signer } = arguments;
    let (key, registry) =
        (signer.key(config, Office::Platform)?, writable_log(config)?.registry()?);
    let boots = platforms.iter().map(|name| match registry.platform(name, now()) {
        Ok(listed) => Ok((name, &listed.entry.sha256_pcrs)),
        Err(lapse) => Err(anyhow!("the platform {name} {lapse}")),
    });
    let boots = boots.collect::<Result<Vec<_>>>()?;
    let known = certificate_of(&registry, &name, key.public());
    // Whoever can redirect the connection could otherwise have a genuine TPM of their own enrolled.
    ensure!(
        challenge.names_its_tpm() || known.is_some(),
        "say which TPM is meant with --ek-sha256; `quoth doctor --attester SOCKET` prints it on the node"
    );

    let Enrolment { key_name, attestation_key, ek_certificate_sha256, sha256_pcrs } =
        challenge.run(known.filter(|_| !challenge.names_its_tpm()))?;
    let Some((booted, _)) = boots.iter().find(|(_, pcrs)| **pcrs == sha256_pcrs) else {
        let differences = boots.iter().map(|(name, pcrs)| {
            format!("{name} differs in PCRs {:?}", differing(pcrs, &sha256_pcrs))
        });
        return Err(EnrolError::UnknownBoot(differences.collect::<Vec<_>>().join("; ")).into());
    };
    let (subject, expires_at) = (Subject::Node(key_name), lifetime.expires_at());
    let report =
        format!("enrolled {name}, booted as {booted}, until {}: {subject}", text::date(expires_at));
    let node = Node { name, attestation_key, ek_certificate_sha256, platforms, expires_at };
    append(config, &key, subject, &Statement::Node(node))?;
    Ok(output::print(&report)?)
}

impl Challenge {
    fn names_its_tpm(&self) -> bool {
        matches!(self.address, Candidate::Local(_))
            || self.ek_sha256.is_some()
            || self.ek_certificate.is_some()
    }

    fn run(&self, known: Option<Digest>) -> Result<Enrolment> {
        let read_all = |paths: &[PathBuf]| -> Result<Vec<_>> {
            Ok(paths
                .iter()
                .map(|path| read(path, certificates))
                .collect::<Result<Vec<_>>>()?
                .concat())
        };
        let authorities = Authorities {
            roots: read_all(&self.ek_roots)?,
            intermediates: read_all(&self.ek_intermediates)?,
        };
        let supplied =
            self.ek_certificate.as_ref().map(|it| read(it, EndorsementCertificate::parse));
        let supplied = supplied.transpose()?;
        let enrolment = progress::step("challenging the node's TPM", || {
            quoth_enrol::challenge(&self.address, &authorities, supplied, now())
        })?;
        match (self.ek_sha256.or(known), enrolment.ek_certificate_sha256) {
            (Some(wanted), found) if wanted != found => Err(EnrolError::OtherTpm(found).into()),
            _ => Ok(enrolment),
        }
    }
}

/// The certificate of the node that has this name, if that is one TPM that the log once vouched for
/// and has not turned against. A weaker key's word does not count, or it could choose the TPM.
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

fn differing(a: &BTreeMap<u8, Digest>, b: &BTreeMap<u8, Digest>) -> Vec<u8> {
    (0..=u8::MAX).filter(|index| a.get(index) != b.get(index)).collect()
}

/// A bad file is the user's input, not the node's fault, so its error is only text.
fn read<T>(path: &Path, parse: fn(&[u8]) -> Result<T, EnrolError>) -> Result<T> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    parse(&bytes).map_err(|error| anyhow!("{}: {error}", path.display()))
}

pub fn parse_address(text: &str) -> Result<Candidate> {
    ensure!(!text.contains("://"), "give HOST:PORT or a socket's path, not a URL");
    let has_port = text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    Ok(if has_port && !text.contains('/') {
        Candidate::Remote(text.to_owned())
    } else {
        Candidate::Local(Attester(text.into()))
    })
}
