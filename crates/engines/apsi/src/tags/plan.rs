//! The checked reading of a manifest, which publisher, server, enclave and client share.

use std::fmt;
use std::sync::Arc;

use quoth_merkle_commit::{Digest, Manifest, Shard};
use quoth_scheme::{Cost, PlanError, Sizes};
use serde::{Deserialize, Serialize};

use crate::tags::settings::Engine;
use crate::tags::{Member, Settings};
use crate::{SCHEME, SettingsError};
use quoth_sets::oprf::{Output, PublicKey};

/// One version of a set, known to be secure, within its noise budget, and within the bound on
/// false positives.
#[derive(Clone)]
pub struct Plan {
    pub(crate) settings: Settings,
    pub(crate) engine: Arc<Engine>,
    pub(crate) oprf_key: PublicKey,
    pub(crate) version: u64,
    pub(crate) roots: Vec<Digest>,
}

/// A manifest's `parameters`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    oprf_key: PublicKey,
    built_for: u64,
    settings: Settings,
}

impl Plan {
    /// Reads and checks a manifest.
    pub fn from_manifest(manifest: &Manifest) -> Result<Self, PlanError> {
        let Stored { oprf_key, built_for, settings } =
            quoth_scheme::parameters(manifest, SCHEME, &[])?;
        oprf_key.check().map_err(PlanError::malformed)?;
        let roots = manifest.shards.iter().map(|shard| shard.root).collect();
        let plan = Self::new(settings, oprf_key, built_for, roots).map_err(PlanError::not_safe)?;
        if (plan.row_bytes(), &plan.shards()) != (manifest.row_bytes as usize, &manifest.shards) {
            return Err(PlanError::Inconsistent("shape"));
        }
        Ok(plan)
    }

    pub(crate) fn new(
        settings: Settings,
        oprf_key: PublicKey,
        version: u64,
        roots: Vec<Digest>,
    ) -> Result<Self, SettingsError> {
        let engine = Arc::new(settings.check(roots.len())?);
        Ok(Self { settings, engine, oprf_key, version, roots })
    }

    /// What goes in the manifest's `row_bytes`.
    pub fn row_bytes(&self) -> usize {
        self.settings.row_bytes()
    }

    /// What goes in the manifest's `shards`.
    pub fn shards(&self) -> Vec<Shard> {
        let rows = (self.settings.bins * self.settings.bundles) as u64;
        self.roots.iter().map(|&root| Shard { rows, root }).collect()
    }

    /// The numbers that shape the set.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The key that the OPRF's proofs must hold for.
    pub fn oprf_key(&self) -> PublicKey {
        self.oprf_key
    }

    /// The version that the table was built for. After a rollback, a later one lists it.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// What the item with this OPRF output is in this version.
    pub fn member(&self, output: &Output) -> Member {
        Member::new(output, self.version)
    }
}

impl quoth_scheme::Plan for Plan {
    fn sizes(&self) -> Sizes {
        self.settings.sizes()
    }

    fn cost(&self) -> Cost {
        self.settings.cost(self.roots.len())
    }

    fn to_parameters(&self) -> serde_json::Value {
        let stored = Stored {
            oprf_key: self.oprf_key,
            built_for: self.version,
            settings: self.settings.clone(),
        };
        serde_json::to_value(stored).expect("the parameters have only string keys")
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan").field("settings", &self.settings).finish_non_exhaustive()
    }
}
