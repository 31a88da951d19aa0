//! What comes from a TPM: keys, signatures, quotes, and the firmware's event log.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use p256::ecdsa::signature::Signer;
use p256::ecdsa::{Signature, SigningKey};
use quoth_boot::{EventLog, Evidence, explain};
use quoth_merkle_commit::Digest;
use quoth_merkle_commit::log::Statement;
use quoth_receipt::tpm::{AttestationKey, Quote};

use crate::fixtures::{self, SETS, tagged};

const ECDSA_WITH_SHA256: [u8; 4] = [0, 0x18, 0, 0x0b];
const SCALAR_LENGTH: [u8; 2] = [0, 32];

/// A real key's `TPMT_PUBLIC` with a point whose secret is known, and a real quote.
struct Tpm {
    secret: SigningKey,
    public: Vec<u8>,
    key: AttestationKey,
    attest: Vec<u8>,
}

static TPM: LazyLock<Tpm> = LazyLock::new(|| {
    let enrolled = fixtures::entries().into_iter().find_map(|entry| match entry.statement() {
        Some(Statement::Node(node)) => Some(node.attestation_key),
        _ => None,
    });
    let (secret, mut public) = (SigningKey::from_slice(&[7; 32]).unwrap(), enrolled.unwrap());
    let point = sized_pair(&secret.verifying_key().to_sec1_point(false).as_bytes()[1..]);
    public.splice(public.len() - point.len().., point);
    let attest = SETS.bundle("intersection").proof().receipts[0].receipt.attest.clone();
    Tpm { secret, key: AttestationKey::parse(&public).unwrap(), public, attest }
});

static SIGNATURE: LazyLock<Vec<u8>> = LazyLock::new(|| sign(&TPM.attest));

pub fn seeds() -> Vec<Vec<u8>> {
    // The type, name algorithm, attributes, policy, cipher, scheme, bits, exponent and length.
    let rsa = b"\0\x01\0\x0b\0\x05\0\x72\0\0\0\x10\0\x14\0\x0b\x08\0\0\0\0\0\x01\0";
    vec![
        tagged(0, &TPM.public),
        tagged(0, &[&rsa[..], &[0xff; 256]].concat()),
        tagged(1, &SIGNATURE),
        tagged(2, &TPM.attest),
        tagged(3, &event_log()),
    ]
}

pub fn run(input: &[u8]) -> bool {
    match input {
        [0, public @ ..] => AttestationKey::parse(public)
            .map(|key| Quote::verify(&key, &TPM.attest, &SIGNATURE).is_ok())
            .is_ok(),
        [1, signature @ ..] => {
            assert!(Quote::verify(&TPM.key, b"other bytes", signature).is_err());
            Quote::verify(&TPM.key, &TPM.attest, signature).is_ok()
        }
        [2, attest @ ..] => Quote::verify(&TPM.key, attest, &sign(attest))
            .map(|quote| assert!(!quote.attests(&BTreeMap::new())))
            .is_ok(),
        [3, log @ ..] => EventLog::parse(log).is_ok_and(|log| {
            let is_one_line = |event: &quoth_boot::Event| !event.to_string().contains('\n');
            assert!((0..24).flat_map(|pcr| log.events(pcr)).all(is_one_line));
            let pinned = explain(&Evidence::unverified(&log), Some(&log)).pinned;
            assert!(pinned.is_superset(&[0, 2, 4, 7, 11, 13].into()));
            log.replay(7) != Digest([0; 32])
        }),
        _ => false,
    }
}

fn sign(attest: &[u8]) -> Vec<u8> {
    let signature: Signature = TPM.secret.sign(attest);
    [&ECDSA_WITH_SHA256[..], &sized_pair(&signature.to_bytes())].concat()
}

fn sized_pair(scalars: &[u8]) -> Vec<u8> {
    [&SCALAR_LENGTH, &scalars[..32], &SCALAR_LENGTH, &scalars[32..]].concat()
}

/// The header that lists the SHA-256 bank, and one UEFI variable in PCR 7.
fn event_log() -> Vec<u8> {
    let sized = |bytes: &[u8]| [&(bytes.len() as u32).to_le_bytes(), bytes].concat();
    let banks = [&b"Spec ID Event03\0"[..], &[0; 8], &[1, 0, 0, 0, 0x0b, 0, 32, 0]].concat();
    let variable = [&[0; 16][..], &1u64.to_le_bytes(), &1u64.to_le_bytes(), b"V\0\x01"].concat();
    let event = [7, 0, 0, 0, 1, 0, 0, 0x80, 1, 0, 0, 0, 0x0b, 0];
    [&[0; 28][..], &sized(&banks), &event, &Digest::of(&variable).0, &sized(&variable)].concat()
}
