//! A server or a publisher that departs from the committed circuit.

use quoth_client_core::{
    Evaluation, Exchange, Response, Values, VerifiedEvaluation, Verifier, VerifyError,
};
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::tree::leaf_hash;
use quoth_merkle_commit::{Manifest, Shard};
use quoth_publish::CircuitEngine;
use serde_json::json;

use super::{lab_for_circuits, values};
use crate::support::{Lab, Served};

const CIRCUIT: &str = "input x\nplain w = 3\ny = multiply_plain x w\noutput y";

fn build(lab: &Lab, text: &str) -> (Manifest, Vec<u8>) {
    super::build(lab, text, CircuitEngine::Bfv)
}

fn verify(
    lab: &Lab,
    server: impl FnOnce(&Exchange) -> Response,
) -> Result<VerifiedEvaluation, VerifyError> {
    let evaluation = Evaluation::new(lab.dataset("model")?, &[values([("x", 7)])]).unwrap();
    let response = server(evaluation.exchange());
    evaluation.verify(vec![response], &Verifier::new(&lab.verified_log(), &lab.policy, now())?)
}

/// What a client makes of a genuine enclave that was given this circuit.
fn verdict(
    lab: &Lab,
    text: &str,
    alter: impl FnOnce(&mut Response),
) -> Result<Vec<Values>, VerifyError> {
    let (manifest, rows) = build(lab, text);
    let enclave = lab.launch(&manifest, 0, &rows).unwrap();
    let verified = verify(lab, |exchange| {
        let mut response = Served::answer_with(&enclave, exchange, &exchange.calls()[0]);
        assert_eq!(response.replies.len(), 1, "the enclave did not evaluate it");
        alter(&mut response);
        response
    });
    Ok(verified?.decrypt()?.outputs)
}

#[test]
fn another_circuit_other_inputs_or_another_reply_are_refused() {
    let lab = lab_for_circuits();
    let (manifest, _) = build(&lab, CIRCUIT);
    lab.list(&manifest);
    assert_eq!(verdict(&lab, CIRCUIT, |_| {}), Ok(vec![values([("y", 21)])]));

    let (other_circuit, other_inputs) =
        (CIRCUIT.replace("multiply", "add"), CIRCUIT.replace('3', "4"));
    assert_eq!(verdict(&lab, &other_circuit, |_| {}), Err(VerifyError::Transcript));
    assert_eq!(verdict(&lab, &other_inputs, |_| {}), Err(VerifyError::Transcript));
    assert_eq!(
        verdict(&lab, CIRCUIT, |response| response.replies[0][200] ^= 1),
        Err(VerifyError::Transcript)
    );

    let refusal = lab.launch(&manifest, 0, &build(&lab, &other_inputs).1).err().unwrap();
    assert!(refusal.to_string().contains("does not hash to the root"), "{refusal}");
}

#[test]
fn what_could_fail_to_decrypt_is_refused_even_if_it_is_signed() {
    let lab = lab_for_circuits();
    let (good, rows) = build(&lab, CIRCUIT);
    let outside = 65537u64.to_le_bytes();
    let shards = vec![Shard { rows: 1, root: leaf_hash(&outside) }];
    let refusal = lab.launch(&Manifest { shards, ..good.clone() }, 0, &outside).err().unwrap();
    assert!(refusal.to_string().contains("w is outside the plaintext space"), "{refusal}");

    let mut noisy = good;
    noisy.parameters["circuit"] = json!([
        "modulus 65537",
        "slots 1",
        "input x",
        "plain w",
        "p = square x",
        "y = multiply_plain p w",
        "output y"
    ]);
    assert!(lab.launch(&noisy, 0, &rows).err().unwrap().to_string().contains("too deep"));
    lab.list(&noisy);
    let refusal = lab.dataset("model").unwrap_err();
    assert!(matches!(refusal, VerifyError::Parameters(_)), "{refusal}");
    assert!(refusal.to_string().contains("parameters are unsafe"), "{refusal}");
}

#[test]
fn an_answer_that_root_forged_is_accepted_at_host_and_a_replay_exposes_it() {
    let lab = lab_for_circuits();
    let (manifest, rows) = build(&lab, CIRCUIT);
    lab.list(&manifest);
    let (other, other_rows) = build(&lab, &CIRCUIT.replace('3', "4"));
    let enclave = lab.launch(&other, 0, &other_rows).unwrap();
    let verified = verify(&lab, |exchange| {
        let call = &exchange.calls()[0];
        lab.forge(exchange, call, Served::answer_with(&enclave, exchange, call).replies, Vec::new())
    });
    let (outcome, bundle) = verified.unwrap().decrypt_and_save();
    assert_eq!(outcome.unwrap().outputs, [values([("y", 28)])]);

    lab.dev.write("lab.toml", lab.config_text());
    lab.dev.write("bundle", bundle.to_bytes());
    quoth_store::Store::folder(lab.dev.path("store"))
        .put(manifest.shards[0].root, &rows[..])
        .unwrap();
    let replay = lab.dev.quoth("replay bundle --store store --config lab.toml").expect(4, "");
    assert!(replay.stdout.starts_with("WRONG ANSWER"));
}
