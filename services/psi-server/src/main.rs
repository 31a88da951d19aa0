//! Serves private set intersection. It holds the OPRF keys, which keep the sets private. Clients
//! trust none of it: they check its proofs, and the enclave's receipts.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::log::VerifiedLog;
use quoth_registry::{Engines, Kind, Plan};
use quoth_server::{Oprf, QuotaOptions, Scheme, enclaves_beside};
use quoth_sets::KeyOwners;
use quoth_sets::oprf::{Key, PublicKey};
use zeroize::Zeroizing;

#[derive(clap::Args)]
struct Psi {
    /// The folder of OPRF keys.
    #[arg(long, env = "QUOTH_OPRF_KEYS")]
    oprf_keys: PathBuf,
    #[command(flatten)]
    quota: QuotaOptions,
}

impl Scheme for Psi {
    fn enclaves(&self, given: &Path) -> Vec<(&str, PathBuf)> {
        let engines = Engines::BUILT_IN.serving(Kind::Set);
        enclaves_beside(given, engines.into_iter().map(|engine| (engine.scheme, engine.enclave)))
    }

    fn serves(manifest: &Manifest) -> bool {
        Engines::BUILT_IN.kind_of(manifest) == Kind::Set
    }

    fn enclave_bytes(manifest: &Manifest, partitions: u32) -> Result<u64> {
        Ok(Plan::from_manifest(manifest)?.cost().memory_for(partitions))
    }

    fn quota(&self) -> Option<QuotaOptions> {
        Some(self.quota.clone())
    }

    fn oprf(&self, manifest: &Manifest, log: &VerifiedLog) -> Result<Option<Oprf>> {
        let Plan::Set(plan) = Plan::from_manifest(manifest)? else { bail!("it is not a set") };
        let (public, weights) = (plan.oprf_key(), plan.oprf_weights());
        ensure!(
            KeyOwners::new(log.manifests()).belongs_to(public, &manifest.name),
            "its OPRF key belongs to another dataset"
        );
        let key = self.key(public).map_err(|error| {
            let (name, folder) = (&manifest.name, self.oprf_keys.display());
            anyhow!(
                "cannot read the OPRF key ({error}); copy it from the publisher's oprf/keys to {folder}. \
                 `quoth list {name} --json` names its file"
            )
        })?;
        let evaluate = Box::new(move |request: &[u8]| Ok(key.answer(request, weights)?));
        Ok(Some(Oprf { public_key: public.to_string(), evaluate }))
    }
}

impl Psi {
    fn key(&self, public: PublicKey) -> Result<Key> {
        let text =
            Zeroizing::new(std::fs::read_to_string(self.oprf_keys.join(public.file_name()))?);
        Ok(public.secret_from_text(&text)?)
    }
}

fn main() -> Result<()> {
    quoth_server::main::<Psi>()
}
