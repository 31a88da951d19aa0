//! Any lookup engine behind one type. A call is dispatched once for a query or a reply, and never
//! for a record or a coefficient.

use std::any::Any;
use std::sync::Arc;

use quoth_merkle_commit::{Digest, Manifest};
#[cfg(feature = "publish")]
use quoth_rows::{BuildError, Records};
use quoth_rows::{Opening, Packing, RowPlan};

use super::{LookupEngine, MakeKey, Options, Schedule, Wanted};
use crate::{Plan, PlanError, QueryError, ReplyError};

/// A [`LookupEngine`] as a value. Its fields are the trait's constants.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct DynEngine {
    pub scheme: &'static str,
    pub advice: &'static str,
    pub least_expansion: u64,
    pub takes_layout_options: bool,
    pub serves_sets: bool,
    read: fn(&Manifest) -> Result<Arc<dyn LookupPlan>, PlanError>,
    #[cfg(feature = "publish")]
    pack: fn(Records, Options) -> Result<Packed, BuildError>,
}

/// The plan of any [`LookupEngine`], where the methods of the same names are described.
///
/// # Panics
/// If it is given a key that it does not accept, or a query that another engine made. Only
/// `schedule` takes any key of its engine.
#[allow(missing_docs)]
pub trait LookupPlan: Plan {
    fn engine(&self) -> DynEngine;
    fn table(&self) -> &RowPlan;
    fn options(&self) -> Options;
    fn commit(&mut self, roots: &[Digest]);
    fn generate_key(&self, external: Option<&MakeKey>) -> Result<(SecretKey, Vec<u8>), QueryError>;
    fn accepts(&self, key: &SecretKey) -> bool;
    fn schedule(&self, key: &SecretKey, keys: &[Vec<u8>]) -> Schedule;
    fn query(&self, key: &SecretKey, wanted: Wanted) -> Result<(Vec<u8>, Pending), QueryError>;

    /// Decrypts one shard's reply, and checks each row's path at the position that was asked for.
    /// The reply's receipt must have held.
    fn open(
        &self,
        key: &SecretKey,
        pending: &Pending,
        shard: usize,
        reply: &[u8],
    ) -> Result<Opening, ReplyError>;
}

/// Some engine's [`LookupEngine::Key`].
pub struct SecretKey(Box<dyn Any + Send>);

/// A query that awaits its replies.
pub struct Pending {
    home: usize,
    secret: Box<dyn Any + Send + Sync>,
}

/// A dataset whose shape is settled, and whose rows are not written yet.
pub struct Packed {
    /// The plan, with zeros in place of its roots.
    pub plan: Box<dyn LookupPlan>,
    /// What writes the rows.
    pub rows: Packing,
}

impl DynEngine {
    /// The engine whose plan has this type.
    pub const fn of<E: LookupEngine>() -> Self {
        Self {
            scheme: E::SCHEME,
            advice: E::ADVICE,
            least_expansion: E::LEAST_EXPANSION,
            takes_layout_options: E::TAKES_LAYOUT_OPTIONS,
            serves_sets: E::SERVES_SETS,
            read: |manifest| Ok(Arc::new(E::from_manifest(manifest)?)),
            #[cfg(feature = "publish")]
            pack: |records, options| {
                E::pack(records, options).map(|(plan, rows)| Packed { plan: Box::new(plan), rows })
            },
        }
    }

    /// See [`LookupEngine::from_manifest`].
    pub fn read(&self, manifest: &Manifest) -> Result<Arc<dyn LookupPlan>, PlanError> {
        (self.read)(manifest)
    }

    /// See [`LookupEngine::pack`]. Options that the engine would ignore are refused.
    #[cfg(feature = "publish")]
    pub fn pack(&self, records: Records, options: Options) -> Result<Packed, BuildError> {
        let Options { microsoft_layout, dimensions, batch, .. } = options;
        let has_layout_options = microsoft_layout || dimensions.is_some() || batch.is_some();
        if has_layout_options && !self.takes_layout_options {
            let refusal =
                format!("the {} engine takes no layout, dimensions or batch", self.scheme);
            return Err(BuildError::Refused(refusal));
        }
        (self.pack)(records, options)
    }
}

impl<E: LookupEngine> LookupPlan for E {
    fn engine(&self) -> DynEngine {
        DynEngine::of::<E>()
    }

    fn table(&self) -> &RowPlan {
        LookupEngine::table(self)
    }

    fn options(&self) -> Options {
        LookupEngine::options(self)
    }

    fn commit(&mut self, roots: &[Digest]) {
        LookupEngine::commit(self, roots);
    }

    fn generate_key(&self, external: Option<&MakeKey>) -> Result<(SecretKey, Vec<u8>), QueryError> {
        let (key, evaluation_keys) = match external {
            Some(make) => self.external_key(make),
            None => LookupEngine::generate_key(self),
        }?;
        Ok((SecretKey(Box::new(key)), evaluation_keys))
    }

    fn accepts(&self, key: &SecretKey) -> bool {
        key.0.downcast_ref().is_some_and(|key| LookupEngine::accepts(self, key))
    }

    fn schedule(&self, key: &SecretKey, keys: &[Vec<u8>]) -> Schedule {
        LookupEngine::schedule(self, own(&*key.0), keys)
    }

    fn query(&self, key: &SecretKey, wanted: Wanted) -> Result<(Vec<u8>, Pending), QueryError> {
        let (query, secret) = LookupEngine::query(self, own(&*key.0), wanted)?;
        Ok((query, Pending { home: wanted.home, secret: Box::new(secret) }))
    }

    fn open(
        &self,
        key: &SecretKey,
        pending: &Pending,
        shard: usize,
        reply: &[u8],
    ) -> Result<Opening, ReplyError> {
        let entries = self.decrypt(own(&*key.0), own(&*pending.secret), reply)?;
        LookupEngine::table(self).open(shard, pending.home, &entries).or(Err(ReplyError::Path))
    }
}

fn own<Secret: Any>(secret: &dyn Any) -> &Secret {
    secret.downcast_ref().expect("a secret is used only by the engine that made it")
}
