//! Enrolment: the evidence that an attestation key lives in a genuine TPM.
//!
//! The maker's certificate vouches for the endorsement key. A secret is encrypted to that key and
//! bound to the attestation key's name, so only a TPM that holds both can return it. A quote then
//! shows how the node booted.

mod certificate;
mod credential;

use std::collections::BTreeMap;

use quoth_merkle_commit::Digest;
use quoth_receipt::enrolment_digest;
use quoth_receipt::tpm::{AttestationKey, KeyError, Quote, QuoteError};
use quoth_wire::{Attester, Identity, WireError};
use subtle::ConstantTimeEq;

pub use certificate::Authorities;

/// What a node proved.
#[derive(Debug)]
pub struct Enrolment {
    /// The attestation key's TPM name.
    pub key_name: Vec<u8>,
    /// Its `TPMT_PUBLIC`.
    pub attestation_key: Vec<u8>,
    /// The hash of the endorsement key's certificate.
    pub ek_certificate_sha256: Digest,
    /// The node's boot measurements. Whether they are good ones is the enroller's decision.
    pub sha256_pcrs: BTreeMap<u8, Digest>,
}

/// Why a node was not enrolled.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum EnrolError {
    #[error("cannot talk to the attester: {0}")]
    Attester(#[from] WireError),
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
    #[error("the node's quote is not of this enrolment and the PCR values that it reported")]
    UnrelatedQuote,
    #[error("the operating system gave no randomness")]
    Randomness,
}

/// Challenges a node. `now` is in Unix seconds.
pub fn enrol(
    attester: &Attester,
    authorities: &Authorities,
    now: u64,
) -> Result<Enrolment, EnrolError> {
    let Identity { ek_certificate, attestation_key } = attester.identify()?;
    // The endorsement key is taken from the certificate, never from the node's word.
    let (endorsement_key, ek_certificate_sha256) =
        authorities.endorsement_key(&ek_certificate, now)?;
    let key = AttestationKey::parse(&attestation_key)?;

    let secret = random()?;
    let (credential, encrypted_seed) = credential::make(&endorsement_key, key.name(), &secret)?;
    match attester.activate(credential, encrypted_seed) {
        Ok(returned) if returned.ct_eq(&secret).into() => {}
        Ok(_) | Err(WireError::Refused(_)) => return Err(EnrolError::Activation),
        Err(error) => return Err(error.into()),
    }

    let nonce = random()?;
    let quoted = attester.enrolment_quote(nonce)?;
    let quote = Quote::verify(&key, &quoted.attest, &quoted.signature)?;
    if quote.qualifying_data() != enrolment_digest(&nonce).0 || !quote.attests(&quoted.pcrs) {
        return Err(EnrolError::UnrelatedQuote);
    }
    Ok(Enrolment {
        key_name: key.name().to_vec(),
        attestation_key,
        ek_certificate_sha256,
        sha256_pcrs: quoted.pcrs,
    })
}

fn random() -> Result<[u8; 32], EnrolError> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|_| EnrolError::Randomness)?;
    Ok(bytes)
}
