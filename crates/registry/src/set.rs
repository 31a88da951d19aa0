//! A checked manifest of a set, in either layout and with any engine.

use std::ops::Deref;
use std::sync::Arc;

use quoth_apsi::{buckets, tags};
use quoth_merkle_commit::{Manifest, Shard};
use quoth_rows::{Layout, RowPlan};
use quoth_scheme::PlanError;
use quoth_scheme::lookup::{DynEngine, LookupPlan};
use quoth_sets::Buckets;
use quoth_sets::oprf::{PublicKey, Weights};

/// One version of a set. It dereferences to its engine's plan.
#[derive(Clone, Debug)]
pub enum SetPlan {
    /// Its answers are proven by the Merkle paths of these buckets.
    Buckets(Buckets, BucketEngine),
    /// It has APSI's own layout, so its answers carry no proof.
    Tags(tags::Plan),
}

/// What fetches a set's buckets.
#[derive(Clone, Debug)]
pub enum BucketEngine {
    /// Many in a query.
    Apsi(Box<buckets::Plan>),
    /// One in a query, as a record of one size.
    Lookup(Arc<dyn LookupPlan>),
}

impl SetPlan {
    /// Reads a set of this lookup engine, or else of APSI.
    pub(crate) fn from_manifest(
        manifest: &Manifest,
        lookup: Option<DynEngine>,
    ) -> Result<Self, PlanError> {
        let engine = match lookup {
            None if !Buckets::are_in(manifest) => {
                return tags::Plan::from_manifest(manifest).map(Self::Tags);
            }
            None => BucketEngine::Apsi(buckets::Plan::from_manifest(manifest)?.into()),
            Some(engine) if engine.serves_sets => BucketEngine::Lookup(engine.read(manifest)?),
            Some(DynEngine { scheme, .. }) => {
                return Err(PlanError::malformed(format!("the {scheme} engine serves no sets")));
            }
        };
        let buckets = Buckets::from_manifest(manifest, engine.cost().batch)?;
        let (records, record_bytes) = (buckets.shape().buckets, buckets.shape().bucket_bytes());
        if engine.table().layout() != (Layout::Index { records, record_bytes }) {
            return Err(PlanError::Inconsistent("shape of buckets"));
        }
        Ok(Self::Buckets(buckets, engine))
    }

    /// The key that the OPRF's proofs must hold for.
    pub fn oprf_key(&self) -> PublicKey {
        match self {
            Self::Buckets(buckets, _) => buckets.oprf_key(),
            Self::Tags(plan) => plan.oprf_key(),
        }
    }

    /// How the OPRF's proofs weigh a batch.
    pub fn oprf_weights(&self) -> Weights {
        match self {
            Self::Buckets(..) => Weights::WholeBatch,
            Self::Tags(_) => Weights::Rfc9497,
        }
    }

    /// The version that the table was built for. After a rollback, a later one lists it.
    pub fn version(&self) -> u64 {
        match self {
            Self::Buckets(buckets, _) => buckets.version(),
            Self::Tags(plan) => plan.version(),
        }
    }

    /// What goes in the manifest's `scheme` and `shards`.
    pub fn scheme_and_shards(&self) -> (&'static str, Vec<Shard>) {
        match self {
            Self::Buckets(_, BucketEngine::Lookup(plan)) => {
                (plan.engine().scheme, plan.table().shards())
            }
            Self::Buckets(_, BucketEngine::Apsi(plan)) => {
                (quoth_apsi::SCHEME, plan.table().shards())
            }
            Self::Tags(plan) => (quoth_apsi::SCHEME, plan.shards()),
        }
    }
}

impl BucketEngine {
    /// Where the buckets lie, and what commits to them.
    pub fn table(&self) -> &RowPlan {
        match self {
            Self::Apsi(plan) => plan.table(),
            Self::Lookup(plan) => plan.table(),
        }
    }
}

impl Deref for SetPlan {
    type Target = dyn quoth_scheme::Plan;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Buckets(_, engine) => &**engine,
            Self::Tags(plan) => plan,
        }
    }
}

impl Deref for BucketEngine {
    type Target = dyn quoth_scheme::Plan;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Apsi(plan) => &**plan,
            Self::Lookup(plan) => &**plan,
        }
    }
}
