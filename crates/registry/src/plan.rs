//! A checked manifest of any kind.

use std::ops::Deref;
use std::sync::Arc;

use quoth_merkle_commit::{Manifest, Name, Shard};
use quoth_records::Opaque;
use quoth_scheme::lookup::LookupPlan;
use quoth_scheme::{Cost, Kind, PlanError, Sizes};
use quoth_sets::oprf::PublicKey;

use crate::{CircuitPlan, SetPlan};

/// One version of a dataset. It dereferences to [`quoth_scheme::Plan`], for its sizes and costs.
#[derive(Clone, Debug)]
pub enum Plan {
    /// A dataset for lookups, with any engine.
    Lookup(Arc<dyn LookupPlan>),
    /// A set.
    Set(SetPlan),
    /// A circuit.
    Circuit(CircuitPlan),
    /// A dataset of a scheme that was written with the enclave kit.
    Outside(OutsidePlan),
}

/// What a manifest says of an outside scheme's dataset. Quoth only carries and verifies its
/// messages, so whoever decrypts them must judge its parameters.
#[derive(Clone, Debug)]
pub struct OutsidePlan {
    /// The name that its enclave is released for.
    pub scheme: Name,
    /// For its enclave and its clients. Quoth does not read them.
    pub parameters: serde_json::Value,
    /// The sizes of its messages.
    pub messages: Opaque,
    /// The size of every row.
    pub row_bytes: usize,
    /// The commitments.
    pub shards: Vec<Shard>,
}

impl Plan {
    /// How the dataset is asked.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Lookup(_) => Kind::Lookup,
            Self::Set(_) => Kind::Set,
            Self::Circuit(_) => Kind::Circuit,
            Self::Outside(_) => Kind::Outside,
        }
    }

    /// What goes in the manifest's `scheme` and `shards`.
    pub fn scheme_and_shards(&self) -> (&str, Vec<Shard>) {
        match self {
            Self::Lookup(plan) => (plan.engine().scheme, plan.table().shards()),
            Self::Set(plan) => plan.scheme_and_shards(),
            Self::Circuit(plan) => plan.scheme_and_shards(),
            Self::Outside(plan) => (plan.scheme.as_str(), plan.shards.clone()),
        }
    }

    /// Whether answers carry proofs of their own, which hold even against root on a node.
    pub fn has_paths(&self) -> bool {
        match self {
            Self::Lookup(plan) => plan.table().has_paths(),
            Self::Set(plan) => matches!(plan, SetPlan::Buckets(..)),
            Self::Circuit(_) | Self::Outside(_) => false,
        }
    }

    /// Whether a client must give its secret key to an enclave.
    pub fn is_keyed(&self) -> bool {
        matches!(self, Self::Circuit(plan) if plan.is_keyed())
    }

    /// The number of records, if it is a dataset for lookups.
    pub fn records(&self) -> Option<u64> {
        if let Self::Lookup(plan) = self { Some(plan.table().records()) } else { None }
    }

    /// The public half of its OPRF key, if it is a set.
    pub fn oprf_key(&self) -> Option<PublicKey> {
        if let Self::Set(plan) = self { Some(plan.oprf_key()) } else { None }
    }
}

impl Deref for Plan {
    type Target = dyn quoth_scheme::Plan;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Lookup(plan) => &**plan,
            Self::Set(plan) => &**plan,
            Self::Circuit(plan) => &**plan,
            Self::Outside(plan) => plan,
        }
    }
}

impl OutsidePlan {
    pub(crate) fn from_manifest(manifest: &Manifest) -> Result<Self, PlanError> {
        let Manifest { scheme, parameters, records, row_bytes, shards, .. } = manifest.clone();
        let Some(messages) = Opaque::from_json(&records) else {
            return Err(PlanError::UnknownScheme(scheme));
        };
        Ok(Self { scheme, parameters, messages, row_bytes: row_bytes as usize, shards })
    }
}

impl quoth_scheme::Plan for OutsidePlan {
    fn sizes(&self) -> Sizes {
        Sizes {
            query_bytes: 0,
            reply_bytes: self.messages.reply_bytes(),
            queries_per_call: self.messages.queries_per_call(),
        }
    }

    /// The memory is that of the rows alone, and what only the scheme's author knows is 0.
    fn cost(&self) -> Cost {
        let rows = self.shards.iter().map(|shard| shard.rows).max().unwrap_or(0);
        Cost {
            shards: self.shards.len(),
            rows,
            row_bytes: self.row_bytes,
            memory_bytes: rows * self.row_bytes as u64,
            batch: 1,
            reply_bytes: self.messages.reply_bytes(),
            ..Cost::default()
        }
    }

    fn to_parameters(&self) -> serde_json::Value {
        self.parameters.clone()
    }
}
