//! Circuits, and schemes that were written with the enclave kit.

mod agreement;
mod commands;
mod dishonest;
mod kit;
mod random;
mod wrap;

use crate::support::{Lab, program};

const SCORING: &str = include_str!("../../../../examples/circuits/scoring.circuit");

pub fn lab_for_circuits() -> Lab {
    let mut lab = Lab::new();
    lab.policy.trust_node_root = true;
    lab.executable = std::fs::read(program("quoth-circuit-enclave")).unwrap();
    lab.release(&lab.platform, &lab.executable, quoth_circuit::SCHEME);
    lab
}

fn values<const COUNT: usize>(fields: [(&str, i64); COUNT]) -> quoth_client::Values {
    fields.map(|(name, number)| (name.to_owned(), vec![number])).into()
}
