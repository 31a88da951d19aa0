//! A private lookup, from the keys asked to their values.

use std::sync::Arc;

use quoth_records::Value;
use quoth_sealpir::{Location, Opening, Plan, Schedule};

use crate::{
    Bundle, Dataset, Exchange, Keys, Matches, Membership, Proof, RequestError, Response,
    VerifiedExchange, Verifier, VerifyError, stateless,
};

/// Queries that await their replies.
pub struct Lookup {
    exchange: Exchange,
    keys: Arc<Keys>,
    engine: Engine,
}

/// Replies that passed every check, and may be decrypted.
pub struct VerifiedLookup {
    exchange: VerifiedExchange,
    keys: Arc<Keys>,
    engine: Engine,
}

enum Engine {
    Sealpir(Box<Secrets>),
    Stateless(Box<stateless::Secrets>),
}

struct Secrets {
    plan: Plan,
    wanted: Vec<String>,
    schedule: Schedule,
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
        if let Some(plan) = dataset.stateless_plan().cloned() {
            let (exchange, secrets) = stateless::Secrets::encrypt(dataset, plan, wanted)?;
            return Ok(Self { exchange, keys, engine: Engine::Stateless(Box::new(secrets)) });
        }
        let (plan, normalized) = (dataset.lookup_plan()?.clone(), dataset.normalize(wanted)?);
        let (queries, schedule) = match &*keys.secret() {
            Some(client) => {
                let schedule = client.schedule(&plan, &normalized);
                let queries = schedule.queries.iter().map(|&wanted| client.query(&plan, wanted));
                (queries.collect::<Result<_, _>>()?, schedule)
            }
            None => return Err(RequestError::Stopped),
        };
        let public = keys.public.clone();
        let exchange = match schedule.queries.iter().any(|query| query.bucket.is_some()) {
            true => Exchange::in_calls_of(plan.buckets_per_call(), dataset, public, None, queries),
            false => Exchange::new(dataset, public, queries),
        };
        let wanted = wanted.iter().map(|key| key.as_ref().to_owned()).collect();
        Ok(Self {
            exchange: exchange?,
            keys,
            engine: Engine::Sealpir(Box::new(Secrets { plan, wanted, schedule })),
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
        Ok(VerifiedLookup {
            exchange: self.exchange.verify(responses, verifier)?,
            keys: self.keys,
            engine: self.engine,
        })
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

    /// The same, and a bundle. If a path fails, the bundle holds the exchange alone, for a replay.
    pub fn decrypt_and_save(self) -> (Result<Answers, VerifyError>, Bundle) {
        let mut bundle = self.exchange.bundle();
        (self.open(Some(&mut bundle)), bundle)
    }

    fn open(self, bundle: Option<&mut Bundle>) -> Result<Answers, VerifyError> {
        let outcome = match self.engine {
            Engine::Sealpir(secrets) => secrets.decrypt(&self.keys, &self.exchange, bundle),
            Engine::Stateless(secrets) => secrets.decrypt(&self.exchange, bundle),
        };
        if let Err(VerifyError::Reply(_)) = outcome {
            self.keys.stop();
        }
        outcome
    }
}

impl Secrets {
    fn decrypt(
        &self,
        keys: &Keys,
        exchange: &VerifiedExchange,
        bundle: Option<&mut Bundle>,
    ) -> Result<Answers, VerifyError> {
        let openings = self.open(keys, exchange)?;
        if let Some(bundle) = bundle.filter(|_| self.plan.has_paths()) {
            let opened = self.wanted.iter().zip(&openings);
            bundle.claim(opened.filter_map(|(key, opening)| Some((key, opening.as_ref()?))));
        }
        Ok(self.answers(exchange.proof(), &openings))
    }

    /// Each key's rows, unless it is unresolved.
    fn open(
        &self,
        keys: &Keys,
        exchange: &VerifiedExchange,
    ) -> Result<Vec<Option<Opening>>, VerifyError> {
        let Self { plan, schedule, .. } = self;
        let mut secret = keys.secret();
        let client = secret.as_ref().ok_or(VerifyError::KeysDestroyed)?;

        // Every reply is opened, wanted or not, and none is skipped after a failure.
        // Otherwise a forger could spoil one reply and learn whether the client needed it.
        let (mut opened, mut failure) = (Vec::new(), None);
        for (index, query) in schedule.queries.iter().enumerate() {
            for (shard, replies) in exchange.replies().iter().enumerate() {
                match client.open(plan, shard, query.home, &replies[index]) {
                    Ok(rows) => opened.push(rows),
                    Err(error) => failure = failure.or(Some(error)),
                }
            }
        }
        if let Some(error) = failure {
            *secret = None;
            return Err(error.into());
        }
        let rows =
            |(query, at): &(usize, Location)| opened[query * plan.roots().len() + at.shard].clone();
        Ok(schedule.keys.iter().map(|place| place.as_ref().map(rows)).collect())
    }

    fn answers(&self, proof: &Proof, openings: &[Option<Opening>]) -> Answers {
        let Self { plan, schedule, .. } = self;
        let values = schedule.keys.iter().zip(openings).map(|found| match found {
            (Some((_, at)), Some(rows)) => proof.dataset.value(&plan.extract(at, &rows.rows)?),
            _ => None,
        });
        let unresolved = (0..openings.len()).filter(|&key| openings[key].is_none()).collect();
        Answers { values: values.collect(), unresolved, proof: proof.clone() }
    }
}
