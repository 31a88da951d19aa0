//! The challenge that a node's TPM must pass before `quoth node` trusts anything that it says.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use quoth_enrol::{Authorities, EndorsementCertificate, EnrolError, Enrolment, certificates};
use quoth_merkle_commit::Digest;
use quoth_merkle_commit::io::now;
use quoth_receipt::tpm::{AttestationKey, DynamicLaunch};
use quoth_wire::Attester;

use super::read_file;
use crate::progress;

#[derive(clap::Args)]
pub struct Challenge {
    /// The HOST:PORT of a sealed node or of an attester's --enroll-listen, or the path of its socket.
    #[arg(value_parser = parse_address)]
    pub address: Attester,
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
    /// Refuse the node unless it was launched dynamically, and its key is bound to that launch.
    #[arg(long)]
    dynamic_launch: bool,
}

impl Challenge {
    pub fn names_its_tpm(&self) -> bool {
        self.address.tcp_address().is_none()
            || self.ek_sha256.is_some()
            || self.ek_certificate.is_some()
    }

    pub fn run(&self, known: Option<Digest>) -> Result<Enrolment> {
        let read_all = |paths: &[PathBuf]| -> Result<Vec<_>> {
            let files = paths.iter().map(|path| read(path, certificates));
            Ok(files.collect::<Result<Vec<_>>>()?.concat())
        };
        let authorities = Authorities {
            roots: read_all(&self.ek_roots)?,
            intermediates: read_all(&self.ek_intermediates)?,
        };
        let supplied =
            self.ek_certificate.as_ref().map(|it| read(it, EndorsementCertificate::parse));
        let supplied = supplied.transpose()?;
        let enrolment = progress::step("challenging the node's TPM", || {
            quoth_enrol::enrol(&self.address, &authorities, supplied, now())
        })?;
        if self.dynamic_launch {
            let key = AttestationKey::parse(&enrolment.attestation_key)?;
            DynamicLaunch::of(&enrolment.sha256_pcrs)?.check_binding(&key)?;
        }
        match (self.ek_sha256.or(known), enrolment.ek_certificate.sha256()) {
            (Some(wanted), found) if wanted != found => Err(EnrolError::OtherTpm(found).into()),
            _ => Ok(enrolment),
        }
    }
}

/// A bad file is the user's mistake and not the node's, so its error is turned into text, which
/// exits as bad input.
fn read<T>(path: &Path, parse: fn(&[u8]) -> Result<T, EnrolError>) -> Result<T> {
    parse(&read_file(path)?).map_err(|error| anyhow!("{}: {error}", path.display()))
}

pub fn parse_address(text: &str) -> Result<Attester> {
    ensure!(!text.contains("://"), "give HOST:PORT or a socket's path, not a URL");
    Ok(Attester(text.into()))
}
