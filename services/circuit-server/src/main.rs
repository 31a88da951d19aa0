//! Serves circuits, or any scheme that was written with the enclave kit. All the cryptography is in
//! the enclaves, and none of this is trusted.

use std::path::{Path, PathBuf};

use anyhow::Result;
use quoth_merkle_commit::{Manifest, Name};
use quoth_registry::{CircuitPlan, Engines, Kind, Plan};
use quoth_server::{Stages, enclaves_beside};

#[derive(clap::Args)]
struct Circuits {
    /// The scheme whose datasets are served. With `circuit`, so are those of the engines whose enclaves lie beside --enclave. For any other, give its own program as --enclave.
    #[arg(long, default_value = quoth_circuit::SCHEME)]
    scheme: Name,
}

impl quoth_server::Scheme for Circuits {
    fn enclaves(&self, given: &Path) -> Vec<(&str, PathBuf)> {
        if self.scheme.as_str() != quoth_circuit::SCHEME {
            return vec![(self.scheme.as_str(), given.to_owned())];
        }
        let engines = Engines::BUILT_IN.serving(Kind::Circuit);
        enclaves_beside(given, engines.into_iter().map(|engine| (engine.scheme, engine.enclave)))
    }

    fn enclave_bytes(manifest: &Manifest, partitions: u32) -> Result<u64> {
        Ok(Plan::from_manifest(manifest)?.cost().memory_for(partitions))
    }

    fn refresh_enclave(&self, given: &Path) -> Option<PathBuf> {
        let name = Engines::BUILT_IN.get(quoth_circuit::SCHEME)?.keyed_enclave?;
        Some(given.with_file_name(name)).filter(|path| path.exists())
    }

    fn stages(manifest: &Manifest) -> Result<Option<Stages>> {
        Ok(match Plan::from_manifest(manifest)? {
            Plan::Circuit(CircuitPlan::Bfv(plan)) if plan.stages() > 1 => {
                Some(Stages { count: plan.stages() as u32, peak_bytes: plan.peak_bytes() })
            }
            _ => None,
        })
    }
}

fn main() -> Result<()> {
    quoth_server::main::<Circuits>()
}
