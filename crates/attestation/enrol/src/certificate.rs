//! Certificates as TPMs really store them: padded, behind a header, or several end to end.

use quoth_merkle_commit::Digest;
use rsa::BoxedUint;
use rsa::traits::PublicKeyParts;
use x509_parser::prelude::{FromDer, Pem, X509Certificate};
use x509_parser::public_key::RSAPublicKey;

use crate::EnrolError;

const DER_SEQUENCE: u8 = 0x30;
/// `rsaEncryption`, and the `id-RSAES-OAEP` that older chips use for the same kind of key.
const RSA_KEY_TYPES: [&str; 2] = ["1.2.840.113549.1.1.1", "1.2.840.113549.1.1.7"];
/// `tcg-kp-EKCertificate`
const ENDORSEMENT_PURPOSE: &str = "2.23.133.8.1";

/// The certificate of an RSA 2048 endorsement key. Its issuer has not been checked.
#[derive(Debug)]
pub struct EndorsementCertificate {
    pub(crate) der: Vec<u8>,
    pub(crate) key: rsa::PublicKey,
}

impl EndorsementCertificate {
    /// Reads the first certificate in an NV index or a file.
    pub fn parse(stored: &[u8]) -> Result<Self, EnrolError> {
        let der = certificates(stored)?.swap_remove(0);
        let key = endorsement_key(&parse(&der)?).ok_or(EnrolError::NotAnEndorsementKey)?;
        Ok(Self { der, key })
    }

    /// The hash of the certificate alone, without whatever it was stored in.
    pub fn sha256(&self) -> Digest {
        Digest::of(&self.der)
    }

    /// The key's modulus, which shows whether another attestation service sees the same TPM.
    pub fn modulus(&self) -> Vec<u8> {
        self.key.n().to_be_bytes_trimmed_vartime().into()
    }

    /// The issuer's name, with anything unprintable escaped.
    pub fn issuer(&self) -> String {
        parse(&self.der)
            .map(|it| quoth_printable::excerpt(&it.issuer().to_string()))
            .unwrap_or_default()
    }
}

/// The original bytes of each certificate in a PEM or DER file or an NV index. Fails if there is
/// none.
pub fn certificates(stored: &[u8]) -> Result<Vec<Vec<u8>>, EnrolError> {
    let mut found = scan(stored);
    if found.is_empty() {
        for block in Pem::iter_from_buffer(stored) {
            let der = block.map_err(|_| EnrolError::MalformedCertificate)?.contents;
            found.push(parse(&der)?.as_raw().to_vec());
        }
    }
    if found.is_empty() { Err(EnrolError::MalformedCertificate) } else { Ok(found) }
}

/// Makers wrap certificates in many ways. Nothing outside the signed bytes means anything, so
/// whatever is not a certificate is passed over.
fn scan(mut stored: &[u8]) -> Vec<Vec<u8>> {
    let mut found = Vec::new();
    while let Some(start) = stored.iter().position(|&byte| byte == DER_SEQUENCE) {
        stored = match X509Certificate::from_der(&stored[start..]) {
            Ok((rest, certificate)) => {
                found.push(certificate.as_raw().to_vec());
                rest
            }
            Err(_) => &stored[start + 1..],
        };
    }
    found
}

pub(crate) fn parse(der: &[u8]) -> Result<X509Certificate<'_>, EnrolError> {
    X509Certificate::from_der(der).map(|(_, it)| it).map_err(|_| EnrolError::MalformedCertificate)
}

fn endorsement_key(certificate: &X509Certificate) -> Option<rsa::PublicKey> {
    let (info, purposes) = (certificate.public_key(), certificate.extended_key_usage().ok()?);
    let is_for_endorsement = purposes.is_none_or(|purposes| {
        purposes.value.other.iter().any(|purpose| purpose.to_id_string() == ENDORSEMENT_PURPOSE)
    });
    let is_rsa = RSA_KEY_TYPES.contains(&info.algorithm.algorithm.to_id_string().as_str());
    if certificate.is_ca() || !is_for_endorsement || !is_rsa {
        return None;
    }
    let (_, key) = RSAPublicKey::from_der(&info.subject_public_key.data).ok()?;
    let [modulus, exponent] = [key.modulus, key.exponent].map(|number| {
        BoxedUint::from_be_slice_vartime(number.strip_prefix(&[0]).unwrap_or(number))
    });
    rsa::PublicKey::new(modulus, exponent).ok().filter(|key| key.n().bit_width() == 2048)
}
