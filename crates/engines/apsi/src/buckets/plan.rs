//! The checked reading of a manifest, which publisher, server, enclave and client share.

use quoth_lattice::{Backend, BatchEncoder, Parameters};
use quoth_merkle_commit::{Digest, Manifest};
use quoth_rows::{Packing, RowPlan};
use quoth_scheme::{Cost, PlanError, Sizes};

use super::FORMAT;
use super::bins::Bins;
use super::settings::{DEGREE, PRIME, Settings};
use crate::SCHEME;

/// How one version's rows are fetched. Its decryption is known to fail with probability below `2^-40`.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(super) settings: Settings,
    pub(super) table: RowPlan,
}

/// The tables that a plan is evaluated with.
pub(super) struct Engine {
    pub(super) bfv: Parameters,
    pub(super) encoder: BatchEncoder,
    pub(super) bins: Bins,
}

impl Plan {
    /// Reads and checks a manifest.
    pub fn from_manifest(manifest: &Manifest) -> Result<Self, PlanError> {
        let settings: Settings = quoth_scheme::parameters(manifest, SCHEME, &[FORMAT.into()])?;
        settings.check(manifest.shards.len()).map_err(PlanError::not_safe)?;
        let roots: Vec<Digest> = manifest.shards.iter().map(|shard| shard.root).collect();
        let plan = Self::new(settings, &roots);
        if (settings.row_bytes, &plan.table.shards())
            != (manifest.row_bytes as usize, &manifest.shards)
        {
            return Err(PlanError::Inconsistent("shape"));
        }
        Ok(plan)
    }

    /// For settings that were [chosen](super::choose) or read, and the roots of the rows that their
    /// [packing](Settings::packing) wrote.
    pub fn new(settings: Settings, roots: &[Digest]) -> Self {
        let mut table = settings.packing(roots.len()).table().clone();
        table.commit(roots);
        Self { settings, table }
    }

    /// The numbers that shape a shard.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Where the buckets lie, and what commits to them.
    pub fn table(&self) -> &RowPlan {
        &self.table
    }

    pub(super) fn engine(&self) -> Engine {
        let bfv = Parameters::new(DEGREE, &[PRIME], self.settings.plain_modulus, Backend::Fastest);
        let bfv = bfv.expect("the ring is a built-in one");
        let encoder = BatchEncoder::new(&bfv).expect("each built-in ring has slots");
        Engine { bfv, encoder, bins: Bins::new(&self.settings, self.table.roots()) }
    }
}

impl Settings {
    /// What writes so many shards of buckets.
    pub fn packing(&self, shards: usize) -> Packing {
        Packing::one_to_a_row(self.rows(), self.row_bytes, shards)
    }
}

impl quoth_scheme::Plan for Plan {
    fn sizes(&self) -> Sizes {
        self.settings.sizes()
    }

    fn cost(&self) -> Cost {
        self.settings.cost(self.table.roots().len())
    }

    fn to_parameters(&self) -> serde_json::Value {
        serde_json::to_value(self.settings).expect("the parameters have only string keys")
    }
}
