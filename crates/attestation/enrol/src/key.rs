//! The public keys in certificates, and the signatures that they make.

use p256::ecdsa::signature::hazmat::PrehashVerifier;
use p256::elliptic_curve::point::AffineCoordinates;
use quoth_wire::EkTemplate;
use rsa::traits::PublicKeyParts;
use rsa::{BoxedUint, Pss};
use sha1::Sha1;
use sha2::digest::FixedOutputReset;
use sha2::{Digest, Sha256, Sha384, Sha512};
use x509_parser::oid_registry::OID_PKCS1_RSASSAPSS;
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo, X509Certificate};
use x509_parser::public_key::RSAPublicKey;
use x509_parser::signature_algorithm::RsaSsaPssParams;

/// `rsaEncryption`, the `id-RSAES-OAEP` that older chips use for the same kind of key, and
/// `id-RSASSA-PSS`.
const RSA_KEY_TYPES: [&str; 3] =
    ["1.2.840.113549.1.1.1", "1.2.840.113549.1.1.7", "1.2.840.113549.1.1.10"];
const MIN_RSA_BITS: u32 = 2048;

#[derive(Clone, Debug)]
pub(crate) enum Key {
    Rsa(rsa::PublicKey),
    P256(p256::PublicKey),
    P384(p384::PublicKey),
    P521(p521::PublicKey),
}

impl Key {
    pub(crate) fn parse(info: &SubjectPublicKeyInfo) -> Option<Self> {
        let bytes = &info.subject_public_key.data;
        if RSA_KEY_TYPES.contains(&info.algorithm.algorithm.to_id_string().as_str()) {
            let (_, key) = RSAPublicKey::from_der(bytes).ok()?;
            let [modulus, exponent] = [key.modulus, key.exponent]
                .map(|number| BoxedUint::from_be_slice_vartime(without_zeros(number)));
            let key = rsa::PublicKey::new(modulus, exponent).ok()?;
            return (key.n().bit_width() >= MIN_RSA_BITS).then_some(Self::Rsa(key));
        }
        match info.algorithm.parameters.as_ref()?.as_oid().ok()?.to_id_string().as_str() {
            "1.2.840.10045.3.1.7" => p256::PublicKey::from_sec1_bytes(bytes).map(Self::P256).ok(),
            "1.3.132.0.34" => p384::PublicKey::from_sec1_bytes(bytes).map(Self::P384).ok(),
            "1.3.132.0.35" => p521::PublicKey::from_sec1_bytes(bytes).map(Self::P521).ok(),
            _ => None,
        }
    }

    /// The templates that give an endorsement key of this kind.
    pub(crate) fn templates(&self) -> &'static [EkTemplate] {
        use EkTemplate::*;
        match self {
            Self::Rsa(key) if key.n().bit_width() == 2048 => &[LowRsa2048, HighRsa2048],
            Self::Rsa(key) if key.n().bit_width() == 3072 => &[HighRsa3072],
            Self::P256(_) => &[LowP256, HighP256],
            Self::P384(_) => &[HighP384],
            Self::Rsa(_) | Self::P521(_) => &[],
        }
    }

    /// Whether this is its modulus or its x coordinate. Some TPMs drop leading zeros.
    pub(crate) fn has_number(&self, number: &[u8]) -> bool {
        let own = match self {
            Self::Rsa(key) => key.n().to_be_bytes_trimmed_vartime().to_vec(),
            Self::P256(key) => key.as_affine().x().to_vec(),
            Self::P384(key) => key.as_affine().x().to_vec(),
            Self::P521(key) => key.as_affine().x().to_vec(),
        };
        without_zeros(&own) == without_zeros(number)
    }

    /// Verifies ECDSA or PSS. Makers pair any curve with any hash, and choose any length of salt.
    fn verifies<Hash: Digest + FixedOutputReset>(&self, certificate: &X509Certificate) -> bool {
        let hash = Hash::digest(certificate.tbs_certificate.as_ref());
        let signature = &certificate.signature_value.data[..];
        macro_rules! ecdsa {
            ($curve:ident, $key:expr) => {
                $curve::ecdsa::Signature::from_der(signature)
                    .and_then(|it| {
                        $curve::ecdsa::VerifyingKey::from($key).verify_prehash(&hash, &it)
                    })
                    .is_ok()
            };
        }
        let is_pss = certificate.signature_algorithm.algorithm == OID_PKCS1_RSASSAPSS;
        match (self, is_pss) {
            (Self::Rsa(key), true) => {
                key.verify(Pss { salt_len: None, ..Pss::<Hash>::new() }, &hash, signature).is_ok()
            }
            (Self::P256(key), false) => ecdsa!(p256, key),
            (Self::P384(key), false) => ecdsa!(p384, key),
            (Self::P521(key), false) => ecdsa!(p521, key),
            _ => false,
        }
    }
}

pub(crate) fn has_signed(issuer: &SubjectPublicKeyInfo, certificate: &X509Certificate) -> bool {
    let algorithm = &certificate.signature_algorithm;
    let pss = algorithm.parameters.as_ref().filter(|_| algorithm.algorithm == OID_PKCS1_RSASSAPSS);
    let names_the_hash = match pss.and_then(|it| RsaSsaPssParams::try_from(it).ok()) {
        Some(parameters) => parameters.hash_algorithm_oid().to_id_string(),
        None => algorithm.algorithm.to_id_string(),
    };
    // Each arm has the name of ECDSA with a hash, and then that of the hash alone.
    let verifies = match names_the_hash.as_str() {
        "1.2.840.10045.4.1" | "1.3.14.3.2.26" => Key::verifies::<Sha1>,
        "1.2.840.10045.4.3.2" | "2.16.840.1.101.3.4.2.1" => Key::verifies::<Sha256>,
        "1.2.840.10045.4.3.3" | "2.16.840.1.101.3.4.2.2" => Key::verifies::<Sha384>,
        "1.2.840.10045.4.3.4" | "2.16.840.1.101.3.4.2.3" => Key::verifies::<Sha512>,
        // x509-parser knows PKCS #1 with each of those hashes.
        _ => return certificate.verify_signature(Some(issuer)).is_ok(),
    };
    Key::parse(issuer).is_some_and(|key| verifies(&key, certificate))
}

fn without_zeros(number: &[u8]) -> &[u8] {
    &number[number.iter().take_while(|&&byte| byte == 0).count()..]
}
