//! The chain from an endorsement key to its maker.
//!
//! Verifiers made for the web refuse these certificates, which have no subject and name the chip in
//! a critical extension, so the chain is walked here.

use p521::ecdsa::signature::Verifier;
use p521::ecdsa::{Signature, VerifyingKey};
use x509_parser::oid_registry::OID_SIG_ECDSA_WITH_SHA512;
use x509_parser::prelude::{ASN1Time, X509Certificate, X509Name};

use crate::certificate::{certificates, parse};
use crate::{EndorsementCertificate, EnrolError};

/// Chips with an authority of their own on the die have the longest chains.
const MAX_INTERMEDIATES: u32 = 8;

/// The DER certificates of TPM makers.
#[derive(Clone, Debug, Default)]
pub struct Authorities {
    /// Certificates that are trusted as they are.
    pub roots: Vec<Vec<u8>>,
    /// Certificates that are trusted only through a chain to a root.
    pub intermediates: Vec<Vec<u8>>,
}

impl Authorities {
    /// Reads two files of PEM certificates. The second may be empty.
    pub fn from_pem(roots: &[u8], intermediates: &[u8]) -> Result<Self, EnrolError> {
        let intermediates =
            if intermediates.is_empty() { vec![] } else { certificates(intermediates)? };
        Ok(Self { roots: certificates(roots)?, intermediates })
    }

    /// Checks that the certificate leads to a root at the Unix time `now`.
    ///
    /// The search is breadth first and tries each intermediate once, since a node supplies some.
    pub fn verify(&self, certificate: &EndorsementCertificate, now: u64) -> Result<(), EnrolError> {
        let now = i64::try_from(now).ok().and_then(|now| ASN1Time::from_timestamp(now).ok());
        let now = now.ok_or(EnrolError::UntrustedChain)?;
        let [roots, unused] = [&self.roots, &self.intermediates]
            .map(|list| list.iter().map(|der| parse(der)).collect::<Result<Vec<_>, _>>());
        let (roots, mut unused, mut reached) = (roots?, unused?, vec![parse(&certificate.der)?]);
        reached.retain(|certificate| certificate.validity().is_valid_at(now));
        for below in 0..=MAX_INTERMEDIATES {
            let continues = |issuer: &X509Certificate| {
                may_issue(issuer, below, now) && reached.iter().any(|it| has_signed(issuer, it))
            };
            if roots.iter().any(continues) {
                return Ok(());
            }
            (reached, unused) = unused.into_iter().partition(continues);
        }
        Err(EnrolError::UntrustedChain)
    }
}

/// `below` counts the intermediates between this certificate and the endorsement key's.
fn may_issue(issuer: &X509Certificate, below: u32, now: ASN1Time) -> bool {
    let constraints = issuer.basic_constraints().ok().flatten().map(|extension| extension.value);
    constraints.is_some_and(|it| it.ca && it.path_len_constraint.is_none_or(|limit| below <= limit))
        && issuer.key_usage().is_ok_and(|usage| usage.is_none_or(|it| it.value.key_cert_sign()))
        && issuer.validity().is_valid_at(now)
}

fn has_signed(issuer: &X509Certificate, certificate: &X509Certificate) -> bool {
    sorted(issuer.subject()) == sorted(certificate.issuer())
        && match certificate.signature_algorithm.algorithm == OID_SIG_ECDSA_WITH_SHA512 {
            true => verify_p521(issuer, certificate).is_ok(),
            false => certificate.verify_signature(Some(issuer.public_key())).is_ok(),
        }
}

/// Nuvoton has a root on this curve, which x509-parser lacks.
fn verify_p521(
    issuer: &X509Certificate,
    certificate: &X509Certificate,
) -> Result<(), p521::ecdsa::Error> {
    let key = VerifyingKey::from_sec1_bytes(&issuer.public_key().subject_public_key.data)?;
    let signature = Signature::from_der(&certificate.signature_value.data)?;
    key.verify(certificate.tbs_certificate.as_ref(), &signature)
}

/// DER sorts the attributes within each part of a name, and some makers do not.
fn sorted<'a>(name: &'a X509Name) -> Vec<Vec<(&'a [u8], &'a [u8])>> {
    let parts = name.iter().map(|part| {
        let mut attributes: Vec<_> =
            part.iter().map(|it| (it.attr_type().as_bytes(), it.attr_value().data)).collect();
        attributes.sort_unstable();
        attributes
    });
    parts.collect()
}
