use quoth_client_core::{Level, VerifyError};
use quoth_merkle_commit::Digest;
use quoth_merkle_commit::log::{Lapse, Subject};
use quoth_receipt::Receipt;
use quoth_receipt::tpm::{AttestationKey, KeyError, Quote, QuoteError};

use crate::support::Lab;

const SOUND: &str = "fixedtpm|fixedparent|sensitivedataorigin|userwithauth|restricted|sign";
const OTHER_KEY: &str = "0x81000100";

pub fn qualifying_data(lab: &Lab, receipt: &Receipt) -> Vec<u8> {
    let key = AttestationKey::parse(&lab.enrolment.attestation_key).unwrap();
    Quote::verify(&key, &receipt.attest, &receipt.signature).unwrap().qualifying_data().to_vec()
}

/// Makes a key at `OTHER_KEY`, and returns its name and `TPMT_PUBLIC`.
fn make_key(lab: &Lab, algorithm: &str, attributes: &str) -> (Vec<u8>, Vec<u8>) {
    if lab.dev.path("name").exists() {
        lab.dev.tpm2(&format!("evictcontrol -c {OTHER_KEY}"));
    }
    lab.dev.tpm2(&format!("createprimary -C o -G {algorithm} -a {attributes} -c context"));
    lab.dev.tpm2(&format!("evictcontrol -c context {OTHER_KEY}"));
    lab.dev.tpm2(&format!("readpublic -c {OTHER_KEY} -n name -o public -f tpmt"));
    (lab.dev.read("name"), lab.dev.read("public"))
}

/// The same quote, by the other key, under the given name.
fn requote(lab: &Lab, receipt: &mut Receipt, name: &[u8]) {
    let command = Lab::quote_command(OTHER_KEY, Lab::PCRS, &qualifying_data(lab, receipt));
    lab.sign_as_root(receipt, &command);
    receipt.key_name = name.to_vec();
}

#[test]
fn only_a_quote_that_the_tpm_generated_and_signed_counts() {
    let lab = Lab::new();
    let served = lab.serve_data();
    let verdict = |alter: &dyn Fn(&mut Receipt)| lab.verdict_with_receipt(&served, alter);
    assert_eq!(verdict(&|_| {}), Ok(Level::Host));

    let wrong_magic = verdict(&|receipt| {
        receipt.attest[0] = 0;
        lab.dev.write("attest", &receipt.attest);
        lab.sign_as_root(receipt, &format!("sign -c {} -o signature attest", Lab::KEY));
    });
    assert_eq!(wrong_magic, Err(QuoteError::WrongMagic.into()));

    let time_instead = verdict(&|receipt| {
        let data = hex::encode(qualifying_data(&lab, receipt));
        lab.sign_as_root(
            receipt,
            &format!("gettime -c {} -q {data} --attestation attest -o signature", Lab::KEY),
        );
    });
    assert_eq!(time_instead, Err(QuoteError::NotAQuote.into()));

    let bad_signature = Err(QuoteError::BadSignature.into());
    assert_eq!(verdict(&|receipt| receipt.signature[20] ^= 1), bad_signature);
    assert_eq!(
        verdict(&|receipt| receipt.signature[3] = 0x04),
        bad_signature,
        "relabelled as SHA-1"
    );
    assert_eq!(verdict(&|receipt| receipt.attest[80] ^= 1), bad_signature);
}

#[test]
fn an_unrestricted_or_exportable_key_is_refused_even_if_enrolled() {
    let lab = Lab::new();
    let served = lab.serve_data();
    let lacking = |attribute| Err(KeyError::MissingAttribute(attribute).into());
    for (algorithm, attributes, expected) in [
        ("ecc256:ecdsa-sha256:null", SOUND.to_owned(), Ok(Level::Host)),
        ("rsa2048:rsassa-sha256:null", SOUND.to_owned(), Ok(Level::Host)),
        ("ecc256:ecdsa-sha256:null", SOUND.replace("restricted|", ""), lacking("restricted")),
        (
            "ecc256:ecdsa-sha256:null",
            SOUND.replace("fixedtpm|fixedparent|", ""),
            lacking("fixedTPM"),
        ),
        ("rsa1024:rsassa-sha256:null", SOUND.to_owned(), Err(KeyError::Algorithm.into())),
        ("ecc384:ecdsa-sha256:null", SOUND.to_owned(), Err(KeyError::Algorithm.into())),
    ] {
        let (name, public) = make_key(&lab, algorithm, &attributes);
        lab.list_node_as(&name, &lab.platform, |node| node.attestation_key = public);
        let verdict = lab.verdict_with_receipt(&served, |receipt| requote(&lab, receipt, &name));
        assert_eq!(verdict, expected, "{algorithm} {attributes}");
        if expected.is_ok() {
            let spoilt = lab.verdict_with_receipt(&served, |receipt| {
                requote(&lab, receipt, &name);
                receipt.signature[20] ^= 1;
            });
            assert_eq!(spoilt, Err(QuoteError::BadSignature.into()), "{algorithm}");
        }
    }

    // No TPM makes a primary key that lacks only one of these, so the log's copy is altered.
    for (byte, bit, attribute) in
        [(7, 0x10, "fixedParent"), (7, 0x20, "sensitiveDataOrigin"), (5, 0x04, "sign")]
    {
        let mut public = lab.enrolment.attestation_key.clone();
        public[byte] &= !bit;
        let name = [&[0, 0x0b][..], &Digest::of(&public).0].concat();
        lab.list_node_as(&name, &lab.platform, |node| node.attestation_key = public);
        assert_eq!(
            lab.verdict_with_receipt(&served, |receipt| receipt.key_name = name),
            lacking(attribute)
        );
    }
}

#[test]
fn a_key_swapped_after_enrolment_is_refused() {
    let lab = Lab::new();
    let served = lab.serve_data();
    let (name, public) = make_key(&lab, "ecc256:ecdsa-sha256:null", SOUND);
    let signed_as =
        |name: &[u8]| lab.verdict_with_receipt(&served, |receipt| requote(&lab, receipt, name));

    assert_eq!(signed_as(&name), Err(VerifyError::Node(Lapse::Unlisted)));
    assert_eq!(signed_as(&lab.enrolment.key_name), Err(QuoteError::BadSignature.into()));
    lab.list_node(&lab.platform, |node| node.attestation_key = public);
    assert_eq!(signed_as(&lab.enrolment.key_name), Err(VerifyError::KeyName));
}

#[test]
fn an_expired_or_revoked_node_is_refused() {
    let lab = Lab::new();
    let served = lab.serve_data();
    let verdict = || lab.verdict(|exchange| served.answer(exchange));

    lab.list_node(&lab.platform, |node| node.expires_at = 1);
    assert_eq!(verdict(), Err(VerifyError::Node(Lapse::Expired)));
    lab.list_node(&lab.platform, |_| {});
    assert_eq!(verdict(), Ok(Level::Host));
    lab.revoke(Subject::Node(lab.enrolment.key_name.clone()));
    assert_eq!(verdict(), Err(VerifyError::Node(Lapse::Revoked)));
}
