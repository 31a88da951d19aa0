//! A checked manifest of a circuit, with either engine.

use std::ops::Deref;

use quoth_language::Circuit;
use quoth_merkle_commit::{Manifest, Shard};
use quoth_scheme::PlanError;

/// One version of a circuit. It dereferences to its engine's plan.
#[derive(Clone, Debug)]
pub enum CircuitPlan {
    /// It is evaluated under BFV, in one stage or in several with refreshes between them.
    Bfv(quoth_circuit::Plan),
    /// It is run obliviously by an enclave that holds the client's key.
    Sequestered(quoth_sequestered::Plan),
}

impl CircuitPlan {
    pub(crate) fn from_manifest(manifest: &Manifest) -> Result<Self, PlanError> {
        match manifest.scheme.as_str() {
            quoth_sequestered::SCHEME => {
                quoth_sequestered::Plan::from_manifest(manifest).map(Self::Sequestered)
            }
            _ => quoth_circuit::Plan::from_manifest(manifest).map(Self::Bfv),
        }
    }

    /// What is computed.
    pub fn circuit(&self) -> &Circuit {
        match self {
            Self::Bfv(plan) => plan.circuit(),
            Self::Sequestered(plan) => plan.circuit(),
        }
    }

    /// Its ring and its stages, if it is evaluated under BFV.
    pub fn bfv(&self) -> Option<&quoth_circuit::Plan> {
        if let Self::Bfv(plan) = self { Some(plan) } else { None }
    }

    /// How often a query's ciphertexts are refreshed on their way.
    pub fn refreshes(&self) -> usize {
        self.bfv().map_or(0, |plan| plan.stages() - 1)
    }

    /// Whether a client must give its secret key to an enclave.
    pub fn is_keyed(&self) -> bool {
        self.bfv().is_none() || self.refreshes() > 0
    }

    /// What goes in the manifest's `scheme` and `shards`.
    pub fn scheme_and_shards(&self) -> (&'static str, Vec<Shard>) {
        match self {
            Self::Bfv(plan) => (quoth_circuit::SCHEME, vec![plan.shard()]),
            Self::Sequestered(plan) => (quoth_sequestered::SCHEME, vec![plan.shard()]),
        }
    }
}

impl Deref for CircuitPlan {
    type Target = dyn quoth_scheme::Plan;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Bfv(plan) => plan,
            Self::Sequestered(plan) => plan,
        }
    }
}
