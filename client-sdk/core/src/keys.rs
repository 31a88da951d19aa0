//! The keys of lookups.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use quoth_scheme::lookup::{LookupPlan, MakeKey, SecretKey};

use crate::sync::lock;
use crate::{Dataset, EvaluationKeys, RequestError};

/// A secret key and its evaluation keys. Reusing them saves an upload, and lets the server see
/// that two lookups come from one client.
pub struct Keys {
    /// `None` once a forged reply has destroyed it.
    secret: Mutex<Option<SecretKey>>,
    pub(crate) public: EvaluationKeys,
    /// Set by a forged reply, and shared with any keys that replace these.
    is_stopped: Arc<AtomicBool>,
    external: Option<Arc<MakeKey>>,
}

impl Keys {
    /// Fresh keys for this dataset. Its engine says which other versions they suit.
    pub fn generate(dataset: &Dataset) -> Result<Self, RequestError> {
        Self::new(&**dataset.lookup_plan(None)?, None)
    }

    /// Fresh keys, whose secret other code makes and keeps if `external` is given.
    pub(crate) fn new(
        plan: &dyn LookupPlan,
        external: Option<Arc<MakeKey>>,
    ) -> Result<Self, RequestError> {
        let (secret, public) = plan.generate_key(external.as_deref())?;
        let (secret, public) = (Mutex::new(Some(secret)), EvaluationKeys::new(public));
        Ok(Self { secret, public, is_stopped: Arc::default(), external })
    }

    /// Fresh keys for a plan that these do not suit, whose secret is kept by the same code.
    pub(crate) fn others_for(&self, plan: &dyn LookupPlan) -> Result<Self, RequestError> {
        Self::new(plan, self.external.clone())
    }

    /// Lookups may still be under way with the old keys, and a forged reply to one stops these too.
    pub(crate) fn replacing(self, old: &Self) -> Self {
        Self { is_stopped: old.is_stopped.clone(), ..self }
    }

    /// False if the plan needs other keys. Destroyed keys are never replaced for that reason.
    pub(crate) fn suit(&self, plan: &dyn LookupPlan) -> bool {
        self.secret().as_ref().is_none_or(|secret| plan.accepts(secret))
    }

    /// Ends the secret key, and stops the dataset of any holder that kept it.
    pub(crate) fn destroy(&self) {
        *self.secret() = None;
        self.is_stopped.store(true, Ordering::SeqCst);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::SeqCst)
    }

    pub(crate) fn secret(&self) -> MutexGuard<'_, Option<SecretKey>> {
        lock(&self.secret)
    }
}
