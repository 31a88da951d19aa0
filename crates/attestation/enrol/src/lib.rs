//! Enrolment: the evidence that an attestation key lives in a genuine TPM.
//!
//! The maker's certificate vouches for the endorsement key. A secret is encrypted to that key and
//! bound to the attestation key's name, so only a TPM that holds both can return it. A quote then
//! shows how the node booted.

mod certificate;
mod chain;
mod credential;

use std::collections::BTreeMap;

use quoth_merkle_commit::Digest;
use quoth_receipt::enrolment_digest;
use quoth_receipt::tpm::{AttestationKey, KeyError, Quote, QuoteError};
use quoth_wire::{Attester, Identity, WireError};
use subtle::ConstantTimeEq;

pub use certificate::{EndorsementCertificate, certificates};
pub use chain::Authorities;

/// What a node proved.
#[derive(Debug)]
pub struct Enrolment {
    /// The attestation key's TPM name.
    pub key_name: Vec<u8>,
    /// Its `TPMT_PUBLIC`.
    pub attestation_key: Vec<u8>,
    /// The endorsement key's certificate, which was checked.
    pub ek_certificate: EndorsementCertificate,
    /// The node's boot measurements. Whether they are good ones is the enroller's decision.
    pub sha256_pcrs: BTreeMap<u8, Digest>,
}

/// Why a node was not enrolled.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum EnrolError {
    #[error("cannot talk to the attester: {}", quoth_printable::excerpt(&.0.to_string()))]
    Attester(WireError),
    #[error(
        "the TPM stores no endorsement certificate; get it from the maker, and supply the file"
    )]
    NoCertificate,
    #[error("a certificate is malformed")]
    MalformedCertificate,
    #[error("the endorsement key's certificate has no valid chain to a trusted maker")]
    UntrustedChain,
    #[error("the certificate is not that of an RSA 2048 endorsement key")]
    NotAnEndorsementKey,
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error(
        "the node did not show that one TPM holds both the endorsement key and the attestation key"
    )]
    Activation,
    #[error(transparent)]
    Quote(#[from] QuoteError),
    #[error("the node's quote does not cover this enrolment and the PCR values that it reported")]
    UnrelatedQuote,
    #[error("another TPM answered than the one that was meant: its certificate's hash is {0}")]
    OtherTpm(Digest),
    #[error("the node did not boot as any of its platforms: {0}")]
    UnknownBoot(String),
    #[error("the operating system gave no randomness")]
    Randomness,
}

impl From<WireError> for EnrolError {
    fn from(error: WireError) -> Self {
        Self::Attester(error)
    }
}

/// Challenges a node. Nothing that it says is trusted, so the connection needs no protection.
///
/// A certificate that is `supplied` takes the place of the one in its TPM. `now` is in Unix seconds.
pub fn enrol(
    node: &Attester,
    authorities: &Authorities,
    supplied: Option<EndorsementCertificate>,
    now: u64,
) -> Result<Enrolment, EnrolError> {
    let Identity { ek_certificate, ek_chain, attestation_key } = node.identify()?;
    let certificate = match supplied {
        Some(certificate) => certificate,
        None if ek_certificate.is_empty() => return Err(EnrolError::NoCertificate),
        None => EndorsementCertificate::parse(&ek_certificate)?,
    };
    let mut authorities = authorities.clone();
    authorities.intermediates.extend(certificates(&ek_chain).unwrap_or_default());
    authorities.verify(&certificate, now)?;
    let key = AttestationKey::parse(&attestation_key)?;

    // The endorsement key is taken from the certificate, never from the node's word.
    let secret = random()?;
    let (credential, encrypted_seed) = credential::make(&certificate.key, key.name(), &secret)?;
    match node.activate(credential, encrypted_seed) {
        Ok(returned) if returned.ct_eq(&secret).into() => {}
        Ok(_) | Err(WireError::Unexpected) => return Err(EnrolError::Activation),
        Err(WireError::Refused(reason)) if reason.starts_with(quoth_wire::REFUSED_BY_TPM) => {
            return Err(EnrolError::Activation);
        }
        Err(error) => return Err(error.into()),
    }

    let nonce = random()?;
    let quoted = node.enrolment_quote(nonce)?;
    let quote = Quote::verify(&key, &quoted.attest, &quoted.signature)?;
    if quote.qualifying_data() != enrolment_digest(&nonce).0 || !quote.attests(&quoted.pcrs) {
        return Err(EnrolError::UnrelatedQuote);
    }
    Ok(Enrolment {
        key_name: key.name().to_vec(),
        attestation_key,
        ek_certificate: certificate,
        sha256_pcrs: quoted.pcrs,
    })
}

fn random() -> Result<[u8; 32], EnrolError> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|_| EnrolError::Randomness)?;
    Ok(bytes)
}
