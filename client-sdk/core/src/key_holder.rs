//! Which keys each lookup gets.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use quoth_merkle_commit::Name;
use quoth_scheme::ExternalError;
use quoth_scheme::lookup::{ExternalKey, MakeKey};

use crate::sync::lock;
use crate::{Dataset, Keys, Partition, RequestError};

/// Gives every lookup fresh keys, so that no lookup's traffic depends on an earlier one.
///
/// With `reuse_keys` it keeps keys for each dataset instead. A forged reply then stops its dataset
/// until [`KeyHolder::rotate`]. A client that uploaded new keys by itself would tell the forger of
/// every hit, and let it try again.
pub struct KeyHolder {
    reuse_keys: bool,
    make_external: Option<Arc<MakeKey>>,
    kept: Mutex<Kept>,
}

type Kept = BTreeMap<Name, Arc<Keys>>;

impl KeyHolder {
    /// A holder that makes its own secret keys.
    pub fn new(reuse_keys: bool) -> Self {
        Self { reuse_keys, make_external: None, kept: Mutex::default() }
    }

    /// A holder whose secret keys other code makes and keeps. That code is asked to decrypt only
    /// verified replies, and is dropped where a secret would be destroyed.
    pub fn external(
        reuse_keys: bool,
        make: impl Fn() -> Result<Box<dyn ExternalKey>, ExternalError> + Send + Sync + 'static,
    ) -> Self {
        Self { make_external: Some(Arc::new(make)), ..Self::new(reuse_keys) }
    }

    /// Fails if the dataset is stopped. An operation asks before it sends anything, even to the log.
    pub(crate) fn ensure_not_stopped(&self, dataset: &Name) -> Result<(), RequestError> {
        unless_stopped(&lock(&self.kept), dataset).map(drop)
    }

    /// The keys for one lookup.
    pub fn keys_for(&self, dataset: &Dataset) -> Result<Arc<Keys>, RequestError> {
        self.keys_from(dataset, None)
    }

    /// The keys for a lookup that starts with this partition.
    pub(crate) fn keys_from(
        &self,
        dataset: &Dataset,
        first: Option<&Partition>,
    ) -> Result<Arc<Keys>, RequestError> {
        let plan = &**dataset.lookup_plan(first)?;
        let generate = || Keys::new(plan, self.make_external.clone());
        if !self.reuse_keys {
            return Ok(Arc::new(generate()?));
        }
        // The lock is held while keys are made, so that concurrent lookups share them.
        let (name, mut kept) = (&dataset.manifest().name, lock(&self.kept));
        let keys = match unless_stopped(&kept, name)? {
            Some(keys) if keys.suit(plan) => return Ok(keys.clone()),
            Some(old) => Arc::new(generate()?.replacing(old)),
            None => Arc::new(generate()?),
        };
        kept.insert(name.clone(), keys.clone());
        Ok(keys)
    }

    /// Forgets the keys that are kept, and resumes every dataset. A lookup that is under way ends
    /// with the keys that it has, and its outcome does not affect the new ones.
    pub fn rotate(&self) {
        lock(&self.kept).clear();
    }
}

fn unless_stopped<'a>(kept: &'a Kept, name: &Name) -> Result<Option<&'a Arc<Keys>>, RequestError> {
    match kept.get(name) {
        Some(keys) if keys.is_stopped() => Err(RequestError::Stopped),
        keys => Ok(keys),
    }
}
