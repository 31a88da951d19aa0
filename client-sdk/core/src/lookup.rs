//! A private lookup, from the keys asked to their values.

use std::sync::Arc;

use quoth_records::Value;
use quoth_rows::{Location, Opening};
use quoth_scheme::lookup::{LookupPlan, Pending, Schedule};

use crate::{
    Bundle, Dataset, Exchange, Keys, Matches, Membership, Proof, RequestError, Response,
    VerifiedExchange, Verifier, VerifyError,
};

/// Queries that await their replies.
pub struct Lookup {
    exchange: Exchange,
    secrets: Secrets,
}

/// Replies that passed every check, and may be decrypted.
pub struct VerifiedLookup {
    exchange: VerifiedExchange,
    secrets: Secrets,
}

struct Secrets {
    plan: Arc<dyn LookupPlan>,
    keys: Arc<Keys>,
    wanted: Vec<String>,
    schedule: Schedule,
    /// One for each query of the schedule.
    pending: Vec<Pending>,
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

impl Lookup {
    /// Encrypts one query for each of the `wanted` keys, repeated ones included, or else whole
    /// batches, if the dataset takes them and they cost less.
    pub fn new(
        dataset: Dataset,
        keys: Arc<Keys>,
        wanted: &[impl AsRef<str>],
    ) -> Result<Self, RequestError> {
        keys.suit(&dataset)?.then_some(()).ok_or(RequestError::UnusableKeys)?;
        let (plan, normalized) = (dataset.lookup_plan()?.clone(), dataset.normalize(wanted)?);
        let guard = keys.secret();
        let secret = guard.as_ref().ok_or(RequestError::Stopped)?;
        let schedule = plan.schedule(secret, &normalized);
        let encrypted = schedule.queries.iter().map(|&wanted| plan.query(secret, wanted));
        let (queries, pending) = encrypted.collect::<Result<_, _>>()?;
        drop(guard);
        let (per_call, public) = (schedule.queries_per_call, keys.public.clone());
        let wanted = wanted.iter().map(|key| key.as_ref().to_owned()).collect();
        Ok(Self {
            exchange: Exchange::in_calls_of(per_call, dataset, public, None, queries)?,
            secrets: Secrets { plan, keys, wanted, schedule, pending },
        })
    }

    /// What to send.
    pub fn exchange(&self) -> &Exchange {
        &self.exchange
    }

    /// See [`Exchange::verify`].
    pub fn verify(
        self,
        responses: Vec<Response>,
        verifier: &Verifier,
    ) -> Result<VerifiedLookup, VerifyError> {
        let Self { exchange, secrets } = self;
        Ok(VerifiedLookup { exchange: exchange.verify(responses, verifier)?, secrets })
    }
}

impl VerifiedLookup {
    /// Decrypts, and checks each row's Merkle path.
    ///
    /// A failed path means that someone who controls the node's TPM forged a reply, perhaps to learn
    /// the secret key from how the client reacts. The key is then destroyed, and a
    /// [`KeyHolder`](crate::KeyHolder) that kept it stops the dataset. Do not try again.
    pub fn decrypt(self) -> Result<Answers, VerifyError> {
        self.open(None)
    }

    /// Decrypts, and also returns a bundle of evidence. If a path fails, the bundle holds the exchange alone, for a replay.
    pub fn decrypt_and_save(self) -> (Result<Answers, VerifyError>, Bundle) {
        let mut bundle = self.exchange.bundle();
        (self.open(Some(&mut bundle)), bundle)
    }

    fn open(self, bundle: Option<&mut Bundle>) -> Result<Answers, VerifyError> {
        let Self { exchange, secrets } = self;
        let openings = secrets.open(&exchange)?;
        if let Some(bundle) = bundle.filter(|_| secrets.plan.table().has_paths()) {
            let opened = secrets.wanted.iter().zip(&openings);
            bundle.claim(opened.filter_map(|(key, opening)| Some((key, opening.as_ref()?))));
        }
        Ok(secrets.answers(exchange.proof(), &openings))
    }
}

impl Secrets {
    /// Each key's rows, unless it is unresolved.
    fn open(&self, exchange: &VerifiedExchange) -> Result<Vec<Option<Opening>>, VerifyError> {
        let (Self { plan, schedule, .. }, shards) = (self, exchange.replies());
        let mut secret = self.keys.secret();
        let key = secret.as_ref().ok_or(VerifyError::KeysDestroyed)?;

        // Every reply is opened, wanted or not, and none is skipped after a failure.
        // Otherwise a forger could spoil one reply and learn whether the client needed it.
        let (mut opened, mut failure) = (Vec::new(), None);
        for (index, pending) in self.pending.iter().enumerate() {
            for (shard, replies) in shards.iter().enumerate() {
                match plan.open(key, pending, shard, &replies[index]) {
                    Ok(rows) => opened.push(rows),
                    Err(error) => failure = failure.or(Some(error)),
                }
            }
        }
        if let Some(error) = failure {
            *secret = None;
            self.keys.stop();
            return Err(error.into());
        }
        let rows =
            |(query, at): &(usize, Location)| opened[query * shards.len() + at.shard].clone();
        Ok(schedule.keys.iter().map(|place| place.as_ref().map(rows)).collect())
    }

    fn answers(&self, proof: &Proof, openings: &[Option<Opening>]) -> Answers {
        let table = self.plan.table();
        let values = self.schedule.keys.iter().zip(openings).map(|found| match found {
            (Some((_, at)), Some(rows)) => proof.dataset.value(&table.extract(at, &rows.rows)?),
            _ => None,
        });
        let unresolved = (0..openings.len()).filter(|&key| openings[key].is_none()).collect();
        Answers { values: values.collect(), unresolved, proof: proof.clone() }
    }
}
