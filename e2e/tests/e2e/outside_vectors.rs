//! Other people's test data, which is not part of this repository. `make test` runs these tests if
//! the folder `QUOTH_VECTORS` exists, and otherwise they show as ignored.

use std::collections::BTreeMap;
use std::path::Path;

use base64::prelude::*;
use quoth_enrol::{Authorities, Endorsement, certificates};
use quoth_merkle_commit::{Digest, tree};
use quoth_receipt::tpm::{AttestationKey, Quote, QuoteError};
use serde_json::Value;
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo, X509Certificate, parse_x509_pem};
use x509_parser::public_key::PublicKey;

use crate::support::program;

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
    let [nuvoton, st] =
        [&padded, &headed].map(|it| Endorsement::from_certificates(it).unwrap().remove(0));
    assert_eq!(nuvoton.sha256(), Digest::of(&padded[..4 + 0x388]));
    assert_eq!(st.sha256(), Digest::of(&headed[7..]));
    assert!(nuvoton.issuer().unwrap().contains("Nuvoton TPM Root CA 2010"));
    assert_eq!([&nuvoton.cloud, &st.cloud], [&None; 2]);

    let [nuvoton, st] = [&nuvoton, &st].map(|it| it.certificate().unwrap());
    let mut makers = Authorities { roots: vec![root], intermediates: vec![st_root, intermediate] };
    makers.verify(st, IN_2020).unwrap();
    let mut altered = st.to_vec();
    altered[400] ^= 1;
    assert_refusal(&makers, st, IN_2025, "it expired on");
    assert_refusal(&makers, &altered, IN_2020, "the signature does not hold");
    assert_refusal(&makers, nuvoton, IN_2020, "Nuvoton TPM Root CA 2010");
    makers.intermediates.remove(0);
    assert_refusal(&makers, st, IN_2020, "STM TPM EK Root CA\" is missing");

    for certificate in [nuvoton, st] {
        default_makers().verify(certificate, IN_2020).unwrap();
    }
}

#[test]
#[ignore = "needs the folder QUOTH_VECTORS"]
fn nuvotons_root_on_p521_has_signed_its_authority_with_sha384() {
    const IN_2026: u64 = 1_780_000_000;
    let authority = &certificates(&vector("tpm/nuvoton-ca.pem")).unwrap()[0];
    let nuvoton = Authorities::from_pem(&vector("tpm/nuvoton-root.pem"), &[]).unwrap();
    nuvoton.verify(authority, IN_2026).unwrap();
    default_makers().verify(authority, IN_2026).unwrap();
    let mut altered = authority.clone();
    *altered.last_mut().unwrap() ^= 1;
    assert_refusal(&nuvoton, &altered, IN_2026, "the signature does not hold");
    let url = "https://www.nuvoton.com/security/NTC-TPM-EK-Cert/NPCTxxxECC521RootCA.cer";
    assert_refusal(&Authorities::default(), authority, IN_2026, url);
}

#[test]
fn the_default_makers_all_load_when_joined_without_newlines_and_none_is_for_tests() {
    let file = std::fs::read_to_string(program("tpm-makers.pem")).unwrap();
    let (names, lines): (Vec<_>, Vec<_>) = file.lines().partition(|line| line.starts_with('#'));
    let joined = lines.join("\n").replace("-\n-", "--");
    let loaded = certificates(joined.as_bytes()).unwrap();
    assert_eq!([names.len(), loaded.len(), joined.matches("-----\n").count()], [279; 3]);
    for der in loaded {
        let subject = X509Certificate::from_der(&der).unwrap().1.subject().to_string();
        let words = ["test", "debug", "pre_prod", "simul", "swtpm", "virtual", "vtpm"];
        assert!(!words.iter().any(|word| subject.to_lowercase().contains(word)), "{subject}");
    }
}

fn default_makers() -> Authorities {
    Authorities::from_pem(&std::fs::read(program("tpm-makers.pem")).unwrap(), &[]).unwrap()
}

#[track_caller]
fn assert_refusal(makers: &Authorities, certificate: &[u8], now: u64, cause: &str) {
    let said = makers.verify(certificate, now).unwrap_err().to_string();
    assert!(said.contains(cause), "{said}");
}
