//! Serves private lookups. All the cryptography is in the enclave, and none of this is trusted.

mod lookups;

use quoth_registry::Engines;

/// The engines that are served.
static ENGINES: &Engines = Engines::BUILT_IN;

fn main() -> anyhow::Result<()> {
    quoth_server::main::<lookups::Lookups>()
}
