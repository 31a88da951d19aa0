//! Enrolment: the evidence that an attestation key lives in a genuine TPM.
//!
//! The maker's certificate, or a cloud's API, vouches for the endorsement key. A secret is encrypted
//! to that key and bound to the attestation key's name, so only a TPM that holds both can return it.
//! Azure vouches for a key that signs instead, and that key certifies ours. A quote then shows how
//! the node booted.

mod chain;
mod choice;
mod credential;
mod encoding;
mod endorsement;
mod key;

use std::collections::BTreeMap;

use quoth_merkle_commit::Digest;
use quoth_receipt::enrolment_digest;
use quoth_receipt::tpm::{AttestationKey, KeyError, Quote, QuoteError};
use quoth_wire::{Attester, EkTemplate, KeyCertificate, KeyToCertify, WireError};
use subtle::ConstantTimeEq;

pub use chain::Authorities;
pub use encoding::certificates;
pub use endorsement::Endorsement;
use endorsement::Source;
use key::Key;

/// What a node proved.
#[derive(Debug)]
pub struct Enrolment {
    /// The attestation key's TPM name.
    pub key_name: Vec<u8>,
    /// Its `TPMT_PUBLIC`.
    pub attestation_key: Vec<u8>,
    /// What vouches for the TPM, which was checked.
    pub endorsement: Endorsement,
    /// The `TPM2B_PUBLIC` of the node agent's key for Keylime, if this same TPM holds one.
    pub keylime_key: Option<Vec<u8>>,
    /// The node's boot measurements. Whether they are good ones is the enroller's decision.
    pub sha256_pcrs: BTreeMap<u8, Digest>,
}

/// Why a node was not enrolled.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum EnrolError {
    #[error("cannot talk to the attester: {}", quoth_printable::excerpt(&.0.to_string()))]
    Attester(WireError),
    /// It holds the address at which the maker publishes the certificate, if there is one.
    #[error(
        "the TPM stores no endorsement certificate, and none was given for it; {}",
        match .0 {
            Some(url) => format!("download it from {url} and give it with --ek-certificate"),
            None => "give the maker's with --ek-certificate, or a cloud's key with --ek-public".into(),
        }
    )]
    NoCertificate(Option<String>),
    #[error("a certificate is malformed")]
    MalformedCertificate,
    #[error("PEM block {0} is damaged, or is not a certificate")]
    DamagedPem(usize),
    #[error(
        "it is not one RSA 2048 or 3072 or ECC P-256 or P-384 public key, in PEM, DER or base64"
    )]
    MalformedKey,
    #[error("the TPM's certificate has no valid chain to a trusted maker: {0}")]
    UntrustedChain(String),
    #[error(
        "the certificate is not that of an RSA 2048 or 3072 or ECC P-256 or P-384 endorsement key"
    )]
    NotAnEndorsementKey,
    #[error("the certificate in Azure's NV index is not that of an attestation key")]
    NotAzuresKey,
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error(
        "the node did not show that one TPM holds both the endorsement key and the attestation key"
    )]
    Activation,
    #[error("the node did not show that the key which Azure certified shares a TPM with ours")]
    AzureCertification,
    #[error("the node did not show that its TPM holds the key for Keylime")]
    KeylimeCertification,
    #[error("the key for Keylime is unfit, so remove it from the TPM: {0}")]
    KeylimeKey(KeyError),
    #[error(transparent)]
    Quote(#[from] QuoteError),
    #[error("the node's quote does not cover this enrolment and the PCR values that it reported")]
    UnrelatedQuote,
    #[error("another TPM answered than the one that was meant: its hash is {0}")]
    OtherTpm(Digest),
    #[error("another TPM answered than the one that was meant: it lacks the key in --ek-public")]
    OtherKey,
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
/// Of the endorsements that are `supplied`, the one for this TPM takes the place of the certificate
/// that it stores. `now` is in Unix seconds.
pub fn enrol(
    node: &Attester,
    authorities: &Authorities,
    supplied: &[Endorsement],
    now: u64,
) -> Result<Enrolment, EnrolError> {
    let identity = node.identify()?;
    let (endorsement, template) = choice::choose(node, &identity, supplied)?;
    if let Some(certificate) = endorsement.certificate() {
        let mut authorities = authorities.clone();
        authorities.intermediates.extend(certificates(&identity.ek_chain).unwrap_or_default());
        authorities.verify(certificate, now)?;
    }
    let (key, nonce) = (AttestationKey::parse(&identity.attestation_key)?, random()?);
    // The endorsed key is taken from the endorsement, never from the node's word.
    match endorsement.source {
        Source::Azure(_) => have_azure_certify(node, &endorsement.key, &key, nonce)?,
        _ => activate(node, &endorsement.key, template, &key)?,
    }
    let keylime_key = identity.has_keylime_key.then(|| certify_keylime_key(node, &key, nonce));
    let keylime_key = keylime_key.transpose()?;

    let quoted = node.enrolment_quote(nonce)?;
    let quote = Quote::verify(&key, &quoted.attest, &quoted.signature)?;
    if quote.qualifying_data() != enrolment_digest(&nonce).0 || !quote.attests(&quoted.pcrs) {
        return Err(EnrolError::UnrelatedQuote);
    }
    Ok(Enrolment {
        key_name: key.name().to_vec(),
        attestation_key: identity.attestation_key,
        endorsement,
        keylime_key,
        sha256_pcrs: quoted.pcrs,
    })
}

fn activate(
    node: &Attester,
    endorsement_key: &Key,
    template: EkTemplate,
    key: &AttestationKey,
) -> Result<(), EnrolError> {
    let secret = random()?;
    let (credential, encrypted_seed) = credential::make(endorsement_key, key.name(), &secret)?;
    match unless_refused(node.activate(template, credential, encrypted_seed))? {
        Some(returned) if returned.ct_eq(&secret).into() => Ok(()),
        _ => Err(EnrolError::Activation),
    }
}

fn have_azure_certify(
    node: &Attester,
    endorsed: &Key,
    key: &AttestationKey,
    nonce: [u8; 32],
) -> Result<(), EnrolError> {
    if let Some(KeyCertificate { other_key, attest, signature }) =
        unless_refused(node.certify(KeyToCertify::Attestation, nonce))?
        && let (Ok(azures), Key::Rsa(endorsed)) = (AttestationKey::parse(&other_key), endorsed)
        && azures.is_rsa_key(endorsed)
        && azures.has_certified(key, enrolment_digest(&nonce), &attest, &signature)
    {
        return Ok(());
    }
    Err(EnrolError::AzureCertification)
}

/// Returns the key's `TPM2B_PUBLIC`. Keylime's quotes need the same attributes as ours.
fn certify_keylime_key(
    node: &Attester,
    key: &AttestationKey,
    nonce: [u8; 32],
) -> Result<Vec<u8>, EnrolError> {
    let certificate = unless_refused(node.certify(KeyToCertify::Keylime, nonce))?;
    let KeyCertificate { other_key, attest, signature } =
        certificate.ok_or(EnrolError::KeylimeCertification)?;
    let keylimes = AttestationKey::parse(&other_key).map_err(EnrolError::KeylimeKey)?;
    if !key.has_certified(&keylimes, enrolment_digest(&nonce), &attest, &signature) {
        return Err(EnrolError::KeylimeCertification);
    }
    Ok(credential::sized(&other_key))
}

/// `None` if the node cannot do what was asked. A node that is busy or away is an error.
fn unless_refused<T>(answer: Result<T, WireError>) -> Result<Option<T>, EnrolError> {
    match answer {
        Err(WireError::Unexpected) => Ok(None),
        Err(WireError::Refused(reason)) if reason.starts_with(quoth_wire::REFUSED_BY_TPM) => {
            Ok(None)
        }
        answer => Ok(Some(answer?)),
    }
}

fn random() -> Result<[u8; 32], EnrolError> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|_| EnrolError::Randomness)?;
    Ok(bytes)
}
