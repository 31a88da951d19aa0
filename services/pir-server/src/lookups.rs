//! Which enclave serves a dataset for lookups, and in how much memory.

use std::path::{Path, PathBuf};

use quoth_merkle_commit::Manifest;
use quoth_registry::{DEFAULT_LOOKUP_ENGINE, Engine, Kind};

use crate::ENGINES;

#[derive(clap::Args)]
pub struct Lookups {
    /// The stateless engine's enclave [default: quoth-stateless-enclave, if that is beside --enclave]
    #[arg(long, env = "QUOTH_STATELESS_ENCLAVE", value_name = "FILE")]
    stateless_enclave: Option<PathBuf>,
}

impl quoth_server::Scheme for Lookups {
    /// `--enclave` is the default engine's. Each other engine is served if its own lies beside that.
    fn enclaves(&self, default: &Path) -> Vec<(&str, PathBuf)> {
        let find = |&Engine { scheme, enclave, .. }| {
            let given = match scheme {
                _ if scheme == DEFAULT_LOOKUP_ENGINE.scheme => Some(default.to_owned()),
                "stateless" => self.stateless_enclave.clone(),
                _ => None,
            };
            let beside = Some(default.with_file_name(enclave)).filter(|path| path.exists());
            Some((scheme, given.or(beside)?))
        };
        ENGINES.iter().filter(|engine| engine.kind == Kind::Lookup).filter_map(find).collect()
    }

    fn enclave_bytes(manifest: &Manifest) -> anyhow::Result<u64> {
        Ok(ENGINES.plan(manifest)?.cost().memory_bytes)
    }
}
