//! The circuit language. What a publisher can build, a client and an enclave must take.

use std::sync::LazyLock;

use quoth_circuit::{Built, Evaluator, Plan, Source};
use quoth_merkle_commit::Manifest;
use quoth_scheme::Plan as _;

use crate::fixtures::{SCHEMES, read};

static TEMPLATE: LazyLock<Manifest> =
    LazyLock::new(|| SCHEMES.bundle("circuit").proof().dataset.manifest().clone());

pub fn seeds() -> Vec<Vec<u8>> {
    let names = ["affine", "distance", "product", "scoring"];
    names.map(|name| read(&format!("examples/circuits/{name}.circuit"))).into()
}

pub fn run(input: &[u8]) -> bool {
    let Ok(Ok(source)) = str::from_utf8(input).map(Source::parse) else { return false };
    let Built { plan, rows, .. } = source.build();
    let manifest = Manifest {
        parameters: plan.to_parameters(),
        row_bytes: plan.row_bytes() as u32,
        shards: vec![plan.shard()],
        ..TEMPLATE.clone()
    };
    let read_back = Plan::from_manifest(&manifest).unwrap();
    assert_eq!(read_back.circuit().text, plan.circuit().text);
    Evaluator::new(read_back, &rows).unwrap();
    true
}
