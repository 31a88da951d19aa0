//! Random circuits against plain arithmetic, the noise bound and real SEAL.

use std::fs;
use std::process::Command;

use quoth_circuit::{Built, Client, Evaluator};
use quoth_client::Values;
use quoth_language::{Number, Source};
use quoth_lattice::SecretKey;
use quoth_lattice::seal::{self, Version};
use serde_json::json;

use super::random::{Case, OPERATIONS};
use crate::support::{Dev, repository};

impl Case {
    fn build(&self) -> Built {
        Built::new(&Source::parse(&self.text).unwrap(), false).unwrap()
    }

    fn is_answered_by(&self, client: &Client, reply: &[u8]) -> bool {
        client
            .open(reply, self.inputs.len())
            .unwrap()
            .into_iter()
            .eq(self.outputs.iter().map(Number::of_values))
    }
}

#[track_caller]
fn assert_every_operation_occurs(cases: &[Case]) {
    for operation in OPERATIONS {
        assert!(
            cases.iter().any(|case| case.text.contains(&format!("= {operation} "))),
            "no {operation}"
        );
    }
}

#[test]
fn random_circuits_agree_with_plain_arithmetic_and_stay_within_the_noise_bound() {
    let cases: Vec<Case> = (0..40).map(|seed| Case::new(seed, true)).collect();
    assert_every_operation_occurs(&cases);
    for (seed, case) in cases.iter().enumerate() {
        let Built { plan, rows, .. } = case.build();
        let (bfv, evaluator) = (plan.parameters(), Evaluator::new(plan.clone(), &rows).unwrap());
        let key = SecretKey::generate(bfv).unwrap();
        let copy =
            seal::read_secret_key(bfv, &seal::write_secret_key(&key, Version::DEFAULT)).unwrap();
        let client = Client::with_key(copy, plan.clone());
        let (evaluator, check) = (evaluator.stage(0).unwrap(), |it| {
            plan.circuit().check_inputs(&Number::of_values(it)).unwrap()
        });
        let keys = evaluator.parse_keys(&client.evaluation_keys().unwrap()).unwrap();
        let query = evaluator
            .parse_query(&client.query(&Vec::from_iter(case.inputs.iter().map(check))).unwrap())
            .unwrap();
        let reply = evaluator.answer(&keys, vec![query]).remove(0);

        assert!(case.is_answered_by(&client, &reply), "seed {seed}");
        for (output, promised) in plan.parse_reply(&reply).unwrap().iter().zip(plan.noise_budgets())
        {
            // Decryption cannot measure a larger budget.
            assert!(key.noise_budget_vartime(output) >= promised.min(58.0), "seed {seed}");
        }
    }
}

#[test]
fn seals_ciphertexts_go_through_exchange_and_the_replies_agree_with_seals_own() {
    let dev = Dev::start(&[]);
    let cases: Vec<Case> = (100..110).map(|seed| Case::new(seed, seed >= 104)).collect();
    assert_every_operation_occurs(&cases);
    let peer = |command: &str| {
        let mut python = Command::new(repository().join(".venv/bin/python"));
        python.arg(repository().join("e2e/circuit_peer.py")).arg(command);
        let output =
            python.args((0..cases.len()).map(|i| dev.path(&i.to_string()))).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    };
    for (i, Case { text, plains, inputs, .. }) in cases.iter().enumerate() {
        dev.publish(&format!("c{i}"), text, "--mode circuit");
        let description =
            dev.quoth(&format!("eval c{i} --describe")).expect(0, "").json().remove(0);
        let case = json!({ "description": description, "plains": plains, "inputs": inputs, "public_key": i % 2 == 0 });
        fs::create_dir(dev.path(&i.to_string())).unwrap();
        dev.write(&format!("{i}/case.json"), case.to_string());
    }
    peer("encrypt");
    for i in 0..cases.len() {
        dev.quoth(&format!(
            "exchange c{i} --scheme circuit --keys {i}/keys --query {i}/query --reply {i}/reply"
        ))
        .expect(0, "verified");
    }
    peer("decrypt");

    for (i, case) in cases.iter().enumerate() {
        let (plan, read) = (case.build().plan, |file| dev.read(&format!("{i}/{file}")));
        let by_seal: Vec<Values> = serde_json::from_slice(&read("outputs.json")).unwrap();
        assert!(by_seal == case.outputs, "SEAL decrypts our reply {i} otherwise");
        let client = Client::with_key(
            seal::read_secret_key(plan.parameters(), &read("secret.key")).unwrap(),
            plan.clone(),
        );
        assert!(case.is_answered_by(&client, &read("theirs")), "SEAL evaluates {i} otherwise");
        // SEAL's products fall a little short of the exact quotient, and all else is the same.
        if !case.text.contains("= multiply ") && !case.text.contains("= square ") {
            assert!(
                plan.parse_reply(&read("reply")) == plan.parse_reply(&read("theirs")),
                "other coefficients in {i}"
            );
        }
    }
}
