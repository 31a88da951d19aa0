//! `quoth-pir-server`, compiled from its own source against a registry that has the toy.

#[path = "../../../../services/pir-server/src/lookups.rs"]
mod lookups;

use quoth_insecure_toy_server::ENGINES;

fn main() -> anyhow::Result<()> {
    quoth_server::main::<lookups::Lookups>()
}
