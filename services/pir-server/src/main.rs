//! Serves private lookups. All the cryptography is in the enclave, and none of this is trusted.

use std::path::{Path, PathBuf};

use quoth_merkle_commit::Manifest;

#[derive(clap::Args)]
struct Pir {
    /// The stateless engine's enclave [default: quoth-stateless-enclave, if that is beside --enclave]
    #[arg(long, env = "QUOTH_STATELESS_ENCLAVE", value_name = "FILE")]
    stateless_enclave: Option<PathBuf>,
}

impl quoth_server::Scheme for Pir {
    const NAME: &str = quoth_sealpir::SCHEME;

    fn other_enclaves(&self, enclave: &Path) -> Vec<(&'static str, PathBuf)> {
        let beside =
            Some(enclave.with_file_name("quoth-stateless-enclave")).filter(|it| it.exists());
        let path = self.stateless_enclave.clone().or(beside);
        path.map(|path| (quoth_stateless::SCHEME, path)).into_iter().collect()
    }

    fn enclave_bytes(manifest: &Manifest) -> anyhow::Result<u64> {
        Ok(match manifest.scheme.as_str() {
            quoth_stateless::SCHEME => {
                quoth_stateless::Plan::from_manifest(manifest)?.memory_bytes()
            }
            _ => quoth_sealpir::Plan::from_manifest(manifest)?.memory_bytes(),
        })
    }
}

fn main() -> anyhow::Result<()> {
    quoth_server::main::<Pir>()
}
