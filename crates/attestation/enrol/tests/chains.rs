//! Certificates that no ordinary tool will issue, put together byte by byte.

use p256::ecdsa::signature::Signer;
use p256::ecdsa::{Signature, SigningKey};
use quoth_enrol::{Authorities, Endorsement, EnrolError};

const NOW: u64 = 1_800_000_000;
const SEQUENCE: u8 = 0x30;
const ECDSA_WITH_SHA256: &str = "300a06082a8648ce3d040302";
const P256_KEY: &str = "301306072a8648ce3d020106082a8648ce3d030107";
const RSA_KEY: &str = "300d06092a864886f70d0101010500";

/// `basicConstraints` and `extKeyUsage`, as whole extensions.
const AUTHORITY: &str = "300c0603551d13040530030101ff";
const LAST_AUTHORITY: &str = "300f0603551d13040830060101ff020100";
const NO_AUTHORITY: &str = "30090603551d1304023000";
const FOR_ENDORSEMENT: &str = "30100603551d250409300706056781050801";
const FOR_WEB_SERVERS: &str = "30130603551d25040c300a06082b06010505070301";

fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    let length = match (body.len() as u16).to_be_bytes() {
        [0, short @ ..0x80] => vec![short],
        [0, low] => vec![0x81, low],
        [high, low] => vec![0x82, high, low],
    };
    [&[tag][..], &length, &body].concat()
}

fn bytes(text: &str) -> Vec<u8> {
    hex::decode(text).unwrap()
}

/// One part with two attributes, a common name and an organisation, in either order.
fn name(number: u8, is_sorted: bool) -> Vec<u8> {
    let attribute = |kind| {
        der(SEQUENCE, &[&[6, 3, 0x55, 4, kind], &der(0x0c, &[format!("{number}").as_bytes()])])
    };
    let [first, second] = if is_sorted { [3, 10] } else { [10, 3] }.map(attribute);
    der(SEQUENCE, &[&der(0x31, &[&first, &second])])
}

fn key(number: u8) -> SigningKey {
    SigningKey::from_slice(&[number; 32]).unwrap()
}

fn issue(issuer: u8, is_sorted: bool, subject: &[u8], key_info: &[u8], extension: &str) -> Vec<u8> {
    let validity = der(SEQUENCE, &[b"\x17\x0d200101000000Z", b"\x17\x0d400101000000Z"]);
    let extensions = der(0xa3, &[&der(SEQUENCE, &[&bytes(extension)])]);
    let algorithm = bytes(ECDSA_WITH_SHA256);
    let version_and_serial = bytes("a003020102020101");
    let issuer_name = name(issuer, is_sorted);
    let signed = der(
        SEQUENCE,
        &[&version_and_serial, &algorithm, &issuer_name, &validity, subject, key_info, &extensions],
    );
    let signature = Signer::<Signature>::sign(&key(issuer), &signed).to_der();
    der(SEQUENCE, &[&signed, &algorithm, &der(3, &[&[0], signature.as_bytes()])])
}

fn authority(issuer: u8, subject: u8, extension: &str) -> Vec<u8> {
    let point = key(subject).verifying_key().to_sec1_point(false);
    let key_info = der(SEQUENCE, &[&bytes(P256_KEY), &der(3, &[&[0], point.as_bytes()])]);
    issue(issuer, true, &name(subject, true), &key_info, extension)
}

fn endorsement(issuer: u8, is_sorted: bool, extension: &str) -> Vec<u8> {
    let key = der(SEQUENCE, &[&der(2, &[&[0], &[0xc3; 256]]), &[2, 3, 1, 0, 1]]);
    let key_info = der(SEQUENCE, &[&bytes(RSA_KEY), &der(3, &[&[0], &key])]);
    issue(issuer, is_sorted, &der(SEQUENCE, &[]), &key_info, extension)
}

/// The root is number 1.
fn is_trusted(certificate: &[u8], root_extension: &str, intermediates: Vec<Vec<u8>>) -> bool {
    let authorities = Authorities { roots: vec![authority(1, 1, root_extension)], intermediates };
    authorities.verify(certificate, NOW).is_ok()
}

#[test]
fn an_unsorted_issuer_is_accepted_and_its_original_bytes_are_verified() {
    let unsorted = endorsement(1, false, FOR_ENDORSEMENT);
    assert!(is_trusted(&unsorted, AUTHORITY, vec![]));
    let tidied =
        hex::encode(&unsorted).replace(&hex::encode(name(1, false)), &hex::encode(name(1, true)));
    assert!(!is_trusted(&bytes(&tidied), AUTHORITY, vec![]));
}

#[test]
fn only_authorities_issue_and_only_within_their_path_length() {
    let certificate = endorsement(2, true, FOR_ENDORSEMENT);
    assert!(is_trusted(&certificate, AUTHORITY, vec![authority(1, 2, LAST_AUTHORITY)]));
    assert!(!is_trusted(&certificate, AUTHORITY, vec![authority(1, 2, NO_AUTHORITY)]));
    assert!(!is_trusted(&certificate, LAST_AUTHORITY, vec![authority(1, 2, AUTHORITY)]));
}

#[test]
fn a_long_chain_is_followed_and_a_loop_is_not() {
    let chain = |last| (2..=last).map(|number| authority(number - 1, number, AUTHORITY)).collect();
    assert!(is_trusted(&endorsement(9, true, FOR_ENDORSEMENT), AUTHORITY, chain(9)));
    assert!(!is_trusted(&endorsement(10, true, FOR_ENDORSEMENT), AUTHORITY, chain(10)));
    // Each of these has signed all the others, so a search by depth would take 50^8 steps.
    let self_signed = vec![authority(2, 2, AUTHORITY); 50];
    assert!(!is_trusted(&endorsement(2, true, FOR_ENDORSEMENT), AUTHORITY, self_signed));
}

#[test]
fn a_makers_certificate_for_another_purpose_or_for_none_is_no_endorsement() {
    for extension in [FOR_WEB_SERVERS, AUTHORITY, NO_AUTHORITY] {
        let parsed = Endorsement::from_certificates(&endorsement(1, true, extension));
        assert!(matches!(parsed, Err(EnrolError::NotAnEndorsementKey)));
    }
}
