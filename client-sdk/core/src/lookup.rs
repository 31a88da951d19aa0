//! A private lookup, from the keys asked to their rows.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use quoth_rows::Opening;
use quoth_scheme::lookup::{LookupPlan, Pending, Schedule};

use crate::asked::Asked;
use crate::question::{Encrypted, Outline, Verified, VerifiedReply};
use crate::search::{Fetch, Findings, Search};
use crate::{Dataset, Keys, Reading, RequestError, VerifyError};

/// Allowed for finding a record and copying it out, for each byte of the reply that held its rows.
const NANOSECONDS_PER_REPLY_BYTE: u64 = 2;

/// A lookup's queries, in a single step.
pub type Lookup = Encrypted<Search<WantedKeys>>;

/// A lookup whose replies passed every check.
pub type VerifiedLookup = Verified<Search<WantedKeys>>;

/// Fetches the rows of some keys with a lookup engine.
pub struct WantedKeys {
    outline: Outline,
    plan: Arc<dyn LookupPlan>,
    keys: Arc<Keys>,
    schedule: Schedule,
    /// For each query, the wanted keys that it fetches.
    keys_by_query: Vec<Vec<usize>>,
    /// By query: its secrets, and each shard's rows so far.
    under_way: BTreeMap<usize, (Pending, BTreeMap<usize, Opening>)>,
}

impl Lookup {
    /// Encrypts one query for each of the `wanted` keys, repeated ones included, or else whole
    /// batches, if the dataset takes them and they cost less.
    pub fn new(
        dataset: Dataset,
        keys: Arc<Keys>,
        wanted: &[impl AsRef<str>],
    ) -> Result<Self, RequestError> {
        Self::whole(Search::of_keys(dataset, keys, wanted, Reading::default(), true)?)
    }
}

impl Search<WantedKeys> {
    pub(crate) fn of_keys(
        dataset: Dataset,
        keys: Arc<Keys>,
        wanted: &[impl AsRef<str>],
        reading: Reading,
        for_a_bundle: bool,
    ) -> Result<Self, RequestError> {
        keys.suit(&dataset)?.then_some(()).ok_or(RequestError::UnusableKeys)?;
        let (plan, asked) =
            (dataset.lookup_plan()?.clone(), Asked::new(dataset.schema(), wanted, reading)?);
        let claims = for_a_bundle && dataset.has_paths();
        let fetch = Box::new(WantedKeys::new(dataset, plan, keys, &asked.stored_keys())?);
        Ok(Self { fetch, findings: Findings::new(asked, claims) })
    }
}

impl WantedKeys {
    pub(crate) fn new(
        dataset: Dataset,
        plan: Arc<dyn LookupPlan>,
        keys: Arc<Keys>,
        normalized: &[Vec<u8>],
    ) -> Result<Self, RequestError> {
        let schedule =
            plan.schedule(keys.secret().as_ref().ok_or(RequestError::Stopped)?, normalized);
        let mut keys_by_query = vec![Vec::new(); schedule.queries.len()];
        for (key, place) in schedule.keys.iter().enumerate() {
            place.iter().for_each(|&(query, _)| keys_by_query[query].push(key));
        }
        let to_collect = NANOSECONDS_PER_REPLY_BYTE * dataset.reply_bytes() as u64;
        let outline = Outline {
            keys: keys.public.clone(),
            context: None,
            queries: schedule.queries.len(),
            queries_per_call: schedule.queries_per_call,
            time_to_collect: Duration::from_nanos(to_collect),
            lasting_keys: Some(keys.clone()),
            dataset,
        };
        Ok(Self { outline, plan, keys, schedule, keys_by_query, under_way: BTreeMap::new() })
    }
}

impl Fetch for WantedKeys {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn encrypt(&mut self, query: usize) -> Result<Vec<u8>, RequestError> {
        let secret = self.keys.secret();
        let secret = secret.as_ref().ok_or(RequestError::Stopped)?;
        let (bytes, pending) = self.plan.query(secret, self.schedule.queries[query])?;
        self.under_way.insert(query, (pending, BTreeMap::new()));
        Ok(bytes)
    }

    fn decrypt(&mut self, reply: VerifiedReply) -> Result<(), VerifyError> {
        let secret = self.keys.secret();
        let secret = secret.as_ref().ok_or(VerifyError::KeysDestroyed)?;
        let (pending, shards) = self.under_way.get_mut(&reply.query).expect("it was encrypted");
        shards.insert(reply.shard, self.plan.open(secret, pending, reply.shard, reply.bytes())?);
        Ok(())
    }

    fn collect(&mut self, findings: &mut Findings) {
        for (query, (_, shards)) in std::mem::take(&mut self.under_way) {
            // A set that is asked no items still gets one query, whose rows nobody wants.
            let wanted = findings.count();
            for &key in self.keys_by_query[query].iter().filter(|&&key| key < wanted) {
                let (_, location) = self.schedule.keys[key].as_ref().expect("a query fetches it");
                // A forged reply gave no rows, and then no answer is released.
                let Some(opening) = shards.get(&location.shard) else { continue };
                findings.read(key, self.plan.table(), location, opening);
            }
        }
    }
}
