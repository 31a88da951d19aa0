//! A private intersection: a proven OPRF round, then queries under receipts, then decryption.
//!
//! What is sent follows from the manifest and the number of items, repeated ones included.

use std::collections::HashMap;

use quoth_apsi::oprf::{Blinded, Input, Proven};
use quoth_apsi::{Client, Member, Membership, Placement, Plan};
use quoth_records::Value;

use crate::exchange::MAX_BYTES_HELD;
use crate::{
    Bundle, Dataset, EvaluationKeys, Exchange, Proof, RequestError, Response, VerifiedExchange,
    Verifier, VerifyError,
};

/// Items that await the OPRF.
pub struct BlindedItems {
    dataset: Dataset,
    plan: Plan,
    blinded: Blinded,
}

/// Items whose OPRF outputs are proven to come from the key in the manifest. A server could
/// otherwise spoil one output, and watch whether the client misses that item.
pub struct EvaluatedItems {
    dataset: Dataset,
    plan: Plan,
    proven: Proven,
}

/// Queries that await their replies.
pub struct Intersection {
    exchange: Exchange,
    secrets: Secrets,
}

/// Replies that passed every check, and may be decrypted.
pub struct VerifiedIntersection {
    exchange: VerifiedExchange,
    secrets: Secrets,
}

struct Secrets {
    client: Client,
    placements: Vec<Placement>,
    /// For each item, its place among the different ones.
    places: Vec<usize>,
}

/// The result of an intersection.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Matches {
    /// For each item, in order, what became of it.
    pub items: Vec<Membership<Value>>,
    /// What the receipts proved.
    pub proof: Proof,
}

impl BlindedItems {
    /// Normalises and blinds any number of items.
    pub fn new(dataset: Dataset, items: &[impl AsRef<str>]) -> Result<Self, RequestError> {
        let plan = dataset.set_plan()?.clone();
        let (settings, shards) = (plan.settings(), dataset.manifest().shards.len() as u64);
        let each = settings.query_bytes() as u64 + shards * settings.reply_bytes() as u64;
        let bytes = each * items.len().div_ceil(settings.batch) as u64;
        if items.len() > settings.batch && bytes > MAX_BYTES_HELD {
            return Err(RequestError::TooMany { batch: settings.batch, bytes });
        }
        let inputs = dataset.normalize(items)?.iter().map(|item| Input::item(item)).collect();
        Ok(Self { dataset, plan, blinded: Blinded::new(inputs) })
    }

    /// The version to ask.
    pub fn dataset(&self) -> &Dataset {
        &self.dataset
    }

    /// What to send to its OPRF.
    pub fn requests(&self) -> &[Vec<u8>] {
        self.blinded.requests()
    }

    /// Checks the responses, given in the order of the requests.
    pub fn verify(self, responses: &[Vec<u8>]) -> Result<EvaluatedItems, VerifyError> {
        let Self { dataset, plan, blinded } = self;
        Ok(EvaluatedItems { proven: blinded.finish(responses, plan.oprf_key())?, dataset, plan })
    }
}

impl Intersection {
    /// Encrypts the items under a fresh key, one batch to a query.
    pub fn new(items: EvaluatedItems) -> Result<Self, RequestError> {
        let EvaluatedItems { dataset, plan, proven } = items;
        let (mut members, mut seen) = (Vec::new(), HashMap::<Member, usize>::new());
        let place = |output| {
            *seen.entry(plan.member(output)).or_insert_with_key(|&member| {
                members.push(member);
                members.len() - 1
            })
        };
        let places: Vec<usize> = proven.outputs.iter().map(place).collect();

        let settings = plan.settings();
        let client = Client::generate(plan.clone()).map_err(|_| RequestError::Randomness)?;
        // Repeated items leave the last queries empty, and those are sent all the same.
        let batches = members.chunks(settings.batch).chain(std::iter::repeat(&[][..]));
        let queries = batches.take(places.len().div_ceil(settings.batch).max(1));
        let queries: Result<_, _> = queries.map(|members| client.query(members)).collect();
        let (queries, placements) = queries.map_err(|_| RequestError::Randomness)?;
        let keys =
            EvaluationKeys::new(client.evaluation_keys().map_err(|_| RequestError::Randomness)?);
        let per_call = settings.queries_per_call();
        Ok(Self {
            exchange: Exchange::in_calls_of(per_call, dataset, keys, Some(proven.round), queries)?,
            secrets: Secrets { client, placements, places },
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
    ) -> Result<VerifiedIntersection, VerifyError> {
        let Self { exchange, secrets } = self;
        Ok(VerifiedIntersection { exchange: exchange.verify(responses, verifier)?, secrets })
    }
}

impl VerifiedIntersection {
    /// The same as [`VerifiedIntersection::decrypt`], and a bundle. That holds no item and no result.
    pub fn decrypt_and_save(self) -> (Result<Matches, VerifyError>, Bundle) {
        let bundle = self.exchange.bundle();
        (self.decrypt(), bundle)
    }

    /// Decrypts, and destroys the key.
    pub fn decrypt(self) -> Result<Matches, VerifyError> {
        let Self { exchange, secrets: Secrets { client, placements, places } } = self;
        let mut different = Vec::new();
        for (query, placement) in placements.iter().enumerate() {
            let replies: Vec<&[u8]> =
                exchange.replies().iter().map(|shard| &shard[query][..]).collect();
            different.extend(client.open(placement, &replies)?);
        }
        let dataset = &exchange.proof().dataset;
        let item = |place: usize| match &different[place] {
            Membership::Found(Some(label)) => {
                dataset.value(label).map_or(Membership::Absent, |it| Membership::Found(Some(it)))
            }
            Membership::Found(None) => Membership::Found(None),
            Membership::Absent => Membership::Absent,
            Membership::Unresolved => Membership::Unresolved,
        };
        let items = places.into_iter().map(item).collect();
        Ok(Matches { items, proof: exchange.proof().clone() })
    }
}
