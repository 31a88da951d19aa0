//! A private lookup, from the keys asked to their values.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use quoth_rows::Opening;
use quoth_scheme::lookup::{LookupPlan, Pending, Schedule};

use crate::question::{Encrypted, Outline, Question, Verified, VerifiedReply};
use crate::{Bundle, Dataset, Keys, Matches, Membership, Proof, RequestError, VerifyError};

/// Allowed for finding a record and copying it out, for each byte of the reply that held its rows.
const NANOSECONDS_PER_REPLY_BYTE: u64 = 2;

/// A lookup's queries, in a single step.
pub type Lookup = Encrypted<WantedKeys>;

/// A lookup whose replies passed every check.
pub type VerifiedLookup = Verified<WantedKeys>;

/// The secret side of a lookup.
pub struct WantedKeys {
    outline: Outline,
    plan: Arc<dyn LookupPlan>,
    keys: Arc<Keys>,
    schedule: Schedule,
    /// For each query, the wanted keys that it fetches.
    keys_by_query: Vec<Vec<usize>>,
    /// By query: its secrets, and each shard's rows so far.
    under_way: BTreeMap<usize, (Pending, BTreeMap<usize, Opening>)>,
    /// For each wanted key, its value as it is stored. Decoding waits until nothing more is sent.
    found: Vec<Option<Vec<u8>>>,
    /// For a bundle, each wanted key and the rows that prove its answer.
    claims: Option<Vec<(String, Option<Opening>)>>,
}

impl Lookup {
    /// Encrypts one query for each of the `wanted` keys, repeated ones included, or else whole
    /// batches, if the dataset takes them and they cost less.
    pub fn new(
        dataset: Dataset,
        keys: Arc<Keys>,
        wanted: &[impl AsRef<str>],
    ) -> Result<Self, RequestError> {
        Self::whole(WantedKeys::new(dataset, keys, wanted, true)?)
    }
}

impl WantedKeys {
    pub(crate) fn new(
        dataset: Dataset,
        keys: Arc<Keys>,
        wanted: &[impl AsRef<str>],
        for_a_bundle: bool,
    ) -> Result<Self, RequestError> {
        keys.suit(&dataset)?.then_some(()).ok_or(RequestError::UnusableKeys)?;
        let (plan, normalized) = (dataset.lookup_plan()?.clone(), dataset.normalize(wanted)?);
        let schedule =
            plan.schedule(keys.secret().as_ref().ok_or(RequestError::Stopped)?, &normalized);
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
        let unproven = || wanted.iter().map(|key| (key.as_ref().to_owned(), None)).collect();
        let claims = (for_a_bundle && plan.table().has_paths()).then(unproven);
        let (under_way, found) = (BTreeMap::new(), vec![None; wanted.len()]);
        Ok(Self { outline, plan, keys, schedule, keys_by_query, under_way, found, claims })
    }
}

impl Question for WantedKeys {
    type Output = Matches;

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

    fn collect(&mut self) {
        for (query, (_, shards)) in std::mem::take(&mut self.under_way) {
            for &key in &self.keys_by_query[query] {
                let (_, location) = self.schedule.keys[key].as_ref().expect("a query fetches it");
                // A forged reply gave no rows, and then no answer is released.
                let Some(opening) = shards.get(&location.shard) else { continue };
                self.found[key] = self.plan.table().extract(location, &opening.rows);
                if let Some(claims) = &mut self.claims {
                    claims[key].1 = Some(opening.clone());
                }
            }
        }
    }

    fn finish(self, proof: Proof, bundle: Option<&mut Bundle>) -> Matches {
        if let Some((bundle, claims)) = bundle.zip(self.claims) {
            bundle.claim(claims.iter().filter_map(|(key, opening)| Some((key, opening.as_ref()?))));
        }
        let item = |(place, stored): (&Option<_>, Option<Vec<u8>>)| match place {
            Some(_) => stored.and_then(|stored| proof.dataset.value(&stored)).into(),
            None => Membership::Unresolved,
        };
        Matches { items: self.schedule.keys.iter().zip(self.found).map(item).collect(), proof }
    }
}
