//! Serves BFV circuits, or any scheme that was written with the enclave kit. All the cryptography
//! is in the enclave, and none of this is trusted.

use std::path::{Path, PathBuf};

use quoth_merkle_commit::{Manifest, Name};

#[derive(clap::Args)]
struct Circuits {
    /// The scheme whose datasets are served. For any other, give its own program as --enclave.
    #[arg(long, default_value = quoth_circuit::SCHEME)]
    scheme: Name,
}

impl quoth_server::Scheme for Circuits {
    fn enclaves(&self, given: &Path) -> Vec<(&str, PathBuf)> {
        vec![(self.scheme.as_str(), given.to_owned())]
    }

    fn enclave_bytes(manifest: &Manifest, partitions: u32) -> anyhow::Result<u64> {
        Ok(quoth_registry::Plan::from_manifest(manifest)?.cost().memory_for(partitions))
    }
}

fn main() -> anyhow::Result<()> {
    quoth_server::main::<Circuits>()
}
