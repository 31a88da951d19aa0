//! A private lookup, from the keys asked to their values.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use quoth_pir::{Client, Location, Opening, Plan, Reply};
use quoth_records::Value;

use crate::{
    Bundle, Dataset, EvaluationKeys, Exchange, Proof, RequestError, Response, VerifiedExchange,
    Verifier, VerifyError,
};

/// A secret key and its evaluation keys. Reusing them saves an upload, and lets the server see
/// that two lookups come from one client.
pub struct Keys {
    secret: Mutex<Option<Client>>,
    public: EvaluationKeys,
    rounds: usize,
}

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
    keys: Arc<Keys>,
    plan: Plan,
    wanted: Vec<String>,
    locations: Vec<Location>,
}

/// The result of a lookup.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answers {
    /// For each key, its value, or `None` if it is proven absent.
    pub values: Vec<Option<Value>>,
    /// What the receipts proved.
    pub proof: Proof,
}

impl Keys {
    /// Fresh keys for this dataset, and for any that is no larger.
    pub fn generate(dataset: &Dataset) -> Result<Self, RequestError> {
        let rounds = dataset.lookup_plan()?.expansion_rounds();
        let client = Client::generate().map_err(|_| RequestError::Randomness)?;
        let public = EvaluationKeys::new(
            client.evaluation_keys(rounds).map_err(|_| RequestError::Randomness)?,
        );
        Ok(Self { secret: Mutex::new(Some(client)), public, rounds })
    }

    /// False if the dataset needs more Galois keys, or the secret has been destroyed.
    pub fn suit(&self, dataset: &Dataset) -> bool {
        dataset.lookup_plan().is_ok_and(|plan| self.rounds >= plan.expansion_rounds())
            && self.secret().is_some()
    }

    fn secret(&self) -> MutexGuard<'_, Option<Client>> {
        self.secret.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lookup {
    /// Encrypts one query for each of the `wanted` keys, repeated ones included.
    pub fn new(
        dataset: Dataset,
        keys: Arc<Keys>,
        wanted: &[impl AsRef<str>],
    ) -> Result<Self, RequestError> {
        let plan = dataset.lookup_plan()?.clone();
        let locations: Vec<Location> =
            dataset.normalize(wanted)?.iter().map(|key| plan.locate(key)).collect();
        let queries = match &*keys.secret() {
            Some(client) if keys.rounds >= plan.expansion_rounds() => {
                let queries = locations.iter().map(|location| client.query(&plan, location.home));
                queries.collect::<Result<_, _>>().map_err(|_| RequestError::Randomness)?
            }
            _ => return Err(RequestError::UnusableKeys),
        };
        let wanted = wanted.iter().map(|key| key.as_ref().to_owned()).collect();
        Ok(Self {
            exchange: Exchange::new(dataset, keys.public.clone(), queries)?,
            secrets: Secrets { keys, plan, wanted, locations },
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
            secrets: self.secrets,
        })
    }
}

impl VerifiedLookup {
    /// Decrypts, and checks each row's Merkle path.
    ///
    /// A failed path means that someone who controls the node's TPM forged a reply, perhaps to learn
    /// the secret key from how the client reacts. The key is then destroyed. Do not try again.
    pub fn decrypt(self) -> Result<Answers, VerifyError> {
        self.answers(&self.open()?)
    }

    /// The same, and a bundle. If a path fails, the bundle holds the exchange alone, for a replay.
    pub fn decrypt_and_save(self) -> (Result<Answers, VerifyError>, Bundle) {
        let mut bundle = self.exchange.bundle();
        let answers = self.open().and_then(|openings| {
            if self.secrets.plan.has_paths() {
                bundle.claim(self.secrets.wanted.iter().zip(&openings));
            }
            self.answers(&openings)
        });
        (answers, bundle)
    }

    fn open(&self) -> Result<Vec<Opening>, VerifyError> {
        let Self { exchange, secrets: Secrets { keys, plan, locations, .. } } = self;
        let mut secret = keys.secret();
        let client = secret.as_ref().ok_or(VerifyError::KeysDestroyed)?;

        // Every shard's reply is opened, wanted or not, and none is skipped after a failure.
        // Otherwise a forger could spoil one reply and learn whether the client needed it.
        let (mut wanted_rows, mut failure) = (Vec::new(), None);
        for (index, location) in locations.iter().enumerate() {
            for (shard, replies) in exchange.replies().iter().enumerate() {
                match Reply::parse(plan, &replies[index])
                    .and_then(|reply| client.open(plan, shard, location.home, &reply))
                {
                    Ok(rows) if shard == location.shard => wanted_rows.push(rows),
                    Ok(_) => {}
                    Err(error) => failure = failure.or(Some(error)),
                }
            }
        }
        if let Some(error) = failure {
            *secret = None;
            return Err(error.into());
        }
        Ok(wanted_rows)
    }

    fn answers(&self, openings: &[Opening]) -> Result<Answers, VerifyError> {
        let (proof, Secrets { plan, locations, .. }) = (self.exchange.proof(), &self.secrets);
        let values =
            locations.iter().zip(openings).map(|(at, rows)| value(&proof.dataset, plan, at, rows));
        Ok(Answers { values: values.collect::<Result<_, _>>()?, proof: proof.clone() })
    }
}

/// The value in rows whose paths hold, or `None` if they prove it absent.
pub(crate) fn value(
    dataset: &Dataset,
    plan: &Plan,
    location: &Location,
    opening: &Opening,
) -> Result<Option<Value>, VerifyError> {
    let stored = plan.extract(location, &opening.rows)?;
    Ok(stored.map(|stored| dataset.schema.decode(&stored)).transpose()?)
}
