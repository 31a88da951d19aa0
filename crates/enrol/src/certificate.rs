//! The chain from an endorsement key to its maker.
//!
//! Verifiers made for the web refuse these certificates, which have no subject and name the chip in
//! a critical extension, so the chain is walked here.

use quoth_merkle_commit::Digest;
use rsa::BoxedUint;
use rsa::traits::PublicKeyParts;
use x509_parser::prelude::{ASN1Time, FromDer, Pem, X509Certificate};
use x509_parser::public_key::PublicKey;

use crate::EnrolError;

const MAX_INTERMEDIATES: u32 = 4;

/// The DER certificates of TPM makers.
#[derive(Clone, Debug, Default)]
pub struct Authorities {
    /// Trusted as they are.
    pub roots: Vec<Vec<u8>>,
    /// Trusted only through a root.
    pub intermediates: Vec<Vec<u8>>,
}

impl Authorities {
    /// Reads two files of PEM certificates.
    pub fn from_pem(roots: &[u8], intermediates: &[u8]) -> Result<Self, EnrolError> {
        let read = |pem| {
            let blocks = Pem::iter_from_buffer(pem).map(|block| block.map(|block| block.contents));
            blocks.collect::<Result<_, _>>().map_err(|_| EnrolError::MalformedCertificate)
        };
        Ok(Self { roots: read(roots)?, intermediates: read(intermediates)? })
    }

    /// The certified key, and the hash of its certificate without the padding that TPMs add.
    pub(crate) fn endorsement_key(
        &self,
        stored: &[u8],
        now: u64,
    ) -> Result<(rsa::PublicKey, Digest), EnrolError> {
        let certificate = parse(stored)?;
        let now = i64::try_from(now).ok().and_then(|now| ASN1Time::from_timestamp(now).ok());
        let [roots, intermediates] = [&self.roots, &self.intermediates]
            .map(|list| list.iter().map(|der| parse(der)).collect::<Result<Vec<_>, _>>());
        let search = Search {
            roots: roots?,
            intermediates: intermediates?,
            now: now.ok_or(EnrolError::UntrustedChain)?,
        };
        if !search.reaches_root(&certificate, 0) {
            return Err(EnrolError::UntrustedChain);
        }
        let key = match certificate.public_key().parsed() {
            Ok(PublicKey::RSA(key)) if !certificate.is_ca() => {
                let [modulus, exponent] = [key.modulus, key.exponent].map(|number| {
                    BoxedUint::from_be_slice_vartime(number.strip_prefix(&[0]).unwrap_or(number))
                });
                rsa::PublicKey::new(modulus, exponent)
                    .ok()
                    .filter(|key| key.n().bit_width() == 2048)
            }
            _ => None,
        };
        Ok((key.ok_or(EnrolError::NotAnEndorsementKey)?, Digest::of(certificate.as_raw())))
    }
}

struct Search<'a> {
    roots: Vec<X509Certificate<'a>>,
    intermediates: Vec<X509Certificate<'a>>,
    now: ASN1Time,
}

impl Search<'_> {
    /// `below` counts the intermediates from the endorsement key up to and including `certificate`.
    fn reaches_root(&self, certificate: &X509Certificate, below: u32) -> bool {
        let issued = |issuer: &&X509Certificate| {
            let constraints =
                issuer.basic_constraints().ok().flatten().map(|extension| extension.value);
            constraints
                .is_some_and(|c| c.ca && c.path_len_constraint.is_none_or(|limit| below <= limit))
                && issuer
                    .key_usage()
                    .is_ok_and(|usage| usage.is_none_or(|usage| usage.value.key_cert_sign()))
                && issuer.validity().is_valid_at(self.now)
                && issuer.subject() == certificate.issuer()
                && certificate.verify_signature(Some(issuer.public_key())).is_ok()
        };
        let mut intermediates = self.intermediates.iter().filter(issued);
        certificate.validity().is_valid_at(self.now)
            && (self.roots.iter().any(|root| issued(&root))
                || below < MAX_INTERMEDIATES
                    && intermediates.any(|issuer| self.reaches_root(issuer, below + 1)))
    }
}

fn parse(der: &[u8]) -> Result<X509Certificate<'_>, EnrolError> {
    X509Certificate::from_der(der)
        .map(|(_padding, certificate)| certificate)
        .map_err(|_| EnrolError::MalformedCertificate)
}
