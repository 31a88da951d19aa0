//! The checked reading of a manifest, which publisher, server, enclave and client share.

use std::fmt;
use std::sync::Arc;

use quoth_merkle_commit::{Digest, Manifest, Shard};
use serde::{Deserialize, Serialize};

use crate::oprf::{Output, PublicKey};
use crate::settings::Engine;
use crate::{Member, SCHEME, Settings, SettingsError, noise};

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

/// Why a manifest cannot be served or queried.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum PlanError {
    #[error("the dataset's scheme is not {SCHEME}")]
    OtherScheme,
    #[error("the set's parameters are malformed: {0}")]
    Malformed(String),
    #[error("the set's parameters are unsafe: {0}")]
    Unsafe(String),
    #[error("the set's parameters do not agree with its rows")]
    Inconsistent,
}

impl Plan {
    /// Reads and checks a manifest.
    pub fn from_manifest(manifest: &Manifest) -> Result<Self, PlanError> {
        if manifest.scheme.as_str() != SCHEME {
            return Err(PlanError::OtherScheme);
        }
        let malformed = |cause: &dyn fmt::Display| PlanError::Malformed(cause.to_string());
        let Stored { oprf_key, built_for, settings } =
            Stored::deserialize(&manifest.parameters).map_err(|error| malformed(&error))?;
        oprf_key.point().map_err(|error| malformed(&error))?;
        let roots = manifest.shards.iter().map(|shard| shard.root).collect();
        let plan = Self::new(settings, oprf_key, built_for, roots)
            .map_err(|error| PlanError::Unsafe(error.to_string()))?;
        if (plan.row_bytes(), &plan.shards()) != (manifest.row_bytes as usize, &manifest.shards) {
            return Err(PlanError::Inconsistent);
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

    /// What goes in the manifest's `parameters`.
    pub fn to_parameters(&self) -> serde_json::Value {
        let stored = Stored {
            oprf_key: self.oprf_key,
            built_for: self.version,
            settings: self.settings.clone(),
        };
        serde_json::to_value(stored).expect("the parameters have only string keys")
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

    /// The estimated bits of noise budget that are left at a failure rate of `2^-40`.
    pub fn noise_budget(&self) -> f64 {
        noise::budget(&self.settings, &self.engine.rounds, self.roots.len())
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan").field("settings", &self.settings).finish_non_exhaustive()
    }
}
