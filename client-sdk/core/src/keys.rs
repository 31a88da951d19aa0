//! The keys of lookups.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use quoth_sealpir::{
    Client, ExternalClient, ExternalKey, Opening, Plan, Reply, ReplyError, Schedule, Wanted,
};

use crate::{Dataset, EvaluationKeys, RequestError};

/// A secret key and its evaluation keys. Reusing them saves an upload, and lets the server see
/// that two lookups come from one client.
pub struct Keys {
    secret: Mutex<Option<Secret>>,
    pub(crate) public: EvaluationKeys,
    /// The rounds of expansion that the Galois keys allow. The stateless engine has no such keys.
    rounds: Option<usize>,
    /// Set by a forged reply, and shared with any keys that replace these.
    is_stopped: Arc<AtomicBool>,
}

pub(crate) enum Secret {
    Own(Client),
    External(ExternalClient),
}

impl Keys {
    /// Fresh keys for this dataset, and for any that is no larger. The stateless engine needs none,
    /// so for it these are empty.
    pub fn generate(dataset: &Dataset) -> Result<Self, RequestError> {
        let Some(rounds) = rounds_for(dataset)? else {
            return Ok(Self::holding(None, Vec::new(), None));
        };
        let client = Client::generate().map_err(|_| RequestError::Randomness)?;
        let public = client.compact_keys(rounds).map_err(|_| RequestError::Randomness)?;
        Ok(Self::holding(Some(Secret::Own(client)), public, Some(rounds)))
    }

    /// The same, for a secret that other code keeps.
    pub(crate) fn external(
        dataset: &Dataset,
        key: Box<dyn ExternalKey>,
    ) -> Result<Self, RequestError> {
        let rounds = dataset.lookup_plan()?.expansion_rounds();
        let (client, public) = ExternalClient::new(key, rounds)?;
        Ok(Self::holding(Some(Secret::External(client)), public, Some(rounds)))
    }

    fn holding(secret: Option<Secret>, public: Vec<u8>, rounds: Option<usize>) -> Self {
        let (secret, public) = (Mutex::new(secret), EvaluationKeys::new(public));
        Self { secret, public, rounds, is_stopped: Arc::default() }
    }

    /// Lookups may still be under way with the old keys, and a forged reply to one stops these too.
    pub(crate) fn replacing(self, old: &Self) -> Self {
        Self { is_stopped: old.is_stopped.clone(), ..self }
    }

    /// False if the dataset needs more Galois keys.
    pub(crate) fn suit(&self, dataset: &Dataset) -> Result<bool, RequestError> {
        Ok(self.rounds >= rounds_for(dataset)?)
    }

    pub(crate) fn stop(&self) {
        self.is_stopped.store(true, Ordering::SeqCst);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::SeqCst)
    }

    pub(crate) fn secret(&self) -> MutexGuard<'_, Option<Secret>> {
        self.secret.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn rounds_for(dataset: &Dataset) -> Result<Option<usize>, RequestError> {
    match dataset.stateless_plan() {
        Some(_) => Ok(None),
        None => Ok(Some(dataset.lookup_plan()?.expansion_rounds())),
    }
}

impl Secret {
    /// An external key's queries are in SEAL's format, which cannot name a bucket.
    pub(crate) fn schedule(&self, plan: &Plan, keys: &[Vec<u8>]) -> Schedule {
        match self {
            Self::Own(_) => plan.schedule(keys),
            Self::External(_) => plan.schedule_singly(keys),
        }
    }

    pub(crate) fn query(&self, plan: &Plan, wanted: Wanted) -> Result<Vec<u8>, RequestError> {
        match self {
            Self::Own(client) => {
                client.compact_query(plan, wanted).map_err(|_| RequestError::Randomness)
            }
            Self::External(client) => Ok(client.query(plan, wanted.home)?),
        }
    }

    pub(crate) fn open(
        &self,
        plan: &Plan,
        shard: usize,
        home: usize,
        reply: &[u8],
    ) -> Result<Opening, ReplyError> {
        match self {
            Self::Own(client) => {
                client.open(plan, shard, home, &Reply::parse_compact(plan, reply)?)
            }
            Self::External(client) => client.open(plan, shard, home, &Reply::parse(plan, reply)?),
        }
    }
}
