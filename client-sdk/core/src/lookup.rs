//! A private lookup, from the keys asked to their values.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use quoth_records::Value;
use quoth_rows::Opening;
use quoth_scheme::lookup::{LookupPlan, Pending, Schedule};

use crate::question::{Encrypted, Outline, Question, Verified, VerifiedReply};
use crate::{Bundle, Dataset, Error, Keys, Matches, Membership, Proof, RequestError, VerifyError};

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

/// The result of a lookup.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answers {
    /// For each key, its value, or `None` if it is proven absent or is unresolved.
    pub values: Vec<Option<Value>>,
    /// The indices of the keys that a batch had no room for. Nothing is known of those.
    /// `quoth_client` returns no `Answers` that have any.
    pub unresolved: Vec<usize>,
    /// What the receipts proved.
    pub proof: Proof,
}

impl From<Answers> for Matches {
    fn from(Answers { values, unresolved, proof }: Answers) -> Self {
        let status = |(index, value)| match value {
            Some(value) => Membership::Found(Some(value)),
            None if unresolved.contains(&index) => Membership::Unresolved,
            None => Membership::Absent,
        };
        Self { items: values.into_iter().enumerate().map(status).collect(), proof }
    }
}

/// An unresolved key is an error, so that it cannot be taken for an absent one.
impl TryFrom<Matches> for Answers {
    type Error = Error;

    fn try_from(Matches { items, proof }: Matches) -> Result<Self, Error> {
        let value = |(position, item)| match item {
            Membership::Found(value) => Ok(value),
            Membership::Absent => Ok(None),
            Membership::Unresolved => Err(Error::BadInput(format!(
                "key {position} is unresolved: the batch had no room for it; `get_batch` gives the others"
            ))),
        };
        let values = (1_usize..).zip(items).map(value).collect::<Result<_, _>>()?;
        Ok(Self { values, unresolved: Vec::new(), proof })
    }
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
    type Output = Answers;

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

    fn finish(self, proof: Proof, bundle: Option<&mut Bundle>) -> Answers {
        if let Some((bundle, claims)) = bundle.zip(self.claims) {
            bundle.claim(claims.iter().filter_map(|(key, opening)| Some((key, opening.as_ref()?))));
        }
        let places = &self.schedule.keys;
        let unresolved = (0..places.len()).filter(|&key| places[key].is_none()).collect();
        let values = self.found.into_iter().map(|stored| proof.dataset.value(&stored?)).collect();
        Answers { values, unresolved, proof }
    }
}
