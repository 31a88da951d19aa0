//! What vouches for a TPM: a maker's certificate, a key from a cloud's API, or Azure's certificate.

use quoth_merkle_commit::{Digest, Name};
use quoth_wire::Identity;
use x509_parser::prelude::{FromDer, GeneralName, SubjectPublicKeyInfo, X509Certificate};

use crate::EnrolError;
use crate::encoding::{certificates, only_value, parse};
use crate::key::Key;

/// `tcg-kp-EKCertificate`
const ENDORSEMENT_PURPOSE: &str = "2.23.133.8.1";
/// `tcg-kp-AIKCertificate`, which says that the key signs only what its TPM has written.
const ATTESTATION_PURPOSE: &str = "2.23.133.8.3";
/// `tcg-at-tpmManufacturer`
const MANUFACTURER: &str = "2.23.133.2.1";
/// Describes a Compute Engine instance. Google's newer certificates name no manufacturer.
const GCE_INSTANCE: &str = "1.3.6.1.4.1.11129.2.1.21";

/// A key that is said to be in a TPM. Who says so has not been checked.
#[derive(Clone, Debug)]
pub struct Endorsement {
    /// The key, as a DER `SubjectPublicKeyInfo`.
    pub public_key: Vec<u8>,
    /// The provider that runs the TPM, unless it is a chip.
    pub cloud: Option<Name>,
    pub(crate) key: Key,
    pub(crate) source: Source,
}

#[derive(Clone, Debug)]
pub(crate) enum Source {
    /// The DER certificate of an endorsement key.
    Maker(Vec<u8>),
    /// The DER certificate of a key that signs.
    Azure(Vec<u8>),
    /// The enroller has the endorsement key from the cloud itself.
    CloudApi,
}

impl Endorsement {
    /// Reads the endorsement certificates in a file, and passes over those of authorities.
    pub fn from_certificates(file: &[u8]) -> Result<Vec<Self>, EnrolError> {
        let mut found = certificates(file)?;
        found.retain(|der| !parse(der).is_ok_and(|it| it.is_ca()));
        if found.is_empty() {
            return Err(EnrolError::NotAnEndorsementKey);
        }
        found.iter().map(|der| Self::from_maker(der)).collect()
    }

    /// Reads a `SubjectPublicKeyInfo` in PEM, in DER, or in base64 of the DER.
    pub fn from_cloud(file: &[u8], cloud: Name) -> Result<Self, EnrolError> {
        let der = only_value(file).ok_or(EnrolError::MalformedKey)?;
        let Ok(([], info)) = SubjectPublicKeyInfo::from_der(&der) else {
            return Err(EnrolError::MalformedKey);
        };
        Self::new(&info, Source::CloudApi, Some(cloud)).ok_or(EnrolError::MalformedKey)
    }

    /// Reads the certificate that a TPM stores, if there is one.
    pub fn stored(identity: &Identity) -> Result<Option<Self>, EnrolError> {
        Ok(match (&identity.ek_certificate[..], &identity.azure_certificate[..]) {
            ([], []) => None,
            ([], stored) => Some(Self::from_azure(&certificates(stored)?[0])?),
            (stored, _) => Some(Self::from_maker(&certificates(stored)?[0])?),
        })
    }

    /// The hash that names the TPM: of the certificate alone, without whatever it was stored in, or
    /// else of the key. Azure renews a key's certificate, so there too it is the key's.
    pub fn sha256(&self) -> Digest {
        match &self.source {
            Source::Maker(der) => Digest::of(der),
            Source::Azure(_) | Source::CloudApi => Digest::of(&self.public_key),
        }
    }

    /// The name of the certificate's issuer, with anything unprintable escaped.
    pub fn issuer(&self) -> Option<String> {
        Some(quoth_printable::excerpt(&parse(self.certificate()?).ok()?.issuer().to_string()))
    }

    /// The DER certificate, unless this is a bare key.
    pub fn certificate(&self) -> Option<&[u8]> {
        match &self.source {
            Source::Maker(der) | Source::Azure(der) => Some(der),
            Source::CloudApi => None,
        }
    }

    fn from_maker(der: &[u8]) -> Result<Self, EnrolError> {
        let certificate = parse(der)?;
        let cloud = cloud_of(&certificate).and_then(|name| name.parse().ok());
        // Some authorities, such as Intel's on-die ones, also certify keys outside a TPM.
        let names_a_tpm = || tpm_and_maker(&certificate).is_some() || is_googles(&certificate);
        Self::new(certificate.public_key(), Source::Maker(der.into()), cloud)
            .filter(|_| is_for(&certificate, ENDORSEMENT_PURPOSE).unwrap_or_else(names_a_tpm))
            .ok_or(EnrolError::NotAnEndorsementKey)
    }

    fn from_azure(der: &[u8]) -> Result<Self, EnrolError> {
        let certificate = parse(der)?;
        Self::new(certificate.public_key(), Source::Azure(der.into()), "azure".parse().ok())
            .filter(|_| is_for(&certificate, ATTESTATION_PURPOSE).unwrap_or(false))
            .ok_or(EnrolError::NotAzuresKey)
    }

    fn new(info: &SubjectPublicKeyInfo, source: Source, cloud: Option<Name>) -> Option<Self> {
        let key = Key::parse(info).filter(|key| !key.templates().is_empty())?;
        Some(Self { public_key: info.raw.to_vec(), cloud, key, source })
    }
}

/// `None` if the certificate is no authority's, and states no purpose.
fn is_for(certificate: &X509Certificate, purpose: &str) -> Option<bool> {
    match certificate.extended_key_usage() {
        Ok(purposes) if !certificate.is_ca() => {
            Some(purposes?.value.other.iter().any(|it| it.to_id_string() == purpose))
        }
        _ => Some(false),
    }
}

fn is_googles(certificate: &X509Certificate) -> bool {
    certificate.extensions().iter().any(|it| it.oid.to_id_string() == GCE_INSTANCE)
}

/// The alternative name that describes a TPM, and the manufacturer in it.
fn tpm_and_maker(certificate: &X509Certificate) -> Option<(String, Vec<u8>)> {
    let names = &certificate.subject_alternative_name().ok()??.value.general_names;
    names.iter().find_map(|name| {
        let GeneralName::DirectoryName(tpm) = name else { return None };
        let maker =
            tpm.iter_attributes().find(|it| it.attr_type().to_id_string() == MANUFACTURER)?;
        Some((tpm.to_string(), maker.attr_value().data.to_vec()))
    })
}

fn cloud_of(certificate: &X509Certificate) -> Option<&'static str> {
    if is_googles(certificate) {
        return Some("gcp");
    }
    let (tpm, maker) = tpm_and_maker(certificate)?;
    // Pluton is a chip, and has the same manufacturer as Microsoft's virtual TPM.
    let is_pluton = format!("{} {tpm}", certificate.issuer()).to_lowercase().contains("pluton");
    // These spell GOOG, AMZN and MSFT.
    match &maker.to_ascii_lowercase()[..] {
        b"id:474f4f47" => Some("gcp"),
        b"id:414d5a4e" => Some("aws"),
        b"id:4d534654" if !is_pluton => Some("azure"),
        _ => None,
    }
}
