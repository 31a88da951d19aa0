//! Serves private set intersection. It holds the OPRF keys, which keep the sets private. Clients
//! trust none of it: they check its proofs, and the enclave's receipts.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use quoth_apsi::oprf::{Key, PublicKey};
use quoth_apsi::{KeyOwners, Plan};
use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::log::VerifiedLog;
use quoth_server::{Oprf, QuotaOptions, Scheme};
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
        vec![(quoth_apsi::SCHEME, given.to_owned())]
    }

    fn enclave_bytes(manifest: &Manifest) -> Result<u64> {
        Ok(Plan::from_manifest(manifest)?.settings().enclave_bytes())
    }

    fn quota(&self) -> Option<QuotaOptions> {
        Some(self.quota.clone())
    }

    fn oprf(&self, manifest: &Manifest, log: &VerifiedLog) -> Result<Option<Oprf>> {
        let public = Plan::from_manifest(manifest)?.oprf_key();
        ensure!(
            KeyOwners::new(log.manifests()).belongs_to(public, &manifest.name),
            "its OPRF key belongs to another dataset"
        );
        let key = self.key(public).with_context(|| format!("cannot read the OPRF key {public}"))?;
        let evaluate = Box::new(move |request: &[u8]| Ok(key.answer(request)?));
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
