//! The keys of lookups, and how a client keeps them from one lookup to the next.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use quoth_pir::{
    Client, ExternalClient, ExternalKey, Opening, Plan, Reply, ReplyError, Schedule, Wanted,
};

use crate::{Dataset, EvaluationKeys, RequestError};

/// A secret key and its evaluation keys. Reusing them saves an upload, and lets the server see
/// that two lookups come from one client.
pub struct Keys {
    secret: Mutex<Option<Secret>>,
    pub(crate) public: EvaluationKeys,
    pub(crate) rounds: usize,
}

pub(crate) enum Secret {
    Own(Client),
    /// The same, for a server that takes only SEAL's format.
    OwnInSealFormat(Client),
    External(ExternalClient),
}

/// Keeps [`Keys`] for as long as they suit.
#[derive(Default)]
pub struct KeyHolder {
    current: Option<Arc<Keys>>,
    /// Set once a server has proved older than the compact format.
    needs_seal_format: bool,
}

impl Keys {
    /// What an enclave that is older than the compact format says of keys in it.
    pub const REFUSED_AS_COMPACT: &str = "keys: the bytes do not start with a SEAL header";

    /// Fresh keys for this dataset, and for any that is no larger. The stateless engine needs none,
    /// so for it these are empty.
    pub fn generate(dataset: &Dataset) -> Result<Self, RequestError> {
        if dataset.stateless_plan().is_some() {
            let public = EvaluationKeys::new(Vec::new());
            return Ok(Self { secret: Mutex::new(None), public, rounds: 0 });
        }
        let rounds = dataset.lookup_plan()?.expansion_rounds();
        let client = Client::generate().map_err(|_| RequestError::Randomness)?;
        let public = client.compact_keys(rounds).map_err(|_| RequestError::Randomness)?;
        Ok(Self::holding(Secret::Own(client), public, rounds))
    }

    /// The same, for a server that refuses the compact format. Lookups then take no batches.
    pub fn in_seal_format(dataset: &Dataset) -> Result<Self, RequestError> {
        if dataset.stateless_plan().is_some() {
            return Self::generate(dataset);
        }
        let rounds = dataset.lookup_plan()?.expansion_rounds();
        let client = Client::generate().map_err(|_| RequestError::Randomness)?;
        let public = client.evaluation_keys(rounds).map_err(|_| RequestError::Randomness)?;
        Ok(Self::holding(Secret::OwnInSealFormat(client), public, rounds))
    }

    /// The same, for a secret that other code keeps. That code is asked to decrypt only by a
    /// [`VerifiedLookup`], and is dropped where a secret would be destroyed.
    pub fn external(dataset: &Dataset, key: Box<dyn ExternalKey>) -> Result<Self, RequestError> {
        if dataset.stateless_plan().is_some() {
            return Err(RequestError::UnusableKeys);
        }
        let rounds = dataset.lookup_plan()?.expansion_rounds();
        let (client, public) = ExternalClient::new(key, rounds)?;
        Ok(Self::holding(Secret::External(client), public, rounds))
    }

    fn holding(secret: Secret, public: Vec<u8>, rounds: usize) -> Self {
        Self { secret: Mutex::new(Some(secret)), public: EvaluationKeys::new(public), rounds }
    }

    /// False if the dataset needs more Galois keys, or the secret has been destroyed.
    pub fn suit(&self, dataset: &Dataset) -> bool {
        if dataset.stateless_plan().is_some() {
            // Whoever keeps the secret elsewhere must not get an engine that makes its own.
            return !matches!(*self.secret(), Some(Secret::External(_)));
        }
        dataset.lookup_plan().is_ok_and(|plan| self.rounds >= plan.expansion_rounds())
            && self.secret().is_some()
    }

    pub(crate) fn secret(&self) -> MutexGuard<'_, Option<Secret>> {
        self.secret.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Secret {
    /// SEAL's format cannot name a bucket.
    pub(crate) fn schedule(&self, plan: &Plan, keys: &[Vec<u8>]) -> Schedule {
        match self {
            Self::Own(_) => plan.schedule(keys),
            Self::OwnInSealFormat(_) | Self::External(_) => plan.schedule_singly(keys),
        }
    }

    pub(crate) fn query(&self, plan: &Plan, wanted: Wanted) -> Result<Vec<u8>, RequestError> {
        let query = match self {
            Self::Own(client) => client.compact_query(plan, wanted),
            Self::OwnInSealFormat(client) => client.query(plan, wanted.home),
            Self::External(client) => return Ok(client.query(plan, wanted.home)?),
        };
        query.map_err(|_| RequestError::Randomness)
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
            Self::OwnInSealFormat(client) => {
                client.open(plan, shard, home, &Reply::parse(plan, reply)?)
            }
            Self::External(client) => client.open(plan, shard, home, &Reply::parse(plan, reply)?),
        }
    }
}

impl KeyHolder {
    /// The keys in hand, or else fresh ones.
    pub fn keys_for(&mut self, dataset: &Dataset) -> Result<Arc<Keys>, RequestError> {
        let make = if self.needs_seal_format { Keys::in_seal_format } else { Keys::generate };
        self.keys_or_else(dataset, make)
    }

    /// The same, with fresh keys from `make`.
    pub fn keys_or_else(
        &mut self,
        dataset: &Dataset,
        make: impl FnOnce(&Dataset) -> Result<Keys, RequestError>,
    ) -> Result<Arc<Keys>, RequestError> {
        match &self.current {
            Some(keys) if keys.suit(dataset) => Ok(keys.clone()),
            _ => Ok(self.current.insert(Arc::new(make(dataset)?)).clone()),
        }
    }

    /// Whether a server's words ask for SEAL's format, in which the lookup can then be made again.
    pub fn falls_back(&mut self, said: &str) -> bool {
        let is_older = said.contains(Keys::REFUSED_AS_COMPACT);
        if is_older {
            *self = Self { current: None, needs_seal_format: true };
        }
        is_older
    }

    /// Forgets the keys. The format goes too, since a server could know one client by it.
    pub fn rotate(&mut self) {
        *self = Self::default();
    }
}
