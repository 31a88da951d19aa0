//! The circuit language. What a publisher can build, a client and an enclave must take.

use std::sync::LazyLock;

use quoth_circuit::Built;
use quoth_language::{Circuit, Source};
use quoth_merkle_commit::{Manifest, Shard};
use quoth_scheme::Plan;

use crate::fixtures::{SCHEMES, read};

static TEMPLATE: LazyLock<Manifest> =
    LazyLock::new(|| SCHEMES.bundle("circuit").proof().dataset.manifest().clone());

pub fn seeds() -> Vec<Vec<u8>> {
    let names =
        ["affine", "distance", "edit-distance", "loan", "logistic", "product", "scoring", "sort"];
    names.map(|name| read(&format!("examples/circuits/{name}.circuit"))).into()
}

pub fn run(input: &[u8]) -> bool {
    let Ok(Ok(source)) = str::from_utf8(input).map(Source::parse) else { return false };
    let is_for_bfv = Built::new(&source, true).is_ok_and(|Built { plan, rows, .. }| {
        let manifest = manifest(quoth_circuit::SCHEME, &plan, plan.circuit(), plan.shard());
        let read_back = quoth_circuit::Plan::from_manifest(&manifest).unwrap();
        assert_eq!(
            (read_back.stages(), read_back.reply_bytes()),
            (plan.stages(), plan.reply_bytes())
        );
        quoth_circuit::Evaluator::new(read_back, &rows).unwrap();
        true
    });
    let Ok((plan, rows)) = quoth_sequestered::Plan::build(&source) else { return is_for_bfv };
    let manifest = manifest(quoth_sequestered::SCHEME, &plan, plan.circuit(), plan.shard());
    let read_back = quoth_sequestered::Plan::from_manifest(&manifest).unwrap();
    let client = quoth_sequestered::Client::generate(plan).unwrap();
    let evaluator = quoth_sequestered::Evaluator::new(read_back, &rows).unwrap();
    let replies = evaluator.answer(&client.secret(), &[&client.query(&[]).unwrap()]).unwrap();
    client.open(&replies[0], 1).unwrap();
    true
}

fn manifest(scheme: &str, plan: &impl Plan, circuit: &Circuit, shard: Shard) -> Manifest {
    Manifest {
        scheme: scheme.parse().unwrap(),
        parameters: plan.to_parameters(),
        row_bytes: circuit.row_bytes() as u32,
        shards: vec![shard],
        ..TEMPLATE.clone()
    }
}
