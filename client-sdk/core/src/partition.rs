//! A partition that is proven to belong to its version.

use std::sync::Arc;

use quoth_merkle_commit::{PartitionProof, Shard};
use quoth_registry::{Engines, Plan};

use crate::{Dataset, VerifyError};

/// One partition of a [`Dataset`]. The version's manifest commits to it, and its parameters are safe.
#[derive(Clone, Debug)]
pub struct Partition(Arc<Checked>);

#[derive(Debug)]
struct Checked {
    proof: PartitionProof,
    plan: Plan,
    shards: Vec<Shard>,
}

impl Partition {
    /// Check 2 for one partition.
    pub(crate) fn verify(
        dataset: &Dataset,
        number: u32,
        proof: PartitionProof,
        engines: &Engines,
    ) -> Result<Self, VerifyError> {
        let manifest = proof.verify(dataset.manifest(), number)?;
        let plan = engines.plan(&manifest)?;
        // The OPRF is proven, and the level is judged, once for all of a request's partitions.
        let traits = |plan: &Plan| (plan.kind(), plan.has_paths(), plan.oprf_key());
        if traits(&plan) != traits(dataset.plan()) {
            return Err(VerifyError::UnlikePartition(number));
        }
        Ok(Self(Arc::new(Checked { proof, plan, shards: manifest.shards })))
    }

    /// Its place among the version's partitions, from 0.
    pub fn number(&self) -> u32 {
        self.0.proof.number()
    }

    /// Its own commitments, which the paths of its rows lead to.
    pub fn shards(&self) -> &[Shard] {
        &self.0.shards
    }

    /// What ties it to the version's manifest.
    pub fn proof(&self) -> &PartitionProof {
        &self.0.proof
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.0.plan
    }
}
