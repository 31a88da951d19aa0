//! Circuits, and schemes that were written with the enclave kit.

mod agreement;
mod chains;
mod commands;
mod dishonest;
mod keyed;
mod kit;
mod random;
mod wrap;

use quoth_merkle_commit::log::{Level, Release, Statement, Subject};
use quoth_merkle_commit::{Digest, Manifest};
use quoth_publish::{Build, CircuitEngine};

pub use self::keyed::{DEEP, THRESHOLD};
use crate::support::{Lab, program};

const SCORING: &str = include_str!("../../../../examples/circuits/scoring.circuit");

pub fn lab_for_circuits() -> Lab {
    let mut lab = Lab::new();
    lab.policy.trust_node_root = true;
    lab.executable = std::fs::read(program("quoth-circuit-enclave")).unwrap();
    lab.release(&lab.platform, &lab.executable, quoth_circuit::SCHEME);
    lab
}

/// Its log has released the keyed enclaves too, and gives the node this level.
pub fn keyed_lab(level: Level) -> Lab {
    let mut lab = lab_for_circuits();
    (lab.policy.trust_node_root, lab.policy.allow_keyed_enclaves) = (false, true);
    for (name, scheme) in [("refresh", "circuit"), ("sequestered", "sequestered")] {
        let enclave =
            Digest::of(&std::fs::read(program(&format!("quoth-{name}-enclave"))).unwrap());
        let release = Release { scheme: Lab::name(scheme), keyed: true };
        lab.append(&lab.platform, Subject::Enclave(enclave), Statement::Release(release));
    }
    lab.list_platform(&lab.platform, level);
    lab
}

/// As version 1 of `model`, whatever it computes.
pub fn build(lab: &Lab, text: &str, engine: CircuitEngine) -> (Manifest, Vec<u8>) {
    lab.dev.write("text", text);
    let build = Build::circuit(&lab.dev.path("text"), engine).unwrap();
    (build.manifest(Lab::name("model"), 1), Lab::rows_of(&build).remove(0))
}

pub fn values<const COUNT: usize>(fields: [(&str, i64); COUNT]) -> quoth_client::Values {
    fields.map(|(name, number)| (name.to_owned(), vec![number])).into()
}
