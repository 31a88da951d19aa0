//! The challenge that a node's TPM must pass before `quoth node` trusts anything that it says.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use quoth_enrol::{Authorities, Endorsement, EnrolError, Enrolment, certificates};
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::{Digest, Name};
use quoth_receipt::tpm::{AttestationKey, DynamicLaunch};
use quoth_wire::Attester;

use super::read_file;
use crate::progress;

/// The makers' authorities, which the build puts beside the programs.
pub const MAKERS: &str = "tpm-makers.pem";

#[derive(clap::Args)]
pub struct Challenge {
    /// The HOST:PORT of a sealed node or of an attester's --enroll-listen, or the path of its socket.
    #[arg(value_parser = parse_address)]
    pub address: Attester,
    /// The certificates of the TPM makers to trust, in PEM or DER [default: tpm-makers.pem, beside this program]
    #[arg(long, value_name = "FILE")]
    ek_roots: Vec<PathBuf>,
    /// Intermediate certificates that the TPM does not store itself.
    #[arg(long, value_name = "FILE")]
    ek_intermediates: Vec<PathBuf>,
    /// Endorsement certificates. The one for this TPM takes the place of what the TPM stores.
    #[arg(long, value_name = "FILE")]
    ek_certificate: Option<PathBuf>,
    /// The endorsement key as the cloud's API gives it, in PEM, DER or base64. It needs no certificate.
    #[arg(long, value_name = "FILE", requires = "cloud", conflicts_with = "ek_certificate")]
    ek_public: Option<PathBuf>,
    /// The cloud that runs the TPM. The log will say so.
    #[arg(long, value_parser = PossibleValuesParser::new(["aws", "gcp"]).try_map(Name::try_from))]
    cloud: Option<Name>,
    /// The hash that this node's TPM must have, as `quoth doctor --attester` prints it there.
    #[arg(long, value_name = "SHA256")]
    ek_sha256: Option<Digest>,
    /// Accept whichever TPM answers, even if --ek-certificate holds only another's. To enrol so,
    /// the platforms must be of level dev, and the log must have no TPM for a node of this name.
    #[arg(long)]
    pub any_tpm: bool,
    /// Refuse the node unless it was launched dynamically, and its key is bound to that launch.
    #[arg(long)]
    dynamic_launch: bool,
}

impl Challenge {
    /// Whether the options leave only one TPM that can pass.
    pub fn names_its_tpm(&self) -> Result<bool> {
        Ok(self.address.tcp_address().is_none() || self.named(&self.supplied()?).is_some())
    }

    /// `known` is the hash that the TPM must have, unless the options give one.
    pub fn run(&self, known: Option<Digest>) -> Result<Enrolment> {
        let (mut supplied, authorities) = (self.supplied()?, self.authorities()?);
        let wanted = self.named(&supplied).or(known);
        // The other certificates would be refused, so the TPM need not derive their keys.
        supplied.retain(|it| {
            it.certificate().is_none() || wanted.is_none_or(|hash| hash == it.sha256())
        });
        let mut enrolment = progress::step("challenging the node's TPM", || {
            quoth_enrol::enrol(&self.address, &authorities, &supplied, now())
        })?;
        if self.dynamic_launch {
            let key = AttestationKey::parse(&enrolment.attestation_key)?;
            DynamicLaunch::of(&enrolment.sha256_pcrs)?.check_binding(&key)?;
        }
        let endorsement = &mut enrolment.endorsement;
        endorsement.cloud = endorsement.cloud.take().or(self.cloud.clone());
        match (wanted, endorsement.sha256()) {
            (Some(wanted), found) if wanted != found => Err(EnrolError::OtherTpm(found).into()),
            _ => Ok(enrolment),
        }
    }

    fn named(&self, supplied: &[Endorsement]) -> Option<Digest> {
        self.ek_sha256.or(match supplied {
            [only] if !self.any_tpm => Some(only.sha256()),
            _ => None,
        })
    }

    fn supplied(&self) -> Result<Vec<Endorsement>> {
        match (self.ek_public.as_ref().zip(self.cloud.clone()), &self.ek_certificate) {
            (Some((path, cloud)), _) => {
                Ok(vec![read(path, |it| Endorsement::from_cloud(it, cloud))?])
            }
            (None, Some(path)) => read(path, Endorsement::from_certificates),
            (None, None) => Ok(Vec::new()),
        }
    }

    fn authorities(&self) -> Result<Authorities> {
        let read_all = |paths: &[PathBuf]| -> Result<Vec<_>> {
            let files = paths.iter().map(|path| read(path, certificates));
            Ok(files.collect::<Result<Vec<_>>>()?.concat())
        };
        let roots = match self.ek_roots.is_empty() && self.ek_public.is_none() {
            true => read_all(&[std::env::current_exe()?.with_file_name(MAKERS)])
                .context("give --ek-roots, or install the makers' roots with `make install`")?,
            false => read_all(&self.ek_roots)?,
        };
        Ok(Authorities { roots, intermediates: read_all(&self.ek_intermediates)? })
    }
}

/// A bad file is the user's mistake and not the node's, so its error is turned into text, which
/// exits as bad input.
fn read<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T, EnrolError>) -> Result<T> {
    parse(&read_file(path)?).map_err(|error| anyhow!("{}: {error}", path.display()))
}

pub fn parse_address(text: &str) -> Result<Attester> {
    ensure!(!text.contains("://"), "give HOST:PORT or a socket's path, not a URL");
    Ok(Attester(text.into()))
}
