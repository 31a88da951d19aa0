//! Other people's test data, which is not part of this repository. `make test` runs these tests if
//! the folder `QUOTH_VECTORS` exists, and otherwise they show as ignored.

use std::collections::BTreeMap;
use std::path::Path;

use base64::prelude::*;
use quoth_enrol::{Authorities, EndorsementCertificate, EnrolError};
use quoth_merkle_commit::{Digest, tree};
use quoth_receipt::tpm::{AttestationKey, Quote, QuoteError};
use serde_json::Value;
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo, parse_x509_pem};
use x509_parser::public_key::PublicKey;

fn vector(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("QUOTH_VECTORS")).join(name)).unwrap()
}

/// A hash of the wrong length is no `Digest`, so it is refused before any proof is tried.
fn digest(value: &Value) -> Option<Digest> {
    BASE64_STANDARD.decode(value.as_str()?).ok()?.try_into().ok().map(Digest)
}

fn assert_verdicts(file: &str, holds: impl Fn(&Value, &[Digest]) -> Option<bool>) {
    let lines = vector(file);
    let cases: Vec<Value> =
        serde_json::Deserializer::from_slice(&lines).into_iter().map(Result::unwrap).collect();
    assert!(cases.len() > 50);
    for case in cases {
        let proof: Option<Vec<Digest>> =
            case["proof"].as_array().into_iter().flatten().map(digest).collect();
        let accepted = proof.and_then(|proof| holds(&case, &proof)).unwrap_or(false);
        assert_eq!(case["wantErr"], !accepted, "{case}");
    }
}

#[test]
#[ignore = "needs the folder QUOTH_VECTORS"]
fn rfc6962_inclusion_proofs() {
    assert_verdicts("rfc6962/inclusion.jsonl", |case, path| {
        let root = tree::root_from_path(
            digest(&case["leafHash"])?,
            case["leafIdx"].as_u64()?,
            case["treeSize"].as_u64()?,
            path,
        );
        Some(root == Ok(digest(&case["root"])?))
    });
}

#[test]
#[ignore = "needs the folder QUOTH_VECTORS"]
fn rfc6962_consistency_proofs() {
    // Some cases have a short text for a root. Its hash stands in, so that equal roots stay equal.
    let root = |value: &Value| digest(value).unwrap_or(Digest::of(value.to_string().as_bytes()));
    assert_verdicts("rfc6962/consistency.jsonl", |case, proof| {
        let (old, new) = (
            (case["size1"].as_u64()?, root(&case["root1"])),
            (case["size2"].as_u64()?, root(&case["root2"])),
        );
        Some(tree::verify_consistency(old, new, proof).is_ok())
    });
}

#[test]
#[ignore = "needs the folder QUOTH_VECTORS"]
fn a_cloud_tpms_quote() {
    let pem = vector("tpm/azure-ak.pem");
    let [attest, signature, values] =
        ["attest", "signature", "pcrs"].map(|part| vector(&format!("tpm/azure-quote.{part}")));
    let der = parse_x509_pem(&pem).unwrap().1.contents;
    let info = SubjectPublicKeyInfo::from_der(&der).unwrap().1;
    let Ok(PublicKey::RSA(rsa)) = info.parsed() else { panic!("expected an RSA key") };

    // The vector has a bare key and a bare signature, so these are the TPM's wrappers for them.
    let public = [
        &hex::decode("0001000b00050072000000100014000b0800000000000100").unwrap(),
        &rsa.modulus[1..],
    ]
    .concat();
    let signature = [&hex::decode("0014000b0100").unwrap()[..], &signature].concat();
    let key = AttestationKey::parse(&public).unwrap();
    let mut pcrs: BTreeMap<u8, Digest> =
        (0..).zip(values.as_chunks().0.iter().copied().map(Digest)).collect();

    let quote = Quote::verify(&key, &attest, &signature).unwrap();
    assert_eq!(quote.qualifying_data(), b"challenge");
    assert!(quote.attests(&pcrs));
    pcrs.get_mut(&7).unwrap().0[0] ^= 1;
    assert!(!quote.attests(&pcrs));
    for position in 0..attest.len() {
        let mut altered = attest.clone();
        altered[position] ^= 1;
        assert_eq!(Quote::verify(&key, &altered, &signature).err(), Some(QuoteError::BadSignature));
    }
}

#[test]
#[ignore = "needs the folder QUOTH_VECTORS"]
fn real_endorsement_certificates_parse_and_sts_chain_verifies_as_of_2020() {
    const IN_2020: u64 = 1_590_000_000;
    const IN_2025: u64 = 1_750_000_000;
    let padded = vector("tpm/nuvoton-ek-padded.cer");
    let [headed, root, st_root, intermediate] =
        ["ek-with-nv-header.cer", "ca-globalsign-root.crt", "ca-root.crt", "ca-intermediate.crt"]
            .map(|name| vector(&format!("tpm/st-{name}")));
    let [nuvoton, st] = [&padded, &headed].map(|it| EndorsementCertificate::parse(it).unwrap());
    assert_eq!(nuvoton.sha256(), Digest::of(&padded[..4 + 0x388]));
    assert_eq!(st.sha256(), Digest::of(&headed[7..]));
    assert!(nuvoton.issuer().contains("Nuvoton TPM Root CA 2010"));

    let mut makers = Authorities { roots: vec![root], intermediates: vec![st_root, intermediate] };
    makers.verify(&st, IN_2020).unwrap();
    let mut altered = headed.clone();
    altered[400] ^= 1;
    let altered = EndorsementCertificate::parse(&altered).unwrap();
    let mut refusals = [(&st, IN_2025), (&altered, IN_2020), (&nuvoton, IN_2020)]
        .map(|(certificate, now)| makers.verify(certificate, now))
        .into_iter();
    assert!(refusals.all(|it| matches!(it, Err(EnrolError::UntrustedChain))));
    makers.intermediates.remove(0);
    assert!(matches!(makers.verify(&st, IN_2020), Err(EnrolError::UntrustedChain)));
}
