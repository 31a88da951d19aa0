//! Serves BFV circuits, or any scheme that was written with the enclave kit. All the cryptography
//! is in the enclave, and none of this is trusted.

use quoth_merkle_commit::{Manifest, Name};

#[derive(clap::Args)]
struct Circuits {
    /// The scheme whose datasets are served. For any other, give its own program as --enclave.
    #[arg(long, default_value = quoth_circuit::SCHEME)]
    scheme: Name,
}

impl quoth_server::Scheme for Circuits {
    const NAME: &str = quoth_circuit::SCHEME;

    fn name(&self) -> &str {
        self.scheme.as_str()
    }

    fn enclave_bytes(manifest: &Manifest) -> anyhow::Result<u64> {
        Ok(quoth_registry::Plan::from_manifest(manifest)?.cost().memory_bytes)
    }
}

fn main() -> anyhow::Result<()> {
    quoth_server::main::<Circuits>()
}
