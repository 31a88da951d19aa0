//! A private lookup, from the keys asked to their rows.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use quoth_merkle_commit::log::pieces::{pause, without_pauses};
use quoth_rows::Opening;
use quoth_scheme::lookup::{LookupPlan, Pending, Schedule};

use crate::asked::Asked;
use crate::groups::Groups;
use crate::question::{Encrypted, Outline, Verified, VerifiedReply, Workload};
use crate::search::{Fetch, Findings, Search};
use crate::sync::lock;
use crate::{Dataset, EvaluationKeys, Keys, Partition, Reading, RequestError, VerifyError};

/// Allowed for finding a record and copying it out, for each byte of the reply that held its rows.
const NANOSECONDS_PER_REPLY_BYTE: u64 = 2;

/// Partitions are of much the same size, so if they can share keys at all, they need only a few.
const KEYS_KEPT: usize = 3;

/// A lookup's queries, in a single step.
pub type Lookup = Encrypted<Search<WantedKeys>>;

/// A lookup whose replies passed every check.
pub type VerifiedLookup = Verified<Search<WantedKeys>>;

/// Fetches the rows of some keys with a lookup engine.
pub struct WantedKeys {
    plan: Arc<dyn LookupPlan>,
    keys: Arc<Keys>,
    recent_keys: RecentKeys,
    schedule: Schedule,
    /// For each query, the wanted keys that it fetches.
    keys_by_query: Vec<Vec<usize>>,
    /// By query: its secrets, and each shard's rows so far.
    under_way: BTreeMap<usize, (Pending, BTreeMap<usize, Opening>)>,
}

/// The keys that a search made last, newest first. A partition takes the first that its engine accepts.
#[derive(Clone)]
pub(crate) struct RecentKeys(Arc<Mutex<Vec<Arc<Keys>>>>);

impl Lookup {
    /// Encrypts one query for each of the `wanted` keys, repeated ones included, or else whole
    /// batches, if the dataset takes them and they cost less.
    pub fn new(
        dataset: Dataset,
        keys: Arc<Keys>,
        wanted: &[impl AsRef<str>],
    ) -> Result<Self, RequestError> {
        let plan = dataset.lookup_plan(None)?;
        dataset.ensure_whole()?;
        keys.suit(&**plan).then_some(()).ok_or(RequestError::UnusableKeys)?;
        let groups = Groups::new(Asked::new(dataset.schema(), wanted, Reading::default())?, None);
        Self::whole(without_pauses(Search::of_keys(dataset, keys, groups, vec![None], true))?)
    }
}

impl Search<WantedKeys> {
    /// Takes each group's partition. The keys suit the first.
    pub(crate) async fn of_keys(
        dataset: Dataset,
        keys: Arc<Keys>,
        Groups { groups, order }: Groups,
        partitions: Vec<Option<Partition>>,
        for_a_bundle: bool,
    ) -> Result<Self, RequestError> {
        let (claims, recent) = (for_a_bundle && dataset.has_paths(), RecentKeys::new(keys.clone()));
        let outline = Outline {
            dataset: dataset.clone(),
            context: None,
            wrapped_key: None,
            parts: Vec::new(),
            lasting_keys: Some(keys),
        };
        let mut search = Self::new(outline, order, Vec::new());
        for (group, partition) in groups.into_iter().zip(partitions) {
            pause().await;
            let plan = dataset.lookup_plan(partition.as_ref())?.clone();
            let fetch = Box::new(WantedKeys::new(plan, recent.clone(), &group.keys)?);
            search.add(partition, fetch, Findings::new(group.keys.len(), claims));
        }
        Ok(search)
    }
}

impl RecentKeys {
    pub(crate) fn new(first: Arc<Keys>) -> Self {
        Self(Arc::new(Mutex::new(vec![first])))
    }
}

impl WantedKeys {
    pub(crate) fn new(
        plan: Arc<dyn LookupPlan>,
        recent_keys: RecentKeys,
        normalized: &[Vec<u8>],
    ) -> Result<Self, RequestError> {
        let keys = lock(&recent_keys.0)[0].clone();
        let schedule =
            plan.schedule(keys.secret().as_ref().ok_or(RequestError::Stopped)?, normalized);
        let mut keys_by_query = vec![Vec::new(); schedule.queries.len()];
        for (key, place) in schedule.keys.iter().enumerate() {
            place.iter().for_each(|&(query, _)| keys_by_query[query].push(key));
        }
        Ok(Self { plan, keys, recent_keys, schedule, keys_by_query, under_way: BTreeMap::new() })
    }
}

impl Fetch for WantedKeys {
    fn workload(&self) -> Workload {
        let to_collect = NANOSECONDS_PER_REPLY_BYTE * self.plan.sizes().reply_bytes as u64;
        Workload {
            queries: self.schedule.queries.len(),
            queries_per_call: self.schedule.queries_per_call,
            time_to_collect: Duration::from_nanos(to_collect),
        }
    }

    /// Keys that are made here end with the search, so a forgery need not destroy them.
    fn keys(&mut self) -> Result<EvaluationKeys, RequestError> {
        let mut recent = lock(&self.recent_keys.0);
        self.keys = match recent.iter().find(|keys| keys.suit(&*self.plan)) {
            Some(keys) => keys.clone(),
            None => recent.insert_mut(0, Arc::new(self.keys.others_for(&*self.plan)?)).clone(),
        };
        recent.truncate(KEYS_KEPT);
        Ok(self.keys.public.clone())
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
