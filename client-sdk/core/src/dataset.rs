//! A version of a dataset that passed check 2, and what its manifest says.

use std::sync::Arc;

use quoth_merkle_commit::log::SignedManifest;
use quoth_merkle_commit::{Digest, Manifest};
use quoth_records::{Normalization, Schema};
use quoth_registry::{CircuitPlan, Engines, Kind, Plan, SetPlan};
use quoth_scheme::lookup::LookupPlan;

use crate::{Partition, RequestError, VerifyError};

/// A version that is live, audited as the policy asks, and, if its scheme is one of Quoth's own,
/// has safe parameters.
#[derive(Clone, Debug)]
pub struct Dataset {
    signed: Arc<SignedManifest>,
    plan: Plan,
    schema: Schema,
}

impl Dataset {
    /// Only the verifier calls this, for a manifest that the log vouches for.
    pub(crate) fn new(signed: Arc<SignedManifest>, engines: &Engines) -> Result<Self, VerifyError> {
        let manifest = &signed.manifest;
        let plan = engines.plan(manifest)?;
        let schema = match plan {
            Plan::Circuit(_) | Plan::Outside(_) => Schema::raw(),
            _ => Schema::from_json(&manifest.records).map_err(|_| VerifyError::UnknownSchema)?,
        };
        Ok(Self { signed, plan, schema })
    }

    /// What the publisher signed.
    pub fn manifest(&self) -> &Manifest {
        &self.signed.manifest
    }

    /// The same, byte for byte.
    pub fn manifest_json(&self) -> &str {
        &self.signed.json
    }

    /// Its hash, which every transcript starts from.
    pub fn digest(&self) -> Digest {
        self.signed.digest
    }

    /// Its checked parameters, with the sizes of its messages. If it has partitions, these are of
    /// the largest one alone.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// How many partitions it has. A dataset that is asked as a whole counts as one.
    pub fn partitions(&self) -> u32 {
        self.manifest().partitions.map_or(1, |partitions| partitions.count)
    }

    /// How many bits of a key's hash the server learns when that key is asked.
    pub fn revealed_bits(&self) -> u32 {
        self.manifest().revealed_bits()
    }

    /// The number of records in all its partitions, if it is a dataset for lookups.
    pub fn records(&self) -> Option<u64> {
        self.manifest().partitions.map_or(self.plan.records(), |partitions| partitions.records)
    }

    /// How it is asked.
    pub fn kind(&self) -> Kind {
        self.plan.kind()
    }

    /// `keyword`, `index`, `set` or `circuit`, as its publisher's `--mode` was, or else `other`.
    pub fn mode(&self) -> &'static str {
        match self.kind() {
            Kind::Lookup if self.schema.normalization == Normalization::Index => "index",
            Kind::Lookup => "keyword",
            Kind::Set => "set",
            Kind::Circuit => "circuit",
            Kind::Outside => "other",
        }
    }

    /// The rule for its keys. A circuit and an outside scheme have none.
    pub fn rule(&self) -> Option<Normalization> {
        matches!(self.kind(), Kind::Lookup | Kind::Set).then_some(self.schema.normalization)
    }

    /// How many parts its keys have. Several are written as one row of CSV, as in `north,2`.
    pub fn key_parts(&self) -> usize {
        self.schema.key_parts
    }

    /// Whether it answers intersections, and not lookups.
    pub fn is_set(&self) -> bool {
        self.kind() == Kind::Set
    }

    /// Whether each row of an answer carries its Merkle path.
    pub fn has_paths(&self) -> bool {
        self.plan.has_paths()
    }

    /// Those of the `live` versions that take the same requests as the first. A name may have gone
    /// from one scheme to another, but a lookup or an intersection suits any engine.
    pub fn of_the_latest_kind(mut live: Vec<Self>) -> Vec<Self> {
        let outside =
            |it: &Self| (it.kind() == Kind::Outside).then(|| it.manifest().scheme.clone());
        let kind = |it: &Self| (it.kind(), outside(it));
        let latest = live.first().map(kind);
        live.retain(|version| Some(kind(version)) == latest);
        live
    }

    /// Its circuit and parameters, if it is one.
    pub fn circuit(&self) -> Option<&CircuitPlan> {
        match &self.plan {
            Plan::Circuit(plan) => Some(plan),
            _ => None,
        }
    }

    /// Whether a client must give its secret key to an enclave to ask it.
    pub fn is_keyed(&self) -> bool {
        self.plan.is_keyed()
    }

    /// The most bytes in a shard's reply to one query.
    pub fn reply_bytes(&self) -> usize {
        self.plan.sizes().reply_bytes
    }

    /// A set's queries need an OPRF round first, so they cannot be sent by themselves.
    pub(crate) fn queries_per_call(&self) -> Result<usize, RequestError> {
        self.ensure_keyless()?;
        if self.is_set() { Err(self.misuse()) } else { Ok(self.plan.sizes().queries_per_call) }
    }

    /// The plan of one partition, or of a dataset that has none.
    pub(crate) fn plan_of<'a>(&'a self, partition: Option<&'a Partition>) -> &'a Plan {
        partition.map_or(&self.plan, Partition::plan)
    }

    pub(crate) fn lookup_plan<'a>(
        &'a self,
        partition: Option<&'a Partition>,
    ) -> Result<&'a Arc<dyn LookupPlan>, RequestError> {
        if let Plan::Lookup(plan) = self.plan_of(partition) { Ok(plan) } else { Err(self.misuse()) }
    }

    pub(crate) fn set_plan<'a>(
        &'a self,
        partition: Option<&'a Partition>,
    ) -> Result<&'a SetPlan, RequestError> {
        if let Plan::Set(plan) = self.plan_of(partition) { Ok(plan) } else { Err(self.misuse()) }
    }

    /// Fails if it has partitions, since its own plan would then stand for only one of them.
    pub(crate) fn ensure_whole(&self) -> Result<(), RequestError> {
        self.manifest().partitions.is_none().then_some(()).ok_or(RequestError::Partitioned)
    }

    pub(crate) fn ensure_keyless(&self) -> Result<(), RequestError> {
        if self.is_keyed() { Err(RequestError::Keyed) } else { Ok(()) }
    }

    /// Fails unless it is of this kind, and then says how it is asked.
    pub fn ensure_kind(&self, kind: Kind) -> Result<(), RequestError> {
        if self.kind() == kind { Ok(()) } else { Err(self.misuse()) }
    }

    /// The error for a request of another kind. It says how this dataset is asked instead.
    fn misuse(&self) -> RequestError {
        match self.kind() {
            Kind::Lookup => RequestError::NotASet,
            Kind::Set => RequestError::IsASet,
            Kind::Circuit => RequestError::IsACircuit,
            Kind::Outside => RequestError::OutsideScheme,
        }
    }

    pub(crate) fn schema(&self) -> &Schema {
        &self.schema
    }
}
