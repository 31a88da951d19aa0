//! Which enclave serves a dataset for lookups, and in how much memory.

use std::path::{Path, PathBuf};

use quoth_merkle_commit::Manifest;
use quoth_registry::Kind;
use quoth_server::enclaves_beside;

use crate::ENGINES;

#[derive(clap::Args)]
pub struct Lookups {
    /// The stateless engine's enclave [default: quoth-stateless-enclave, if that is beside --enclave]
    #[arg(long, env = "QUOTH_STATELESS_ENCLAVE", value_name = "FILE")]
    stateless_enclave: Option<PathBuf>,
}

impl quoth_server::Scheme for Lookups {
    fn enclaves(&self, given: &Path) -> Vec<(&str, PathBuf)> {
        let engines = ENGINES.serving(Kind::Lookup).into_iter().map(|it| (it.scheme, it.enclave));
        let mut enclaves = enclaves_beside(given, engines);
        enclaves.extend(self.stateless_enclave.clone().map(|path| ("stateless", path)));
        enclaves
    }

    fn serves(manifest: &Manifest) -> bool {
        ENGINES.kind_of(manifest) == Kind::Lookup
    }

    fn enclave_bytes(manifest: &Manifest, partitions: u32) -> anyhow::Result<u64> {
        Ok(ENGINES.plan(manifest)?.cost().memory_for(partitions))
    }
}
